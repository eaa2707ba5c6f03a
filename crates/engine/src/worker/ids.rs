//! The numbers and names that a run hands out.

use std::sync::atomic::{AtomicU64, Ordering};

use sha2::{Digest, Sha256};
use stepwright_model::{Intent, Key, Pending, Urn};

use crate::cipher::random_bytes;

pub(crate) struct Ids {
    lineage: String,
    pub seed: [u8; 32],
    next_key: AtomicU64,
    /// Starts at random, so that a stack restored from an old copy repeats no idempotency key.
    next_attempt: AtomicU64,
}

impl Ids {
    pub(crate) fn new(lineage: String, run: u32, seed: [u8; 32]) -> Ids {
        let next_attempt = AtomicU64::new(u64::from_le_bytes(random_bytes()) >> 12);
        Ids { lineage, seed, next_key: AtomicU64::new(u64::from(run) << 32), next_attempt }
    }

    pub(crate) fn fresh_key(&self) -> Key {
        Key(self.next_key.fetch_add(1, Ordering::Relaxed))
    }

    pub(super) fn fresh_attempt(&self, intent: Intent) -> Pending {
        Pending::new(intent, self.next_attempt.fetch_add(1, Ordering::Relaxed))
    }

    /// Text that no other stack or number gives.
    pub(super) fn unique_text(&self, number: u64) -> String {
        format!("{}-{number:x}", self.lineage)
    }

    pub(super) fn seed_for(&self, urn: &Urn) -> [u8; 32] {
        Sha256::new().chain_update(self.seed).chain_update(urn.as_str()).finalize().into()
    }
}
