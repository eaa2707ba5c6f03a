//! Keeping the AWS provider away from the real AWS.

use std::process::Command;
use std::{env, thread};

/// Runs this test again where there is no network but loopback, and there calls `check`.
pub(crate) fn without_network(check: impl FnOnce()) {
    const INSIDE: &str = "STEPWRIGHT_TEST_HAS_OWN_NETWORK";
    if env::var_os(INSIDE).is_some() {
        return check();
    }
    let mut again = Command::new("unshare");
    again.args(["--map-root-user", "--net", "sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"]);
    again.arg(env::current_exe().unwrap()).args(["--ignored", "--exact", thread::current().name().unwrap()]);
    let output = again.env(INSIDE, "1").output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(printed.contains("1 passed"), "{printed}");
}
