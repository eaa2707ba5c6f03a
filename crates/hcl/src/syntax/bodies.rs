//! Attributes and blocks.

use std::collections::HashSet;

use super::Input;
use super::cursor::{Cursor, Newlines, Parsed};
use super::expressions::expression;
use super::templates;
use super::tree::{Item, ItemContent, Name};
use crate::error::{Error, Errors};
use crate::limits;
use crate::source::Source;
use crate::text::{quoted, starts_identifier};

pub(super) fn file(source: &Source) -> Result<Vec<Item>, Errors> {
    let mut errors = Vec::new();
    let items = items(&mut Cursor::new(Input::whole(source), Newlines::EndItems), None, &mut errors);
    Errors::check(items, errors)
}

/// The items up to the `}` that closes the brace at `opened`, or up to the end of the file.
fn items(cursor: &mut Cursor, opened: Option<usize>, errors: &mut Vec<Error>) -> Vec<Item> {
    let mut items = Vec::new();
    loop {
        let next = cursor.skip_lines();
        let start = cursor.at;
        let parsed = match (next, opened) {
            (Ok(Some(b'}')), Some(_)) => {
                cursor.at += 1;
                break;
            }
            // An earlier error is the likelier cause of a missing brace.
            (Ok(None), Some(opened)) if errors.is_empty() => Err(cursor.unclosed(opened, "`}`")),
            (Ok(None), _) => break,
            (Ok(Some(_)), _) => item(cursor, errors).map(|item| items.push(item)).and_then(|()| end_of_line(cursor)),
            (Err(error), _) => Err(error),
        };
        if let Err(error) = parsed {
            let gives_up = error.is_refusal() || errors.len() >= limits::ERRORS;
            errors.push(*error);
            cursor.at = if gives_up { cursor.text().len() } else { next_item(cursor.text(), start, cursor.at) };
        }
    }
    errors.extend(
        repeated_attributes(&items).map(|it| {
            *cursor.error(it.span, format!("the attribute {} is already set in this block", quoted(&it.text)))
        }),
    );
    items
}

fn repeated_attributes(items: &[Item]) -> impl Iterator<Item = &Name> {
    let mut seen = HashSet::with_capacity(items.len());
    let attributes = items.iter().filter(|item| matches!(item.content, ItemContent::Attribute(_)));
    attributes.map(|item| &item.name).filter(move |name| !seen.insert(&*name.text)).take(limits::ERRORS)
}

/// Where to go on after an error at `failed_at`, in the item that began at `start`. Brackets cannot be trusted
/// there, so this goes by indentation: to a name that is indented no further, or to a `}` that is indented less.
fn next_item(text: &str, start: usize, failed_at: usize) -> usize {
    let line_start = |at: usize| text[..at].rfind('\n').map_or(0, |newline| newline + 1);
    let indent_of = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let indent = indent_of(&text[line_start(start)..]);
    let mut at = line_start(failed_at);
    for line in text[at..].split_inclusive('\n') {
        let (own, content) = (indent_of(line), line.trim_start());
        let begins_item = own <= indent && content.starts_with(starts_identifier) && content.contains(['=', '{']);
        if at > start && at + own >= failed_at && (begins_item || own < indent && content.starts_with('}')) {
            return at;
        }
        at += line.len();
    }
    text.len()
}

fn end_of_line(cursor: &mut Cursor) -> Parsed<()> {
    if cursor.skip_space()?.is_none() || cursor.newline_length() > 0 {
        Ok(())
    } else {
        Err(cursor.expected("a new line"))
    }
}

fn item(cursor: &mut Cursor, errors: &mut Vec<Error>) -> Parsed<Item> {
    let name = cursor.name("the name of an attribute or a block, without quotes")?;
    if cursor.take("=")? {
        return attribute(cursor, name);
    }
    let mut labels = Vec::new();
    while !cursor.take("{")? {
        labels.push(match cursor.byte(0) {
            Some(b'"') => templates::label(cursor)?,
            _ if labels.is_empty() => cursor.name("`=` for an attribute, or `{` for a block")?,
            _ => cursor.name("another label, or `{` on this line")?,
        });
    }
    let opened = cursor.at - 1;
    let items = if matches!(cursor.skip_space()?, None | Some(b'}' | b'\n' | b'\r')) {
        cursor.nested(|cursor| Ok(items(cursor, Some(opened), errors)))?
    } else {
        vec![only_attribute(cursor, opened)?]
    };
    Ok(Item { name, content: ItemContent::Block { labels, items: items.into() } })
}

fn attribute(cursor: &mut Cursor, name: Name) -> Parsed<Item> {
    Ok(Item { name, content: ItemContent::Attribute(expression(cursor)?.into()) })
}

/// The content of a block that is written on one line.
fn only_attribute(cursor: &mut Cursor, opened: usize) -> Parsed<Item> {
    let name = cursor.name("an attribute, or a new line")?;
    if !cursor.take("=")? {
        let span = name.span.to(cursor.span(cursor.at, cursor.at + usize::from(cursor.byte(0) == Some(b'{'))));
        return Err(
            cursor.error(span, "expected `=` after this name, since a block on one line can hold no other block")
        );
    }
    let item = attribute(cursor, name)?;
    cursor.close("}", opened, "`}`, since a block that starts its content on the first line holds one attribute")?;
    Ok(item)
}
