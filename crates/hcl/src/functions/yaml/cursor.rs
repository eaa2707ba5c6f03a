//! A place in a YAML text.

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    rest: &'a str,
    /// Lines and columns count from 0.
    pub line: usize,
    pub column: usize,
    /// How many characters lie before it.
    pub index: usize,
}

pub(super) fn is_blank(c: char) -> bool {
    matches!(c, ' ' | '\t')
}

pub(super) fn is_line_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// Whether the text has ended, or goes on with white space.
pub(super) fn ends_a_word(next: Option<char>) -> bool {
    next.is_none_or(|c| is_blank(c) || is_line_break(c))
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str) -> Cursor<'a> {
        Cursor { rest: text, line: 0, column: 0, index: 0 }
    }

    pub(super) fn peek(&self) -> Option<char> {
        self.peek_at(0)
    }

    pub(super) fn peek_at(&self, ahead: usize) -> Option<char> {
        self.rest.chars().nth(ahead)
    }

    /// Whether a line starts here with `---` or `...`.
    pub(super) fn is_at_document_marker(&self) -> bool {
        self.column == 0
            && (self.rest.starts_with("---") || self.rest.starts_with("..."))
            && ends_a_word(self.peek_at(3))
    }

    /// Takes the next character. Every kind of line break but Unicode's two separators is read as `\n`.
    pub(super) fn take(&mut self) -> Option<char> {
        let taken = self.peek()?;
        let length = if self.rest.starts_with("\r\n") { 2 } else { taken.len_utf8() };
        (self.rest, self.index) = (&self.rest[length..], self.index + 1);
        (self.line, self.column) = if is_line_break(taken) { (self.line + 1, 0) } else { (self.line, self.column + 1) };
        Some(if matches!(taken, '\r' | '\u{85}') { '\n' } else { taken })
    }

    pub(super) fn take_if(&mut self, is_wanted: impl Fn(char) -> bool) -> Option<char> {
        self.peek().filter(|c| is_wanted(*c)).and_then(|_| self.take())
    }

    pub(super) fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'a str {
        let start = self.rest;
        while self.take_if(&is_wanted).is_some() {}
        &start[..start.len() - self.rest.len()]
    }

    pub(super) fn take_line(&mut self) -> &'a str {
        self.take_while(|c| !is_line_break(c))
    }

    pub(super) fn skip_comment(&mut self) {
        if self.peek() == Some('#') {
            self.take_line();
        }
    }

    /// Goes to the next line, unless this one has more than blanks and a comment left.
    pub(super) fn finish_line(&mut self) -> bool {
        self.take_while(is_blank);
        self.skip_comment();
        self.take_if(is_line_break).is_some() || self.rest.is_empty()
    }
}
