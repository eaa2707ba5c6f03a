//! The test kit's own tests.

mod mocks;
mod providers;
