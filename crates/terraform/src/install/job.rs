//! Installing one provider: choose its version, then find it in the cache or fetch it.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::Path;

use semver::Version;

use super::InstallErrorKind::{Io, NotFound, Pinned, Refused};
use super::archive::{Hashes, content_hash, file_hash};
use super::cache::{AtHand, Slot};
use super::origin::{Origins, Package, Release};
use super::pins::Wanted;
use super::{Installed, Installer, Progress, Result, Stage, Trust, blocking};
use crate::constraint::Constraint;
use crate::discover::versions_in;
use crate::lockfile::{FILE_NAME, Locked};

pub(super) type Report<'a> = &'a (dyn Fn(Stage) + Sync);

/// The provider as installed, and its new entry for the lock file, if it is to have one.
pub(super) async fn run(installer: &Installer, wanted: &Wanted) -> Result<(Installed, Option<Locked>)> {
    let Wanted { address, constraint, locked, .. } = wanted;
    let source = address.to_string();
    let report = |stage| (installer.listener)(Progress { source: &source, stage });
    report(Stage::Resolving);

    if let Some(found) = in_plugin_dir(installer, wanted).await? {
        report(Stage::Done);
        return Ok(found);
    }
    let origins = Origins::of(address, installer);
    let version = match locked.as_ref().filter(|_| !installer.upgrade) {
        Some(locked) if constraint.allows(&locked.version) => locked.version.clone(),
        Some(Locked { version, .. }) => {
            return Err(
                Pinned.because(format_args!("{FILE_NAME} pins {version}, which \"{constraint}\" does not allow"))
            );
        }
        None => newest(origins.versions(constraint).await?, constraint)?,
    };
    // An upgrade that stays at the locked version is still held to its hashes.
    let locked = locked.as_ref().filter(|locked| locked.version == version);
    let mut hashes = locked.map(|locked| locked.hashes.clone()).unwrap_or_default();

    let slot = Slot::new(&installer.cache, address, &version);
    let (downloaded, trust) = if !hashes.is_empty() && slot.content_hash().await?.is_some_and(|it| hashes.contains(&it))
    {
        (false, Trust::Locked)
    } else {
        let release = origins.release(&version).await?;
        let (found, downloaded) = obtain(installer, &slot, &release, &hashes, &report).await?;
        let trust = match (release.signer, release.package) {
            (Some(key), _) => Trust::Signed(key),
            _ if !hashes.is_empty() => Trust::Locked,
            (None, Package::Remote(_)) => Trust::Unsigned,
            (None, _) => Trust::Local,
        };
        hashes.extend(release.every_platform.into_iter().chain(found.archive).chain([found.content]));
        (downloaded, trust)
    };
    report(Stage::Done);
    let installed = Installed { source, version: version.to_string(), folder: slot.folder, downloaded, trust };
    Ok((installed, Some(Locked { version, constraint: constraint.clone(), hashes })))
}

/// The provider that a run would take from a plugin folder, which so needs no installing.
async fn in_plugin_dir(installer: &Installer, wanted: &Wanted) -> Result<Option<(Installed, Option<Locked>)>> {
    let (folders, wanted, upgrades) = (installer.plugin_dirs.clone(), wanted.clone(), installer.upgrade);
    let look = move || {
        let Wanted { address, constraint, locked, .. } = &wanted;
        let source = if wanted.takes_any_host {
            format!("{}/{}", address.namespace(), address.name()).parse().ok()?
        } else {
            address.clone()
        };
        let will_do =
            |version: &Version| constraint.allows(version) && locked.as_ref().is_none_or(|it| it.version == *version);
        let all = folders.iter().filter(|_| !upgrades).flat_map(|folder| versions_in(folder, &source));
        let found = all
            .filter(|it| will_do(&it.version))
            .min_by_key(|it| (Reverse(it.version.clone()), it.address != *address))?;
        let folder = found.binary.parent()?.to_owned();
        let hash = content_hash(&folder).ok()?;
        let trust =
            if locked.as_ref().is_some_and(|it| it.hashes.contains(&hash)) { Trust::Locked } else { Trust::Local };
        // Another registry's build has another hash, which would keep everyone else from installing.
        let pin = (locked.is_none() && found.address == *address).then(|| Locked {
            version: found.version.clone(),
            constraint: constraint.clone(),
            hashes: [hash].into(),
        });
        let (source, version) = (found.address.to_string(), found.version.to_string());
        Some((Installed { source, version, folder, downloaded: false, trust }, pin))
    };
    blocking(move || Ok(look())).await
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
    release: &Release,
    locked: &BTreeSet<String>,
    report: Report<'_>,
) -> Result<(Hashes, bool)> {
    let expected_hashes = ExpectedHashes { published: release.hashes.clone(), locked: locked.clone() };
    let claim = slot.claim(report).await?;
    if let Some(held) = slot.received().await?.filter(|held| expected_hashes.check(held).is_ok()) {
        return Ok((held, false));
    }
    let package = match &release.package {
        Package::Remote(remote) => {
            let (file, hash) =
                remote.0.download(&remote.1, claim.scratch().await?, installer.max_bytes, report).await?;
            AtHand::Zip(file, hash)
        }
        Package::Zip(path) => {
            let path = path.clone();
            let open =
                move |path: &Path| io::Result::Ok(AtHand::Zip(File::open(path)?, format!("zh:{}", file_hash(path)?)));
            blocking(move || {
                open(&path).map_err(|cause| Io.because(format_args!("cannot read {}: {cause}", path.display())))
            })
            .await?
        }
        Package::Unpacked(folder) => AtHand::Unpacked(folder.clone()),
    };
    if let AtHand::Zip(_, hash) = &package {
        expected_hashes.check_archive(hash)?;
    }
    report(Stage::Unpacking);
    let max_bytes = installer.max_bytes;
    let found = blocking(move || claim.fill(package, max_bytes, |found| expected_hashes.check(found))).await?;
    Ok((found, true))
}

/// A package must match one hash of each list that is not empty.
struct ExpectedHashes {
    published: BTreeSet<String>,
    locked: BTreeSet<String>,
}

impl ExpectedHashes {
    fn check(&self, found: &Hashes) -> Result<()> {
        self.check_each_list(|list| found.any_is_in(list))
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
