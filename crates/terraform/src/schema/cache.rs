//! Schemas on disk, one file for each binary. Nothing here can fail a run: a file that is stale,
//! damaged or in another format is a miss, and one that cannot be written is not kept.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use prost::Message;
use sha2::{Digest, Sha256};

use crate::rpc::proto;

const FORMAT: u32 = 2;

/// A provider's answers about its schema, with each type still encoded.
#[derive(Clone, Message)]
pub(crate) struct RawSchema {
    #[prost(uint32, tag = "1")]
    pub(crate) protocol: u32,
    #[prost(message, optional, tag = "2")]
    pub(crate) schemas: Option<proto::SchemaAnswer>,
    #[prost(message, repeated, tag = "3")]
    pub(crate) identities: Vec<proto::Named>,
}

/// The place of one binary's schema. The file is a checksum, then a [`RawSchema`].
#[derive(Clone)]
pub(crate) struct CacheFile {
    path: PathBuf,
    /// Goes into the checksum, so that another format or a changed binary fails it.
    stamp: String,
}

impl CacheFile {
    pub(crate) fn of(folder: &Path, binary: &Path) -> io::Result<CacheFile> {
        let binary = binary.canonicalize()?;
        let facts = binary.metadata()?;
        let name = hex::encode(&Sha256::digest(binary.as_os_str().as_encoded_bytes())[..16]);
        Ok(CacheFile {
            path: folder.join(format!("{name}.v{FORMAT}.schema")),
            stamp: format!("{FORMAT} {} {} {}.{}", facts.ino(), facts.len(), facts.mtime(), facts.mtime_nsec()),
        })
    }

    pub(crate) fn read(&self) -> Option<RawSchema> {
        let file = Bytes::from(fs::read(&self.path).ok()?);
        let (checksum, body) = file.split_first_chunk()?;
        (*checksum == self.checksum(body)).then(|| RawSchema::decode(file.slice_ref(body)).ok())?
    }

    pub(crate) fn write(&self, schema: &RawSchema) -> io::Result<()> {
        let folder = self.path.parent().ok_or(io::ErrorKind::NotFound)?;
        fs::create_dir_all(folder)?;
        let body = schema.encode_to_vec();
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&self.checksum(&body))?;
        file.write_all(&body)?;
        file.persist(&self.path)?;
        Ok(())
    }

    fn checksum(&self, body: &[u8]) -> [u8; 32] {
        Sha256::new().chain_update(&self.stamp).chain_update(body).finalize().into()
    }
}
