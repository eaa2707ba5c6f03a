//! Keeping a test away from the real AWS, and from this machine's metadata service.

use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::{env, fs, thread};

const INSIDE: &str = "STEPWRIGHT_TEST_HAS_OWN_NETWORK";

/// Runs the calling test again where there is no network but loopback, and gives true once it has passed there. In that
/// second run it gives false. So a test begins with `if ran_without_network() { return; }`.
///
/// It needs Linux, `unshare` and `ip`.
#[must_use]
pub fn ran_without_network() -> bool {
    if env::var_os(INSIDE).is_some() {
        return false;
    }
    let is_root = fs::metadata("/proc/self").is_ok_and(|process| process.uid() == 0);
    let mut again = Command::new("unshare");
    again.args(if is_root { &[][..] } else { &["--map-current-user", "--keep-caps"] });
    again.args(["--net", "sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"]);
    again.arg(env::current_exe().expect("a test has a binary")).args(["--include-ignored", "--exact"]);
    again.arg(thread::current().name().expect("a test's thread has its name"));
    let output = again.env(INSIDE, "1").output().expect("unshare must be on PATH");
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && printed.contains(" 1 passed"), "{printed}");
    true
}
