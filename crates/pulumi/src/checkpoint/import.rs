//! From a checkpoint to a snapshot.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use stepwright::model::{Entry, Intent, Key, Kind, Options, Pending, Status};
use stepwright::{Map, Object, Urn, Value};
use stepwright_internal::{SecretTexts, with_only_exact_secrets};

use super::edges::Earlier;
use super::fields::Fields;
use super::origin::{FORMAT, Home, ORIGIN, differences};
use super::render::{OPERATION, Renderer};
use super::{FEATURES, Imported, VERSION, VERSION_WITH_FEATURES, secrets};
use crate::error::{Error, Result};
use crate::monitor::{HOOKS_NOTE, REPLACE_WITH_NOTE};
use crate::source;
use crate::token::{ROOT_TYPE, has_exact_secrets};

/// Reads what `pulumi stack export` writes, or a stack's file from a self-managed backend. The
/// passphrase is needed only if a secret is encrypted.
///
/// Give the snapshot to [`Stack::restore_snapshot`](stepwright::Stack::restore_snapshot), which
/// takes it in under its own stack and project.
pub fn import(text: &str, passphrase: Option<&str>) -> Result<Imported> {
    Reader::default().read(&secrets::decoded(&deployment(text)?, passphrase)?)
}

/// Like [`import`], for a program in YAML. Such a program does not say where its providers come from, so neither does
/// the snapshot.
#[doc(hidden)]
pub fn import_for_yaml(text: &str, passphrase: Option<&str>) -> Result<Imported> {
    Reader { is_for_yaml: true, ..Reader::default() }.read(&secrets::decoded(&deployment(text)?, passphrase)?)
}

fn deployment(text: &str) -> Result<Map> {
    let file = Value::from_json(text.trim_start_matches('\u{feff}'))
        .map_err(|cause| Error::invalid(format_args!("it is truncated, or is not valid JSON: {cause}")))?;
    let file = file.as_map().ok_or_else(|| Error::invalid("it is not a JSON object"))?;
    if !matches!(file["version"].as_i64(), Some(VERSION | VERSION_WITH_FEATURES)) {
        let version = file["version"].as_number().map_or("no version".into(), |it| format!("version {it}"));
        return Err(Error::unsupported(format_args!(
            "it has {version}, and only versions {VERSION} and {VERSION_WITH_FEATURES} are supported"
        )));
    }
    let mut features = Fields(file).texts("features")?;
    features.retain(|feature| FEATURES.iter().all(|(known, _)| known != feature));
    if !features.is_empty() {
        return Err(Error::unsupported(format_args!(
            "it uses features that are not supported: {}",
            features.join(", ")
        )));
    }
    match (file.contains("deployment"), file["checkpoint"].as_map()) {
        (true, _) => Fields(file).map("deployment"),
        (_, Some(checkpoint)) => Fields(checkpoint).map("latest"),
        _ => Err(Error::invalid("it has neither a `deployment` nor a `checkpoint`")),
    }
}

#[derive(Default)]
struct Reader {
    is_for_yaml: bool,
    earlier: Earlier,
    root: Option<(Urn, Map)>,
    /// Each entry's fields, as the file has them.
    written: HashMap<Key, Map>,
    notices: Vec<String>,
}

impl Reader {
    fn read(mut self, deployment: &Map) -> Result<Imported> {
        for resource in Fields(deployment).list("resources", "maps", Value::as_map)? {
            self.add(resource, false)?;
        }
        for operation in Fields(deployment).list("pending_operations", "maps", Value::as_map)? {
            self.add_operation(operation).map_err(|error| error.at("a pending operation"))?;
        }
        let Reader { earlier: Earlier { mut snapshot, .. }, root, written, mut notices, .. } = self;
        snapshot.check().map_err(Error::invalid)?;

        if written.values().any(|fields| fields["refreshBeforeUpdate"].as_bool() == Some(true)) {
            notices
                .push("Pulumi refreshed some of these resources before each update; here, that takes a refresh".into());
        }
        let first = root.as_ref().map(|(urn, _)| urn).or(snapshot.entries().next().map(|entry| &entry.urn)).cloned();
        let (stack, project) = first.as_ref().map_or(("", ""), |urn| (urn.stack(), urn.project()));
        let root = root.map(|(_, fields)| fields).unwrap_or_default();
        snapshot.outputs = Fields(&root).map("outputs")?;
        let before = snapshot.clone();
        let renderer = Renderer { snapshot: &before, home: Home { stack, project } };
        for entry in before.entries() {
            let mut entry = Entry::clone(entry);
            entry.origin = Map::from([(ORIGIN, differences(&written[&entry.key], &renderer.resource(&entry)))]);
            snapshot.put(entry);
        }
        let kept: [(_, Value); 5] = [
            ("deployment", deployment.without("resources").without("pending_operations").into()),
            ("format", FORMAT.into()),
            ("project", project.into()),
            ("root", (!root.is_empty()).then(|| root.filtered(|name, _| !["urn", "outputs"].contains(&name))).into()),
            ("stack", stack.into()),
        ];
        // Tells a program in YAML to go on reading numbers as Pulumi did.
        let numbers = (self.is_for_yaml && !snapshot.is_empty()).then(|| ("pulumiNumbers", true.into()));
        snapshot.origin = Map::from([(ORIGIN, Map::from_iter(kept.into_iter().chain(numbers)))]);
        Ok(Imported::new(snapshot, notices))
    }

    fn add(&mut self, resource: &Map, is_creating: bool) -> Result<Key> {
        let key = Key(self.written.len() as u64 + 1);
        let urn: Urn = Fields(resource).text("urn")?.unwrap_or_default().parse().map_err(Error::invalid)?;
        if urn.types() == ROOT_TYPE {
            if self.root.is_some() {
                return Err(Error::invalid("a stack has only one root resource").at(urn));
            }
            self.earlier.roots.insert(urn.to_string());
            self.root = Some((urn, resource.clone()));
            return Ok(key);
        }
        let mut entry = entry(key, urn.clone(), Fields(resource)).map_err(|error| error.at(&urn))?;
        if self.is_for_yaml && !entry.inputs.contains(source::INTERNAL) {
            Arc::make_mut(&mut entry.options).source = None;
        }
        if is_creating {
            (entry.status, entry.pending) = (Status::Creating, Some(Pending::new(Intent::Create, key.0)));
        }
        entry.edges = self.earlier.edges(Fields(resource), entry.status).map_err(|error| error.at(&urn))?;
        self.earlier.add(entry);
        self.written.insert(key, resource.clone());
        Ok(key)
    }

    fn add_operation(&mut self, operation: &Map) -> Result<()> {
        let resource = Fields(operation).map("resource")?;
        let urn = Fields(&resource).text("urn")?.unwrap_or_default();
        let is_real = Fields(&resource).flag("custom")? && !urn.parse().is_ok_and(|urn: Urn| urn.is_provider());
        let key = match Fields(operation).text("type")?.unwrap_or_default() {
            "creating" if is_real => self.add(&resource, true)?,
            "updating" if is_real => self.mark_pending(urn, &resource, Intent::Update)?,
            "deleting" if is_real => self.mark_pending(urn, &resource, Intent::Delete)?,
            doing @ ("creating" | "updating" | "deleting" | "reading" | "importing") => {
                self.notices.push(format!(
                    "Pulumi was cut off while {doing} {urn}; that changed nothing real, and is left out"
                ));
                return Ok(());
            }
            other => return Err(Error::invalid(format_args!("the type {other:?} is not known"))),
        };
        self.notices.push(format!("Pulumi was cut off while changing {urn}; that change stays pending"));
        self.written.entry(key).and_modify(|fields| *fields = fields.with(OPERATION, operation.clone()));
        Ok(())
    }

    fn mark_pending(&mut self, urn: &str, resource: &Map, intent: Intent) -> Result<Key> {
        let is_doomed = Fields(resource).flag("delete")?;
        let fit = |entry: &&Entry| {
            (entry.object.id.equivalent(&resource["id"]), (entry.status == Status::Doomed) == is_doomed)
        };
        let entry = self.earlier.named(urn).filter(|entry| entry.pending.is_none()).max_by_key(fit);
        let mut entry =
            entry.cloned().ok_or_else(|| Error::invalid(format_args!("{urn} is not among the resources")))?;
        let key = entry.key;
        entry.pending = Some(Pending::new(intent, key.0));
        self.earlier.snapshot.put(entry);
        Ok(key)
    }
}

fn entry(key: Key, urn: Urn, fields: Fields<'_>) -> Result<Entry> {
    let kind = match (fields.flag("custom")?, fields.flag("external")?) {
        _ if urn.is_provider() => Kind::Provider,
        (false, _) => Kind::Component,
        (true, true) => Kind::External,
        (true, false) => Kind::Managed,
    };
    let mut entry = Entry::new(key, urn, kind);
    entry.status = match (fields.flag("delete")?, fields.flag("pendingReplacement")?) {
        (true, _) => Status::Doomed,
        (_, true) => Status::Hollow,
        _ => Status::Live,
    };
    entry.inputs = fields.map("inputs")?;
    entry.object = Object::new(fields.text("id")?, fields.map("outputs")?);
    entry.object.tainted = fields.flag("taint")?;
    entry.init_errors = fields.texts("initErrors")?;
    let time = |name| fields.get(name, "a time", |it| it.as_str()?.parse::<Timestamp>().ok()?.try_into().ok());
    (entry.created, entry.modified) = (time("created")?, time("modified")?);
    let mut options = options(fields)?;
    let has_secrets =
        entry.inputs.has_secret() || entry.object.outputs.has_secret() || !options.additional_secret_outputs.is_empty();
    options.exact_secrets = has_secrets && kind.is_real() && has_exact_secrets(entry.urn.type_name());
    // A checkpoint's ids are plain even where they repeat a secret.
    let (inputs, outputs) = (&entry.inputs, &entry.object.outputs);
    let searched = match options.exact_secrets {
        // An id that is made from a secret input stays plain, or what is made from it would change on the way back.
        true => {
            let own = outputs.filtered(|name, output| name != "id" && !inputs[name].equivalent(output));
            with_only_exact_secrets(&[&own, &inputs.revealed(), &Map::from([("", entry.urn.name())])])
        }
        false => vec![inputs.clone(), outputs.clone()],
    };
    for texts in searched.iter().map(SecretTexts::of).filter(|_| kind.is_real()) {
        (entry.object.id, options.import_id) = (texts.mark(&entry.object.id), texts.mark(&options.import_id));
    }
    if kind == Kind::Provider {
        // Pulumi keeps what says which plugin to use among the plugin's settings.
        let is_noted = |name: &str| [source::DOWNLOAD_URL, source::CHECKSUMS].contains(&name);
        let internal = source::internal(&entry.inputs);
        options.version = Fields(&entry.inputs).text("version")?.map(Into::into);
        options.source = Some(source::of_settings(&entry.inputs));
        options.notes = options.notes.merged(&internal.filtered(|name, _| is_noted(name)));
        // An older Pulumi kept those beside the settings. Since it has kept them apart, such a name is a setting.
        let is_older = !entry.inputs.contains(source::INTERNAL);
        let settings = entry.inputs.filtered(|name, _| name != "version" && !(is_older && is_noted(name)));
        entry.inputs = source::with_internal(&settings, internal.filtered(|name, _| !is_noted(name)));
    }
    entry.options = options.into();
    Ok(entry)
}

fn options(fields: Fields<'_>) -> Result<Options> {
    let paths = |name| fields.list(name, "property paths", |path| path.as_str()?.parse().ok());
    let timeouts = fields.map("customTimeouts")?;
    let timeout = |name| {
        let seconds = |value: &Value| Duration::try_from_secs_f64(value.as_number()?.to_f64()).ok();
        Ok::<_, Error>(Fields(&timeouts).get(name, "a number of seconds", seconds)?.filter(|limit| !limit.is_zero()))
    };
    let mut options = Options::default();
    (options.protect, options.retain_on_delete) = (fields.flag("protect")?, fields.flag("retainOnDelete")?);
    (options.ignore_changes, options.replace_on_changes) = (paths("ignoreChanges")?, paths("replaceOnChanges")?);
    options.additional_secret_outputs = fields.texts("additionalSecretOutputs")?;
    options.hide_diffs = paths("hideDiff")?;
    options.replacement_trigger = fields.0["replacementTrigger"].clone();
    options.notes = fields.0.filtered(|name, _| [HOOKS_NOTE, REPLACE_WITH_NOTE].contains(&name));
    options.import_id = fields.text("importID")?.into();
    options.timeouts.create = timeout("create")?;
    options.timeouts.update = timeout("update")?;
    options.timeouts.delete = timeout("delete")?;
    options.timeouts.read = timeout("read")?;
    Ok(options)
}
