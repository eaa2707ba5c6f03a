//! A few lines at the foot of a terminal, drawn over and over.
//!
//! The cursor rests at the start of an empty line under them. So the `^C` that a terminal echoes
//! cannot wrap and shift them, as it does under a progress bar that fills its last line.

use console::{Term, truncate_str};
use stepwright_plugin::terminal_loans;

use crate::terminal;

pub(super) struct Screen {
    /// How many lines the last frame had.
    height: usize,
    /// How often a provider had been lent the terminal when this was made.
    loans: usize,
}

impl Screen {
    /// `None` unless standard error is a terminal that can move its cursor.
    pub(super) fn of_stderr() -> Option<Screen> {
        (Term::stderr().is_term() && !console::is_dumb()).then_some(Screen { height: 0, loans: terminal_loans() })
    }

    pub(super) fn rows() -> usize {
        Term::stderr().size().0.into()
    }

    /// Replaces the last frame by `kept`, which stays for good, and a new frame.
    pub(super) fn draw(&mut self, kept: &str, frame: &[String]) {
        // Nothing tells when a provider's prompt has been answered, so no frame is drawn or erased after one.
        if terminal_loans() != self.loans {
            return terminal::tell(kept);
        }
        let frame = if terminal::is_left_to_a_helper() { &[] } else { frame };
        terminal::tell(&self.redrawn(kept, frame, Term::stderr().size().1.into()));
    }

    fn redrawn(&mut self, kept: &str, frame: &[String], columns: usize) -> String {
        let mut text = match std::mem::replace(&mut self.height, frame.len()) {
            0 => String::new(),
            // Up to its first line, and clear from there down.
            height => format!("\r\x1b[{height}A\x1b[J"),
        };
        text += kept;
        for line in frame {
            text.extend([&*truncate_str(line, columns.saturating_sub(1), "…"), "\n"]);
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_never_wraps_and_is_erased_from_the_line_under_it() {
        let mut screen = Screen { height: 0, loans: 0 };
        assert_eq!(screen.redrawn("kept\n", &["far too long".into(), "b".into()], 8), "kept\nfar to…\nb\n");
        assert_eq!(screen.redrawn("more\n", &[], 8), "\r\x1b[2A\x1b[Jmore\n");
        assert_eq!(screen.redrawn("", &[], 8), "");
    }
}
