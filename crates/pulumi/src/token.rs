//! Pulumi's names for types and functions.

use crate::runtime::Language;

/// The type of the root resource, which is not an entry.
pub(crate) const ROOT_TYPE: &str = "pulumi:pulumi:Stack";

/// `PACKAGE:MODULE/FILE:NAME`, or one of the short forms `PACKAGE:MODULE:NAME` and `PACKAGE:NAME`.
pub(crate) struct Token<'a> {
    pub(crate) package: &'a str,
    pub(crate) module: &'a str,
    pub(crate) name: &'a str,
}

impl<'a> Token<'a> {
    /// `None` for a Terraform name, which has no colon.
    pub(crate) fn parse(text: &'a str) -> Option<Token<'a>> {
        let (package, rest) = text.split_once(':')?;
        let (module, name) = rest.split_once(':').unwrap_or(("index", rest));
        Some(Token { package, module: module.rsplit_once('/').map_or(module, |(module, _)| module), name })
    }

    /// The full tokens that it may be short for.
    pub(crate) fn spellings(&self) -> [String; 2] {
        let Token { package, module, name } = self;
        let (first, rest) = name.split_at(name.ceil_char_boundary(1));
        [format!("{package}:{module}:{name}"), format!("{package}:{module}/{}{rest}:{name}", first.to_lowercase())]
    }
}

/// Whether this is a plugin's type, and so has [exact secrets](stepwright::ResourceBuilder::exact_secrets). An output
/// that is secret here and plain under Pulumi is a change to whatever a program makes from it.
pub(crate) fn has_exact_secrets(type_name: &str) -> bool {
    Token::parse(type_name).is_some_and(|token| Language::of_package(token.package).is_none())
}

/// Where an object's private data has the full token of its type, if its URN has a shorter one.
pub(crate) const FULL_TOKEN: &str = "token";

/// The URN that Pulumi gives the root resource of a stack.
pub(crate) fn root_urn(stack: &str, project: &str) -> String {
    format!("urn:pulumi:{stack}::{project}::{ROOT_TYPE}::{project}-{stack}")
}
