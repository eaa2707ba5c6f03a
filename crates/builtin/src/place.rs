//! Where a `path` leads, however it is spelled.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::{fmt, fs};

use stepwright::provider::{Action, Call, PlanRequest, Planned, ProviderError, Result};
use stepwright::{Map, Object, Value};

use crate::check;
use crate::property::Converted;

/// A path, with the links on the way to its last component followed.
pub(crate) struct Place {
    written: Value,
    /// The stack's folder, canonical.
    folder: PathBuf,
    pub(crate) real: PathBuf,
}

impl Place {
    /// Runs `work` on a blocking thread, with the place that `path` leads to.
    pub(crate) async fn visit<T: Send + 'static>(
        path: &Value,
        call: &Call,
        work: impl FnOnce(Place) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (written, folder) = (path.clone(), call.folder().to_owned());
        let task = tokio::task::spawn_blocking(move || {
            let text = written.as_str().ok_or_else(|| ProviderError::failed("the path is not a string"))?;
            let folder = std::path::absolute(Path::new(".").join(folder))
                .map_err(|cause| ProviderError::failed(format_args!("cannot find the stack's folder: {cause}")))?;
            let folder = follow(PathBuf::new(), &folder);
            let real = match (Path::new(text).parent(), Path::new(text).file_name()) {
                (Some(parent), Some(name)) => follow(folder.clone(), parent).join(name),
                _ => follow(folder.clone(), Path::new(text)),
            };
            work(Place { written, folder, real })
        });
        task.await.map_err(ProviderError::unknown_outcome)?
    }

    /// The id of an object made here. It is relative where it can be, so that a stack's folder can move.
    pub(crate) fn id(&self) -> Value {
        let is_absolute = self.written.as_str().is_some_and(|text| Path::new(text).is_absolute());
        let mut bases = self.folder.ancestors().take(if is_absolute { 1 } else { usize::MAX }).enumerate();
        let relative = bases.find_map(|(ups, base)| {
            let rest = self.real.strip_prefix(base).ok()?.components();
            Some(std::iter::repeat_n(Component::ParentDir, ups).chain(rest).collect::<PathBuf>())
        });
        let id = relative.as_ref().unwrap_or(&self.real).to_string_lossy();
        Value::from(if id.is_empty() { "." } else { &id }).secret_if(self.written.is_secret())
    }

    /// Whether `object` was made here. It was not if a link on the way has come to lead elsewhere.
    pub(crate) fn is_home_of(&self, object: &Object) -> bool {
        let id = Path::new(object.id.as_str().unwrap_or_default());
        id.components().fold(self.folder.clone(), step) == self.real
    }

    /// What is here, without following a link; `None` if nothing is.
    pub(crate) fn occupant(&self) -> Result<Option<fs::Metadata>> {
        match fs::symlink_metadata(&self.real) {
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            found => found.map(Some).map_err(self.cannot("look at")),
        }
    }

    pub(crate) fn parent(&self) -> &Path {
        self.real.parent().unwrap_or(&self.real)
    }

    /// Makes the missing folders above this place, durably.
    pub(crate) fn make_parents(&self) -> Result<()> {
        let missing = self.parent().ancestors().take_while(|folder| !folder.exists()).count();
        let made = fs::create_dir_all(self.parent());
        made.and_then(|()| self.parent().ancestors().skip(1).take(missing).try_for_each(sync))
            .map_err(self.cannot("make the folders above"))
    }

    /// Makes a change to this place's name durable. The change has been made, so this is no plain failure.
    pub(crate) fn sync_parent(&self) -> Result<()> {
        sync(self.parent())
            .map_err(|cause| ProviderError::unknown_outcome(format_args!("cannot sync the folder of {self}: {cause}")))
    }

    pub(crate) fn cannot(&self, verb: &str) -> impl FnOnce(io::Error) -> ProviderError {
        // For a secret path only the error's kind is shown, since its message might quote the path.
        move |cause| match self.written.is_secret() {
            true => ProviderError::failed(format_args!("cannot {verb} {self}: {}", cause.kind())),
            false => ProviderError::failed(format_args!("cannot {verb} {self}: {cause}")),
        }
    }
}

impl fmt::Display for Place {
    /// The path as written and in quotes, unless it is secret.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.written.fmt(f)
    }
}

fn step(mut from: PathBuf, component: Component<'_>) -> PathBuf {
    match component {
        Component::CurDir => {}
        Component::ParentDir => drop(from.pop()),
        other => from.push(other),
    }
    from
}

/// Like `canonicalize`, for a path that need not exist.
fn follow(from: PathBuf, path: &Path) -> PathBuf {
    fs::canonicalize(from.join(path)).unwrap_or_else(|_| {
        path.components().fold(from, |from, component| {
            let next = step(from, component);
            fs::canonicalize(&next).unwrap_or(next)
        })
    })
}

fn sync(folder: &Path) -> io::Result<()> {
    fs::File::open(folder)?.sync_all()
}

/// Checks a `path` input.
pub(crate) fn path(value: &Value) -> Converted {
    match value.as_str() {
        Some("") => Err("a path may not be empty".into()),
        Some(text) if text == "~" || text.starts_with("~/") => {
            Err("`~` is not expanded; write the whole path, or `./~` for a folder of that name".into())
        }
        _ => check::system_text(value),
    }
}

/// The plan that leads to `state`, for a type whose objects are replaced when their `path` leads elsewhere.
pub(crate) async fn plan(request: &PlanRequest, inputs: Map, state: Map, call: &Call) -> Result<Planned> {
    let action = match &request.prior {
        None => Action::Create,
        Some(prior) if path_changes(prior, &state["path"], call).await? => Action::Replace,
        Some(prior) if prior.outputs.equivalent(&state) => Action::Same,
        Some(_) => Action::Update,
    };
    let mut planned = Planned::new(action, inputs, state).deleting_first();
    planned.complete = true;
    planned.forcing.extend((action == Action::Replace).then(|| stepwright::Path::key("path")));
    Ok(planned)
}

async fn path_changes(prior: &Object, path: &Value, call: &Call) -> Result<bool> {
    if path.is_unknown() || path.equivalent(&prior.outputs["path"]) {
        return Ok(path.is_unknown());
    }
    let prior = prior.clone();
    Place::visit(path, call, move |place| Ok(!place.is_home_of(&prior))).await
}

/// `prior` with other outputs. Its id turns secret along with its path.
pub(crate) fn changed(prior: &Object, outputs: Map) -> Object {
    Object::new(prior.id.clone().secret_if(outputs["path"].is_secret()), outputs)
}
