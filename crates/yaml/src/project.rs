//! The little that can be read from any program file, whatever its language or its faults.

use std::path::Path;

use stepwright::Urn;

use crate::LoadError;
use crate::problem::Faults;
use crate::source::{Source, Span};
use crate::tree::{self, Node, Shape};

/// Which project a program file belongs to, and what runs it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Project {
    /// The project's name.
    pub name: String,
    /// The language of a Pulumi SDK program, such as `python`; `None` for a YAML program.
    pub runtime: Option<String>,
}

impl Project {
    /// Reads a file's `name` and `runtime`, whatever is wrong with the rest of it.
    pub fn load(path: impl AsRef<Path>) -> Result<Project, LoadError> {
        let (bytes, name) = Source::read(path.as_ref())?;
        Source::decode(&bytes, &name).and_then(Project::parse).or_else(|error| {
            let heading = sections_of(&String::from_utf8_lossy(&bytes), &["name", "runtime"]);
            Source::new(&heading, &name).and_then(Project::parse).map_err(|_| error)
        })
    }

    /// Like [`load`](Self::load), for a file that only names a project whose program is elsewhere. It may have a
    /// `description` and its [`Storage`](crate::Storage) too, and nothing else.
    #[doc(hidden)]
    pub fn load_alone(path: impl AsRef<Path>) -> Result<Project, LoadError> {
        let (bytes, name) = Source::read(path.as_ref())?;
        let mut source = Source::decode(&bytes, &name)?;
        let ((root, _elsewhere), mut faults) = (tree::parse(&mut source)?, Faults::default());
        let project = Project::read(&root, &mut faults);
        for entry in root
            .map(&mut faults)
            .iter()
            .filter(|it| !["name", "runtime", "description", "backend", "keys"].contains(&&*it.key))
        {
            faults.add(
                entry.span,
                "with this runtime, the file has only `name`, `runtime`, `description`, `backend` and `keys`",
            );
        }
        faults.finish(&source).map(|()| project)
    }

    fn parse(mut source: Source) -> Result<Project, LoadError> {
        let (root, _elsewhere) = tree::parse(&mut source)?;
        let mut faults = Faults::default();
        let project = Project::read(&root, &mut faults);
        if !faults.is_empty() {
            // If the file has a typo, such as a curly quote, that is the likely cause, so it is reported instead.
            tree::parse_checking_typos(&mut source)?;
        }
        faults.finish(&source).map(|()| project)
    }

    pub(crate) fn read(root: &Node, faults: &mut Faults) -> Project {
        for again in root.map(faults).iter().filter(|entry| &*entry.key == "name").skip(1) {
            faults.add(again.span, "the project is named twice");
        }
        let name = root.word("name", faults);
        match (root.get("name"), &name) {
            (Some(node), Some(name)) => _ = faults.ok(node.span, check_urn(name, "type", "name")),
            (None, _) if faults.is_empty() => {
                faults.add(Span::START, "the program needs a name: add a line such as `name: my-project`");
            }
            _ => {}
        }
        let runtime = match root.get("runtime") {
            Some(node @ Node { shape: Shape::Map(_), .. }) => node.word("name", faults),
            _ => root.word("runtime", faults),
        };
        let runtime = runtime.as_deref().filter(|runtime| *runtime != "yaml").map(String::from);
        Project { name: name.as_deref().unwrap_or_default().into(), runtime }
    }
}

/// Whether these can be the parts of a URN.
pub(crate) fn check_urn(project: &str, type_name: &str, name: &str) -> Result<(), String> {
    Urn::new("stack", project, None, type_name, name).map(drop).map_err(|error| error.to_string())
}

/// The lines of these top-level keys.
pub(crate) fn sections_of(text: &str, keys: &[&str]) -> String {
    let mut wanted = false;
    let keep = |line: &&str| {
        if !line.is_empty() && !line.starts_with([' ', '\t', '#']) {
            let key = line.split(':').next().unwrap_or_default().trim_matches(['\u{feff}', '"', '\'', ' ']);
            wanted = keys.contains(&key);
        }
        wanted
    };
    text.lines().filter(keep).collect::<Vec<_>>().join("\n")
}
