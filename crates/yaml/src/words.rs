//! The words of a program file, and help for those who mistype one.

pub(crate) use stepwright_internal::wording::closest;

pub(crate) const SECTIONS: &[&str] = &[
    "name",
    "runtime",
    "description",
    "author",
    "website",
    "license",
    "template",
    "backend",
    "keys",
    "stackConfigDir",
    "packages",
    "plugins",
    "config",
    "variables",
    "resources",
    "outputs",
];
pub(crate) const BACKEND: &[&str] = &["url"];
pub(crate) const KEYS: &[&str] = &["kms", "wrap", "unwrap"];
pub(crate) const PLUGIN: &[&str] = &["source", "version"];
pub(crate) const CONFIG: &[&str] = &["type", "items", "default", "value", "secret", "description"];
pub(crate) const CONFIG_TYPES: &[&str] = &["string", "integer", "number", "boolean", "array", "object"];
pub(crate) const RESOURCE: &[&str] =
    &["type", "name", "properties", "options", "get", "defaultProvider", "component", "outputs"];
pub(crate) const GET: &[&str] = &["id", "state"];
pub(crate) const OPTIONS: &[&str] = &[
    "dependsOn",
    "parent",
    "provider",
    "providers",
    "deletedWith",
    "version",
    "source",
    "protect",
    "deleteBeforeReplace",
    "retainOnDelete",
    "ignoreChanges",
    "replaceOnChanges",
    "replaceWith",
    "replacementTrigger",
    "hideDiffs",
    "aliases",
    "import",
    "customTimeouts",
    "additionalSecretOutputs",
];
pub(crate) const ALIAS: &[&str] = &["urn", "name", "type", "parent", "noParent", "stack", "project"];
pub(crate) const TIMEOUTS: &[&str] = &["create", "update", "delete"];
pub(crate) const FUNCTIONS: &[&str] = &[
    "fn::invoke",
    "fn::secret",
    "fn::toJSON",
    "fn::toBase64",
    "fn::fromBase64",
    "fn::join",
    "fn::split",
    "fn::select",
    "fn::readFile",
    "fn::stringAsset",
    "fn::fileAsset",
    "fn::remoteAsset",
    "fn::fileArchive",
    "fn::remoteArchive",
    "fn::assetArchive",
    "fn::stackReference",
];
pub(crate) const INVOKE: &[&str] = &["function", "arguments", "options", "return"];
pub(crate) const INVOKE_OPTIONS: &[&str] = &["dependsOn", "provider", "version"];

const MAX_LISTED: usize = 20;

/// Says that `written` is not a `what`, with the likely choice or else the first few.
pub(crate) fn unknown(what: &str, written: &str, choices: &[&str]) -> String {
    let advice = match closest(written, choices.iter().copied()) {
        Some(choice) => format!("did you mean `{choice}`?"),
        None if choices.is_empty() => "there are none".into(),
        None if choices.len() > MAX_LISTED => format!("expected one such as `{}`", choices[..MAX_LISTED].join("`, `")),
        None => format!("expected one of `{}`", choices.join("`, `")),
    };
    format!("unknown {what} `{written}`; {advice}")
}

#[cfg(test)]
mod tests {
    use stepwright::Value;

    use super::*;

    #[test]
    fn the_schema_lists_the_words_that_the_parser_knows() {
        let schema = Value::from_json(crate::JSON_SCHEMA).unwrap();
        let at = |path: &str| schema.at(&path.parse().unwrap()).unwrap_or_else(|| panic!("no {path}"));
        let parts = [
            ("program", SECTIONS),
            ("backend", BACKEND),
            ("keys", KEYS),
            ("plugin", PLUGIN),
            ("configEntry", CONFIG),
            ("resource", RESOURCE),
            ("get", GET),
            ("options", OPTIONS),
            ("alias", ALIAS),
            ("timeouts", TIMEOUTS),
            ("function", FUNCTIONS),
            ("invoke", INVOKE),
            ("invokeOptions", INVOKE_OPTIONS),
        ];
        for (name, words) in parts {
            let keys = at(&format!("definitions.{name}.properties"));
            assert_eq!(Value::set(keys.as_map().unwrap().keys().cloned()), Value::set(words.to_vec()), "{name}");
            assert_eq!(at(&format!("definitions.{name}.additionalProperties")), false.into(), "{name}");
        }
        assert_eq!(at("definitions.configType.anyOf[0].enum"), Value::list(CONFIG_TYPES.to_vec()));
    }
}
