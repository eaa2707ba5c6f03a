//! The standard streams: writing, colour, asking, and keeping text harmless.

use std::fmt::{self, Display};
use std::io::{self, ErrorKind, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use stepwright::model::Tone;
pub(crate) use stepwright_internal::wording::harmless;

use crate::failure::{Context, Failure, Result};

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const RED: Style = AnsiColor::Red.on_default();
pub(crate) const GREEN: Style = AnsiColor::Green.on_default();
pub(crate) const YELLOW: Style = AnsiColor::Yellow.on_default();
pub(crate) const CYAN: Style = AnsiColor::Cyan.on_default();

pub(crate) fn style_of(tone: Tone) -> Style {
    match tone {
        Tone::Create => GREEN,
        Tone::Update => YELLOW,
        Tone::Delete => RED,
        Tone::Replace => AnsiColor::BrightMagenta.on_default(),
        Tone::CreateReplacement => AnsiColor::BrightGreen.on_default(),
        Tone::DeleteReplaced => AnsiColor::BrightRed.on_default(),
        Tone::Read => CYAN,
        _ => DIM,
    }
}

/// Whether a stream takes colour.
#[derive(Clone, Copy, Default)]
pub(crate) struct Paint(bool);

impl Paint {
    pub(crate) fn stdout() -> Paint {
        Paint(AutoStream::choice(&io::stdout()) != ColorChoice::Never)
    }

    pub(crate) fn stderr() -> Paint {
        Paint(AutoStream::choice(&io::stderr()) != ColorChoice::Never)
    }

    pub(crate) fn is_on(self) -> bool {
        self.0
    }

    pub(crate) fn with(self, style: Style, text: impl Display) -> impl Display {
        let style = if self.0 { style } else { Style::new() };
        fmt::from_fn(move |f| write!(f, "{style}{text}{style:#}"))
    }
}

/// Like [`harmless`], for text of several lines. Each after the first is indented.
pub(crate) fn harmless_lines(text: &str, indent: &str) -> String {
    text.lines().map(harmless).collect::<Vec<_>>().join(&format!("\n{indent}"))
}

/// Writes a result. A reader that has left is no failure, but a full disk is.
pub(crate) fn print_with(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result {
    let mut out = io::BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

pub(crate) fn print(text: &str) -> Result {
    print_with(|out| out.write_all(text.as_bytes()))
}

/// Writes progress or diagnostics, if anyone is there to read them.
pub(crate) fn tell(text: &str) {
    io::stderr().write_all(text.as_bytes()).ok();
}

/// Moves past the `^C` that a terminal shows.
pub(crate) fn end_echoed_line() {
    if io::stderr().is_terminal() {
        tell("\n");
    }
}

pub(crate) fn can_ask() -> bool {
    io::stdin().is_terminal()
}

/// Waits on standard input without keeping signals from being heeded.
pub(crate) async fn read_input(read: fn() -> io::Result<String>) -> Result<String> {
    let read = tokio::task::spawn_blocking(read).await;
    read.unwrap_or_else(|error| Err(error.into())).context("cannot read standard input")
}

pub(crate) async fn confirm(question: &str) -> Result {
    tell(&format!("\n{} [y/N] ", Paint::stderr().with(BOLD, harmless(question))));
    let answer = read_input(|| io::stdin().lines().next().unwrap_or_else(|| Ok(String::new()))).await?;
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Failure::new("the answer was not yes, so nothing has changed")),
    }
}
