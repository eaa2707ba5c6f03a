//! Small pieces of messages.

use std::any::Any;

use crate::Stack;

const MOST_LISTED: usize = 20;

/// `a, b and c`, cut short if there are many.
pub(crate) fn listed(names: impl IntoIterator<Item: ToString>) -> String {
    let names: Vec<String> = names.into_iter().map(|name| name.to_string()).collect();
    match &names[..] {
        [] => String::new(),
        [only] => only.clone(),
        _ if names.len() > MOST_LISTED => {
            format!("{} and {} more", names[..MOST_LISTED].join(", "), names.len() - MOST_LISTED)
        }
        [most @ .., last] => format!("{} and {last}", most.join(", ")),
    }
}

/// `; did you mean …?`, if one of `known` is close to `typed`.
pub(crate) fn suggestion(typed: &str, known: impl IntoIterator<Item: AsRef<str>>) -> String {
    let scored = known.into_iter().map(|name| (strsim::osa_distance(typed, name.as_ref()), name.as_ref().to_owned()));
    let close = scored.filter(|(distance, _)| *distance <= typed.chars().count() / 3).min();
    close.map(|(_, name)| format!("; did you mean `{name}`?")).unwrap_or_default()
}

/// A command that the user is told to run, which must reach this stack and no other.
pub(crate) fn command(stack: &Stack, words: impl std::fmt::Display) -> String {
    match stack.name() {
        "dev" => format!("`stepwright {words}`"),
        name => format!("`stepwright --stack {} {words}`", shell_word(name)),
    }
}

/// Text as one word of a shell command that the user is told to run.
pub(crate) fn shell_word(text: &str) -> String {
    let is_plain = !text.starts_with('-') && text.chars().all(|c| c.is_alphanumeric() || "_-./:".contains(c));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

pub(crate) fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let owned = || panic.downcast_ref::<String>().map(String::as_str);
    panic.downcast_ref::<&str>().copied().or_else(owned).unwrap_or("no message")
}
