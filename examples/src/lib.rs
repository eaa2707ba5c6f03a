//! Programs that embed Stepwright are in `src/bin`.

/// Runs the README's example as a test.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

/// Runs the examples in the pages on the library.
#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
#[doc = include_str!("../../docs/providers.md")]
#[doc = include_str!("../../docs/services.md")]
#[doc = include_str!("../../docs/testing.md")]
struct Library;

/// Runs the examples in the pages on providers, stores and other tools.
#[cfg(doctest)]
#[doc = include_str!("../../docs/installing.md")]
#[doc = include_str!("../../docs/modules.md")]
#[doc = include_str!("../../docs/moving.md")]
#[doc = include_str!("../../docs/pulumi.md")]
#[doc = include_str!("../../docs/stores.md")]
#[doc = include_str!("../../docs/terraform.md")]
struct HostsAndStores;
