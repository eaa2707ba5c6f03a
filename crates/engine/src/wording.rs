//! Small pieces of messages.

use std::any::Any;

const MOST_LISTED: usize = 20;

/// `a, b and c`, cut short if there are many.
pub(crate) fn listed(names: &[&str]) -> String {
    match names {
        [] => String::new(),
        [only] => (*only).into(),
        _ if names.len() > MOST_LISTED => {
            format!("{} and {} more", names[..MOST_LISTED].join(", "), names.len() - MOST_LISTED)
        }
        [most @ .., last] => format!("{} and {last}", most.join(", ")),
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
