//! The built-in functions, and the rules for null, unknown and marked arguments that all of them share.

mod charsets;
mod cidr;
mod conversion;
mod crypto;
mod csv;
mod dates;
mod encoding;
mod files;
mod format;
mod glob;
mod gzip;
mod json;
mod lists;
mod mappings;
mod numbers;
mod pattern;
mod regex;
mod searching;
mod sets;
mod strings;
mod timestamp;
mod yaml;

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use crate::context::Context;
use crate::convert::with_article;
use crate::limits::{self, Budget};
use crate::number::Number;
use crate::problem::{Outcome, Problem};
use crate::source::Source;
use crate::text::quoted;
use crate::types::{Kind, Type};
use crate::value::{Marks, Value};

static ALL: LazyLock<HashMap<&str, Function>> = LazyLock::new(|| {
    let groups = [
        cidr::functions,
        conversion::functions,
        crypto::functions,
        charsets::functions,
        csv::functions,
        dates::functions,
        encoding::functions,
        files::functions,
        format::functions,
        json::functions,
        lists::functions,
        mappings::functions,
        numbers::functions,
        regex::functions,
        searching::functions,
        sets::functions,
        strings::functions,
        yaml::functions,
    ];
    groups.iter().flat_map(|group| group()).map(|function| (function.name, function)).collect()
});

pub(crate) fn find(name: &str) -> Option<&'static Function> {
    ALL.get(name)
}

/// The name of every built-in function, in alphabetical order.
pub fn names() -> impl Iterator<Item = &'static str> {
    ALL.keys().copied().chain(["try", "can"]).collect::<BTreeSet<_>>().into_iter()
}

/// Unless a parameter says otherwise, its function's body never sees null, an unknown or a mark there: null is an
/// error, an unknown makes the result unknown, and all marks within the argument go onto the result.
#[derive(Clone)]
struct Parameter {
    name: &'static str,
    ty: Type,
    takes_null: bool,
    takes_unknown: bool,
    /// Whether the result's type can be found while the argument's is not.
    takes_untyped: bool,
    takes_marked: bool,
}

fn parameter(name: &'static str, ty: Type) -> Parameter {
    Parameter { name, ty, takes_null: false, takes_unknown: false, takes_untyped: false, takes_marked: false }
}

fn any(name: &'static str) -> Parameter {
    parameter(name, Type::Any)
}

fn string(name: &'static str) -> Parameter {
    parameter(name, Type::String)
}

fn number(name: &'static str) -> Parameter {
    parameter(name, Type::Number)
}

fn list_of(element: Type, name: &'static str) -> Parameter {
    parameter(name, Type::list(element))
}

impl Parameter {
    fn or_null(self) -> Parameter {
        Parameter { takes_null: true, takes_untyped: true, ..self }
    }

    fn or_unknown(self) -> Parameter {
        Parameter { takes_unknown: true, ..self }
    }

    fn or_untyped(self) -> Parameter {
        Parameter { takes_untyped: true, ..self }
    }

    fn with_marks(self) -> Parameter {
        Parameter { takes_marked: true, ..self }
    }
}

enum Returns {
    Always(Type),
    /// Found from the arguments, which may be unknown. It also refuses those of the wrong type.
    Depending(fn(&[Value]) -> Outcome<Type>),
}

/// How much of its arguments a function goes through.
#[derive(Clone, Copy)]
enum Reach {
    /// The call is not charged for its arguments or its result. A body that builds more than one element pays for that.
    OneElement,
    /// The elements of each argument, but not what is within them.
    OuterLevel,
    Everything,
}

pub(crate) struct Function {
    name: &'static str,
    parameters: Vec<Parameter>,
    /// For any number of further arguments.
    rest: Option<Parameter>,
    returns: Returns,
    /// Whether OpenTofu leaves open that an unknown result is null.
    may_be_null: bool,
    reach: Reach,
    body: Implementation,
}

type Implementation = fn(&Call) -> Outcome<Value>;

/// What a function can reach besides its arguments.
#[derive(Clone, Copy)]
pub(crate) struct Surroundings<'a> {
    pub context: &'a Context,
    pub budget: &'a Budget,
    /// Evaluates a template with these variables.
    pub render: &'a dyn Fn(&Source, &Value) -> Outcome<Value>,
}

impl Function {
    fn new(name: &'static str, parameters: impl Into<Vec<Parameter>>, returns: Type, body: Implementation) -> Function {
        let (parameters, returns) = (parameters.into(), Returns::Always(returns));
        Function { name, parameters, rest: None, returns, may_be_null: false, reach: Reach::Everything, body }
    }

    /// A function whose result's type depends on its arguments.
    fn generic(
        name: &'static str,
        parameters: impl Into<Vec<Parameter>>,
        returns: fn(&[Value]) -> Outcome<Type>,
        body: Implementation,
    ) -> Function {
        Function { returns: Returns::Depending(returns), ..Function::new(name, parameters, Type::Any, body) }
    }

    fn and_any_number_of(self, rest: Parameter) -> Function {
        Function { rest: Some(rest), ..self }
    }

    fn maybe_null(self) -> Function {
        Function { may_be_null: true, ..self }
    }

    fn reaching(self, reach: Reach) -> Function {
        Function { reach, ..self }
    }

    pub(crate) fn check_count(&'static self, given: usize) -> Outcome<()> {
        let wanted = self.parameters.len();
        if given == wanted || given > wanted && self.rest.is_some() {
            return Ok(());
        }
        Err(Problem::deferred(move || {
            let names = self.parameters.iter().map(|it| it.name.to_owned());
            let names: Vec<String> = names.chain(self.rest.iter().map(|it| format!("{}...", it.name))).collect();
            let fault = if given < wanted { "few" } else { "many" };
            format!("too {fault} arguments for `{}({})`", self.name, names.join(", "))
        }))
    }

    /// The count of arguments has been checked.
    fn parameter(&self, at: usize) -> &Parameter {
        self.parameters.get(at).or(self.rest.as_ref()).expect("each argument has a parameter")
    }

    pub(crate) fn type_of(&self, at: usize) -> &Type {
        &self.parameter(at).ty
    }

    /// Adds the function's name to a problem, and the parameter's if it is with one.
    pub(crate) fn explain(&'static self, problem: Problem) -> Problem {
        let argument = problem.argument();
        problem.explained(move || match argument {
            Some(at) => format!("`{}` cannot take this as its `{}`", self.name, self.parameter(at).name),
            None => format!("`{}` failed", self.name),
        })
    }

    /// The arguments have been converted to the parameters' types.
    pub(crate) fn call(&self, mut arguments: Vec<Value>, outside: Surroundings) -> Outcome<Value> {
        let has_marks = arguments.iter().any(|it| !it.all_marks().is_empty());
        let marked_arguments = (has_marks && matches!(self.reach, Reach::Everything)).then(|| arguments.clone());
        let (mut marks, mut is_known) = (Marks::NONE, true);
        for (at, argument) in arguments.iter_mut().enumerate() {
            let parameter = self.parameter(at);
            outside.budget.read(match self.reach {
                Reach::OneElement => 0,
                Reach::OuterLevel => 4 * argument.own_size(),
                Reach::Everything => argument.size(),
            })?;
            if !parameter.takes_marked {
                marks |= argument.all_marks();
                *argument = argument.without_any_marks();
            }
            is_known &= argument.is_known() || parameter.takes_unknown;
        }
        let Some(returns) = self.result_type(&arguments)? else { return Ok(Value::unknown(Type::Any).marked(marks)) };
        let marked_arguments = marked_arguments.as_deref();
        let result = match is_known {
            true => (self.body)(&Call { arguments: &arguments, marked_arguments, returns, has_marks, outside })?,
            false => Value::unknown(returns),
        };
        // A string that is made from a secret is marked as a whole, so the host is told which part the secret was.
        if let Some(parts) = marked_arguments.filter(|_| [Type::String, Type::list(Type::String)].contains(result.ty()))
        {
            parts.iter().for_each(|part| outside.context.note_part_of_text(part));
        }
        if !matches!(self.reach, Reach::OneElement) {
            outside.budget.build(result.own_size())?;
        }
        Ok(if self.may_be_null { result } else { result.not_null() }.marked(marks))
    }

    /// Nothing if an argument's type is not known.
    fn result_type(&self, arguments: &[Value]) -> Outcome<Option<Type>> {
        for (at, argument) in arguments.iter().enumerate() {
            let parameter = self.parameter(at);
            if argument.is_null() && !parameter.takes_null {
                return Err(Problem::from("it must not be null").in_argument(at));
            } else if argument.kind() == Kind::Any && !parameter.takes_untyped {
                return Ok(None);
            } else if parameter.ty != Type::Any && !argument.ty().conforms_to(&parameter.ty) {
                return Err(wrong_type(at, argument, with_article(&parameter.ty)));
            }
        }
        match &self.returns {
            Returns::Always(ty) => Ok(Some(ty.clone())),
            Returns::Depending(returns) => returns(arguments).map(Some),
        }
    }
}

fn wrong_type(at: usize, argument: &Value, wanted: impl std::fmt::Display + Send + Sync + 'static) -> Problem {
    let argument = argument.clone();
    Problem::deferred(move || format!("{wanted} is required, and this is {}", with_article(argument.ty())))
        .in_argument(at)
}

/// A number that counts or indexes.
fn whole_number(argument: &Value, at: usize) -> Outcome<i64> {
    let whole = argument.as_number().and_then(Number::to_i64);
    whole.ok_or_else(|| Problem::from("a whole number is required, of at most 63 bits").in_argument(at))
}

/// One call, as a function's body sees it. It indexes as its arguments.
struct Call<'a> {
    arguments: &'a [Value],
    /// The same before they lost their marks, if any had one and the function reads them whole.
    marked_arguments: Option<&'a [Value]>,
    returns: Type,
    /// Some argument is marked, so a message must quote none.
    has_marks: bool,
    outside: Surroundings<'a>,
}

impl std::ops::Deref for Call<'_> {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.arguments
    }
}

impl Call<'_> {
    /// The argument of a string parameter.
    fn text(&self, at: usize) -> &str {
        self[at].as_str().expect("the parameter takes only a known string")
    }

    /// The argument of a number parameter.
    fn number(&self, at: usize) -> &Number {
        self[at].as_number().expect("the parameter takes only a known number")
    }

    fn whole_number(&self, at: usize) -> Outcome<i64> {
        whole_number(&self[at], at)
    }

    /// The marks on the arguments themselves.
    fn marks(&self) -> Marks {
        self.iter().map(Value::marks).collect()
    }

    /// The result, where it cannot be known yet.
    fn unknown(&self) -> Value {
        Value::unknown(self.returns.clone())
    }

    /// The element type of the result.
    fn element(&self) -> &Type {
        self.returns.element().unwrap_or(&Type::Any)
    }

    /// Text from the arguments, for a message.
    fn shown(&self, text: &str) -> String {
        if self.has_marks { "(hidden)".to_owned() } else { quoted(&text[..text.floor_char_boundary(200)]) }
    }

    /// A library's message, which may quote the arguments.
    fn failure(&self, what: &str, detail: impl std::fmt::Display) -> Problem {
        if self.has_marks { what.to_owned() } else { format!("{what}: {detail}") }.into()
    }

    /// Call this before building a result that can be far larger than the arguments.
    fn will_build(&self, bytes: u64) -> Outcome<()> {
        limits::check_size(bytes).and_then(|()| self.outside.budget.build(bytes))
    }
}

/// A result that OpenTofu keeps as raw bytes, where we have only text.
fn text_from_bytes(bytes: Vec<u8>) -> Outcome<Value> {
    String::from_utf8(bytes)
        .map(Value::from)
        .map_err(|_| Problem::refusal("the result is not UTF-8, and a string must be"))
}
