//! The standard streams: writing, colour, asking, and keeping text harmless.

use std::fmt::{self, Display};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::atomic::{AtomicUsize, Ordering};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use console::Term;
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

/// What a stream can show.
#[derive(Clone, Copy, Default)]
pub(crate) struct Paint {
    has_colour: bool,
    /// `None` unless it is a terminal.
    pub columns: Option<usize>,
}

impl Paint {
    pub(crate) fn stdout() -> Paint {
        Paint::of(AutoStream::choice(&io::stdout()), &Term::stdout())
    }

    pub(crate) fn stderr() -> Paint {
        Paint::of(AutoStream::choice(&io::stderr()), &Term::stderr())
    }

    fn of(choice: ColorChoice, stream: &Term) -> Paint {
        Paint {
            has_colour: choice != ColorChoice::Never,
            columns: stream.size_checked().map(|(_, columns)| columns.into()),
        }
    }

    pub(crate) fn is_on(self) -> bool {
        self.has_colour
    }

    pub(crate) fn with(self, style: Style, text: impl Display) -> impl Display {
        let style = if self.has_colour { style } else { Style::new() };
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

static HELPERS: AtomicUsize = AtomicUsize::new(0);

/// Does something that may prompt on the terminal, where no progress is drawn meanwhile.
pub(crate) async fn leave_to_helper<T>(work: impl Future<Output = T>) -> T {
    HELPERS.fetch_add(1, Ordering::Relaxed);
    let outcome = work.await;
    HELPERS.fetch_sub(1, Ordering::Relaxed);
    outcome
}

pub(crate) fn is_left_to_a_helper() -> bool {
    HELPERS.load(Ordering::Relaxed) > 0
}

pub(crate) fn can_ask() -> bool {
    io::stdin().is_terminal()
}

/// Waits on standard input without keeping signals from being heeded.
pub(crate) async fn read_input(read: fn() -> io::Result<String>) -> Result<String> {
    let read = tokio::task::spawn_blocking(move || stepwright_plugin::with_own_terminal(read)).await;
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
