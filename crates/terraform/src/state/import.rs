//! From a state file to a snapshot.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use semver::Version;
use stepwright::model::{Entry, Key, Kind, Options, Status};
use stepwright::{Map, Snapshot, Urn, Value};
use stepwright_internal::SecretMatcher;

use super::edges::Graph;
use super::file::Record;
use super::names::{self, Instance};
use super::provider::Configuration;
use super::{Error, FORMAT, FORMAT_KEY, Imported, ORIGIN, export, object, outputs};

/// From this version on, both tools list what a schema calls sensitive.
const MARKS_ALL_SINCE: Version = Version::new(1, 8, 0);

/// Takes in a state file as the state of `stack` in `project`.
///
/// A root resource `TYPE.NAME` is named `NAME` where that is unique, and any other after its whole
/// address, as `site-eu-host-0`. Every attribute is secret until its provider's schema has been seen.
pub fn import(text: &str, stack: &str, project: &str) -> Result<Imported, Error> {
    import_named(text, stack, project, Naming::Short)
}

/// Like [`import`], for a stack whose program is the Terraform configuration itself. Each resource is named by its address.
pub fn import_by_address(text: &str, stack: &str, project: &str) -> Result<Imported, Error> {
    import_named(text, stack, project, Naming::Addresses)
}

#[derive(Clone, Copy, PartialEq)]
enum Naming {
    Short,
    Addresses,
}

fn import_named(text: &str, stack: &str, project: &str, naming: Naming) -> Result<Imported, Error> {
    let file = Record::parse(text)?;
    let (instances, unmanaged) = instances_of(&file)?;
    let writer = file.optional_text("terraform_version")?.and_then(|it| it.parse::<Version>().ok());
    let mut importer = Importer {
        stack,
        project,
        naming,
        marks_all: writer.is_some_and(|writer| writer >= MARKS_ALL_SINCE),
        providers: HashMap::new(),
        entries: Vec::new(),
        notices: Vec::new(),
    };
    let addresses = instances.iter().map(|it| &it.address);
    let names = match naming {
        Naming::Short => names::assign(addresses),
        Naming::Addresses => addresses.map(|address| (address, address.to_string())).collect(),
    };
    let keys = instances.iter().map(|it| importer.add(it, &names[&it.address])).collect::<Result<Vec<Key>, Error>>()?;
    importer.note_secrets(&instances, &keys)?;
    importer.link(&instances, &keys)?;

    let Importer { entries, providers, mut notices, .. } = importer;
    if !providers.is_empty() && naming == Naming::Short {
        notices.push("a Terraform state holds no provider settings: give them in the program".into());
    }
    let mut snapshot = Snapshot::from_iter(entries);
    snapshot.outputs = outputs::read(&file)?;
    // Data sources and outputs can hold secrets that nothing marks.
    let rest = file.fields.with(FORMAT_KEY, FORMAT).with("resources", Value::secret(unmanaged));
    let rest = rest.with("outputs", Value::secret(&file.fields["outputs"])).with("serial", file.count("serial")?);
    snapshot.origin = Map::from([(ORIGIN, rest.clone())]);
    snapshot.origin = Map::from([(ORIGIN, rest.with(export::DIGEST, export::digest_of(&snapshot)?))]);
    snapshot.check().map_err(|cause| Error::invalid(format_args!("the state file is inconsistent: {cause}")))?;
    Ok(Imported::new(snapshot, notices))
}

/// One managed object in the file.
struct Listed {
    address: Instance,
    /// Its resource's record, less the instances.
    resource: Record,
    record: Record,
}

/// The managed objects, and the resources that have none.
fn instances_of(file: &Record) -> Result<(Vec<Listed>, Vec<Value>), Error> {
    let (mut listed, mut unmanaged, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for mut resource in file.records("resources")? {
        let records = resource.records("instances")?;
        let is_managed = match resource.text("mode")? {
            "managed" => true,
            "data" => false,
            _ => return Err(resource.fault("mode", "is neither \"managed\" nor \"data\"")),
        };
        resource.text("type").and(resource.text("name"))?;
        resource.optional("module", "a module's address", |it| names::module_steps(it.as_str()?))?;
        if !is_managed || records.is_empty() {
            unmanaged.push(resource.fields.into());
            continue;
        }
        resource.fields = resource.fields.without("instances");
        for record in records {
            let is_key = |key: &Value| (key.as_str().is_some() || key.as_number().is_some()).then_some(());
            record.optional("index_key", "a number or a string", is_key)?;
            let address = Instance::of(&resource.fields, &record.fields);
            if !seen.insert((address.clone(), record.optional_text("deposed")?.map(str::to_owned))) {
                return Err(Error::invalid(format_args!("the state file is damaged: it lists {address} twice")));
            }
            listed.push(Listed { address, resource: resource.clone(), record });
        }
    }
    Ok((listed, unmanaged))
}

struct Importer<'a> {
    stack: &'a str,
    project: &'a str,
    naming: Naming,
    marks_all: bool,
    /// By package, source and wanted name.
    providers: HashMap<(String, Option<String>, String), Key>,
    /// The entry with key 1 comes first.
    entries: Vec<Entry>,
    notices: Vec<String>,
}

impl Importer<'_> {
    fn urn(&self, type_name: &str, name: &str) -> Result<Urn, Error> {
        Urn::new(self.stack, self.project, None, type_name, name).map_err(Error::invalid)
    }

    fn next_key(&self) -> Key {
        Key(self.entries.len() as u64 + 1)
    }

    fn add(&mut self, Listed { address, resource, record }: &Listed, name: &str) -> Result<Key, Error> {
        // OpenTofu's `for_each` on providers gives each instance its own.
        let holder = if record.optional_text("provider")?.is_some() { record } else { resource };
        let configuration = Configuration::parse(holder.text("provider")?);
        let configuration = configuration.ok_or_else(|| holder.fault("provider", "is not a provider's address"))?;
        let provider = self.provider(&configuration)?;

        let mut entry = Entry::new(self.next_key(), self.urn(&address.type_name, name)?, Kind::Managed);
        entry.edges.provider = Some(provider);
        entry.object = object::read(record, &address.type_name, &configuration.address, self.marks_all)?;
        let mut options = Options::default();
        options.delete_before_replace = record.flag("create_before_destroy")?.then_some(false);
        options.retain_on_delete = record.flag("skip_destroy")?;
        entry.options = options.into();
        entry.origin = Map::from([(
            ORIGIN,
            Map::from([("resource", resource.fields.clone()), ("instance", object::rest(record))]),
        )]);

        if record.optional_text("deposed")?.is_some() {
            entry.status = Status::Doomed;
            self.notices.push(format!("{address} has a deposed object, which the next run deletes"));
        } else if name != address.name && self.naming == Naming::Short {
            self.notices.push(format!("{address} is named {name}"));
        }
        let key = entry.key;
        self.entries.push(entry);
        Ok(key)
    }

    fn provider(&mut self, configuration: &Configuration) -> Result<Key, Error> {
        let (package, source) = (configuration.address.name(), configuration.source());
        let name = if self.naming == Naming::Short { configuration.name.clone() } else { configuration.address_name() };
        let identity = (package.to_owned(), source.clone(), name.clone());
        if let Some(key) = self.providers.get(&identity) {
            return Ok(*key);
        }
        let type_name = format!("pulumi:providers:{package}");
        let is_free =
            |name: &str| !self.entries.iter().any(|it| it.urn.name() == name && it.urn.type_name() == type_name);
        let urn = self.urn(&type_name, &names::distinct(&name, is_free))?;
        let mut entry = Entry::new(self.next_key(), urn, Kind::Provider);
        Arc::make_mut(&mut entry.options).source = source;
        self.providers.insert(identity, entry.key);
        let key = entry.key;
        self.entries.push(entry);
        Ok(key)
    }

    /// Gives the entry of each instance its sensitive texts, and those of other instances that are inside them.
    ///
    /// An imported entry has no inputs, so nothing else would tell a password when the provider repeats it
    /// in an attribute that is not sensitive.
    fn note_secrets(&mut self, instances: &[Listed], keys: &[Key]) -> Result<(), Error> {
        let marked = instances.iter().map(|it| object::marked_attributes(&it.record)).collect::<Result<Vec<_>, _>>()?;
        let mut secrets = SecretMatcher::default();
        marked.iter().flat_map(Map::values).for_each(|attribute| secrets.add(attribute));
        for (key, attributes) in keys.iter().zip(&marked) {
            self.entries[key.0 as usize - 1].set_secret_parts(secrets.texts_and_parts_of(attributes).into());
        }
        Ok(())
    }

    /// Gives the entry of each instance its dependencies.
    fn link(&mut self, instances: &[Listed], keys: &[Key]) -> Result<(), Error> {
        let declared = instances.iter().map(|it| {
            let named = it.record.items("dependencies")?.iter().chain(it.record.items("depends_on")?);
            Ok((&it.address, named.filter_map(Value::as_str).collect()))
        });
        let mut graph = Graph::of(&declared.collect::<Result<Vec<_>, Error>>()?);
        for (user, target) in graph.break_cycles() {
            let target = match graph.is_group(target) {
                true => instances[graph.edges[target][0]].address.declaration(),
                false => instances[target].address.to_string(),
            };
            let user = &instances[user].address;
            self.notices.push(format!("{user} depends on {target} in a cycle, so that dependency is not followed"));
        }
        // A group gets its entry from its first user, so one that has lost all its users has none.
        let mut groups: HashMap<usize, Key> = HashMap::new();
        for (key, targets) in keys.iter().zip(&graph.edges) {
            let mut dependencies = Vec::new();
            for &target in targets {
                if graph.is_group(target) && !groups.contains_key(&target) {
                    groups.insert(target, self.add_group(graph.edges[target].iter().map(|member| keys[*member]))?);
                }
                dependencies.push(if graph.is_group(target) { groups[&target] } else { keys[target] });
            }
            let entry = &mut self.entries[key.0 as usize - 1];
            entry.edges.dependencies = dependencies;
            entry.edges = std::mem::take(&mut entry.edges).sorted();
        }
        Ok(())
    }

    /// `members` are in the order of their keys.
    fn add_group(&mut self, members: impl Iterator<Item = Key>) -> Result<Key, Error> {
        let key = self.next_key();
        let mut group = Entry::new(key, self.urn(Entry::GROUP_TYPE, &format!("imported-{}", key.0))?, Kind::Group);
        group.edges.dependencies = members.collect();
        self.entries.push(group);
        Ok(key)
    }
}
