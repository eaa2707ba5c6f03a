//! The names of resources.

use std::fmt;
use std::str::FromStr;

use arcstr::ArcStr;

const PREFIX: &str = "urn:pulumi:";
const PROVIDER_PREFIX: &str = "pulumi:providers:";
const ROOT_TYPE: &str = "pulumi:pulumi:Stack";

/// A resource's full name: `urn:pulumi:STACK::PROJECT::TYPES::NAME`, where `TYPES` is its
/// ancestors' types and its own, joined by `$`.
///
/// It is a name and not an identity: a replaced object and its successor share one.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Urn(ArcStr);

/// Text that cannot be a URN, or part of one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UrnError(String);

impl Urn {
    /// The URN of a resource, under `parent` if it has one.
    pub fn new(stack: &str, project: &str, parent: Option<&Urn>, type_name: &str, name: &str) -> Result<Urn, UrnError> {
        if type_name.contains('$') {
            return Err(UrnError(format!("the type {type_name:?} may not contain `$`")));
        }
        match parent.filter(|parent| parent.type_name() != ROOT_TYPE) {
            Some(parent) => Urn::from_parts(stack, project, &format!("{}${type_name}", parent.types()), name),
            None => Urn::from_parts(stack, project, type_name, name),
        }
    }

    fn from_parts(stack: &str, project: &str, types: &str, name: &str) -> Result<Urn, UrnError> {
        let types_apart = types.split('$').map(|type_name| ("type", type_name));
        for (role, part) in [("stack", stack), ("project", project)].into_iter().chain(types_apart) {
            if part.is_empty() || part.contains("::") || part.ends_with(':') {
                return Err(UrnError(format!("the {role} {part:?} may not be empty, contain `::` or end in `:`")));
            }
        }
        if name.is_empty() {
            return Err(UrnError("a resource's name may not be empty".into()));
        }
        Ok(Urn([PREFIX, stack, "::", project, "::", types, "::", name].concat().into()))
    }

    /// This URN with another name.
    pub fn renamed(&self, name: &str) -> Result<Urn, UrnError> {
        Urn::from_parts(self.stack(), self.project(), self.types(), name)
    }

    /// This URN in another stack and project.
    pub fn moved(&self, stack: &str, project: &str) -> Result<Urn, UrnError> {
        Urn::from_parts(stack, project, self.types(), self.name())
    }

    /// The whole text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The stack's name.
    pub fn stack(&self) -> &str {
        split(&self.0[PREFIX.len()..]).0
    }

    /// The project's name.
    pub fn project(&self) -> &str {
        split(self.after(1)).0
    }

    /// The ancestors' types and the resource's own, joined by `$`.
    pub fn types(&self) -> &str {
        split(self.after(2)).0
    }

    /// The resource's own type.
    pub fn type_name(&self) -> &str {
        let types = self.types();
        types.rsplit_once('$').map_or(types, |(_, own)| own)
    }

    /// The resource's name.
    pub fn name(&self) -> &str {
        self.after(3)
    }

    /// Whether the resource is a provider.
    pub fn is_provider(&self) -> bool {
        self.type_name().starts_with(PROVIDER_PREFIX)
    }

    fn after(&self, parts: usize) -> &str {
        (0..parts).fold(&self.0[PREFIX.len()..], |rest, _| split(rest).1)
    }
}

/// Splits at the first `::`. On such short text this beats `split_once`, which builds a searcher.
fn split(text: &str) -> (&str, &str) {
    let place = text.as_bytes().windows(2).position(|pair| pair == b"::");
    place.map_or((text, ""), |place| (&text[..place], &text[place + 2..]))
}

/// The package whose provider serves a type or function: `aws` for `aws_vpc`, `aws:ec2:Vpc` and
/// `pulumi:providers:aws` alike.
pub fn package_of(type_name: &str) -> &str {
    let before = |separator| type_name.split_once(separator).map(|(package, _)| package);
    type_name.strip_prefix(PROVIDER_PREFIX).or_else(|| before(':')).or_else(|| before('_')).unwrap_or(type_name)
}

impl FromStr for Urn {
    type Err = UrnError;

    fn from_str(text: &str) -> Result<Urn, UrnError> {
        let malformed = || UrnError(format!("{text:?} is not of the form urn:pulumi:STACK::PROJECT::TYPE::NAME"));
        let (stack, rest) = split(text.strip_prefix(PREFIX).ok_or_else(malformed)?);
        let (project, rest) = split(rest);
        let (types, name) = split(rest);
        Urn::from_parts(stack, project, types, name).map_err(|_| malformed())
    }
}

impl fmt::Display for Urn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Urn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
