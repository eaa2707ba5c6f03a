//! Programs that embed Stepwright are in `src/bin`.

/// Runs the README's example as a test.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
