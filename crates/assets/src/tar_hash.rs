//! The SHA-256 of the tar file that Go would write of some files, each with the mode 600 and no owner or time.

use std::collections::HashSet;
use std::io::{self, Read};

use sha2::{Digest, Sha256};

const BLOCK: u64 = 512;
const LONGEST_NAME: usize = 100;
const LONGEST_PREFIX: usize = 155;
/// A header has eleven octal digits for it.
const LARGEST_SIZE: u64 = (1 << 33) - 1;

#[derive(Default)]
pub(crate) struct TarHash {
    digest: Sha256,
    names: HashSet<String>,
}

/// The SHA-256 of some bytes alone.
pub(crate) fn of_content(content: &mut dyn Read) -> io::Result<String> {
    let mut digest = Sha256::new();
    feed(&mut digest, content)?;
    Ok(hex::encode(digest.finalize()))
}

impl TarHash {
    /// Of two files with one name, only the first counts.
    pub(crate) fn add(&mut self, name: &str, size: u64, content: &mut dyn Read) -> io::Result<()> {
        if size > LARGEST_SIZE {
            return Err(io::Error::other("it is past the limit of 8 GiB for a file in an archive"));
        } else if !self.names.insert(name.into()) {
            return Ok(());
        }
        match split(name) {
            Some((prefix, rest)) => self.digest.update(file_header(prefix, rest, size)),
            None => {
                let record = path_record(name);
                self.digest.update(extension_header(name, record.len() as u64));
                self.add_content(record.len() as u64, &mut record.as_bytes())?;
                self.digest.update(file_header("", &cut_to_fit(name), size));
            }
        }
        self.add_content(size, content)
    }

    fn add_content(&mut self, size: u64, content: &mut dyn Read) -> io::Result<()> {
        if feed(&mut self.digest, content)? != size {
            return Err(io::Error::other("it changed while it was read"));
        }
        feed(&mut self.digest, &mut io::repeat(0).take(size.next_multiple_of(BLOCK) - size)).map(drop)
    }

    pub(crate) fn finish(mut self) -> String {
        self.digest.update([0; 2 * BLOCK as usize]);
        hex::encode(self.digest.finalize())
    }
}

/// Gives how many bytes there were.
fn feed(digest: &mut Sha256, content: &mut dyn Read) -> io::Result<u64> {
    let (mut buffer, mut total) = ([0; 1 << 14], 0);
    while let length @ 1.. = content.read(&mut buffer)? {
        digest.update(&buffer[..length]);
        total += length as u64;
    }
    Ok(total)
}

/// A name as the prefix and the name of a plain header; `None` if it needs an extended one.
fn split(name: &str) -> Option<(&str, &str)> {
    if !name.is_ascii() {
        return None;
    } else if name.len() <= LONGEST_NAME {
        return Some(("", name));
    }
    let slash = name[..name.len().min(LONGEST_PREFIX + 1)].rfind('/')?;
    let (prefix, rest) = (&name[..slash], &name[slash + 1..]);
    (!prefix.is_empty() && (1..=LONGEST_NAME).contains(&rest.len())).then_some((prefix, rest))
}

/// `LENGTH path=NAME`, where the length counts its own digits.
fn path_record(name: &str) -> String {
    let rest = format!(" path={name}\n");
    let fits = |length: &usize| length.to_string().len() + rest.len() == *length;
    format!("{}{rest}", (rest.len()..).find(fits).expect("each length has at most twenty digits"))
}

/// What a plain header holds of a name that is in an extended one.
fn cut_to_fit(name: &str) -> String {
    let ascii: String = name.chars().filter(char::is_ascii).collect();
    match ascii.get(..LONGEST_NAME).filter(|_| ascii.len() > LONGEST_NAME) {
        // A reader would take a name that ends in a slash for a folder, so a zero byte ends it before that.
        Some(cut) if cut.ends_with('/') => {
            let kept = cut.trim_end_matches('/');
            format!("{kept}\0{}", &cut[kept.len() + 1..])
        }
        Some(cut) => cut.into(),
        None => ascii,
    }
}

fn file_header(prefix: &str, name: &str, size: u64) -> [u8; BLOCK as usize] {
    let mut block = header(name, 0o600, size, b'0');
    put(&mut block, 329, &["0000000"; 2].join("\0"));
    put(&mut block, 345, prefix);
    with_checksum(block)
}

fn extension_header(name: &str, size: u64) -> [u8; BLOCK as usize] {
    let (folder, file) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
    let own: String =
        format!("{folder}PaxHeaders.0/{file}").chars().filter(char::is_ascii).take(LONGEST_NAME).collect();
    with_checksum(header(own.trim_end_matches('/'), 0, size, b'x'))
}

fn header(name: &str, mode: u32, size: u64, kind: u8) -> [u8; BLOCK as usize] {
    let mut block = [0; BLOCK as usize];
    put(&mut block, 0, name);
    // The mode, the owner, the group, the size and the time.
    put(&mut block, 100, &format!("{mode:07o}\0{0:07}\0{0:07}\0{size:011o}\0{0:011}", 0));
    block[156] = kind;
    put(&mut block, 257, "ustar\x0000");
    block
}

fn with_checksum(mut block: [u8; BLOCK as usize]) -> [u8; BLOCK as usize] {
    put(&mut block, 148, "        ");
    let sum: u32 = block.iter().map(|byte| u32::from(*byte)).sum();
    put(&mut block, 148, &format!("{sum:06o}\0"));
    block
}

fn put(block: &mut [u8], offset: usize, text: &str) {
    block[offset..][..text.len()].copy_from_slice(text.as_bytes());
}
