//! From a snapshot to a state file.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use sha2::{Digest, Sha256};
use stepwright::model::{Entry, Key, Kind, Status};
use stepwright::{Map, Snapshot, Urn, Value};
use stepwright_internal::wording::exported_in_doubt;

use super::addresses::own_address;
use super::file::kept;
use super::names::{self, Instance};
use super::provider::Configuration;
use super::{Error, Exported, FORMAT, FORMAT_KEY, object, outputs, provider};
use crate::address::{Address, DEFAULT_HOST};
use crate::saved::{Saved, Source};

/// The key, in a snapshot's origin, of a hash of what was imported. The serial rises if that changes.
pub(super) const DIGEST: &str = "stepwright_digest";
/// The first version that marks sensitive attributes as we do.
const WRITER_VERSION: &str = "1.8.0";

/// Writes a snapshot as a state file that OpenTofu and Terraform can go on from. As they
/// require, it holds every secret in plain text.
///
/// A resource whose name is an address has that one. Otherwise an imported resource returns to the address that it came
/// from, and any other is `TYPE.NAME`. The error names every resource that cannot be exported.
pub fn export(snapshot: &Snapshot) -> Result<Exported, Error> {
    let origin = kept(&snapshot.origin, &[]).revealed();
    if origin.get(FORMAT_KEY).is_some_and(|format| *format != FORMAT.into()) {
        return Err(Error::unsupported("a newer Stepwright imported this state; upgrade to export it"));
    }
    let mut notices = Vec::new();
    let mut content = content_of(snapshot, &mut notices)?;
    if has_outdated_data(snapshot, !origin[DIGEST].equivalent(&digest(&content))) {
        content = with_only_objects(&content);
    }
    let serial = origin["serial"].as_i64().unwrap_or_default();
    let is_unchanged = origin[DIGEST].equivalent(&digest(&content));
    let file = Map::from([("terraform_version", WRITER_VERSION.into()), ("lineage", lineage(snapshot))])
        .merged(&origin.without(DIGEST).without(FORMAT_KEY))
        .merged(&content)
        .with("version", 4)
        .with("serial", serial.saturating_add((!is_unchanged).into()));
    Ok(Exported::new(format!("{file}\n"), notices))
}

/// Whether the configuration that the imported data sources belong to may have changed since. Terraform reads them afresh,
/// but one that is left in a module which has gone blocks a move to that address, and so has the moved objects destroyed.
fn has_outdated_data(snapshot: &Snapshot, has_changed: bool) -> bool {
    let is_configuration =
        || snapshot.entries().filter(|it| it.kind == Kind::Managed).all(|it| own_address(it).is_some());
    snapshot.origin.contains(outputs::OUTPUT_TYPES) || (has_changed && is_configuration())
}

/// `content`, less the data sources and the resources that have no instance.
fn with_only_objects(content: &Map) -> Map {
    let has_objects = |it: &&Map| it["mode"].as_str() == Some("managed") && it["instances"].children().next().is_some();
    let resources = content["resources"].children().filter_map(Value::as_map).filter(has_objects);
    content.with("resources", Value::list(resources.cloned()))
}

pub(super) fn digest_of(snapshot: &Snapshot) -> Result<Value, Error> {
    Ok(digest(&content_of(snapshot, &mut Vec::new())?))
}

fn digest(content: &Map) -> Value {
    Value::secret(hex::encode(Sha256::digest(content.to_string())))
}

/// The same for every export of one stack, so that a later one can be pushed over an earlier.
fn lineage(snapshot: &Snapshot) -> String {
    let stack = snapshot.entries().next().map(|it| format!("{}::{}", it.urn.stack(), it.urn.project()));
    let digits = hex::encode(Sha256::digest(stack.unwrap_or_default()));
    [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &digits[part]).join("-")
}

/// One object that goes into the file.
struct Member<'a> {
    entry: &'a Entry,
    saved: Saved,
    address: Instance,
    /// For an object that awaits its delete: what tells it from the others at its address.
    deposed_key: Option<String>,
}

/// The file's resources and outputs.
fn content_of(snapshot: &Snapshot, notices: &mut Vec<String>) -> Result<Map, Error> {
    let mut members = members_of(snapshot, notices)?;
    give_addresses(&mut members, notices)?;
    give_deposed_keys(&mut members);
    let writer = Writer::new(snapshot, &members);
    let mut places = HashMap::new();
    let mut groups: Vec<(Map, Vec<Map>)> = Vec::new();
    for member in &members {
        let Instance { module, type_name, name, .. } = &member.address;
        let place = *places.entry((module, type_name, name)).or_insert(groups.len());
        if place == groups.len() {
            groups.push((writer.resource(member)?, Vec::new()));
        }
        groups[place].1.push(writer.instance(member));
    }
    let imported = kept(&snapshot.origin, &[])["resources"].revealed();
    let unmanaged = imported.children().filter_map(Value::as_map).filter(|resource| {
        let Instance { module, type_name, name, .. } = &Instance::of(resource, &Map::new());
        resource["mode"].as_str() == Some("data") || !places.keys().any(|taken| *taken == (module, type_name, name))
    });
    let managed = groups.into_iter().map(|(resource, instances)| resource.with("instances", instances));
    let resources = Value::list(unmanaged.cloned().chain(managed));
    Ok(Map::from([("outputs", outputs::write(snapshot).into()), ("resources", resources)]).revealed())
}

fn members_of<'a>(snapshot: &'a Snapshot, notices: &mut Vec<String>) -> Result<Vec<Member<'a>>, Error> {
    let (mut members, mut refusals) = (Vec::new(), Vec::new());
    for entry in snapshot.entries().filter(|entry| entry.kind.is_real() && entry.status != Status::Hollow) {
        let (name, type_name) = (entry.urn.name(), entry.urn.type_name());
        match Saved::of(&entry.object) {
            _ if entry.kind == Kind::External => notices.push(format!("{name} is left out: the stack only reads it")),
            _ if entry.status == Status::Creating => {
                refusals.push(format!("{name} has a create that was cut off (resolve it first)"));
            }
            Ok(saved @ Saved { type_name: Some(_), .. }) if !type_name.contains(':') => {
                if let Some(pending) = entry.pending {
                    let change = pending.intent.name();
                    notices.push(format!("{name} is exported as it was before its {change}, which was cut off"));
                } else if entry.has_doubts() {
                    notices.push(exported_in_doubt(name));
                }
                let origin = |part| kept(&entry.origin, &[part]);
                let imported = || Instance::of(&origin("resource"), &origin("instance"));
                let mut address = own_address(entry).map_or_else(imported, Instance::at);
                address.type_name = saved.type_name.as_deref().unwrap_or(type_name).into();
                members.push(Member { entry, saved, address, deposed_key: None });
            }
            Ok(_) => refusals.push(format!("{name} is a {type_name}, which is not a Terraform type")),
            Err(cause) => refusals.push(format!("{name}: {cause}")),
        }
    }
    match refusals.is_empty() {
        true => Ok(members),
        false => {
            Err(Error::unfit(format_args!("the stack cannot be exported as Terraform state: {}", refusals.join("; "))))
        }
    }
}

/// Names each member that came from no state file. Those that share a URN share an address.
fn give_addresses(members: &mut [Member<'_>], notices: &mut Vec<String>) -> Result<(), Error> {
    let imported = members.iter().filter(|it| !it.address.name.is_empty());
    let mut addresses: HashMap<&Urn, Instance> = imported.map(|it| (&it.entry.urn, it.address.clone())).collect();
    let mut taken: HashSet<String> = addresses.values().map(Instance::declaration).collect();
    // A name that needs no change has the first claim to itself.
    let mut unnamed: Vec<&mut Member<'_>> = members.iter_mut().filter(|it| it.address.name.is_empty()).collect();
    unnamed.sort_by_cached_key(|it| names::identifier(it.entry.urn.name()) != it.entry.urn.name());
    for member in unnamed {
        let (own, type_name) = (member.entry.urn.name(), &member.address.type_name);
        let address = addresses.entry(&member.entry.urn).or_insert_with(|| {
            let name = names::distinct(&names::identifier(own), |name| taken.insert(format!("{type_name}.{name}")));
            notices.extend((name != own).then(|| format!("{own} is exported as {type_name}.{name}")));
            Instance { name, ..member.address.clone() }
        });
        member.address = address.clone();
    }
    let mut current = HashSet::new();
    match members.iter().find(|it| it.entry.is_current() && !current.insert(&it.address)) {
        Some(twice) => {
            Err(Error::unfit(format_args!("two resources came from {}, and cannot both return to it", twice.address)))
        }
        None => Ok(()),
    }
}

/// Terraform refuses a whole file unless each deposed key has eight characters, and is the only such at its address.
fn give_deposed_keys(members: &mut [Member<'_>]) {
    let mut taken = HashSet::new();
    for member in members.iter_mut().filter(|it| it.entry.status == Status::Doomed) {
        let imported = kept(&member.entry.origin, &["instance"])["deposed"].as_str().map(str::to_owned);
        let made = (member.entry.key.0..).map(|number| format!("{:08x}", number as u32));
        let mut candidates = imported.into_iter().chain(made);
        member.deposed_key = candidates.find(|key| taken.insert((member.address.clone(), key.clone())));
    }
}

struct Writer<'a> {
    snapshot: &'a Snapshot,
    /// The address of each member, as a dependency.
    declarations: HashMap<Key, String>,
    declared: HashSet<String>,
    /// The providers that members use, for each provider address. By URN, since one whose settings have
    /// changed has two entries until all its resources have moved.
    configurations: BTreeMap<&'a str, BTreeSet<&'a Urn>>,
    /// The addresses behind each entry that is no member, kept because a group may have many users.
    passed_on: HashMap<Key, BTreeSet<String>>,
    /// Some member was imported with a provider of OpenTofu's registry.
    is_from_opentofu: bool,
}

impl<'a> Writer<'a> {
    fn new(snapshot: &'a Snapshot, members: &'a [Member<'a>]) -> Writer<'a> {
        let declarations: HashMap<Key, String> =
            members.iter().map(|it| (it.entry.key, it.address.declaration())).collect();
        let mut configurations: BTreeMap<&str, BTreeSet<&Urn>> = BTreeMap::new();
        for member in members {
            let provider = member.entry.edges.provider.and_then(|key| snapshot.get(key));
            configurations.entry(&member.saved.provider).or_default().extend(provider.map(|it| &it.urn));
        }
        let mut passed_on = HashMap::new();
        let applied = members.iter().filter(|it| matches!(it.saved.source, Source::Provider(_)));
        for target in applied.flat_map(|it| it.entry.edges.targets()).filter(|it| !declarations.contains_key(it)) {
            passed_on.entry(target).or_insert_with(|| addresses_behind(target, snapshot, &declarations));
        }
        let mut imported = members.iter().filter_map(|it| imported_provider(it.entry));
        let is_from_opentofu = imported.any(|it| it.host() == Some(DEFAULT_HOST));
        let declared = declarations.values().cloned().collect();
        Writer { snapshot, declared, declarations, configurations, passed_on, is_from_opentofu }
    }

    /// The provider of a member, if that is named by its address: how the file writes it, and whether it has a key.
    fn addressed_provider(&self, Member { entry, saved, .. }: &Member<'_>) -> Option<(String, bool)> {
        let configuration = Configuration::parse(self.snapshot.get(entry.edges.provider?)?.urn.name())?;
        let address = provider::on_shared_host(&saved.provider.parse().ok()?);
        let address =
            imported_provider(entry).filter(|it| provider::on_shared_host(it) == address).unwrap_or_else(|| {
                // `tofu show` cannot read a state that has a provider on Terraform's host, until an apply has rewritten it.
                if self.is_from_opentofu { provider::on_opentofus_host(&address) } else { address }
            });
        Some((configuration.written_with(&address), configuration.has_key()))
    }

    fn resource(&self, member @ Member { entry, saved, address, .. }: &Member<'_>) -> Result<Map, Error> {
        let module = Some(&address.module).filter(|it| !it.is_empty());
        let place = Map::from([("module", Value::from(module)), ("name", Value::from(&address.name))]);
        let record = match self.addressed_provider(member) {
            // Each instance then names its own.
            Some((_, true)) => Map::from([("mode", "managed")]),
            Some((provider, false)) => Map::from([("mode", "managed"), ("provider", &provider)]),
            None => self.resource_with_named_provider(entry, saved)?,
        };
        // A file may spell the root module out as an empty text.
        let place =
            if module.is_none() && record["module"].as_str() == Some("") { place.without("module") } else { place };
        Ok(record
            .merged(&place)
            .with("type", &address.type_name)
            .filtered(|name, it| name != "module" || !it.is_null()))
    }

    fn resource_with_named_provider(&self, entry: &Entry, saved: &Saved) -> Result<Map, Error> {
        let imported = kept(&entry.origin, &["resource"]);
        if !imported.is_empty() {
            return Ok(imported);
        }
        // A provider's only configuration is its default one, whatever the program calls it.
        let configuration = entry.edges.provider.and_then(|key| self.snapshot.get(key)).map(|it| it.urn.name());
        let has_rivals = self.configurations[&*saved.provider].len() > 1;
        let alias = configuration.filter(|name| has_rivals && *name != provider::DEFAULT_NAME);
        let provider = provider::written(&saved.provider.parse::<Address>().map_err(Error::unfit)?, alias);
        Ok(Map::from([("mode", "managed"), ("provider", &provider)]))
    }

    fn instance(&self, member @ Member { entry, saved, address, deposed_key }: &Member<'_>) -> Map {
        let imported = kept(&entry.origin, &["instance"]);
        let mut own: Vec<(&str, Value)> = vec![
            ("index_key", address.key.clone()),
            ("deposed", deposed_key.as_deref().into()),
            ("create_before_destroy", (entry.options.delete_before_replace == Some(false)).then_some(true).into()),
            ("skip_destroy", entry.options.retain_on_delete.then_some(true).into()),
        ];
        own.extend(self.addressed_provider(member).map(|(it, has_key)| ("provider", has_key.then_some(it).into())));
        if matches!(saved.source, Source::Provider(_)) {
            own.extend([("dependencies", self.dependencies(member, &imported)), ("depends_on", Value::Null)]);
        }
        imported.merged(&own.into_iter().collect()).filtered(|_, it| !it.is_null()).merged(&object::write(entry, saved))
    }

    /// The members that an entry comes after, and what it was imported with that names none.
    fn dependencies(&self, member: &Member<'_>, imported: &Map) -> Value {
        let earlier = imported["dependencies"].children().filter_map(Value::as_str);
        let mut found: BTreeSet<&str> = earlier.filter(|it| !self.declared.contains(*it)).collect();
        for target in member.entry.edges.targets() {
            found.extend(self.declarations.get(&target).map(String::as_str));
            found.extend(self.passed_on.get(&target).into_iter().flatten().map(String::as_str));
        }
        found.remove(&*self.declarations[&member.entry.key]);
        if found.is_empty() { Value::Null } else { Value::list(found) }
    }
}

fn imported_provider(entry: &Entry) -> Option<Address> {
    let records = ["instance", "resource"].map(|part| kept(&entry.origin, &[part]));
    records.iter().find_map(|it| Some(Configuration::parse(it["provider"].as_str()?)?.address))
}

/// Groups, providers and components are not in the file, so they pass on the members that they come after.
fn addresses_behind(start: Key, snapshot: &Snapshot, declarations: &HashMap<Key, String>) -> BTreeSet<String> {
    let (mut due, mut seen, mut found) = (vec![start], HashSet::new(), BTreeSet::new());
    while let Some(key) = due.pop() {
        match declarations.get(&key) {
            Some(declaration) => drop(found.insert(declaration)),
            None if seen.insert(key) => due.extend(snapshot.get(key).into_iter().flat_map(|it| it.edges.targets())),
            None => {}
        }
    }
    found.into_iter().cloned().collect()
}
