//! The engine's remedies, as what to type. The engine itself knows no command or flag.

use std::fmt::Display;
use std::sync::OnceLock;

use stepwright::{Code, Diagnostic, Remedy};
use stepwright_internal::wording::shell_word;

/// What to do where a provider is missing.
pub(crate) const INSTALL: &str = "`stepwright install` gets the providers and plugins that the program uses";

/// The stack that a command reaches when it names none, where that is not `dev`.
static USUAL_STACK: OnceLock<String> = OnceLock::new();

pub(crate) fn usual_stack() -> &'static str {
    USUAL_STACK.get().map_or("dev", String::as_str)
}

pub(crate) fn set_usual_stack(name: String) {
    USUAL_STACK.get_or_init(|| name);
}

/// One remedy, in the terms of the command line.
pub(crate) struct Advice {
    /// What scripts know it by.
    pub kind: &'static str,
    /// The resource to act on, or the alias to give.
    pub name: Option<String>,
    pub action: Action,
    /// Why or when to do it; the start of a sentence.
    purpose: &'static str,
}

pub(crate) enum Action {
    /// A whole command, quoted for a shell.
    Run(String),
    /// Flags to add to the command that was run.
    Pass(String),
    /// A change to the program, which the diagnostic's message describes.
    EditProgram,
}

impl Advice {
    /// `None` for a remedy that is newer than this function.
    pub(crate) fn of(remedy: &Remedy, stack: &str) -> Option<Advice> {
        let run = |words: &str| Action::Run(command_line(stack, words));
        let pass = |flags: &str| Action::Pass(flags.into());
        let name = match remedy {
            Remedy::Resolve { name, .. }
            | Remedy::ResolveAbsent { name, .. }
            | Remedy::Unprotect { name, .. }
            | Remedy::Forget { name, .. }
            | Remedy::Replace { name, .. } => Some(name.clone()),
            Remedy::Alias { previous, .. } => Some(previous.to_string()),
            _ => None,
        };
        let word = name.as_deref().map(shell_word).unwrap_or_default();
        let (kind, purpose, action) = match remedy {
            Remedy::Resolve { .. } => ("resolve", "if it exists", run(&format!("state resolve {word} --id ID"))),
            Remedy::ResolveAbsent { .. } => {
                ("resolve-absent", "if it does not exist", run(&format!("state resolve {word} --absent")))
            }
            Remedy::Unprotect { .. } => ("unprotect", "to unprotect it", run(&format!("state unprotect {word}"))),
            Remedy::Forget { .. } => ("forget", "to forget it", run(&format!("state remove {word}"))),
            Remedy::Replace { .. } => ("replace", "to replace it", pass(&format!("--replace {word}"))),
            Remedy::Alias { .. } => ("alias", "to keep the object", Action::EditProgram),
            Remedy::TargetDependents => {
                ("target-dependents", "to target all that depends on it", pass("--target-dependents"))
            }
            Remedy::UseCurrentSettings => {
                ("use-current-settings", "to use the program's settings", pass("--provider-settings current"))
            }
            Remedy::UseStoredSettings => {
                ("use-stored-settings", "to use only the settings in the state", pass("--provider-settings stored"))
            }
            Remedy::RefreshWithCurrentSettings => (
                "refresh-with-current-settings",
                "to forget every object that the new settings do not find",
                run("refresh --provider-settings current"),
            ),
            Remedy::Overwrite => ("overwrite", "to overwrite the stack", pass("--force")),
            Remedy::UpAgain => ("up-again", "to make it again", run("up")),
            Remedy::Repair => ("repair", "to repair it", run("state repair")),
            Remedy::Rekey => ("rekey", "to seal them afresh", run("state rekey")),
            Remedy::SkipPreview => {
                ("skip-preview", "if the program gives another value each time it runs", pass("--skip-preview"))
            }
            _ => return None,
        };
        Some(Advice { kind, name, action, purpose })
    }

    fn sentence(&self) -> Option<String> {
        let purpose = self.purpose;
        match &self.action {
            Action::Run(command) => Some(format!("{purpose}, run `{command}`")),
            Action::Pass(flags) => Some(format!("{purpose}, pass `{flags}`")),
            Action::EditProgram => None,
        }
    }
}

/// A sentence for each thing that can be typed about a diagnostic of this stack.
pub(crate) fn sentences(diagnostic: &Diagnostic, stack: &str) -> Vec<String> {
    let remedies = diagnostic.remedies.iter().filter_map(|remedy| Advice::of(remedy, stack)?.sentence());
    remedies.chain((diagnostic.code == Code::NoProvider).then(|| INSTALL.into())).collect()
}

/// A command that the user is told to run, quoted for use in a sentence.
pub(crate) fn command(stack: &str, words: impl Display) -> String {
    format!("`{}`", command_line(stack, words))
}

/// It must reach the stack of this name and no other.
fn command_line(stack: &str, words: impl Display) -> String {
    match stack {
        name if name == usual_stack() => format!("stepwright {words}"),
        name => format!("stepwright --stack {} {words}", shell_word(name)),
    }
}
