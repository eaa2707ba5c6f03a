//! Reading values: strings with references, collections and functions.

use std::ops::Range;
use std::sync::Arc;

use stepwright::Path;

use super::reader::Reader;
use super::{Expr, Field, Form};
use crate::evaluate::Function;
use crate::scalar::Literal;
use crate::template::{self, Piece};
use crate::tree::{Entry, Node, Shape, respell};
use crate::words;

/// In a longer string, finding each reference's column would take time by the square of its length.
const MAX_PLACED: usize = 1000;

const PARTS_OF_PULUMI: &[&str] = &["stack", "project", "organization", "cwd", "rootDirectory"];

impl Reader<'_> {
    pub(super) fn expr(&mut self, node: &Node) -> Expr {
        let form = match &node.shape {
            Shape::Scalar(text, _) if text.contains("${") => return self.template(node, text),
            Shape::Scalar(..) => Form::Literal(node.literal()),
            Shape::List(items) => Form::List(items.iter().map(|item| self.expr(item)).collect()),
            Shape::Map(entries) => match &**entries {
                [call] if call.is_function() => return Expr { span: call.span, form: self.call(call) },
                _ => Form::Map(self.fields(entries)),
            },
        };
        Expr { span: node.span, form }
    }

    pub(super) fn expr_in(&mut self, node: &Node, secret: bool) -> Expr {
        let outer = self.in_secret;
        self.in_secret |= secret;
        let expr = self.expr(node);
        self.in_secret = outer;
        expr
    }

    /// The entries of what must be a map that is written out.
    pub(super) fn fields_of(&mut self, node: Option<&Node>) -> Vec<Field> {
        match node.map_or(&[][..], |node| node.map(self.faults)) {
            [call] if call.is_function() => {
                self.faults.add(call.span, "a function cannot give this whole map; write its keys out");
                Vec::new()
            }
            entries => self.fields(entries),
        }
    }

    fn fields(&mut self, entries: &[Entry]) -> Vec<Field> {
        let mut fields: Vec<Field> = entries.iter().map(|entry| self.field(entry)).collect();
        fields.sort_by(|a, b| a.key.cmp(&b.key));
        fields
    }

    pub(super) fn field(&mut self, entry: &Entry) -> Field {
        let mut key = entry.key.clone();
        if entry.is_function() {
            self.faults.add(entry.span, "a function must be the only key of its map; check the indentation");
        } else if let Some(function) = respell::function_in_other_case(entry).filter(|_| !self.in_secret) {
            let (line, advice) =
                (entry.span.line, format!("write `{function}` to call it, or `!!str {key}` to say so"));
            self.outline.warnings.push(format!("`{key}`, on line {line}, is taken as data; {advice}"));
        } else if key.contains("${") {
            match template::pieces(&key).as_deref() {
                Ok([Piece::Text(text)]) => key = text.as_str().into(),
                _ => self.faults.add(entry.span, "a key may not hold a reference; write `$${` for a literal `${`"),
            }
        }
        Field { key, span: entry.span, value: self.expr_in(&entry.value, entry.is_function()) }
    }

    fn call(&mut self, call: &Entry) -> Form {
        if ["fn::invoke", "fn::stackReference"].contains(&&*call.key) {
            self.owner.1 += 1;
            let label = match &self.owner {
                (owner, 1) => format!("{owner} (fn::invoke)"),
                (owner, count) => format!("{owner} (fn::invoke {count})"),
            };
            return match &*call.key {
                "fn::invoke" => self.invoke(label.into(), call),
                _ => self.output_of_stack(label.into(), call),
            };
        }
        let Some(function) = Function::named(&call.key) else {
            self.faults.add(call.span, words::unknown("function", &call.key, words::FUNCTIONS));
            return Form::Invalid;
        };
        match (function.pair(), &call.value.shape) {
            (None, _) => Form::Call(function, vec![self.expr_in(&call.value, function == Function::Secret)]),
            (Some(_), Shape::List(pair)) if pair.len() == 2 => {
                Form::Call(function, pair.iter().map(|argument| self.expr(argument)).collect())
            }
            (Some(usage), _) => {
                self.faults.add(call.span, format!("{} takes a list of two: {usage}", call.key));
                Form::Invalid
            }
        }
    }

    fn template(&mut self, node: &Node, text: &str) -> Expr {
        let pieces = template::pieces(text).unwrap_or_else(|malformed| {
            self.faults.add(node.place_of(malformed.place), malformed.message);
            Vec::new()
        });
        let (span, is_short) = (node.span, pieces.len() <= MAX_PLACED);
        let place_of = |bytes: Range<usize>| if is_short { node.place_of(bytes) } else { span };
        let read = |piece| match piece {
            Piece::Text(text) => Expr { span, form: Form::Literal(Literal::of(text)) },
            Piece::Reference { name, path, place } => {
                let span = place_of(place);
                let advise = self.faults.wants(span);
                let form = self.reference(&name, path, advise).map_err(|fault| match self.in_secret {
                    true => "this secret refers to something unknown; write `$${` for a literal `${`".into(),
                    false => fault,
                });
                Expr { span, form: self.faults.ok(span, form).unwrap_or(Form::Invalid) }
            }
        };
        let mut parts: Vec<Expr> = pieces.into_iter().map(read).collect();
        match parts.len() {
            0 => Expr { span, form: Form::Invalid },
            1 => parts.remove(0),
            _ => Expr { span, form: Form::Template(parts) },
        }
    }

    /// Advice takes a look at every name, so it is given only if it will be shown.
    fn reference(&self, name: &Arc<str>, path: Path, advise: bool) -> Result<Form, String> {
        let Some(&index) = self.names.get(crate::config::own_key(&self.outline.project, name)).or(self.names.get(name))
        else {
            return match (&**name, path.to_string().as_str()) {
                ("pulumi", "stack") => Ok(Form::Stack),
                ("pulumi", "cwd" | "rootDirectory") => Ok(Form::Folder),
                // What Pulumi calls it where there is none.
                ("pulumi", "organization") => Ok(Form::Literal(Literal::of("organization"))),
                ("pulumi", "project") => Ok(Form::Literal(Literal::of(&self.outline.project))),
                ("pulumi", other) => Err(words::unknown("part of `pulumi`", other, PARTS_OF_PULUMI)),
                _ => Err(if advise { self.unknown_name(name, &path) } else { String::new() }),
            };
        };
        let Some(members) = self.members.get(&index).filter(|_| !path.segments().is_empty()) else {
            return Ok(Form::Reference(index, path));
        };
        let wanted = path.property().unwrap_or_default();
        match members.binary_search_by(|(output, _)| (**output).cmp(wanted)) {
            Ok(place) => Ok(Form::Reference(members[place].1, path.segments()[1..].iter().cloned().collect())),
            Err(_) if wanted == "urn" => Ok(Form::Reference(index, path)),
            Err(_) => {
                let outputs: Vec<&str> = members.iter().take_while(|_| advise).map(|(output, _)| &**output).collect();
                Err(words::unknown(&format!("output of `{name}`,"), wanted, &outputs))
            }
        }
    }

    fn unknown_name(&self, name: &str, path: &Path) -> String {
        let names = || self.names.keys().map(|known| &**known).chain(["pulumi"]);
        let is_cut_short = |known: &&str| known.strip_prefix(name).is_some_and(|rest| rest.starts_with('.'));
        let is_section = matches!(name, "config" | "variables" | "var" | "resources");
        let advice = match (names().filter(is_cut_short).min(), words::closest(name, names())) {
            (Some(dotted), _) => format!("a name with a dot is written `${{{}}}`", Path::key(dotted)),
            _ if is_section && path.property().is_some_and(|inner| self.names.contains_key(inner)) => {
                format!("did you mean `${{{path}}}`?")
            }
            (_, Some(known)) => format!("did you mean `{known}`?"),
            _ => "declare it, or write `$${` for a literal `${`".into(),
        };
        format!("unknown reference `{name}`; {advice}")
    }
}
