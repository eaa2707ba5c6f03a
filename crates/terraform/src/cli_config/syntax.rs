//! The syntax of a CLI configuration: version 1 of HCL, or JSON.
//!
//! That is looser than the language of `.tf` files. It has no expressions, a key may be quoted, and line breaks mean nothing.

/// A key and its value. `a "b" { … }` is `a = { b = { … } }`.
#[derive(Clone)]
pub(super) struct Item {
    pub key: String,
    pub value: Node,
    pub line: usize,
}

#[derive(Clone)]
pub(super) enum Node {
    /// A string, or a number or a boolean as it is written.
    Text(String),
    List(Vec<Node>),
    Block(Vec<Item>),
}

/// A line, and what is wrong there. It quotes nothing, since the file holds tokens.
pub(super) type Fault = (usize, String);

const MAX_DEPTH: usize = 20;

pub(super) fn parse(text: &str) -> Result<Vec<Item>, Fault> {
    let mut reader = Reader { rest: text.trim_start_matches('\u{feff}'), line: 1 };
    let is_json = reader.takes('{');
    let items = reader.items(is_json.then_some('}'), 0)?;
    if reader.skip_blanks().is_empty() { Ok(items) } else { reader.expected("the end of the file") }
}

struct Reader<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> Reader<'a> {
    fn items(&mut self, closer: Option<char>, depth: usize) -> Result<Vec<Item>, Fault> {
        let mut items = Vec::new();
        while !self.ends_at(closer)? {
            items.push(self.item(depth)?);
            self.takes(',');
        }
        Ok(items)
    }

    fn ends_at(&mut self, closer: Option<char>) -> Result<bool, Fault> {
        match (closer, self.skip_blanks()) {
            (None, rest) => Ok(rest.is_empty()),
            (Some(closer), "") => self.expected(&format!("`{closer}`")),
            (Some(closer), _) => Ok(self.takes(closer)),
        }
    }

    fn item(&mut self, depth: usize) -> Result<Item, Fault> {
        self.check_depth(depth)?;
        let (key, line) = (self.word()?, self.line);
        let has_value = self.takes('=') || self.takes(':') || self.rest.starts_with('{');
        let value = if has_value { self.value(depth + 1)? } else { Node::Block(vec![self.item(depth + 1)?]) };
        Ok(Item { key, value, line })
    }

    fn value(&mut self, depth: usize) -> Result<Node, Fault> {
        self.check_depth(depth)?;
        if self.takes('{') {
            return self.items(Some('}'), depth).map(Node::Block);
        } else if !self.takes('[') {
            return self.word().map(Node::Text);
        }
        let mut items = Vec::new();
        while !self.ends_at(Some(']'))? {
            items.push(self.value(depth + 1)?);
            self.takes(',');
        }
        Ok(Node::List(items))
    }

    fn word(&mut self) -> Result<String, Fault> {
        let rest = self.skip_blanks();
        if rest.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
            let Some(Ok(text)) = strings.next() else { return self.expected("a string that ends on its line") };
            self.advance(strings.byte_offset());
            return Ok(text);
        }
        match rest.find(|it: char| !it.is_alphanumeric() && !"_-.".contains(it)).unwrap_or(rest.len()) {
            0 => self.expected("a name, or a string in straight quotes"),
            length => Ok(self.advance(length).into()),
        }
    }

    fn takes(&mut self, mark: char) -> bool {
        self.skip_blanks().starts_with(mark) && !self.advance(1).is_empty()
    }

    fn skip_blanks(&mut self) -> &'a str {
        loop {
            self.advance(self.rest.len() - self.rest.trim_start().len());
            let comment =
                [("#", "\n"), ("//", "\n"), ("/*", "*/")].into_iter().find(|(start, _)| self.rest.starts_with(start));
            match comment.map(|(_, end)| (self.rest.find(end), end)) {
                Some((Some(at), end)) => self.advance(at + end.len()),
                Some((None, "\n")) => self.advance(self.rest.len()),
                _ => return self.rest,
            };
        }
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        (self.rest, self.line) = (rest, self.line + taken.matches('\n').count());
        taken
    }

    fn check_depth(&self, depth: usize) -> Result<(), Fault> {
        if depth > MAX_DEPTH { self.expected(&format!("at most {MAX_DEPTH} levels of nesting")) } else { Ok(()) }
    }

    fn expected<T>(&self, what: &str) -> Result<T, Fault> {
        Err((self.line, format!("expected {what}")))
    }
}
