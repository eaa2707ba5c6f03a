//! Huffman codes of a limited length.

use super::blocks::Bits;

/// The length of each symbol's code, and the code. A symbol that is not used has length zero.
pub(super) struct Code {
    pub lengths: Vec<u8>,
    words: Vec<u16>,
}

impl Code {
    /// The canonical code of RFC 1951: shorter codes come first, and within a length, lower symbols.
    pub(super) fn with_lengths(lengths: Vec<u8>) -> Code {
        let (mut words, mut next) = (vec![0; lengths.len()], 0u32);
        for length in 1..=15 {
            next <<= 1;
            for (word, _) in words.iter_mut().zip(&lengths).filter(|(_, own)| **own == length) {
                *word = (next as u16).reverse_bits() >> (16 - length);
                next += 1;
            }
        }
        Code { lengths, words }
    }

    /// The shortest code for these counts, by package-merge. Of two equal weights, a package comes before a symbol.
    pub(super) fn for_counts(counts: &[usize], longest: usize) -> Code {
        let mut used: Vec<usize> = (0..counts.len()).filter(|symbol| counts[*symbol] > 0).collect();
        used.sort_by_key(|symbol| counts[*symbol]);
        let mut lengths = vec![0; counts.len()];
        if let [only] = used[..] {
            lengths[only] = 1;
        }
        // Each level lists weights, and whether each is a symbol's.
        let mut levels: Vec<Vec<(usize, bool)>> = Vec::new();
        for _ in 0..longest.min(used.len() - 1) {
            let packages =
                levels.last().into_iter().flat_map(|below| below.chunks_exact(2)).map(|it| (it[0].0 + it[1].0, false));
            let mut level: Vec<_> = packages.chain(used.iter().map(|symbol| (counts[*symbol], true))).collect();
            level.sort_unstable();
            levels.push(level);
        }
        let mut taken = 2 * used.len() - 2;
        for level in levels.iter().rev() {
            let symbols = level[..taken].iter().filter(|(_, is_symbol)| *is_symbol).count();
            used[..symbols].iter().for_each(|symbol| lengths[*symbol] += 1);
            taken = 2 * (taken - symbols);
        }
        Code::with_lengths(lengths)
    }

    /// The bits that symbols with these counts take.
    pub(super) fn cost(&self, counts: &[usize]) -> usize {
        counts.iter().zip(&self.lengths).map(|(count, length)| count * usize::from(*length)).sum()
    }

    pub(super) fn write(&self, out: &mut Bits, symbol: usize) {
        out.push(self.words[symbol].into(), self.lengths[symbol].into());
    }
}
