//! Compressing to the very bytes that Go's `compress/gzip` gives at its default level.
//!
//! Any compressor would give valid gzip. But `base64gzip` feeds a machine's user data, where other bytes mean a
//! replacement, so every choice that the format leaves open is made as Go makes it.

mod blocks;
mod huffman;
mod matches;

use self::blocks::Bits;

const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];

pub(super) fn compress(data: &[u8]) -> Vec<u8> {
    let mut out = Bits::after(&HEADER);
    matches::for_each_block(data, |tokens, original| blocks::write(&mut out, tokens, original));
    // OpenTofu flushes and then closes, and each writes an empty block.
    blocks::write_stored(&mut out, &[], false);
    blocks::write_stored(&mut out, &[], true);
    [out.into_bytes(), crc32fast::hash(data).to_le_bytes().into(), (data.len() as u32).to_le_bytes().into()].concat()
}
