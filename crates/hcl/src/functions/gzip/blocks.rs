//! Writing a block of DEFLATE (RFC 1951) in whichever of its three forms is the shortest.

use super::huffman::Code;
use super::matches::Token;

const END_OF_BLOCK: usize = 256;
const ORDER_OF_LENGTH_CODES: [usize; 19] = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];

/// Bytes that are filled from their lowest bit.
pub(super) struct Bits {
    bytes: Vec<u8>,
    /// The bits of the last byte that are in use, or zero if it is full.
    used: usize,
}

impl Bits {
    pub(super) fn after(bytes: &[u8]) -> Bits {
        Bits { bytes: bytes.into(), used: 0 }
    }

    pub(super) fn push(&mut self, value: usize, count: usize) {
        let begun = if self.used > 0 { self.bytes.pop().unwrap_or(0) } else { 0 };
        let bits = (value as u64) << self.used | u64::from(begun);
        self.bytes.extend(&bits.to_le_bytes()[..(self.used + count).div_ceil(8)]);
        self.used = (self.used + count) % 8;
    }

    pub(super) fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }
}

/// A symbol, and the plain bits that follow its code.
#[derive(Clone, Copy)]
struct Symbol {
    number: usize,
    extra: usize,
    extra_bits: usize,
}

impl Symbol {
    fn plain(number: usize) -> Symbol {
        Symbol { number, extra: 0, extra_bits: 0 }
    }

    /// Lengths and distances are coded like floats: the symbol has the exponent and the top `precision` bits.
    fn scaled(value: usize, precision: usize, first: usize) -> Symbol {
        let extra_bits = (value.max(1).ilog2() as usize).saturating_sub(precision);
        Symbol {
            number: first + (extra_bits << precision) + (value >> extra_bits),
            extra: value % (1 << extra_bits),
            extra_bits,
        }
    }

    fn write(self, code: &Code, out: &mut Bits) {
        code.write(out, self.number);
        out.push(self.extra, self.extra_bits);
    }
}

/// The symbol for a byte or a length, and that for a distance.
fn symbols(token: Token) -> (Symbol, Option<Symbol>) {
    match token {
        Token::Byte(byte) => (Symbol::plain(byte.into()), None),
        Token::Copy { length, distance } => {
            let length = if length == 258 { Symbol::plain(285) } else { Symbol::scaled(length - 3, 2, 257) };
            (length, Some(Symbol::scaled(distance - 1, 1, 0)))
        }
    }
}

/// How often each symbol occurs, up to the last that does.
fn counts(symbols: impl Iterator<Item = Symbol>) -> Vec<usize> {
    let mut counts = Vec::new();
    for symbol in symbols {
        counts.resize(counts.len().max(symbol.number + 1), 0);
        counts[symbol.number] += 1;
    }
    counts
}

pub(super) fn write(out: &mut Bits, tokens: &[Token], original: Option<&[u8]>) {
    let coded: Vec<_> = tokens.iter().copied().map(symbols).chain([(Symbol::plain(END_OF_BLOCK), None)]).collect();
    let main_counts = counts(coded.iter().map(|it| it.0));
    // There must be a code for distances even if none is used.
    let distance_counts =
        Some(counts(coded.iter().filter_map(|it| it.1))).filter(|it| !it.is_empty()).unwrap_or(vec![1]);
    let extra_bits: usize =
        coded.iter().map(|(main, distance)| main.extra_bits + distance.map_or(0, |it| it.extra_bits)).sum();
    let cost = |codes: &[Code; 2]| 3 + codes[0].cost(&main_counts) + codes[1].cost(&distance_counts) + extra_bits;

    let fixed = [[vec![8; 144], vec![9; 112], vec![7; 24], vec![8; 8]].concat(), vec![5; 30]].map(Code::with_lengths);
    let own = [&main_counts, &distance_counts].map(|counts| Code::for_counts(counts, 15));
    let mut table = Bits::after(&[]);
    write_table(&mut table, &own);
    let own_cost = cost(&own) + 8 * table.bytes.len() - (8 - table.used) % 8;

    if let Some(original) = original.filter(|it| it.len() <= 0xffff && (it.len() + 5) * 8 < own_cost.min(cost(&fixed)))
    {
        return write_stored(out, original, false);
    }
    let [main, distances] = if own_cost < cost(&fixed) {
        out.push(0b100, 3);
        write_table(out, &own);
        own
    } else {
        out.push(0b010, 3);
        fixed
    };
    for (symbol, distance) in coded {
        symbol.write(&main, out);
        distance.inspect(|it| it.write(&distances, out));
    }
}

pub(super) fn write_stored(out: &mut Bits, bytes: &[u8], is_last: bool) {
    out.push(is_last.into(), 3);
    out.used = 0;
    out.push(bytes.len(), 16);
    out.push(!bytes.len() & 0xffff, 16);
    out.bytes.extend(bytes);
}

/// Describes a block's own codes, by their lengths, in a code of its own.
fn write_table(out: &mut Bits, [main, distances]: &[Code; 2]) {
    let runs = run_lengths(&[&main.lengths[..], &distances.lengths].concat());
    let mut run_counts = counts(runs.iter().copied());
    run_counts.resize(ORDER_OF_LENGTH_CODES.len(), 0);
    let code = Code::for_counts(&run_counts, 7);
    let listed =
        ORDER_OF_LENGTH_CODES.iter().rposition(|symbol| run_counts[*symbol] > 0).map_or(4, |last| (last + 1).max(4));
    out.push(main.lengths.len() - 257, 5);
    out.push(distances.lengths.len() - 1, 5);
    out.push(listed - 4, 4);
    ORDER_OF_LENGTH_CODES[..listed].iter().for_each(|symbol| out.push(code.lengths[*symbol].into(), 3));
    runs.iter().for_each(|symbol| symbol.write(&code, out));
}

/// 16 repeats the length before it, and 17 and 18 stand for runs of zeros. Each takes as many as it can.
fn run_lengths(lengths: &[u8]) -> Vec<Symbol> {
    let mut symbols = Vec::new();
    for run in lengths.chunk_by(|a, b| a == b) {
        let mut left = run.len();
        while left > 0 {
            let (number, least, most, extra_bits) = match (run[0], left) {
                (0, 11..) => (18, 11, 138, 7),
                (0, 3..) => (17, 3, 10, 3),
                (_, 3..) if left < run.len() => (16, 3, 6, 2),
                (length, _) => (length.into(), 1, 1, 0),
            };
            symbols.push(Symbol { number, extra: left.min(most) - least, extra_bits });
            left -= left.min(most);
        }
    }
    symbols
}
