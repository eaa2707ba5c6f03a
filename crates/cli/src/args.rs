//! The command line.

mod runs;
mod state;
mod tools;
mod usage;
mod variables;

use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, ArgAction, Args, CommandFactory, FromArgMatches, Parser, Subcommand, value_parser};

pub(crate) use runs::{Apply, Destroy, Import, Preview, RefreshOrDestroy, Settings, Shared, Up};
pub(crate) use state::{Rekey, Resolve, Stacks, State, StateFormat};
pub(crate) use tools::{Config, GraphFormat, Install, PlanFormat, Schema, Show, Stress};
pub(crate) use variables::{Variable, Variables};

const PLUGIN_DIR: &str = "plugin-dir";
const GLOBAL: &str = "Global options";

const EXAMPLES: &str = "\
Examples:
  stepwright preview                 Show what would change
  stepwright -C infra up --yes       Deploy the program in infra/
  stepwright --stack prod output url Print one output of another stack

Environment:
  STEPWRIGHT_STACK       The default for --stack
  STEPWRIGHT_STATE       The default for --state
  STEPWRIGHT_PLUGIN_DIR  More plugin folders, separated by `:`
  STEPWRIGHT_PASSPHRASE  Protects secrets, unless a file names other `keys`
  STEPWRIGHT_ACTOR       Who runs it, in locks and history [default: USER@HOST]
  STEPWRIGHT_LOG         A tracing filter, such as `debug`

Exit status:
  0 success, 1 failure, 2 changes pending, 64 wrong usage, 130 interrupted";

/// Makes real resources match a program.
#[derive(Parser)]
#[command(name = "stepwright", version, max_term_width = 100, after_help = EXAMPLES)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub globals: Globals,
}

#[derive(Args)]
#[command(next_help_heading = GLOBAL, next_display_order = 100)]
pub(crate) struct Globals {
    /// The program's folder
    #[arg(short = 'C', value_name = "DIR", global = true, default_value = ".")]
    pub directory: PathBuf,
    /// The stack to work on [default: dev; for Terraform files, the selected workspace]
    #[arg(long, value_name = "NAME", global = true)]
    pub stack: Option<String>,
    /// A folder, postgres://… or s3://… [default: the files' `backend`, or DIR/.stepwright]
    #[arg(long, value_name = "URL", global = true)]
    pub state: Option<String>,
    /// How long to wait for a locked stack, such as 30s or 5m
    #[arg(long, value_name = "TIME", global = true, default_value = "0s", value_parser = duration)]
    pub lock_timeout: Duration,
    /// How long to retry a store that is not taking writes [default: 60s]
    #[arg(long, value_name = "TIME", global = true, value_parser = duration)]
    pub store_patience: Option<Duration>,
    #[arg(skip)]
    pub plugin_dirs: Vec<PathBuf>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Show what `up` would change
    #[command(
        after_help = "Examples:\n  stepwright preview --refresh --detailed-exitcode\n  stepwright preview --save-plan next.plan"
    )]
    Preview(Preview),
    /// Preview, ask, then make the resources match the program
    #[command(
        after_help = "Examples:\n  stepwright up --config size=3\n  stepwright up --plan next.plan --yes\n  stepwright up --target db --target-dependents"
    )]
    Up(Up),
    /// Make the state match the real resources
    #[command(after_help = "Example:\n  stepwright refresh --preview-only")]
    Refresh(RefreshOrDestroy),
    /// Delete every resource of the stack
    #[command(after_help = "Example:\n  stepwright destroy --exclude db")]
    Destroy(Destroy),
    /// Check the program, with no state and no credentials
    #[command(after_help = "Example:\n  stepwright validate --json")]
    Validate {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        variables: Variables,
    },
    /// Print a saved plan
    #[command(after_help = "Example:\n  stepwright show next.plan --format terraform > plan.json")]
    Show(Show),
    /// Print the stack's outputs
    #[command(after_help = "Example:\n  curl \"$(stepwright output url)\"")]
    Output {
        /// Print only this one; a string comes without quotes
        name: Option<String>,
        #[command(flatten)]
        showing: Showing,
    },
    /// Look at the state, or change it by hand
    State {
        #[command(subcommand)]
        command: State,
        /// Say in the history what a change is for
        #[arg(long, short, value_name = "TEXT", global = true)]
        message: Option<String>,
    },
    /// Take an existing object into the stack, and print program text for it
    #[command(after_help = "Example:\n  stepwright import aws_s3_bucket logs my-logs-bucket")]
    Import(Import),
    /// Print the dependencies between the stored resources, or the program's if there are none
    #[command(after_help = "Example:\n  stepwright graph | dot -Tsvg > stack.svg")]
    Graph {
        /// The language to write
        #[arg(long, default_value = "dot")]
        format: GraphFormat,
        /// Draw the program file, whatever is stored
        #[arg(long)]
        program: bool,
    },
    /// Keep configuration in Stepwright.STACK.yaml
    #[command(subcommand)]
    Config(Config),
    /// List the stacks in the store, or remove one
    Stacks {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(subcommand)]
        command: Option<Stacks>,
    },
    /// Download the program's Terraform providers and modules
    #[command(after_help = "Example:\n  stepwright install --upgrade")]
    Install(Install),
    /// Describe a type's properties
    #[command(
        after_help = "Examples:\n  stepwright schema random_pet\n  stepwright schema random\n  stepwright schema --program > stepwright.schema.json"
    )]
    Schema(Schema),
    /// Evaluate Terraform expressions, with the folder's variables and the stack's resources
    #[command(after_help = "Example:\n  echo 'cidrsubnet(var.cidr, 8, 1)' | stepwright console --var cidr=10.0.0.0/16")]
    Console(Variables),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(stepwright completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Time the engine and a store on fake resources
    #[command(
        after_help = "Example:\n  stepwright stress --resources 10000 --shape random --latency-ms 10-1000 --parallel 256"
    )]
    Stress(Stress),
}

#[derive(Args, Clone, Copy)]
pub(crate) struct Showing {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Print secrets in plain text
    #[arg(long)]
    pub show_secrets: bool,
}

impl Arguments {
    pub(crate) fn grammar() -> clap::Command {
        // A global flag keeps only the values of the last level that has it, and all of these count.
        fn with_plugin_dir(command: clap::Command) -> clap::Command {
            let flag = Arg::new(PLUGIN_DIR).long(PLUGIN_DIR).value_name("DIR").value_parser(value_parser!(PathBuf));
            let flag = flag.action(ArgAction::Append).help("Look for providers here; may be repeated");
            command.arg(flag.help_heading(GLOBAL).display_order(200)).mut_subcommands(with_plugin_dir)
        }
        with_plugin_dir(Arguments::command())
    }

    pub(crate) fn read() -> Result<Arguments, clap::Error> {
        let words: Vec<_> = std::env::args_os().collect();
        let matches = Arguments::grammar().try_get_matches_from(&words).map_err(|it| usage::explain(it, &words))?;
        let mut arguments = Arguments::from_arg_matches(&matches)?;
        let levels = std::iter::successors(Some(&matches), |level| Some(level.subcommand()?.1));
        arguments.globals.plugin_dirs = levels.filter_map(|it| it.get_many(PLUGIN_DIR)).flatten().cloned().collect();
        Ok(arguments)
    }
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let with_unit = || text.parse::<jiff::SignedDuration>().ok()?.try_into().ok();
    text.parse().ok().map(Duration::from_secs).or_else(with_unit).ok_or("expected a time such as 30s, 5m or 1h")
}
