//! The addresses of provider configurations: `module.m.provider["HOST/NAMESPACE/NAME"].alias`.

use super::names::{identifier, joined, module_steps};
use crate::address::{Address, DEFAULT_HOST};

/// OpenTofu takes an address on this host for one on its own, and Terraform knows no other.
const SHARED_HOST: &str = "registry.terraform.io";
/// The name of a package's provider entry where nothing else tells it apart.
pub(super) const DEFAULT_NAME: &str = "default";

/// One configuration of a provider.
pub(super) struct Configuration {
    pub(super) address: Address,
    /// The name of its entry, where that is not its address.
    pub(super) name: String,
    /// Empty for the root.
    module: String,
    /// Its alias and its key, as they follow the source: `.west["a"]`.
    suffix: String,
}

impl Configuration {
    pub(super) fn parse(text: &str) -> Option<Configuration> {
        let mut starts = text.match_indices("provider").map(|(place, _)| text.split_at(place));
        let (module, rest) = starts.find_map(|(before, rest)| {
            let module = if before.is_empty() { before } else { before.strip_suffix('.')? };
            module_steps(module).map(|_| (module, &rest["provider".len()..]))
        })?;
        let (source, alias) = match rest.strip_prefix("[\"") {
            Some(rest) => rest.split_once("\"]")?,
            // Terraform 0.12 wrote `provider.NAME.alias`.
            None => rest.strip_prefix('.').map(|rest| rest.split_once('.').unwrap_or((rest, "")))?,
        };
        let suffix = if alias.is_empty() { String::new() } else { format!(".{}", alias.trim_start_matches('.')) };
        let alias: Vec<String> =
            alias.split(['.', '[', ']', '"']).filter(|it| !it.is_empty()).map(Into::into).collect();
        Some(Configuration {
            module: module.into(),
            suffix,
            // A dash stands for the namespace of a provider from before there were any.
            address: source.replace("/-/", "/hashicorp/").parse::<Address>().ok()?.or_on(SHARED_HOST).ok()?,
            name: if module.is_empty() && alias.is_empty() {
                DEFAULT_NAME.into()
            } else {
                joined(module, alias.into_iter())
            },
        })
    }

    /// The name of its entry in a stack that goes by addresses.
    pub(super) fn address_name(&self) -> String {
        provider_name(&self.module, &self.address.to_string(), None) + &self.suffix
    }

    /// As a state file has it, with the provider at this `address`.
    pub(super) fn written_with(&self, address: &Address) -> String {
        format!("{}{}", in_module(&self.module, &format!("provider[\"{address}\"]")), self.suffix)
    }

    /// Whether it is one of several that `for_each` makes.
    pub(super) fn has_key(&self) -> bool {
        self.suffix.ends_with(']')
    }

    /// What a program would give as the provider's `source`, where it needs to give one.
    pub(super) fn source(&self) -> Option<String> {
        match (is_public(&self.address), self.address.namespace()) {
            (true, "hashicorp") => None,
            (true, namespace) => Some(format!("{namespace}/{}", self.address.name())),
            (false, _) => Some(self.address.to_string()),
        }
    }
}

/// The name of a provider's entry in a stack that goes by addresses: its address, less the host of a public registry,
/// which differs between OpenTofu and Terraform.
pub fn provider_name(module: &str, source: &str, alias: Option<&str>) -> String {
    let public = source.parse::<Address>().ok().filter(is_public).map(|it| format!("{}/{}", it.namespace(), it.name()));
    let alias = alias.map(|alias| format!(".{alias}")).unwrap_or_default();
    in_module(module, &format!("provider[\"{}\"]{alias}", public.as_deref().unwrap_or(source)))
}

fn in_module(module: &str, rest: &str) -> String {
    if module.is_empty() { rest.into() } else { format!("{module}.{rest}") }
}

/// The same provider, on a host that both tools accept.
pub(super) fn on_shared_host(address: &Address) -> Address {
    on_public_host(address, SHARED_HOST)
}

pub(super) fn on_opentofus_host(address: &Address) -> Address {
    on_public_host(address, DEFAULT_HOST)
}

/// A provider of a private registry stays there.
fn on_public_host(address: &Address, host: &str) -> Address {
    let public = format!("{host}/{}/{}", address.namespace(), address.name()).parse().ok();
    public.filter(|_| is_public(address)).unwrap_or_else(|| address.clone())
}

fn is_public(address: &Address) -> bool {
    address.host().is_none_or(|host| host == SHARED_HOST || host == DEFAULT_HOST)
}

/// How a state file names the provider at `address`, in a way that both tools accept.
pub(super) fn written(address: &Address, alias: Option<&str>) -> String {
    let alias = alias.map(|alias| format!(".{}", identifier(alias))).unwrap_or_default();
    format!("provider[\"{}\"]{alias}", on_shared_host(address))
}
