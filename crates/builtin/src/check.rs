//! Checking a resource's inputs against its type's properties.

use stepwright::model::Options;
use stepwright::provider::{Call, ProviderError, Result};
use stepwright::{Map, Path, Value};
use stepwright_internal::wording::suggestion;

use crate::property::{Convert, Converted, Property};

/// The inputs in their stored form, less null ones; or everything that is wrong with them.
pub(crate) fn check(inputs: &Map, properties: &[Property]) -> Result<Map> {
    let settable = || properties.iter().filter_map(|property| Some((property, property.convert?)));
    let names: Vec<&str> = settable().map(|(property, _)| property.name()).collect();
    let refusal = |name: &str| match properties.iter().any(|property| property.name() == name) {
        true => "this is an output, so it cannot be set".into(),
        false => format!("there is no such property{}", suggest(name, &names)),
    };
    let strangers = inputs.keys().map(|name| &**name).filter(|name| !names.contains(name));
    let mut problems: Vec<(&str, String)> = strangers.map(|name| (name, refusal(name))).collect();
    let mut checked = Vec::new();
    for (property, convert) in settable() {
        let name = property.name();
        match convert_keeping_secrecy(&inputs[name], convert) {
            Ok(value) if !value.is_null() => checked.push((name, value)),
            Ok(_) if property.is_required() => problems.push((name, "this property is required".into())),
            Ok(_) => {}
            // The converter's message could name a key inside the secret, so it is not shown.
            Err(_) if inputs[name].is_secret() && inputs[name].as_map().is_some() => {
                problems.push((name, "this secret map does not fit the property".into()));
            }
            Err(problem) => problems.push((name, problem)),
        }
    }
    let errors = problems.into_iter().map(|(name, problem)| ProviderError::invalid(Path::key(name), problem));
    errors.reduce(ProviderError::and).map_or_else(|| Ok(checked.into_iter().collect()), Err)
}

/// Converts a value, keeping its secrecy. Null and unknown pass as they are.
pub(crate) fn convert_keeping_secrecy(value: &Value, convert: Convert) -> Converted {
    if value.is_null() || value.is_unknown() {
        return Ok(value.clone());
    }
    Ok(convert(value.plain())?.secret_if(value.is_secret()))
}

pub(crate) fn text(value: &Value) -> Converted {
    match value {
        Value::String(_) => Ok(value.clone()),
        Value::Number(number) => Ok(number.to_string().into()),
        Value::Bool(flag) => Ok(flag.to_string().into()),
        other => Err(format!("expected a string, found {}", other.describe())),
    }
}

/// Text that the operating system can take.
pub(crate) fn system_text(value: &Value) -> Converted {
    if value.as_str().is_some_and(|text| text.contains('\0')) {
        return Err("this may not contain a NUL character".into());
    }
    text(value)
}

/// The end of a message to someone who wrote `written` and not one of `choices`.
pub(crate) fn suggest(written: &str, choices: &[&str]) -> String {
    match suggestion(written, choices) {
        hint if hint.is_empty() => format!("; expected one of `{}`", choices.join("`, `")),
        hint => hint,
    }
}

/// Warns of each entry of an option that names no property, and so has no effect.
pub(crate) fn check_options(options: &Options, properties: &[Property], call: &Call) {
    let ignored = options.ignore_changes.iter().map(|path| ("ignoreChanges", path.property()));
    let replacing = options.replace_on_changes.iter().map(|path| ("replaceOnChanges", path.property()));
    let secret = options.additional_secret_outputs.iter().map(|name| ("additionalSecretOutputs", Some(&**name)));
    let is_known = |name: &str| matches!(name, "id" | "#initerror") || properties.iter().any(|it| it.name() == name);
    for (option, name) in ignored.chain(replacing).chain(secret) {
        if let Some(name) = name.filter(|name| !is_known(name)) {
            let hint = suggest(name, &Vec::from_iter(properties.iter().map(Property::name)));
            call.warn(format!("{option}: {name} names no property{hint}"));
        }
    }
}
