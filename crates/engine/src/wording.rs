//! Small pieces of messages.

use std::any::Any;

pub(crate) use stepwright_internal::wording::suggestion;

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

pub(crate) fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let owned = || panic.downcast_ref::<String>().map(String::as_str);
    panic.downcast_ref::<&str>().copied().or_else(owned).unwrap_or("no message")
}
