//! One configuration in two folders: Stepwright deploys one, and OpenTofu the other.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::folder::{Ended, Folder};
use crate::plans::{as_if_no_output_was_nulled, differences, without_drawn_ids};

pub(crate) struct Twins {
    pub(crate) ours: Folder,
    pub(crate) theirs: Folder,
    is_initialised: Cell<bool>,
    has_applied_a_part: Cell<bool>,
}

impl Twins {
    pub(crate) fn new() -> Twins {
        let folder = || Folder::new(&[]).with_providers();
        Twins {
            ours: folder(),
            theirs: folder(),
            is_initialised: Cell::new(false),
            has_applied_a_part: Cell::new(false),
        }
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        let calls = |text: &str| {
            Vec::from_iter(
                text.lines().filter(|it| it.contains("module \"") || it.contains("source")).map(String::from),
            )
        };
        let before = fs::read_to_string(self.theirs.path(name)).map(|it| calls(&it));
        if before.ok() != Some(calls(text)) {
            self.is_initialised.set(false);
        }
        [&self.ours, &self.theirs].iter().for_each(|folder| folder.write(name, text));
    }

    pub(crate) fn remove(&self, name: &str) {
        [&self.ours, &self.theirs].iter().for_each(|folder| fs::remove_file(folder.path(name)).unwrap());
    }

    /// Has OpenTofu save a plan.
    pub(crate) fn try_their_plan(&self, flags: &str) -> Ended {
        if !self.is_initialised.get() {
            let ended = self.theirs.tofu("init");
            if ended.status != Some(0) {
                return ended;
            }
            self.is_initialised.set(true);
        }
        self.theirs.tofu(&format!("plan -out=../plan {flags}"))
    }

    /// Has both save a plan, which must be the same, and gives OpenTofu's.
    pub(crate) fn plan(&self, flags: &str) -> Value {
        self.try_their_plan(flags).ok();
        self.match_their_plan(flags)
    }

    pub(crate) fn match_their_plan(&self, flags: &str) -> Value {
        let theirs = self.theirs.tofu("show -json ../plan").json();
        let ours = our_plan(&self.ours, flags);
        match self.has_applied_a_part.get() {
            true => require_same(&as_if_no_output_was_nulled(theirs.clone(), &ours), &ours),
            false => require_same(&theirs, &ours),
        }
        theirs
    }

    /// Has both apply their saved plans.
    pub(crate) fn apply(&self, flags: &str) -> [Ended; 2] {
        if flags.contains("--target") || flags.contains("--exclude") {
            self.has_applied_a_part.set(true);
        }
        // A plan keeps no ephemeral variable.
        let variables = flags.split(' ').filter(|it| it.starts_with("--var=")).collect::<Vec<_>>().join(" ");
        [
            self.ours.ours(&format!("up --yes --plan ../plan {variables}")),
            self.theirs.tofu(&format!("apply {variables} ../plan")),
        ]
    }

    /// The files that each has made.
    pub(crate) fn made(&self) -> [BTreeMap<PathBuf, String>; 2] {
        let made = |folder: &Folder| {
            folder.files("out").into_iter().map(|(path, text)| (path, without_drawn_ids(&text))).collect()
        };
        [made(&self.ours), made(&self.theirs)]
    }

    pub(crate) fn require_same_files(&self) {
        let [ours, theirs] = self.made();
        assert_eq!(ours, theirs, "the files that Stepwright left are on the left");
    }

    /// Each tool takes the other's state, and must plan as before.
    pub(crate) fn swap_states(&self, flags: &str) {
        let before = self.plan(flags);
        self.ours.write("../theirs.tfstate", &self.theirs.read("terraform.tfstate"));
        self.theirs.write("terraform.tfstate", &self.ours.ours("state export --format terraform --show-secrets").ok());
        self.ours.ours("state import --force ../theirs.tfstate").ok();
        require_same(&before, &self.plan(flags));
    }
}

pub(crate) fn our_plan(folder: &Folder, flags: &str) -> Value {
    folder.ours(&format!("preview --save-plan ../plan {flags}")).ok();
    let stack = flags.split(' ').find(|it| it.starts_with("--stack=")).unwrap_or_default();
    folder.ours(&format!("show ../plan --format terraform --show-secrets {stack}")).json()
}

pub(crate) fn require_same(theirs: &Value, ours: &Value) {
    let found = differences(theirs, ours);
    assert!(found.is_empty(), "the plans differ:\n{}", found.join("\n"));
}
