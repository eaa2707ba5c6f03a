//! Telling in constant time whether a part of a text equals another text, however long (Karp-Rabin).
//!
//! Comparing bytes instead would take quadratic time on a long secret that repeats itself, since it
//! nearly matches everywhere. Two different texts get the same fingerprint with a chance of about
//! their length in 2^61, and then a text is hidden that need not have been.

/// A prime, by which a product can be reduced without a division.
const MODULUS: u64 = (1 << 61) - 1;

/// Arbitrary.
const BASE: u64 = 0x0b3a_91c5_7e4d_2f69;

/// A running hash is kept for every so many bytes. Keeping all would take eight times the text's size.
const STRIDE: usize = 8;

/// Stands for a text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Fingerprint {
    length: usize,
    hash: u64,
}

impl Fingerprint {
    pub(super) fn of(text: &str) -> Fingerprint {
        Fingerprint { length: text.len(), hash: extend(0, text.as_bytes()) }
    }
}

/// A length for which fingerprints can be taken.
#[derive(Clone)]
pub(super) struct Window {
    length: usize,
    /// [`BASE`] to the power of the length.
    scale: u64,
}

impl Window {
    pub(super) fn new(length: usize) -> Window {
        let bits = (0..usize::BITS - length.leading_zeros()).rev().map(|place| (length >> place) & 1 == 1);
        let scale = bits.fold(1, |power, set| multiply(multiply(power, power), if set { BASE } else { 1 }));
        Window { length, scale }
    }
}

/// Gives the fingerprint of any part of one text.
pub(super) struct Fingerprints<'a> {
    bytes: &'a [u8],
    /// The hashes of the first 0, [`STRIDE`], 2 × [`STRIDE`]… bytes, as far as they have been needed.
    running: Vec<u64>,
}

impl Fingerprints<'_> {
    pub(super) fn new(text: &str) -> Fingerprints<'_> {
        Fingerprints { bytes: text.as_bytes(), running: Vec::new() }
    }

    pub(super) fn at(&mut self, start: usize, window: &Window) -> Fingerprint {
        let before = multiply(self.hash_up_to(start), window.scale);
        let hash = reduce(self.hash_up_to(start + window.length) + MODULUS - before);
        Fingerprint { length: window.length, hash }
    }

    fn hash_up_to(&mut self, end: usize) -> u64 {
        let strides = end / STRIDE;
        for next in self.running.len()..=strides {
            let stride = |&before: &u64| extend(before, &self.bytes[(next - 1) * STRIDE..next * STRIDE]);
            self.running.push(self.running.last().map_or(0, stride));
        }
        extend(self.running[strides], &self.bytes[strides * STRIDE..end])
    }
}

/// The hash of a text that ends in `bytes`, given the hash of what comes before them.
fn extend(hash: u64, bytes: &[u8]) -> u64 {
    bytes.iter().fold(hash, |hash, &byte| reduce(multiply(hash, BASE) + u64::from(byte)))
}

fn multiply(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    reduce((product as u64 & MODULUS) + (product >> 61) as u64)
}

/// `number` must be less than twice the modulus.
fn reduce(number: u64) -> u64 {
    if number >= MODULUS { number - MODULUS } else { number }
}
