//! The real binary loses no resource and shows no secret, whatever happens to it or to its store.

// Processes are found through /proc, and disks are filled in a mount namespace.
#![cfg(target_os = "linux")]

/// Runs a function of a `Backend` as a test on each store.
macro_rules! on_every_store {
    ($(#[$sqlite:meta])? $check:ident) => {
        mod $check {
            use crate::backend::Backend;

            #[test]
            $(#[$sqlite])?
            fn sqlite() {
                super::$check(&Backend::Sqlite);
            }

            #[test]
            #[ignore = "needs the peers: run scripts/test-peers"]
            fn postgres() {
                super::$check(&Backend::postgres());
            }

            #[test]
            #[ignore = "needs the peers: run scripts/test-peers"]
            fn s3() {
                if !stepwright_testkit::servers::ran_without_network() {
                    super::$check(&Backend::s3());
                }
            }
        }
    };
}

mod backend;
mod canary;
mod cost;
mod faults;
mod gate;
mod kills;
mod limits;
mod locks;
mod moves;
mod process;
mod released;
mod site;
