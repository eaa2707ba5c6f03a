//! Keeping the AWS provider away from the real AWS.

use stepwright_testkit::servers::ran_without_network;

/// Calls `check` where there is no network but loopback.
pub(crate) fn without_network(check: impl FnOnce()) {
    if !ran_without_network() {
        check();
    }
}
