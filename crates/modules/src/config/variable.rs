//! One `variable` block, and the value that it makes of what it is given.

use stepwright_hcl::{
    Block, Constraint, Content, Error, Errors, Expression, Marks, Place, Reference, Schema, Source, Type, Value,
};

use super::Condition;
use super::meta::{deprecation, optional_attributes, text_of, truth_of};

const ATTRIBUTES: [&str; 7] = ["default", "deprecated", "description", "ephemeral", "nullable", "sensitive", "type"];

pub(crate) struct Variable {
    pub place: Place,
    /// Nothing if no block has a `type`.
    ty: Option<Type>,
    /// For the defaults of optional attributes. As in OpenTofu, an override changes the type and not those.
    first_constraint: Option<Constraint>,
    default: Option<(Value, Place)>,
    is_nullable: bool,
    pub is_sensitive: bool,
    pub is_ephemeral: bool,
    /// What to use instead.
    pub deprecation: Option<String>,
    pub validations: Vec<Condition>,
    /// About its default.
    pub warnings: Vec<Error>,
}

/// What a variable of the root module is given.
pub(crate) enum Given {
    /// From a flag or the environment. The variable's type says how it is read.
    Text(Source),
    /// From a file of values.
    Expression(Expression),
    /// From the stack's configuration or from a program. A string is read as text is.
    Value(Value),
}

impl Variable {
    /// Reads the variable's own block and then those that override it.
    pub(crate) fn of(blocks: &[Block]) -> Result<Variable, Errors> {
        let schema = optional_attributes(&ATTRIBUTES);
        let (own, overrides) = blocks.split_first().expect("a variable has a block");
        let content = own.body.content(&schema.clone().blocks("validation", 0))?;
        let validations = content.blocks.iter().map(|it| validation_of(it, &own.labels[0]));
        let mut variable = Variable {
            place: own.place.clone(),
            ty: None,
            deprecation: None,
            first_constraint: content.get("type").map(constraint_of).transpose()?,
            default: None,
            is_nullable: true,
            is_sensitive: false,
            is_ephemeral: false,
            validations: validations.collect::<Result<_, _>>()?,
            warnings: Vec::new(),
        };
        variable.take_settings(&content, own)?;
        for block in overrides {
            variable.take_settings(&block.body.content(&schema)?, block)?;
        }
        Ok(variable)
    }

    /// The default is converted anew for each block, so one that was a set stays in a set's order as a list.
    fn take_settings(&mut self, content: &Content, block: &Block) -> Result<(), Errors> {
        let flag = |name: &str, before: bool| content.get(name).map_or(Ok(before), truth_of);
        self.is_nullable = flag("nullable", self.is_nullable)?;
        self.is_sensitive = flag("sensitive", self.is_sensitive)?;
        self.is_ephemeral = flag("ephemeral", self.is_ephemeral)?;
        content.get("description").map(text_of).transpose()?;
        self.deprecation = deprecation(content)?.or(self.deprecation.take());
        let constraint = content.get("type").map(constraint_of).transpose()?;
        self.ty = constraint.as_ref().map(|it| it.ty().clone()).or(self.ty.take());
        let (default, place) = match (content.get("default"), self.default.take()) {
            (Some(default), _) => (default.constant(), default.place()),
            (None, Some((earlier, _))) => (Ok(earlier), block.place.clone()),
            (None, None) => return Ok(()),
        };
        let (constraint, mut warnings) = (constraint.filter(|_| content.get("default").is_some()), Vec::new());
        let default = default.and_then(|value| self.fitted(value, constraint.as_ref(), &place, &mut warnings));
        self.default = Some((default.map_err(|errors| self.discreet(errors))?, place));
        self.warnings.extend(warnings);
        Ok(())
    }

    pub(crate) fn is_required(&self) -> bool {
        self.default.is_none()
    }

    pub(crate) fn unknown(&self) -> Value {
        Value::unknown(self.ty.clone().unwrap_or(Type::Any)).marked(self.marks())
    }

    fn marks(&self) -> Marks {
        let mark_if = |has_it: bool, mark: Marks| if has_it { mark } else { Marks::NONE };
        mark_if(self.is_sensitive, Marks::SENSITIVE) | mark_if(self.is_ephemeral, Marks::EPHEMERAL)
    }

    /// With nothing given and no default, the value is unknown.
    pub(crate) fn value(&self, given: Option<&Given>, warnings: &mut Vec<Error>) -> Result<Value, Errors> {
        let value = match (given, &self.default) {
            // In a file of values, one line may also hold another variable's secret.
            (Some(given @ Given::Expression(_)), _) => {
                let mut own = Vec::new();
                let value = self.read(given, &mut own).map_err(Errors::without_excerpts);
                warnings.extend(own.into_iter().map(Error::without_excerpt));
                value
            }
            (Some(given), _) => self.read(given, warnings),
            (None, Some((default, place))) => {
                self.fitted(default.clone(), self.first_constraint.as_ref(), place, warnings)
            }
            (None, None) => Ok(self.unknown()),
        };
        Ok(value.map_err(|errors| self.discreet(errors))?.marked(self.marks()))
    }

    /// The value that it makes of a calling module's, which is at `place`. To pass more attributes than the type has is usual there.
    pub(crate) fn value_from_caller(&self, value: Value, place: &Place) -> Result<Value, Errors> {
        if value.all_marks().contains(Marks::EPHEMERAL) && !self.is_ephemeral {
            return Err(place.error("this is ephemeral, so the module's variable needs `ephemeral = true`").into());
        }
        Ok(self.or_default(value, place, &mut Vec::new()).map_err(|errors| self.discreet(errors))?.marked(self.marks()))
    }

    fn read(&self, given: &Given, warnings: &mut Vec<Error>) -> Result<Value, Errors> {
        let is_plain_text = matches!(self.ty, None | Some(Type::String | Type::Number | Type::Bool));
        let constant = |expression: &Expression| expression.constant().map(|value| (value, expression.place()));
        let (value, place) = match given {
            Given::Text(source) if is_plain_text => (source.text().into(), source.start()),
            Given::Text(source) => constant(&Expression::parse(source)?)?,
            Given::Expression(expression) => constant(expression)?,
            Given::Value(value) => match value.as_str().filter(|_| !is_plain_text && self.ty != Some(Type::Any)) {
                Some(text) => {
                    let parsed = Expression::parse(&Source::new(&format!("the value for {}", self.place), text));
                    let parsed = parsed.and_then(|it| it.constant()).map_err(Errors::without_excerpts)?;
                    (parsed.marked(value.marks()), self.place.clone())
                }
                None => (value.clone(), self.place.clone()),
            },
        };
        self.or_default(value, &place, warnings)
    }

    fn or_default(&self, value: Value, place: &Place, warnings: &mut Vec<Error>) -> Result<Value, Errors> {
        match self.default {
            Some(_) if value.is_null() && !self.is_nullable => self.value(None, warnings),
            _ => self.fitted(value, self.first_constraint.as_ref(), place, warnings),
        }
    }

    /// `value` in the variable's type, with the defaults that `constraint` has for its attributes.
    fn fitted(
        &self,
        value: Value,
        constraint: Option<&Constraint>,
        place: &Place,
        warnings: &mut Vec<Error>,
    ) -> Result<Value, Errors> {
        if value.is_null() && !self.is_nullable {
            return Err(place.error("this is null, and the variable has `nullable = false`").into());
        }
        let Some(ty) = &self.ty else { return Ok(value) };
        // Marked first, so that an error does not quote the keys of a secret.
        let marked = value.clone().marked(self.marks());
        let filled = constraint.map_or(Ok(marked.clone()), |it| it.fill_defaults(&marked));
        let unfit = |problem| place.error(format!("this does not fit the variable's type: {problem}"));
        let fitted = filled.and_then(|it| it.convert(ty)).map_err(unfit)?;
        warnings.extend(dropped_attribute(&value, ty).map(|name| {
            match marked.all_marks().is_empty() {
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
        if self.marks().is_empty() { errors } else { errors.without_excerpts() }
    }
}

fn validation_of(block: &Block, variable: &str) -> Result<Condition, Errors> {
    let (content, _) = block.body.partial_content(&Schema::new().optional("condition"))?;
    let is_to_it = |it: &Reference| &*it.root == "var" && it.steps.first().and_then(Value::as_str) == Some(variable);
    match content.get("condition").filter(|condition| !condition.references().iter().any(is_to_it)) {
        Some(condition) => {
            Err(condition.place().error(format!("this must refer to var.{variable}, which it checks")).into())
        }
        None => Condition::of(block),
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
