//! Expressions.

use super::cursor::{Cursor, Newlines, Parsed};
use super::templates;
use super::tree::{Call, For, Name, Node, NodeKind, Operator, RepeatedKeys, Step, StepKind, UnaryOperator};
use crate::number::Number;
use crate::text::{self, Text};
use crate::types::Type;
use crate::value::Value;

pub(super) fn expression(cursor: &mut Cursor) -> Parsed<Node> {
    cursor.nested(|cursor| {
        let condition = binary(cursor, 0)?;
        if !cursor.take("?")? {
            return Ok(condition);
        }
        let if_true = expression(cursor)?;
        if !cursor.take(":")? {
            return Err(cursor.expected("`:` and the result for a false condition"));
        }
        let if_false = expression(cursor)?;
        let span = condition.span.to(if_false.span);
        Ok(Node { span, kind: NodeKind::Conditional(Box::new([condition, if_true, if_false])) })
    })
}

/// The operator that comes next, its length, and how tightly it binds.
fn operator(cursor: &mut Cursor) -> Parsed<Option<(Operator, usize, u8)>> {
    Ok(Some(match (cursor.skip_space()?, cursor.byte(1)) {
        (Some(b'|'), Some(b'|')) => (Operator::Or, 2, 1),
        (Some(b'&'), Some(b'&')) => (Operator::And, 2, 2),
        (Some(b'='), Some(b'=')) => (Operator::Equal, 2, 3),
        (Some(b'!'), Some(b'=')) => (Operator::NotEqual, 2, 3),
        (Some(b'<'), Some(b'=')) => (Operator::LessOrEqual, 2, 4),
        (Some(b'>'), Some(b'=')) => (Operator::GreaterOrEqual, 2, 4),
        (Some(b'<'), _) => (Operator::Less, 1, 4),
        (Some(b'>'), _) => (Operator::Greater, 1, 4),
        (Some(b'+'), _) => (Operator::Add, 1, 5),
        (Some(b'-'), _) => (Operator::Subtract, 1, 5),
        (Some(b'*'), _) => (Operator::Multiply, 1, 6),
        (Some(b'/'), _) => (Operator::Divide, 1, 6),
        (Some(b'%'), _) => (Operator::Remainder, 1, 6),
        _ => return Ok(None),
    }))
}

/// Operands joined by operators that bind more tightly than `outer`.
fn binary(cursor: &mut Cursor, outer: u8) -> Parsed<Node> {
    let first = operand(cursor)?;
    let mut rest: Vec<(Operator, Node)> = Vec::new();
    while let Some((operator, length, binding)) = operator(cursor)?.filter(|(_, _, binding)| *binding > outer) {
        cursor.at += length;
        rest.push((operator, binary(cursor, binding)?));
    }
    Ok(match rest.last() {
        Some((_, last)) => Node { span: first.span.to(last.span), kind: NodeKind::Binary(Box::new(first), rest) },
        None => first,
    })
}

fn operand(cursor: &mut Cursor) -> Parsed<Node> {
    let (next, start) = (cursor.skip_space()?, cursor.at);
    if let Some(sign @ (b'-' | b'!')) = next {
        cursor.at += 1;
        let operator = if sign == b'-' { UnaryOperator::Negate } else { UnaryOperator::Not };
        let inner = cursor.nested(operand)?;
        return Ok(Node {
            span: cursor.span(start, start).to(inner.span),
            kind: NodeKind::Unary(operator, Box::new(inner)),
        });
    }
    let term = term(cursor)?;
    let steps = steps(cursor)?;
    Ok(match steps.last() {
        Some(last) => Node { span: term.span.to(last.span), kind: NodeKind::Access(Box::new(term), steps) },
        None => term,
    })
}

fn term(cursor: &mut Cursor) -> Parsed<Node> {
    cursor.count_expression()?;
    let start = cursor.at;
    let kind = match cursor.byte(0) {
        Some(b'"') => return templates::quoted(cursor),
        Some(b'<') if cursor.byte(1) == Some(b'<') => return templates::heredoc(cursor),
        Some(b'0'..=b'9') => return number(cursor),
        Some(b'(') => cursor.with_newlines(Newlines::AreSpace, parenthesised)?,
        Some(b'[') => cursor.with_newlines(Newlines::AreSpace, tuple)?,
        Some(b'{') => cursor.with_newlines(Newlines::EndItems, object)?,
        _ => return word_or_call(cursor),
    };
    Ok(Node { span: cursor.span_from(start), kind })
}

fn number(cursor: &mut Cursor) -> Parsed<Node> {
    let (start, digits) = (cursor.at, cursor.take_digits());
    let span = cursor.span_from(start);
    let number: Number = digits.parse().map_err(|problem| cursor.error_of(span, &problem))?;
    Ok(Node { span, kind: NodeKind::Literal(number.into()) })
}

fn open(cursor: &mut Cursor) -> usize {
    cursor.at += 1;
    cursor.at - 1
}

fn parenthesised(cursor: &mut Cursor) -> Parsed<NodeKind> {
    let opened = open(cursor);
    let inner = expression(cursor)?;
    cursor.close(")", opened, "`)`")?;
    Ok(NodeKind::Enclosed(Box::new(inner)))
}

fn word_or_call(cursor: &mut Cursor) -> Parsed<Node> {
    let mut name = cursor.name("an expression")?;
    if !cursor.is_at("(")? && !cursor.is_at("::")? {
        let kind = match &*name.text {
            "true" => NodeKind::Literal(true.into()),
            "false" => NodeKind::Literal(false.into()),
            "null" => NodeKind::Literal(Value::null(Type::Any)),
            _ => NodeKind::Variable(name.text),
        };
        return Ok(Node { span: name.span, kind });
    }
    if cursor.is_at("::")? {
        let mut whole = name.text.to_string();
        while cursor.take("::")? {
            let part = cursor.name("a function's name")?;
            whole.extend(["::", &part.text]);
            name.span = name.span.to(part.span);
        }
        name.text = whole.into();
    }
    cursor.expect("(")?;
    let call = cursor.with_newlines(Newlines::AreSpace, |cursor| arguments(cursor, name))?;
    Ok(Node { span: call.name.span.to(cursor.span_from(cursor.at)), kind: NodeKind::Call(Box::new(call)) })
}

fn arguments(cursor: &mut Cursor, name: Name) -> Parsed<Call> {
    let opened = cursor.at - 1;
    let arguments = separated(cursor, b')')?;
    let spreads_last = !arguments.is_empty() && cursor.take("...")?;
    cursor.close(")", opened, if spreads_last { "`)` after `...`" } else { "`,` or `)`" })?;
    Ok(Call { name, arguments, spreads_last })
}

/// Expressions with commas between them, and perhaps one before the closing bracket.
fn separated(cursor: &mut Cursor, closing: u8) -> Parsed<Vec<Node>> {
    let mut nodes = Vec::new();
    while cursor.skip_space()?.is_some_and(|next| next != closing) {
        nodes.push(expression(cursor)?);
        if !cursor.take(",")? {
            break;
        }
    }
    Ok(nodes)
}

fn tuple(cursor: &mut Cursor) -> Parsed<NodeKind> {
    let opened = open(cursor);
    if cursor.take_word("for")? {
        return for_expression(cursor, opened, "]");
    }
    let items = separated(cursor, b']')?;
    cursor.close("]", opened, "`,` or `]`")?;
    Ok(NodeKind::Tuple(items))
}

fn object(cursor: &mut Cursor) -> Parsed<NodeKind> {
    let opened = open(cursor);
    cursor.skip_lines()?;
    if cursor.take_word("for")? {
        return cursor.with_newlines(Newlines::AreSpace, |cursor| for_expression(cursor, opened, "}"));
    }
    let mut entries = Vec::new();
    while cursor.skip_lines()?.is_some_and(|next| next != b'}') {
        let key = key(expression(cursor)?);
        if !cursor.take("=")? && !cursor.take(":")? {
            return Err(cursor.unclosed(opened, "`=` and a value for this key"));
        }
        entries.push((key, expression(cursor)?));
        if !cursor.take(",")? && cursor.newline_length() == 0 {
            break;
        }
    }
    cursor.close("}", opened, "`,`, a new line or `}`")?;
    Ok(NodeKind::Object(entries, RepeatedKeys::LastCounts))
}

fn key(node: Node) -> Node {
    let span = node.span;
    let kind = match node.kind {
        NodeKind::Variable(name) => NodeKind::BareKey(name),
        _ if node.is_reference() => NodeKind::AmbiguousKey(Box::new(node)),
        _ => node.as_word().map(text::normalised).map_or(node.kind, NodeKind::BareKey),
    };
    Node { span, kind }
}

/// What follows `for`, up to and with the collection: the name for keys if there is one, and that for values.
pub(super) fn for_clause(cursor: &mut Cursor) -> Parsed<(Option<Text>, Text, Node)> {
    let first = cursor.name("a variable's name after `for`")?.text;
    let (key_name, value_name) =
        if cursor.take(",")? { (Some(first), cursor.name("a second variable's name")?.text) } else { (None, first) };
    if !cursor.take_word("in")? {
        return Err(cursor.expected("`in`"));
    }
    Ok((key_name, value_name, expression(cursor)?))
}

fn for_expression(cursor: &mut Cursor, opened: usize, closing: &str) -> Parsed<NodeKind> {
    let (key_name, value_name, collection) = for_clause(cursor)?;
    cursor.expect(":")?;
    let key = if closing == "}" { Some(expression(cursor)?) } else { None };
    if key.is_some() && !cursor.take("=>")? {
        return Err(cursor.expected("`=>`, since a `for` in braces makes an object"));
    }
    let value = expression(cursor)?;
    let groups = key.is_some() && cursor.take("...")?;
    let condition = if cursor.take_word("if")? { Some(expression(cursor)?) } else { None };
    cursor.close(closing, opened, &format!("`{closing}` to end the `for`"))?;
    Ok(NodeKind::For(Box::new(For { key_name, value_name, collection, key, value, condition, groups })))
}

/// The accesses after a term.
fn steps(cursor: &mut Cursor) -> Parsed<Vec<Step>> {
    let mut all = Vec::new();
    loop {
        let (next, start) = (cursor.skip_space()?, cursor.at);
        let kind = match next {
            Some(b'.') if take_dot(cursor)? => {
                if cursor.take("*")? {
                    StepKind::Splat(dotted_steps(cursor)?)
                } else {
                    after_dot(cursor)?
                }
            }
            Some(b'[') => match cursor.with_newlines(Newlines::AreSpace, index)? {
                Some(key) => StepKind::Index(key),
                None => StepKind::Splat(cursor.nested(steps)?),
            },
            _ => return Ok(all),
        };
        let end = start + cursor.text()[start..cursor.at].trim_end().len();
        all.push(Step { span: cursor.span(start, end), kind });
    }
}

fn take_dot(cursor: &mut Cursor) -> Parsed<bool> {
    Ok(!cursor.is_at("...")? && cursor.take(".")?)
}

/// The older splat, `.*`, covers only the steps that are written with a dot.
fn dotted_steps(cursor: &mut Cursor) -> Parsed<Vec<Step>> {
    let mut steps = Vec::new();
    while take_dot(cursor)? {
        let (start, kind) = (cursor.at - 1, after_dot(cursor)?);
        steps.push(Step { span: cursor.span_from(start), kind });
    }
    Ok(steps)
}

fn after_dot(cursor: &mut Cursor) -> Parsed<StepKind> {
    if !matches!(cursor.skip_space()?, Some(b'0'..=b'9')) {
        return Ok(StepKind::Attribute(cursor.name("an attribute's name after the dot")?.text));
    }
    let (start, index) = (cursor.at, number(cursor)?);
    if cursor.text()[start..cursor.at].contains('.') {
        return Err(cursor.error(index.span, "two indexes in a row need brackets, as in `[0][1]`"));
    }
    Ok(StepKind::Index(index))
}

/// Nothing for `[*]`.
fn index(cursor: &mut Cursor) -> Parsed<Option<Node>> {
    let opened = open(cursor);
    let key = if cursor.take("*")? { None } else { Some(expression(cursor)?) };
    cursor.close("]", opened, "`]`")?;
    Ok(key)
}
