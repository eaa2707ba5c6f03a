//! The arguments of `state` and `stacks`.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Subcommand, ValueEnum};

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
        /// Do not ask, as it does on a terminal
        #[arg(long, short)]
        yes: bool,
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
    /// Seal every secret afresh, under other keys
    ///
    /// The new keys are those of a flag, or the passphrase in STEPWRIGHT_NEW_PASSPHRASE, or else those that the files
    /// name under `keys`.
    #[command(
        after_help = "Examples:\n  stepwright state rekey --kms alias/stepwright\n  stepwright state rekey --wrap 'age -R team.txt' --unwrap 'age -d -i ~/age.key'"
    )]
    Rekey(Rekey),
    /// Resolve creates that were cut off, or an update whose object is not found
    #[command(
        after_help = "Examples:\n  stepwright state resolve --all --find\n  stepwright state resolve --all --absent\n  stepwright state resolve db --id db-4f2a"
    )]
    Resolve(Resolve),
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
        /// A file of any of these formats, - for standard input, or the folder of a store [default: the folder's backend]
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

#[derive(Args)]
#[command(group = ArgGroup::new("which").required(true), group = ArgGroup::new("outcome").required(true))]
pub(crate) struct Resolve {
    /// Its name or URN
    #[arg(group = "which")]
    pub name: Option<String>,
    /// Every create that was cut off
    #[arg(long, group = "which")]
    all: bool,
    /// Look for the objects through their providers, and take those that match
    #[arg(long, group = "outcome", conflicts_with = "name")]
    pub find: bool,
    /// The object exists, and this id would import it
    #[arg(long, group = "outcome", conflicts_with = "all")]
    pub id: Option<String>,
    /// Nothing was made, so the next `up` creates it
    #[arg(long, group = "outcome")]
    pub absent: bool,
    /// It is a command that ran to its end, and is not to run again
    #[arg(long, group = "outcome", conflicts_with = "all")]
    finished: bool,
    /// Do not ask, as it does with `--all`
    #[arg(long, short)]
    pub yes: bool,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Args)]
#[command(group = ArgGroup::new("keys"))]
pub(crate) struct Rekey {
    /// The id, alias or ARN of a key in AWS KMS
    #[arg(long, value_name = "KEY", group = "keys")]
    pub kms: Option<String>,
    /// A command that wraps the key on its standard input
    #[arg(long, value_name = "COMMAND", group = "keys", requires = "unwrap")]
    pub wrap: Option<String>,
    /// A command that unwraps it
    #[arg(long, value_name = "COMMAND", requires = "wrap", conflicts_with_all = ["kms", "key_file"])]
    pub unwrap: Option<String>,
    /// The key file of a store in a folder
    #[arg(long, group = "keys")]
    pub key_file: bool,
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
