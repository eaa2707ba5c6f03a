//! `--var` and `--var-file`. The later of two wins, whichever flag each is, so they are read into one list.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use crate::failure::Failure;

const VAR: &str = "var";
const VAR_FILE: &str = "var-file";

/// In the order of the command line.
#[derive(Default)]
pub(crate) struct Variables(pub Vec<Variable>);

impl Variables {
    /// For a program that has no variables, and would ignore them.
    pub(crate) fn refuse(&self) -> Result<(), Failure> {
        match self.0.is_empty() {
            true => Ok(()),
            false => {
                Err(Failure::usage("`--var` and `--var-file` are for Terraform files; this program takes `--config`"))
            }
        }
    }
}

#[derive(Clone)]
pub(crate) enum Variable {
    /// `NAME=VALUE`, not yet checked: a usage error would repeat it, and it may be a secret.
    Assignment(String),
    File(PathBuf),
}

impl Args for Variables {
    fn augment_args(command: Command) -> Command {
        let flag = |name| Arg::new(name).long(name).action(ArgAction::Append);
        let assignment = |text: &str| Ok::<_, clap::Error>(Variable::Assignment(text.into()));
        let file = |path: &str| Ok::<_, clap::Error>(Variable::File(path.into()));
        command.args([
            flag(VAR)
                .value_name("NAME=VALUE")
                .value_parser(assignment)
                .help("Set a Terraform variable; may be repeated"),
            flag(VAR_FILE)
                .value_name("FILE")
                .value_parser(file)
                .help("Set Terraform variables from a file; may be repeated"),
        ])
    }

    fn augment_args_for_update(command: Command) -> Command {
        Variables::augment_args(command)
    }
}

impl FromArgMatches for Variables {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Variables, clap::Error> {
        let with_positions = |flag| Some(matches.indices_of(flag)?.zip(matches.get_many::<Variable>(flag)?));
        let mut given: Vec<_> = [VAR, VAR_FILE].into_iter().filter_map(with_positions).flatten().collect();
        given.sort_by_key(|(position, _)| *position);
        Ok(Variables(given.into_iter().map(|(_, variable)| variable.clone()).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.extend(Variables::from_arg_matches(matches)?.0);
        Ok(())
    }
}
