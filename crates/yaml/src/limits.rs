//! How large a program may be.

const MIB: usize = 1 << 20;

/// The size of a file.
pub(crate) const FILE_BYTES: usize = 64 * MIB;
/// The keys and values in a file, with its aliases expanded.
pub(crate) const FILE_NODES: usize = 5_000_000;
/// The nesting of a file, of a value, and of resources under parents.
pub(crate) const NESTING: usize = 64;
/// The size of one evaluated value.
pub(crate) const VALUE_BYTES: usize = 32 * MIB;
/// What a value counts for, besides its text.
pub(crate) const NODE_BYTES: usize = 32;
/// The size of all that one run of a program computes.
pub(crate) const COMPUTED_BYTES: usize = 512 * MIB;
/// The operations, one upon another, between a resource's output and its use. The engine evaluates
/// and drops them by recursion.
pub(crate) const PENDING_DEPTH: u32 = 200;
/// The operations on resources' outputs in one value, with its variables written out. The engine
/// repeats them all when it tries out a replacement.
pub(crate) const PENDING_STEPS: u32 = 1_000_000;
/// The problems reported at once.
pub(crate) const PROBLEMS: usize = 50;

const _: () = assert!(NESTING < stepwright::model::MAX_DEPTH);

pub(crate) fn in_mib(bytes: usize) -> String {
    format!("{} MiB", bytes / MIB)
}
