//! A fake cloud and conformance suites for Stepwright's providers and stores.
