//! The arguments of the commands that call providers.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use stepwright::ProviderSettings;

use super::{Variables, duration};

#[derive(Args)]
pub(crate) struct Preview {
    #[command(flatten)]
    pub refresh: Refresh,
    /// Save the plan, for `up --plan`
    #[arg(long, value_name = "FILE")]
    pub save_plan: Option<PathBuf>,
    /// Exit with 2 if there are changes
    #[arg(long)]
    pub detailed_exitcode: bool,
    #[command(flatten)]
    pub shared: Shared,
}

#[derive(Args)]
pub(crate) struct Up {
    #[command(flatten)]
    pub refresh: Refresh,
    /// Apply a saved plan, and nothing beyond it
    #[arg(long, value_name = "FILE")]
    pub plan: Option<PathBuf>,
    /// Apply without a preview
    #[arg(long)]
    pub skip_preview: bool,
    #[command(flatten)]
    pub apply: Apply,
}

#[derive(Args)]
pub(crate) struct Refresh {
    /// Read every resource first, and show drift. This is the default for Terraform files
    #[arg(long, overrides_with = "no_refresh")]
    refresh: bool,
    /// Go by the state alone, and read no resource first
    #[arg(long)]
    no_refresh: bool,
}

impl Refresh {
    pub(crate) fn choice(&self) -> Option<bool> {
        (self.refresh || self.no_refresh).then_some(self.refresh)
    }
}

#[derive(Args)]
pub(crate) struct Destroy {
    #[command(flatten)]
    pub refresh: Refresh,
    #[command(flatten)]
    pub rest: RefreshOrDestroy,
}

// `refresh` and `destroy`, which go over the state and not the program.
#[derive(Args)]
pub(crate) struct RefreshOrDestroy {
    /// Show what would happen, and stop
    #[arg(long)]
    pub preview_only: bool,
    /// With --preview-only, exit with 2 if there are changes
    #[arg(long, requires = "preview_only")]
    pub detailed_exitcode: bool,
    #[command(flatten)]
    pub apply: Apply,
}

#[derive(Args)]
pub(crate) struct Apply {
    /// Do not ask; needed where there is no terminal
    #[arg(long, short)]
    pub yes: bool,
    /// Say in the history what the run is for
    #[arg(long, short, value_name = "TEXT")]
    pub message: Option<String>,
    /// Keep a value with the run in the history
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    pub label: Vec<(String, String)>,
    #[command(flatten)]
    pub shared: Shared,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('=').filter(|(key, _)| !key.is_empty());
    parts.map(|(key, value)| (key.into(), value.into())).ok_or("write it as KEY=VALUE")
}

#[derive(Args)]
pub(crate) struct Shared {
    /// Print one JSON document, on failure too
    #[arg(long)]
    pub json: bool,
    /// Write one JSON object a line as things happen
    #[arg(long, value_name = "FILE")]
    pub events: Option<PathBuf>,
    /// Write a Chrome trace, for Perfetto
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    /// Work on at most this many resources at once [default: 64, or 10 for a Terraform configuration]
    #[arg(long, value_name = "N")]
    pub parallel: Option<NonZeroUsize>,
    /// Cancel after this long, such as 20m, and give the calls under way 30s more
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub deadline: Option<Duration>,
    /// After a failure, go on with whatever does not depend on it
    #[arg(long)]
    pub continue_on_error: bool,
    /// Change only these resources; `*` is a wildcard
    #[arg(long, value_name = "NAME|URN")]
    pub target: Vec<String>,
    /// Also change whatever depends on a target
    #[arg(long)]
    pub target_dependents: bool,
    /// Leave these resources as they are
    #[arg(long, value_name = "NAME|URN")]
    pub exclude: Vec<String>,
    /// Replace these resources, even if nothing changed
    #[arg(long, value_name = "NAME|URN")]
    pub replace: Vec<String>,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Args)]
pub(crate) struct Settings {
    /// Set a configuration value, over the stack's file
    #[arg(long, value_name = "KEY=VALUE")]
    pub config: Vec<String>,
    #[command(flatten)]
    pub variables: Variables,
    /// Begin a new stack, though OpenTofu or Terraform has state for the folder
    #[arg(long)]
    pub start_empty: bool,
    /// Which settings a provider gets, where the program's differ from the state's
    #[arg(long, value_name = "WHICH")]
    provider_settings: Option<Which>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Which {
    Current,
    Stored,
}

impl Settings {
    pub(crate) fn choice(&self) -> Option<ProviderSettings> {
        self.provider_settings.map(|which| match which {
            Which::Current => ProviderSettings::Current,
            Which::Stored => ProviderSettings::Stored,
        })
    }
}

#[derive(Args)]
pub(crate) struct Import {
    /// The resource's type, such as aws_s3_bucket
    #[arg(value_name = "TYPE")]
    pub type_name: String,
    /// What to call it; for Terraform files, its address
    pub name: String,
    /// What its provider calls it
    pub id: String,
    #[command(flatten)]
    pub settings: Settings,
}
