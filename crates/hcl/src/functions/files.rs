//! Functions of paths and files, and the two that render templates.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use base64::Engine;

use super::encoding::BASE64;
use super::{Call, Function, any, glob, string, wrong_type};
use crate::files::{FileKind, Files};
use crate::limits;
use crate::problem::{Outcome, Problem};
use crate::source::Source;
use crate::text::is_identifier;
use crate::types::Type;
use crate::value::Value;

pub(super) fn functions() -> Vec<Function> {
    let of_path = |name, body| Function::new(name, [string("path")], Type::String, body);
    let path = || string("path").with_marks();
    let template = [string("template").with_marks(), any("variables").with_marks()];
    vec![
        of_path("basename", |call| Ok(base_name(call.text(0)).into())),
        of_path("dirname", |call| Ok(cleaned(call.text(0).trim_end_matches(|c| c != '/')).into())),
        of_path("abspath", |call| Ok(absolute(call, call.text(0))?.into())),
        of_path("pathexpand", |call| Ok(with_home(call)?.into())),
        Function::new("file", [path()], Type::String, |call| Ok(text_of_file(call)?.marked(call.marks()))),
        Function::new("filebase64", [path()], Type::String, |call| {
            Ok(Value::from(BASE64.encode(bytes(call)?)).marked(call.marks()))
        }),
        Function::new("fileexists", [path()], Type::Bool, exists),
        Function::new("fileset", [path(), string("pattern").with_marks()], Type::set(Type::String), file_set),
        Function::new("templatefile", [path(), any("variables")], Type::Any, render_file).maybe_null(),
        Function::new("templatestring", template, Type::Any, |call| match call[1].marks().is_empty() {
            true => render(call, "the template", call.text(0)),
            false => {
                Err(Problem::from("only its attributes may be sensitive or ephemeral, not the whole").in_argument(1))
            }
        })
        .maybe_null(),
    ]
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').find(|name| !name.is_empty()).unwrap_or(if path.is_empty() { "." } else { "/" })
}

/// The shortest path that means the same, going by its text alone.
fn cleaned(path: &str) -> String {
    let (is_absolute, mut names) = (path.starts_with('/'), Vec::new());
    for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
        match (name, names.last()) {
            ("..", None) if is_absolute => {}
            ("..", Some(&last)) if last != ".." => _ = names.pop(),
            _ => names.push(name),
        }
    }
    match (is_absolute, names.join("/")) {
        (true, joined) => format!("/{joined}"),
        (false, joined) if joined.is_empty() => ".".to_owned(),
        (false, joined) => joined,
    }
}

fn files<'a>(call: &Call<'a>) -> Outcome<&'a dyn Files> {
    call.outside.context.files.as_deref().ok_or_else(|| Problem::refusal("no files can be reached here"))
}

fn absolute(call: &Call, path: &str) -> Outcome<String> {
    Ok(cleaned(&files(call)?.folder().join(path).to_string_lossy()))
}

fn with_home(call: &Call) -> Outcome<String> {
    match call.text(0).strip_prefix('~') {
        None => Ok(call.text(0).to_owned()),
        Some(rest) if rest.is_empty() || rest.starts_with(['/', '\\']) => {
            Ok(cleaned(&format!("{}/{rest}", files(call)?.home().ok_or("there is no home folder")?.display())))
        }
        Some(_) => Err(Problem::from("`~` can only stand for your own home folder").in_argument(0)),
    }
}

/// The file that the first argument names.
fn location(call: &Call) -> Outcome<PathBuf> {
    call.outside.budget.spend(200)?;
    absolute(call, &with_home(call)?).map(PathBuf::from)
}

fn unreadable(call: &Call, error: &io::Error) -> Problem {
    let path = call.shown(call.text(0));
    Problem::from(match error.kind() {
        ErrorKind::NotFound => format!("there is no file {path}; it must exist before anything is deployed"),
        kind => format!("{path} cannot be read: {kind}"),
    })
    .in_argument(0)
}

/// Reads the file that the first argument names, a piece at a time.
pub(super) fn stream(call: &Call, mut take: impl FnMut(&[u8]) -> Outcome<()>) -> Outcome<()> {
    let mut file = files(call)?.open(&location(call)?).map_err(|error| unreadable(call, &error))?;
    let mut buffer = vec![0; 1 << 16];
    loop {
        match file.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(length) => call.outside.budget.read(length as u64).and_then(|()| take(&buffer[..length]))?,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(unreadable(call, &error)),
        }
    }
}

fn bytes(call: &Call) -> Outcome<Vec<u8>> {
    let mut bytes = Vec::new();
    stream(call, |chunk| {
        limits::check_size((bytes.len() + chunk.len()) as u64).map(|()| bytes.extend_from_slice(chunk))
    })?;
    Ok(bytes)
}

fn text_of_file(call: &Call) -> Outcome<Value> {
    let not_text = |_| format!("{} is not UTF-8; `filebase64` reads any file", call.shown(call.text(0)));
    Ok(String::from_utf8(bytes(call)?).map_err(not_text)?.into())
}

fn exists(call: &Call) -> Outcome<Value> {
    let exists = match files(call)?.kind(&location(call)?) {
        Ok(FileKind::File) => true,
        Ok(_) => return Err(format!("{} is a folder or a device, not a file", call.shown(call.text(0))).into()),
        Err(error) if error.kind() == ErrorKind::NotFound => false,
        Err(error) => return Err(unreadable(call, &error)),
    };
    Ok(Value::from(exists).marked(call.marks()))
}

fn file_set(call: &Call) -> Outcome<Value> {
    let (files, folder) = (files(call)?, absolute(call, call.text(0))?);
    // The path given is part of the pattern, and the folder that it is relative to is not.
    let pattern = cleaned(&format!("{}/{}", if call.text(0).is_empty() { "." } else { call.text(0) }, call.text(1)));
    let found = glob::find(files, call.outside.budget, &pattern).map_err(|problem| problem.in_argument(1))?;
    let names =
        found.iter().map(|path| relative(Path::new(&cleaned(&path.to_string_lossy())), Path::new(&folder)).into());
    Ok(Value::set(names.collect(), &Type::String)?.marked(call.marks()))
}

fn relative(path: &Path, folder: &Path) -> String {
    let mut ways = folder.ancestors().enumerate().filter_map(|(ups, it)| Some((ups, path.strip_prefix(it).ok()?)));
    ways.next().map_or_else(String::new, |(ups, rest)| cleaned(&format!("{}{}", "../".repeat(ups), rest.display())))
}

fn render_file(call: &Call) -> Outcome<Value> {
    let file = text_of_file(call)?;
    let (name, template) = (call.text(0), file.as_str().unwrap_or_default());
    let rendered = render(call, name, template)?;
    // The language gives a file its variables without marks. Only a second pass, with them, shows which of the values
    // that it works out are secrets.
    if let Some(arguments) = call.marked_arguments.filter(|_| call.outside.context.on_sensitive.is_some()) {
        let variables =
            arguments[1].entries().iter().map(|(key, it)| (key.clone(), it.clone().marked(arguments[1].marks())));
        _ = (call.outside.render)(&Source::new(name, template), &Value::object(variables));
    }
    Ok(rendered)
}

fn render(call: &Call, name: &str, template: &str) -> Outcome<Value> {
    if !call[1].kind().is_mapping() {
        return Err(wrong_type(1, &call[1], super::mappings::MAP_OR_OBJECT));
    } else if let Some((key, _)) = call[1].entries().iter().find(|(key, _)| !is_identifier(key)) {
        return Err(Problem::from(format!("{} cannot be a variable's name", call.shown(key))).in_argument(1));
    }
    match (call.outside.render)(&Source::new(name, template), &call[1]) {
        Ok(rendered) => Ok(rendered.marked(call[0].marks())),
        Err(problem) if call.has_marks => Err(problem.concealed()),
        Err(problem) => Err(problem),
    }
}
