//! One `variable` block, and the value that it makes of what it is given.

use std::collections::HashMap;

use stepwright_hcl::{Block, Constraint, Error, Errors, Expression, Marks, Place, Schema, Source, Type, Value};

const ATTRIBUTES: [&str; 7] = ["default", "deprecated", "description", "ephemeral", "nullable", "sensitive", "type"];

pub(crate) struct Variable {
    /// Nothing if the block has no `type`.
    constraint: Option<Constraint>,
    /// It fits the type already.
    default: Option<Value>,
    is_nullable: bool,
    marks: Marks,
    pub validations: Vec<Validation>,
    /// About its default.
    pub warnings: Vec<Error>,
}

/// A `validation` block.
pub(crate) struct Validation {
    pub condition: Expression,
    pub error_message: Expression,
}

/// What a variable is given.
pub(crate) enum Given {
    /// From a flag or the environment. The variable's type says how it is read.
    Text(Source),
    /// From a file of values.
    Expression(Expression),
}

impl Variable {
    /// Reads the variable's own block and then those that override it.
    pub(crate) fn of(blocks: &[Block]) -> Result<Variable, Errors> {
        let schema = ATTRIBUTES.iter().fold(Schema::new().blocks("validation", 0), |schema, it| schema.optional(it));
        let (mut attributes, mut validations) = (HashMap::new(), Vec::new());
        for block in blocks {
            let content = block.body.content(&schema)?;
            attributes.extend(content.attributes.into_iter().map(|it| (it.name, it.expression)));
            validations.extend(content.blocks.iter().map(Validation::of).collect::<Result<Vec<_>, _>>()?);
        }
        let flag = |name: &str| attributes.get(name).map(truth_of).transpose();
        let mark = |name: &str, mark: Marks| flag(name).map(|it| if it == Some(true) { mark } else { Marks::NONE });
        let mut variable = Variable {
            constraint: attributes.get("type").map(constraint_of).transpose()?,
            default: None,
            is_nullable: flag("nullable")? != Some(false),
            marks: mark("sensitive", Marks::SENSITIVE)? | mark("ephemeral", Marks::EPHEMERAL)?,
            validations,
            warnings: Vec::new(),
        };
        if let Some(default) = attributes.get("default") {
            let mut warnings = Vec::new();
            let value = default.constant().and_then(|value| variable.fitted(value, &default.place(), &mut warnings));
            variable.default = Some(value.map_err(|errors| variable.discreet(errors))?);
            variable.warnings = warnings;
        }
        Ok(variable)
    }

    /// With nothing given and no default, the value is unknown.
    pub(crate) fn value(&self, given: Option<&Given>, warnings: &mut Vec<Error>) -> Result<Value, Errors> {
        let unknown = || Value::unknown(self.constraint.as_ref().map_or(Type::Any, |it| it.ty().clone()));
        let value = match given {
            Some(given) => self.read(given, warnings).map_err(|errors| self.discreet(errors))?,
            None => self.default.clone().unwrap_or_else(unknown),
        };
        Ok(value.marked(self.marks))
    }

    fn read(&self, given: &Given, warnings: &mut Vec<Error>) -> Result<Value, Errors> {
        let is_primitive = |it: &Constraint| matches!(it.ty(), Type::String | Type::Number | Type::Bool);
        let expression = match given {
            Given::Text(source) if self.constraint.as_ref().is_none_or(is_primitive) => {
                return self.fitted(source.text().into(), &source.start(), warnings);
            }
            Given::Text(source) => &Expression::parse(source)?,
            Given::Expression(expression) => expression,
        };
        match (expression.constant()?, &self.default) {
            (value, Some(default)) if value.is_null() && !self.is_nullable => Ok(default.clone()),
            (value, _) => self.fitted(value, &expression.place(), warnings),
        }
    }

    fn fitted(&self, value: Value, place: &Place, warnings: &mut Vec<Error>) -> Result<Value, Errors> {
        if value.is_null() && !self.is_nullable {
            return Err(place.error("this is null, and the variable has `nullable = false`").into());
        }
        let Some(constraint) = &self.constraint else { return Ok(value) };
        // Marked first, so that an error does not quote the keys of a secret.
        let unfit = |problem| place.error(format!("this does not fit the variable's type: {problem}"));
        let fitted = constraint.apply(&value.clone().marked(self.marks)).map_err(unfit)?;
        warnings.extend(dropped_attribute(&value, constraint.ty()).map(|name| {
            match self.marks.is_empty() {
                true => place.error(format!("the variable's type has no attribute {name:?}, so that is dropped")),
                false => place
                    .error("this has an attribute that the variable's type has not, so that is dropped")
                    .without_excerpt(),
            }
        }));
        Ok(fitted)
    }

    /// The line of a file that gives a secret is not shown with its error.
    fn discreet(&self, errors: Errors) -> Errors {
        if self.marks.is_empty() { errors } else { errors.without_excerpts() }
    }
}

impl Validation {
    fn of(block: &Block) -> Result<Validation, Errors> {
        let content = block.body.content(&Schema::new().required("condition").required("error_message"))?;
        let required = |name: &str| content.get(name).expect("the schema requires it").clone();
        Ok(Validation { condition: required("condition"), error_message: required("error_message") })
    }
}

/// The first attribute in a value that an object of the type has no place for. It is most likely mistyped.
fn dropped_attribute<'a>(value: &'a Value, ty: &Type) -> Option<&'a str> {
    let mut entries = value.entries().iter();
    match ty {
        Type::Object(attributes) => {
            entries.find_map(|(name, part)| match attributes.binary_search_by(|it| it.name().cmp(name)) {
                Ok(at) => dropped_attribute(part, attributes[at].ty()),
                Err(_) => Some(name),
            })
        }
        Type::Tuple(types) => value.items().iter().zip(types.iter()).find_map(|(item, ty)| dropped_attribute(item, ty)),
        Type::List(element) | Type::Set(element) | Type::Map(element) => {
            value.items().iter().chain(entries.map(|(_, part)| part)).find_map(|part| dropped_attribute(part, element))
        }
        _ => None,
    }
}

/// A variable may have a bare `list` or `map` for its type, which is not allowed within another type.
fn constraint_of(expression: &Expression) -> Result<Constraint, Errors> {
    match expression.as_keyword().as_deref() {
        Some("list") => Ok(Type::list(Type::Any).into()),
        Some("map") => Ok(Type::map(Type::Any).into()),
        _ => Constraint::of(expression),
    }
}

fn truth_of(expression: &Expression) -> Result<bool, Errors> {
    let truth = expression.constant()?.convert(&Type::Bool).ok().and_then(|it| it.as_bool());
    truth.ok_or_else(|| not_a_bool(expression).into())
}

pub(crate) fn not_a_bool(expression: &Expression) -> Error {
    expression.place().error("this must be true or false")
}
