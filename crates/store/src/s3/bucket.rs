//! The objects of a store: `PREFIX/stacks/STACK/head` and `PREFIX/stacks/STACK/segments/NAME.PIECE`.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode, UpdateVersion};
use stepwright::store::{Result, StoreError};

use super::head::Head;
use super::refusal;
use super::segment::Segment;
use crate::{blocking, fault, format};

/// How many small requests run at once.
pub(super) const REQUESTS: usize = 16;

/// A segment is stored in pieces of this size, so that no request is long. Part of the format.
const PIECE_BYTES: usize = 4 << 20;
const PIECES_AT_ONCE: usize = 4;

#[derive(Clone)]
pub(crate) struct Bucket {
    pub(crate) client: Arc<dyn ObjectStore>,
    /// The same, for puts, which have a header that no other request may.
    pub(super) writer: Arc<dyn ObjectStore>,
    pub(super) name: String,
    pub(super) root: Path,
}

impl Bucket {
    pub(super) fn folder(&self, stack: &str) -> Folder {
        Folder { bucket: self.clone(), path: self.root.clone().join("stacks").join(format::slug(stack)) }
    }

    pub(super) async fn folders(&self) -> Result<Vec<Folder>> {
        let listing = self.client.list_with_delimiter(Some(&self.root.clone().join("stacks"))).await;
        let paths = listing.map_err(|error| self.classify(&error))?.common_prefixes;
        Ok(paths.into_iter().map(|path| Folder { bucket: self.clone(), path }).collect())
    }

    pub(crate) fn classify(&self, error: &Error) -> StoreError {
        let (kind, why) = refusal::explain(error);
        StoreError::new(kind, format_args!("cannot use the state in s3://{}/{}: {why}", self.name, self.root))
    }
}

/// A head, and what it takes to replace just that one.
#[derive(Clone)]
pub(super) struct Seen {
    pub(super) head: Head,
    pub(super) version: UpdateVersion,
}

/// The objects of one stack.
#[derive(Clone)]
pub(super) struct Folder {
    bucket: Bucket,
    path: Path,
}

impl Folder {
    /// The head, unless the stack has never been locked.
    pub(super) async fn head(&self) -> Result<Option<Seen>> {
        let mut found = self.get(&self.head_path()).await?;
        if found.is_none() && !self.pieces().await?.is_empty() {
            // The first head comes before any segment, so by now it must be there.
            found =
                Some(self.get(&self.head_path()).await?.ok_or_else(|| fault::corrupt(self, "its head is missing"))?);
        }
        found.map(|(bytes, version)| Ok(Seen { head: Head::decode(self, &bytes)?, version })).transpose()
    }

    /// Writes the head if the present one is `over`. Returns nothing if it is not, which a request
    /// that was retried also finds after its own success.
    pub(super) async fn put_head(&self, mut head: Head, over: Option<&UpdateVersion>) -> Result<Option<Seen>> {
        head.revision += 1;
        let mode = over.cloned().map_or(PutMode::Create, PutMode::Update);
        match self.bucket.writer.put_opts(&self.head_path(), head.encode()?.into(), mode.into()).await {
            Ok(put) => Ok(Some(Seen { head, version: put.into() })),
            Err(Error::Precondition { .. } | Error::AlreadyExists { .. }) => Ok(None),
            Err(error) => Err(self.bucket.classify(&error)),
        }
    }

    /// The bytes of each segment, or nothing for one that is gone.
    pub(super) async fn read_segments(&self, segments: &[Segment]) -> Result<Vec<Option<Bytes>>> {
        let reads: Vec<_> = segments.iter().map(|segment| self.read_segment(segment)).collect();
        stream::iter(reads).buffered(REQUESTS).try_collect().await
    }

    async fn read_segment(&self, segment: &Segment) -> Result<Option<Bytes>> {
        let get = |path: Path| async move { self.get(&path).await };
        let mut pieces = stream::iter(self.paths_of(segment)).map(get).buffered(PIECES_AT_ONCE);
        let (mut bytes, mut crc) = (Vec::new(), crc32fast::Hasher::new());
        while let Some(piece) = pieces.try_next().await? {
            let Some((piece, _)) = piece else { return Ok(None) };
            crc.update(&piece);
            bytes.extend_from_slice(&piece);
        }
        if (bytes.len(), crc.finalize()) != (segment.size, segment.crc) {
            return Err(fault::corrupt(self, format_args!("the segment {} does not match its checksum", segment.name)));
        }
        Ok(Some(bytes.into()))
    }

    pub(super) async fn create_segment(&self, epoch: u64, tier: u8, bytes: Bytes) -> Result<Segment> {
        let name = format!("{epoch}-{:x}", crate::remote::random_tag()?);
        let whole = bytes.clone();
        let segment =
            Segment { name, size: bytes.len(), crc: blocking(move || Ok(crc32fast::hash(&whole))).await?, tier };
        let pieces = self.paths_of(&segment).into_iter().zip(bytes.chunks(PIECE_BYTES));
        let puts: Vec<_> = pieces.map(|(path, piece)| self.create(path, bytes.slice_ref(piece))).collect();
        stream::iter(puts).buffer_unordered(PIECES_AT_ONCE).try_collect::<()>().await?;
        Ok(segment)
    }

    async fn create(&self, path: Path, bytes: Bytes) -> Result<()> {
        let client = &self.bucket.client;
        match self.bucket.writer.put_opts(&path, bytes.into(), PutMode::Create.into()).await {
            // The name is random, so if it exists, an earlier try of this same request wrote it.
            Err(Error::AlreadyExists { .. }) if client.head(&path).await.is_ok() => Ok(()),
            outcome => outcome.map(drop).map_err(|error| self.bucket.classify(&error)),
        }
    }

    /// Deletes segments that no head will list again. What this fails to delete, a sweep finds.
    pub(super) async fn discard(&self, segments: &[Segment]) {
        self.delete(segments.iter().flat_map(|segment| self.paths_of(segment)).collect()).await;
    }

    /// Deletes what dead writers and failed commits left behind, given a head whose holder will commit no more.
    /// Later epochs are spared, so this is safe however long it is delayed.
    pub(super) async fn sweep(&self, head: &Head) {
        let is_garbage = |path: &Path| {
            let (name, _piece) = path.filename()?.split_once('.')?;
            let epoch: u64 = name.split_once('-')?.0.parse().ok()?;
            Some(epoch <= head.epoch && head.segments.iter().all(|segment| segment.name != name))
        };
        let mut paths = self.pieces().await.unwrap_or_default();
        paths.retain(|path| is_garbage(path) == Some(true));
        self.delete(paths).await;
    }

    pub(super) fn lacks(&self, segment: &Segment) -> StoreError {
        fault::corrupt(self, format_args!("the segment {} is missing", segment.name))
    }

    pub(super) fn unreadable(&self) -> StoreError {
        fault::corrupt(self, "a segment is malformed")
    }

    async fn delete(&self, paths: Vec<Path>) {
        self.bucket.client.delete_stream(stream::iter(paths).map(Ok).boxed()).count().await;
    }

    async fn get(&self, path: &Path) -> Result<Option<(Bytes, UpdateVersion)>> {
        let get = async {
            let object = self.bucket.client.get(path).await?;
            let version = UpdateVersion { e_tag: object.meta.e_tag.clone(), version: object.meta.version.clone() };
            Ok((object.bytes().await?, version))
        };
        match get.await {
            Err(Error::NotFound { .. }) => Ok(None),
            outcome => outcome.map(Some).map_err(|error| self.bucket.classify(&error)),
        }
    }

    async fn pieces(&self) -> Result<Vec<Path>> {
        let listing = self.bucket.client.list(Some(&self.path.clone().join("segments")));
        listing.map_ok(|object| object.location).try_collect().await.map_err(|error| self.bucket.classify(&error))
    }

    fn head_path(&self) -> Path {
        self.path.clone().join("head")
    }

    fn paths_of(&self, segment: &Segment) -> Vec<Path> {
        let path = |piece| self.path.clone().join("segments").join(format!("{}.{piece}", segment.name));
        (0..segment.size.div_ceil(PIECE_BYTES)).map(path).collect()
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "s3://{}/{}", self.bucket.name, self.path)
    }
}
