//! The arguments of `state` and `stacks`.

use std::path::PathBuf;

use clap::{ArgGroup, Subcommand, ValueEnum};

use super::{Settings, Showing, Variables};

#[derive(Subcommand)]
pub(crate) enum State {
    /// List the resources
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print all that is stored about a resource
    Show {
        /// Its name or URN
        name: String,
        #[command(flatten)]
        showing: Showing,
    },
    /// Check that the state is whole
    Check,
    /// List the runs: who, when, and what changed
    History {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Drop old runs from the history
    Prune {
        /// How many of the latest runs to keep
        #[arg(long, value_name = "N")]
        keep: usize,
    },
    /// Forget a resource, and leave the real object as it is
    Remove {
        /// Its name or URN
        name: String,
    },
    /// Give a resource another name
    Rename {
        /// Its name or URN
        old: String,
        /// Its new name
        new: String,
    },
    /// Lift a resource's protection
    Unprotect {
        /// Its name or URN
        name: String,
    },
    /// Seal every secret afresh, with the passphrase in STEPWRIGHT_NEW_PASSPHRASE
    Rekey,
    /// Resolve a create that was cut off
    #[command(group = ArgGroup::new("outcome").required(true))]
    #[command(
        after_help = "Examples:\n  stepwright state resolve db --id db-4f2a\n  stepwright state resolve db --absent"
    )]
    Resolve {
        /// Its name or URN
        name: String,
        /// The object was made, and this id would import it. A replacement may follow, if its provider cannot read
        /// back all of its inputs
        #[arg(long, group = "outcome")]
        id: Option<String>,
        /// Nothing was made, so the next `up` creates it
        #[arg(long, group = "outcome")]
        absent: bool,
        #[command(flatten)]
        settings: Settings,
    },
    /// Drop the edges that lead nowhere, from state that fails its check
    Repair,
    /// Print the whole state
    #[command(
        after_help = "Examples:\n  stepwright state export > backup.json\n  stepwright state export --format terraform --show-secrets > terraform.tfstate"
    )]
    Export {
        /// Whose format to write
        #[arg(long, default_value = "stepwright")]
        format: StateFormat,
        /// Write secrets in plain text
        #[arg(long)]
        show_secrets: bool,
    },
    /// Take in a Stepwright export, a Terraform state or a Pulumi checkpoint
    #[command(after_help = "Examples:\n  stepwright state import\n  tofu state pull | stepwright state import -")]
    Import {
        /// The file, or - for standard input; its format is told from its content [default: the folder's backend]
        file: Option<PathBuf>,
        /// Overwrite a stack that has resources
        #[arg(long)]
        force: bool,
        /// Show what the stack would take in and forget, and stop
        #[arg(long)]
        preview_only: bool,
        #[command(flatten)]
        variables: Variables,
    },
}

#[derive(Subcommand)]
pub(crate) enum Stacks {
    /// Erase a stack that has no resources, with its history and its outputs
    #[command(after_help = "Example:\n  stepwright --stack old destroy && stepwright stacks remove old")]
    Remove {
        /// A stack of this folder's project, or PROJECT/NAME
        name: String,
        /// Do not ask, as it does on a terminal
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum StateFormat {
    Stepwright,
    Terraform,
    Pulumi,
}
