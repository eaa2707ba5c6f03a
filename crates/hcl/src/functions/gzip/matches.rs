//! Finding repeats: hash chains over four bytes, and a match is put off by one byte if a longer one starts there.

const WINDOW: usize = 1 << 15;
const SHORTEST: usize = 4;
const LONGEST: usize = 258;
const TOKENS_IN_A_BLOCK: usize = 1 << 14;
const HASH_BITS: u32 = 17;
/// How many earlier places are tried.
const TRIES: usize = 128;
/// A match this long ends the search.
const LONG_ENOUGH: usize = 128;
/// A match this long is taken without looking one byte further.
const TAKEN_AT_ONCE: usize = 16;
/// A shortest match is not worth a distance beyond this.
const FARTHEST_FOR_SHORTEST: usize = 4096;

#[derive(Clone, Copy)]
pub(super) enum Token {
    Byte(u8),
    Copy { length: usize, distance: usize },
}

/// Gives the tokens of each block, with the bytes that they stand for if those are still in the buffer.
pub(super) fn for_each_block(data: &[u8], mut write: impl FnMut(&[Token], Option<&[u8]>)) {
    let mut chains = Chains { data, latest: vec![0; 1 << HASH_BITS], earlier: vec![0; WINDOW], buffer_start: 0 };
    let (mut tokens, mut block_start, mut covered) = (Vec::new(), 0, 0);
    // The best match that starts one byte back, if that byte is not covered yet.
    let mut waiting: Option<(usize, usize)> = None;
    for at in 0..=data.len() {
        let candidate = chains.insert(at);
        if at < covered {
            continue;
        }
        let length_waiting = waiting.map_or(0, |(length, _)| length);
        let is_worth_a_search = length_waiting < TAKEN_AT_ONCE && data.len() - at > length_waiting;
        let found = candidate.filter(|_| is_worth_a_search).and_then(|candidate| chains.best_match(at, candidate));
        match std::mem::replace(&mut waiting, found) {
            Some((length, distance)) if found.is_none_or(|(longer, _)| longer <= length) => {
                tokens.push(Token::Copy { length, distance });
                (covered, waiting) = (at - 1 + length, None);
            }
            _ if at > covered => {
                tokens.push(Token::Byte(data[at - 1]));
                covered = at;
            }
            _ => {}
        }
        if tokens.len() == TOKENS_IN_A_BLOCK || covered == data.len() && !tokens.is_empty() {
            write(&tokens, (block_start >= chains.buffer_start).then(|| &data[block_start..covered]));
            tokens.clear();
            block_start = covered;
        }
        chains.resume_at(covered.max(at + 1));
    }
}

struct Chains<'a> {
    data: &'a [u8],
    /// By hash, one more than the latest place that has it, or zero.
    latest: Vec<u32>,
    /// By place within the window, the same for the place before it in its chain.
    earlier: Vec<u32>,
    /// Go holds two windows of the data, and drops the first when it nears the end of the second.
    buffer_start: usize,
}

impl Chains<'_> {
    /// The next search will be at `at`.
    fn resume_at(&mut self, at: usize) {
        let buffer_end = self.buffer_start + 2 * WINDOW;
        if buffer_end < self.data.len() && at + SHORTEST + LONGEST > buffer_end {
            self.buffer_start += WINDOW;
        }
    }

    /// Adds a place to its chain, and gives the one before it there.
    fn insert(&mut self, at: usize) -> Option<usize> {
        let word = u32::from_be_bytes(*self.data[at..].first_chunk()?);
        let latest = &mut self.latest[(word.wrapping_mul(0x1e35_a7bd) >> (32 - HASH_BITS)) as usize];
        self.earlier[at % WINDOW] = std::mem::replace(latest, at as u32 + 1);
        (self.earlier[at % WINDOW] as usize).checked_sub(1)
    }

    /// The length and the distance.
    fn best_match(&self, at: usize, first: usize) -> Option<(usize, usize)> {
        let wanted = &self.data[at..self.data.len().min(at + LONGEST)];
        let before =
            |place: &usize| (self.earlier[place % WINDOW] as usize).checked_sub(1).filter(|_| at - place < WINDOW);
        let is_in_reach = |place: &usize| at - place <= WINDOW && *place >= self.buffer_start;
        let mut best = None;
        for place in std::iter::successors(Some(first), before).take_while(is_in_reach).take(TRIES) {
            let length = wanted.iter().zip(&self.data[place..]).take_while(|(a, b)| a == b).count();
            let is_worthwhile = length > SHORTEST || length == SHORTEST && at - place <= FARTHEST_FOR_SHORTEST;
            if is_worthwhile && best.is_none_or(|(longest, _)| length > longest) {
                best = Some((length, at - place));
                if length >= LONG_ENOUGH.min(wanted.len()) {
                    break;
                }
            }
        }
        best
    }
}
