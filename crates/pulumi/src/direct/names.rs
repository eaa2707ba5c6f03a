//! Deriving Pulumi's names from Terraform's.

use stepwright::provider::{ProviderError, Result};

use crate::token::Token;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Resource,
    Function,
}

/// The one of `known` that a token stands for, ignoring case and `_`.
///
/// The module always counts: without it `aws:rds:Instance` would be taken for `aws_instance`.
pub(super) fn find<'a>(kind: Kind, text: &str, known: impl Iterator<Item = &'a str>) -> Result<&'a str> {
    let Token { package, module, name } =
        Token::parse(text).ok_or_else(|| ProviderError::failed(format_args!("{text} is not a Pulumi token")))?;
    let name = if kind == Kind::Function { name.strip_prefix("get").unwrap_or(name) } else { name };
    let spellings = match module {
        "index" => vec![letters(&[package, name].concat()), letters(name)],
        _ => vec![letters(&[package, module, name].concat())],
    };
    let advice =
        format!("use the Terraform name, or get the plugin pulumi-resource-{package} with `stepwright install`");
    match known.filter(|name| spellings.contains(&letters(name))).collect::<Vec<_>>()[..] {
        [name] => Ok(name),
        [] => {
            Err(ProviderError::failed(format_args!("nothing in the Terraform provider is named like {text}; {advice}")))
        }
        ref several => Err(ProviderError::failed(format_args!(
            "{text} is ambiguous: it may be {}; {advice}",
            several.join(" or ")
        ))),
    }
}

fn letters(name: &str) -> String {
    name.replace(['_', '-'], "").to_lowercase()
}

/// A property's name in camel case, and in the plural for a list.
pub(super) fn property(terraform: &str, is_list: bool) -> String {
    let mut words = terraform.split('_');
    let mut name = words.next().unwrap_or_default().to_owned();
    for word in words {
        let (first, rest) = word.split_at(word.ceil_char_boundary(1));
        name.extend([&first.to_uppercase(), rest]);
    }
    if is_list { plural(name) } else { name }
}

fn plural(name: String) -> String {
    match name.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
        _ if ["ss", "x", "ch", "sh"].iter().any(|ending| name.ends_with(ending)) => name + "es",
        _ if name.ends_with('s') => name,
        _ => name + "s",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resource(token: &str, known: &[&'static str]) -> std::result::Result<&'static str, String> {
        find(Kind::Resource, token, known.iter().copied()).map_err(|error| error.to_string())
    }

    #[test]
    fn every_spelling_of_a_token_finds_its_type() {
        for token in ["random:RandomPet", "random:index:RandomPet", "random:index/randomPet:RandomPet"] {
            assert_eq!(resource(token, &["random_id", "random_pet"]), Ok("random_pet"));
        }
        assert_eq!(resource("aws:s3/bucket:Bucket", &["aws_s3_bucket"]), Ok("aws_s3_bucket"));
        let function = find(Kind::Function, "tls:index/getPublicKey:getPublicKey", ["tls_public_key"].into_iter());
        assert_eq!(function.unwrap(), "tls_public_key");
    }

    #[test]
    fn nothing_is_guessed() {
        let error = resource("aws:rds/instance:Instance", &["aws_db_instance", "aws_instance"]).unwrap_err();
        assert!(
            error.starts_with("nothing in the Terraform provider is named like aws:rds/instance:Instance"),
            "{error}"
        );
        let error = resource("x:KeyPair", &["x_key_pair", "x_keypair"]).unwrap_err();
        assert!(error.contains("ambiguous: it may be x_key_pair or x_keypair"), "{error}");
    }

    #[test]
    fn lists_are_plural() {
        let lists = ["street_address", "dns_names", "input", "policy", "key"].map(|name| property(name, true));
        assert_eq!(lists, ["streetAddresses", "dnsNames", "inputs", "policies", "keys"]);
        assert_eq!(property("b64_url", false), "b64Url");
    }
}
