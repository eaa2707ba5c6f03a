//! The arguments of the commands that leave the stack's resources alone.

use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand, ValueEnum};
use stepwright_testkit::stress::Shape;

use super::{Showing, Variables};

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum GraphFormat {
    Dot,
    Mermaid,
}

#[derive(Subcommand)]
pub(crate) enum Config {
    /// Set a value
    #[command(
        after_help = "Examples:\n  stepwright config set size 3\n  stepwright config set --secret token < token.txt"
    )]
    Set {
        /// A key of the program's `config`, or PACKAGE:SETTING
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        key: String,
        /// Without it, standard input is read
        #[arg(allow_negative_numbers = true)]
        value: Option<String>,
        /// Seal it. A key that the program marks secret always is
        #[arg(long)]
        secret: bool,
    },
    /// Print a value
    Get {
        /// Its key
        key: String,
        #[command(flatten)]
        showing: Showing,
    },
    /// Print every value
    List(Showing),
    /// Remove a value
    Remove {
        /// Its key
        key: String,
    },
}

#[derive(Args)]
pub(crate) struct Install {
    /// Take the newest versions that the program allows, not the locked ones
    #[arg(long)]
    pub upgrade: bool,
    /// Take every provider from this network mirror, or from this folder
    #[arg(long, value_name = "URL")]
    pub mirror: Option<String>,
    /// The registry of sources that name none [default: OpenTofu's]
    #[arg(long, value_name = "HOST")]
    pub registry: Option<String>,
    #[command(flatten)]
    pub variables: Variables,
}

#[derive(Args)]
pub(crate) struct Show {
    /// The file that `preview --save-plan` wrote
    pub plan: PathBuf,
    /// Print the JSON of `preview --json`
    #[arg(long, conflicts_with = "format")]
    pub json: bool,
    /// Print another tool's JSON
    #[arg(long)]
    pub format: Option<PlanFormat>,
    /// Print secrets in plain text
    #[arg(long)]
    pub show_secrets: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum PlanFormat {
    /// That of `tofu show -json`, for policy and cost tools
    Terraform,
}

#[derive(Args)]
pub(crate) struct Schema {
    /// A type, pulumi:providers:PACKAGE for its settings, or PACKAGE to list its types
    #[arg(value_name = "TYPE", required_unless_present = "program")]
    pub type_name: Option<String>,
    /// Describe the data source of that name
    #[arg(long)]
    pub data: bool,
    /// Print the program file's JSON Schema
    #[arg(long, conflicts_with_all = ["type_name", "data"])]
    pub program: bool,
}

#[derive(Args)]
pub(crate) struct Stress {
    /// How many fake resources
    #[arg(long, value_name = "N")]
    pub resources: usize,
    /// How they refer to each other
    #[arg(long, default_value = "wide", value_parser = shape())]
    pub shape: Shape,
    /// How long a change takes: a number, or a range such as 10-1000
    #[arg(long, value_name = "MS", default_value = "0", value_parser = latency)]
    pub latency_ms: RangeInclusive<Duration>,
    /// Work on at most this many resources at once
    #[arg(long, value_name = "N", default_value = "64")]
    pub parallel: NonZeroUsize,
    /// Draw references and latencies from this seed
    #[arg(long, value_name = "S", default_value = "0")]
    pub seed: u64,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

fn shape() -> impl TypedValueParser<Value = Shape> {
    PossibleValuesParser::new(["wide", "chain", "layered", "random"]).map(|name| match name.as_str() {
        "chain" => Shape::Chain,
        "layered" => Shape::Layered,
        "random" => Shape::Random,
        _ => Shape::Wide,
    })
}

fn latency(text: &str) -> Result<RangeInclusive<Duration>, &'static str> {
    let (least, most) = text.split_once('-').unwrap_or((text, text));
    let millis = |text: &str| text.parse::<u32>().ok().map(|millis| Duration::from_millis(millis.into()));
    let range = millis(least).zip(millis(most)).map(|(least, most)| least..=most);
    range.filter(|range| !range.is_empty()).ok_or("expected whole milliseconds, as in 50 or 10-1000")
}
