//! Installing one provider: choose its version, then find it in the cache or fetch it.

use std::collections::BTreeSet;

use semver::Version;

use super::InstallErrorKind::{NotFound, Pinned, Refused};
use super::archive::Hashes;
use super::cache::Slot;
use super::origin::{self, Origin, Release};
use super::pins::Wanted;
use super::{Installed, Installer, Progress, Result, Stage, Trust, blocking};
use crate::constraint::Constraint;
use crate::lockfile::{FILE_NAME, Locked};

pub(super) type Report<'a> = &'a (dyn Fn(Stage) + Sync);

/// The provider as installed, and its new entry for the lock file.
pub(super) async fn run(installer: &Installer, wanted: &Wanted) -> Result<(Installed, Locked)> {
    let Wanted { address, constraint, locked, .. } = wanted;
    let source = address.to_string();
    let report = |stage| (installer.listener)(Progress { source: &source, stage });
    report(Stage::Resolving);

    let connect = || origin::connect(address, installer);
    let (version, origin) = match locked.as_ref().filter(|_| !installer.upgrade) {
        Some(locked) if constraint.allows(&locked.version) => (locked.version.clone(), None),
        Some(Locked { version, .. }) => {
            return Err(
                Pinned.because(format_args!("{FILE_NAME} pins {version}, which \"{constraint}\" does not allow"))
            );
        }
        None => {
            let origin = connect().await?;
            (newest(origin.versions().await?, constraint)?, Some(origin))
        }
    };
    // An upgrade that stays at the locked version is still held to its hashes.
    let locked = locked.as_ref().filter(|locked| locked.version == version);
    let mut hashes = locked.map(|locked| locked.hashes.clone()).unwrap_or_default();

    let slot = Slot::new(&installer.cache, address, &version);
    let (downloaded, trust) = if !hashes.is_empty() && slot.content_hash().await?.is_some_and(|it| hashes.contains(&it))
    {
        (false, Trust::Locked)
    } else {
        let origin = match origin {
            Some(origin) => origin,
            None => connect().await?,
        };
        let release = origin.release(&version).await?;
        let (found, downloaded) = obtain(installer, &slot, &*origin, &release, &hashes, &report).await?;
        let trust =
            release.signer.map_or(if hashes.is_empty() { Trust::Unsigned } else { Trust::Locked }, Trust::Signed);
        hashes.extend(release.every_platform.into_iter().chain([found.archive, found.content]));
        (downloaded, trust)
    };
    report(Stage::Done);
    let installed = Installed { source, version: version.to_string(), folder: slot.folder, downloaded, trust };
    Ok((installed, Locked { version, constraint: constraint.clone(), hashes }))
}

fn newest(versions: Vec<Version>, constraint: &Constraint) -> Result<Version> {
    versions.iter().filter(|version| constraint.allows(version)).max().cloned().ok_or_else(|| {
        let wanted = if constraint.is_any() { "release".into() } else { format!("version that is \"{constraint}\"") };
        match versions.iter().max() {
            Some(newest) => NotFound.because(format_args!("there is no {wanted}; the newest version is {newest}")),
            None => NotFound.because("no version is offered that speaks plugin protocol 5 or 6; check the source"),
        }
    })
}

/// Makes the slot hold `release`. Gives its hashes, and whether it had to be downloaded.
async fn obtain(
    installer: &Installer,
    slot: &Slot,
    origin: &dyn Origin,
    release: &Release,
    locked: &BTreeSet<String>,
    report: Report<'_>,
) -> Result<(Hashes, bool)> {
    let expected_hashes = ExpectedHashes { published: release.hashes.clone(), locked: locked.clone() };
    let claim = slot.claim(report).await?;
    if let Some(held) = slot.received().await?.filter(|held| expected_hashes.check(held).is_ok()) {
        return Ok((held, false));
    }
    let (archive, hash) =
        origin.http().download(&release.url, claim.scratch().await?, installer.max_bytes, report).await?;
    expected_hashes.check_archive(&hash)?;
    report(Stage::Unpacking);
    let max_bytes = installer.max_bytes;
    let found = blocking(move || claim.fill(archive, hash, max_bytes, |found| expected_hashes.check(found))).await?;
    Ok((found, true))
}

/// A package must match one hash of each list that is not empty.
struct ExpectedHashes {
    published: BTreeSet<String>,
    locked: BTreeSet<String>,
}

impl ExpectedHashes {
    fn check(&self, found: &Hashes) -> Result<()> {
        self.check_each_list(|list| list.contains(&found.archive) || list.contains(&found.content))
    }

    /// Refuses an archive unopened, where nothing that is in it could save it.
    fn check_archive(&self, hash: &str) -> Result<()> {
        self.check_each_list(|list| list.contains(hash) || list.iter().any(|listed| listed.starts_with("h1:")))
    }

    fn check_each_list(&self, matches: impl Fn(&BTreeSet<String>) -> bool) -> Result<()> {
        let fails = |list: &BTreeSet<String>| !list.is_empty() && !matches(list);
        if fails(&self.published) {
            return Err(Refused.because(
                "the package does not match its published checksum, so it was damaged or tampered with; \
                 if another try ends the same way, tell whoever serves it",
            ));
        }
        if fails(&self.locked) {
            return Err(Refused.because(format_args!(
                "the package matches no hash in {FILE_NAME}: it has changed since it was locked, or was locked only \
                 for other platforms; if you trust it, remove its entry there and install again"
            )));
        }
        Ok(())
    }
}
