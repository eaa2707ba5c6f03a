//! What is said about a command line that cannot be parsed.

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use stepwright_internal::wording::closest;

use super::Arguments;

/// The parser's `error` about `words`, the whole command line, as it is to be shown.
///
/// The parser quotes the word that it refuses. That may be a secret that starts with a dash, or has
/// a space and no quotes, and the output may be a CI log. So the word is named by its position,
/// unless it is plainly an attempt at one of ours.
pub(super) fn explain(mut error: clap::Error, words: &[OsString]) -> clap::Error {
    let Some((slot, typed)) = refused_word(&error) else { return error };
    if let Some(ours) = our_command_for(&typed).filter(|_| slot == ContextKind::InvalidSubcommand) {
        error.insert(ContextKind::SuggestedSubcommand, ContextValue::Strings(vec![ours.into()]));
        return error;
    }
    if typed.is_empty() || closest(&typed, suggested_words(&error)).is_some() {
        return error;
    }
    // This replaces the parser's own tips, which quote the word too.
    let position = position(&error, words);
    let mut tips = vec![format!("that is argument {position}, not shown since it may be a secret")];
    if let Some(ours) = words.get(position).and_then(|word| our_flag_for(word.to_str()?)) {
        tips.push(format!("if it is one of Terraform's flags, use {ours}"));
    } else if typed.split('=').next() == Some("--policy-pack") {
        tips.push("Pulumi's policy packs are not supported".into());
    } else if slot == ContextKind::InvalidArg && typed.starts_with('-') {
        tips.push("to pass a value that starts with '-', put '--' before it".into());
    }
    error.insert(ContextKind::Suggested, ContextValue::StyledStrs(tips.into_iter().map(Into::into).collect()));
    error.insert(slot, ContextValue::String("...".into()));
    error
}

/// What the error quotes of the user's own text, and where it keeps that.
fn refused_word(error: &clap::Error) -> Option<(ContextKind, String)> {
    let slot = match error.kind() {
        ErrorKind::UnknownArgument => ContextKind::InvalidArg,
        ErrorKind::InvalidSubcommand => ContextKind::InvalidSubcommand,
        _ => ContextKind::InvalidValue,
    };
    Some((slot, error.get(slot)?.to_string()))
}

/// Our command for one of Terraform's.
fn our_command_for(typed: &str) -> Option<&'static str> {
    match typed {
        "plan" => Some("preview"),
        "apply" => Some("up"),
        "init" => Some("install"),
        "mv" => Some("rename"),
        "rm" => Some("remove"),
        _ => None,
    }
}

/// What to type for one of Terraform's flags.
fn our_flag_for(typed: &str) -> Option<&'static str> {
    match typed.strip_prefix('-')?.trim_start_matches('-').split('=').next()? {
        "auto-approve" => Some("'--yes'"),
        "out" => Some("'--save-plan'"),
        "parallelism" => Some("'--parallel'"),
        "raw" => Some("none: a lone string has no quotes"),
        "var" | "var-file" | "target" | "exclude" | "replace" | "json" if !typed.starts_with("--") => {
            Some("two dashes")
        }
        _ => None,
    }
}

/// The words that the parser thinks were meant. It is lenient: it offers `--secret` for `--secret-k9x2m4`.
fn suggested_words(error: &clap::Error) -> Vec<String> {
    let slots = [ContextKind::SuggestedArg, ContextKind::SuggestedSubcommand, ContextKind::SuggestedValue];
    let words = slots.into_iter().filter_map(|slot| error.get(slot)).flat_map(|suggested| match suggested {
        ContextValue::Strings(words) => words.clone(),
        word => vec![word.to_string()],
    });
    words.collect()
}

/// Which argument the error is about, counting from 1. The parser does not say, so this finds the
/// shortest start of the command line that gives the same error.
fn position(error: &clap::Error, words: &[OsString]) -> usize {
    let fails_alike = |last: usize| {
        let parsed = Arguments::grammar().try_get_matches_from(&words[..=last]);
        parsed.is_err_and(|other| refused_word(&other) == refused_word(error))
    };
    (0..words.len()).collect::<Vec<_>>().partition_point(|&last| !fails_alike(last))
}
