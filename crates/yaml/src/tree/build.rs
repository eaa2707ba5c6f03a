//! From the parser's events to a tree, within the limits.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use super::{Entry, Node, Shape, Style, typos};
use crate::problem::Faults;
use crate::source::{Source, Span};
use crate::{limits, scalar};

type Fatal = (Span, String);

/// How many different short words are shared among their uses.
const MAX_SHARED: usize = 4096;
const MAX_SHARED_LENGTH: usize = 40;

struct Builder<'a> {
    source: &'a Source,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchored>,
    shared: HashSet<Arc<str>>,
    /// The nodes so far, with aliases expanded.
    nodes: usize,
    faults: Faults,
}

struct Anchored {
    node: Node,
    nodes: usize,
    height: usize,
}

pub(super) fn document(source: &Source) -> Result<(Node, Faults), Fatal> {
    let parser = Parser::new_from_str(source.text());
    let (anchors, shared, faults) = Default::default();
    let mut builder = Builder { source, parser, anchors, shared, nodes: 0, faults };
    let mut root = Node { span: Span::START, shape: Shape::Scalar("".into(), Style::Plain) };
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => return Ok((root, builder.faults)),
            (Event::DocumentStart(_), span) => {
                let first = builder.next()?;
                match builder.node(first, 0)?.0 {
                    empty if empty.is_null() => {}
                    node if root.is_null() => root = node,
                    _ => return Err((span, "a second document starts here, and a file may hold only one".into())),
                }
            }
            _ => {}
        }
    }
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Fatal> {
        let Some(next) = self.parser.next_event() else { return Ok((Event::StreamEnd, Span::START)) };
        let (event, saphyr_parser::Span { start, end }) = next.map_err(|error| typos::explain(self.source, &error))?;
        let [line, column, end_line, end_column] = [start.line(), start.col(), end.line(), end.col()].map(|n| n as u32);
        Ok((event, Span { line, column, end_line, end_column }))
    }

    /// The node that starts with this event, inside `depth` collections, and how many it nests itself.
    fn node(&mut self, (event, mut span): (Event<'a>, Span), depth: usize) -> Result<(Node, usize), Fatal> {
        let nodes_before = self.nodes;
        let (shape, height, anchor) = match event {
            Event::Alias(anchor) => {
                let endless = || (span, "this alias is inside its own anchor".to_owned());
                let Anchored { node, nodes, height } = self.anchors.get(&anchor).ok_or_else(endless)?;
                let (found, nodes) = ((node.clone(), *height), *nodes);
                return self.admit(span, nodes, depth + found.1).map(|()| found);
            }
            Event::Scalar(text, style, anchor, tag) => {
                self.admit(span, 1 + text.len() / limits::NODE_BYTES, depth)?;
                if style == ScalarStyle::Literal {
                    span = self.after_bar(&text, span).unwrap_or(span);
                }
                (Shape::Scalar(self.share(&text), self.style(&text, style, tag.as_deref(), span)), 0, anchor)
            }
            Event::SequenceStart(anchor, tag) => {
                let (items, height) = self.children(tag.as_deref(), "seq", span, depth)?;
                (Shape::List(items.into()), height, anchor)
            }
            Event::MappingStart(anchor, tag) => {
                let (items, height) = self.children(tag.as_deref(), "map", span, depth)?;
                (Shape::Map(self.entries(items).into()), height, anchor)
            }
            _ => return Err((span, "this is not valid YAML: expected a value".into())),
        };
        let node = Node { span, shape };
        if anchor != 0 {
            self.anchors.insert(anchor, Anchored { node: node.clone(), nodes: self.nodes - nodes_before, height });
        }
        Ok((node, height))
    }

    /// The place of a block of lines, from its text on. The parser's starts at the `|`.
    fn after_bar(&self, text: &str, span: Span) -> Option<Span> {
        let (line, first) = (span.line + 1..).zip(text.lines()).find(|(_, line)| !line.is_empty())?;
        let indentation = self.source.line(line)?.strip_suffix(first)?;
        Some(Span { line, column: indentation.len() as u32, ..span })
    }

    fn admit(&mut self, span: Span, nodes: usize, depth: usize) -> Result<(), Fatal> {
        self.nodes += nodes;
        if depth > limits::NESTING {
            return Err((span, format!("this is nested deeper than the limit of {} levels", limits::NESTING)));
        }
        if self.nodes > limits::FILE_NODES {
            let limit = limits::FILE_NODES;
            return Err((span, format!("with its aliases expanded, the file is past the limit of {limit} values")));
        }
        Ok(())
    }

    fn children(
        &mut self,
        tag: Option<&Tag>,
        own_tag: &str,
        span: Span,
        depth: usize,
    ) -> Result<(Vec<Node>, usize), Fatal> {
        self.admit(span, 1, depth + 1)?;
        if tag.is_some_and(|tag| core_name(tag) != Some(own_tag)) {
            self.refuse_tag(span);
        }
        let (mut children, mut tallest) = (Vec::new(), 0);
        loop {
            let next = self.next()?;
            if matches!(next.0, Event::SequenceEnd | Event::MappingEnd) {
                return Ok((children, tallest + 1));
            }
            let (child, height) = self.node(next, depth + 1)?;
            children.push(child);
            tallest = tallest.max(height);
        }
    }

    /// A repeated key is kept, so that a secret under it is still known for one.
    fn entries(&mut self, keys_and_values: Vec<Node>) -> Vec<Entry> {
        let mut entries = Vec::with_capacity(keys_and_values.len() / 2);
        let (mut merged, mut lines) = (Vec::new(), HashMap::new());
        let mut nodes = keys_and_values.into_iter();
        while let (Some(Node { span, shape }), Some(mut value)) = (nodes.next(), nodes.next()) {
            // An empty value has no place of its own.
            if matches!(&value.shape, Shape::Scalar(text, Style::Plain) if text.is_empty()) {
                value.span = span;
            }
            match shape {
                Shape::Scalar(key, Style::Plain) if &*key == "<<" => match &value.shape {
                    Shape::List(maps) => merged.extend(maps.iter().cloned()),
                    _ => merged.push(value),
                },
                Shape::Scalar(key, style) => {
                    if let Some(first) = lines.insert(key.clone(), span.line) {
                        self.faults.add(span, format!("duplicate key `{key}`; it is also on line {first}"));
                    }
                    entries.push(Entry { key, style, span, value });
                }
                _ => self.faults.add(span, "a key cannot be a list or a map; if this is text, put it in quotes"),
            }
        }
        for map in &merged {
            let inherited = map.map(&mut self.faults).iter();
            entries.extend(inherited.filter(|entry| lines.insert(entry.key.clone(), 0).is_none()).cloned());
        }
        entries
    }

    fn style(&mut self, text: &str, style: ScalarStyle, tag: Option<&Tag>, span: Span) -> Style {
        match (tag.map(core_name), style) {
            (None, ScalarStyle::Plain) => Style::Plain,
            (None, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted) => Style::Quoted,
            (None, ScalarStyle::Literal) => Style::Lines,
            (None, ScalarStyle::Folded) => Style::Folded,
            (Some(Some("str")), _) => Style::Text,
            (Some(Some("int" | "float")), _) if scalar::number(text).is_some() => Style::Number,
            (Some(Some("bool")), _) if matches!(text, "true" | "false") => Style::Plain,
            (Some(Some("null")), _) if scalar::is_null(text) => Style::Plain,
            (Some(_), _) => {
                self.refuse_tag(span);
                Style::Text
            }
        }
    }

    fn refuse_tag(&mut self, span: Span) {
        self.faults.add(span, "the tag on this value is unknown or does not fit it; quote text that starts with `!`");
    }

    /// A large program repeats a few keys and types many times over.
    fn share(&mut self, text: &str) -> Arc<str> {
        if let Some(known) = self.shared.get(text) {
            return known.clone();
        }
        let text = Arc::<str>::from(text);
        if self.shared.len() < MAX_SHARED && text.len() <= MAX_SHARED_LENGTH {
            self.shared.insert(text.clone());
        }
        text
    }
}

fn core_name(tag: &Tag) -> Option<&str> {
    tag.is_yaml_core_schema().then_some(&tag.suffix)
}
