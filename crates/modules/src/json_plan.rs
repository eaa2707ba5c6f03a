//! A plan in the format of `tofu show -json`, which policy and cost tools read.

mod change;
mod values;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use stepwright::model::{Segment, package_of};
use stepwright::provider::Package;
use stepwright::{Drift, Map, Op, Plan, Step, StepStatus, Urn, Value};
use stepwright_internal::address::{Address, InstanceKey, Mode, ResourceStep};
use stepwright_terraform::Terraform;
use stepwright_terraform::for_modules::typed_outputs;
use stepwright_terraform::schema::Schema;

use self::change::{Change, module_tree};
use self::values::Shown;
use crate::boundary::{self, Reader};
use crate::run::notes;

const FORMAT_VERSION: &str = "1.2";

/// Writes the plan of any program as `tofu show -json` would.
///
/// A resource whose name is no address gets `TYPE.NAME`. The providers' schemas give each set its order.
#[derive(Debug)]
#[must_use]
pub struct JsonPlan<'a> {
    plan: &'a Plan,
    shows_secrets: bool,
}

impl<'a> JsonPlan<'a> {
    /// Each secret is null, and marked sensitive.
    pub fn new(plan: &'a Plan) -> JsonPlan<'a> {
        JsonPlan { plan, shows_secrets: false }
    }

    /// Writes secrets in plain text, as OpenTofu does.
    pub fn show_secrets(self, shows_secrets: bool) -> JsonPlan<'a> {
        JsonPlan { shows_secrets, ..self }
    }

    /// The JSON text. `folder` is the stack's.
    pub async fn write(&self, providers: &Terraform, folder: &Path) -> String {
        let (plan, report) = (self.plan, self.plan.report());
        let note = plan.notes()[notes::NAME].as_map().cloned().unwrap_or_default();
        let noted = |name: &str| note[name].as_map().cloned().unwrap_or_default();
        let mut writer = Writer { plan, shows_secrets: self.shows_secrets, plugins: HashMap::new() };
        for urn in report.steps.iter().map(Step::urn).filter(|urn| urn.is_provider()) {
            let mut package = Package::new(package_of(urn.type_name()), folder);
            (package.source, package.version) = plan
                .resource(urn)
                .map(|it| (it.source.map(Into::into), it.version.map(Into::into)))
                .unwrap_or_default();
            let schema = providers.schema(&package).await.ok().flatten();
            writer.plugins.insert(urn.to_string(), (package, schema));
        }
        let mut changes = writer.resource_changes(&noted("moved"));
        changes.extend(noted("reads").iter().filter_map(|(address, read)| writer.read(address, read.as_map()?)));
        changes.sort_by(|a, b| a.address.cmp(&b.address));

        let outputs =
            |values: &Map| values.map_values(|name, value| writer.output(value, &noted("outputs")[name]).into());
        let (before, after) = (outputs(&report.previous_outputs), outputs(&report.outputs));
        let variables = noted("variables").map_values(|_, it| {
            let (value, ty) = it.as_map().map(|it| (&it["value"], &it["type"])).unwrap_or((&Value::Null, &Value::Null));
            Map::from([("value", writer.shown(&boundary::to_language_as(value, ty)).value)]).into()
        });
        let prior = Map::from([("outputs", before), ("root_module", module_tree(&changes, |it| it.before.as_ref()))]);
        let listed = changes.iter().filter(|it| {
            it.actions != ["no-op"] || it.address.resource.as_ref().is_some_and(|it| it.mode == Mode::Managed)
        });
        let output_changes = writer.output_changes(&noted("outputs"), &noted("storedOutputs"));
        let document = Map::from([
            ("format_version", FORMAT_VERSION.into()),
            ("variables", variables.into()),
            (
                "planned_values",
                Map::from([("outputs", after), ("root_module", module_tree(&changes, |it| it.after.as_ref()))]).into(),
            ),
            ("resource_drift", Value::list(report.drift.iter().map(|drift| writer.drift(drift).record()))),
            ("resource_changes", Value::list(listed.map(Change::record))),
            ("output_changes", output_changes.filtered(|name, _| !noted("leftOut").contains(name)).into()),
            ("prior_state", Map::from([("format_version", Value::from("1.0")), ("values", prior.into())]).into()),
            ("complete", (plan.is_complete() && report.deferred.is_empty()).into()),
            ("errored", Value::from(false)),
        ]);
        document.to_string()
    }
}

struct Writer<'a> {
    plan: &'a Plan,
    shows_secrets: bool,
    /// By the URNs of their providers.
    plugins: HashMap<String, (Package, Option<Arc<Schema>>)>,
}

impl Writer<'_> {
    fn shown(&self, value: &stepwright_hcl::Value) -> Shown {
        Shown::of(value, self.shows_secrets)
    }

    /// The plugin of the provider with this URN, or else of any that serves the type.
    fn plugin(&self, provider: Option<&str>, type_name: &str) -> Option<&(Package, Option<Arc<Schema>>)> {
        provider
            .and_then(|urn| self.plugins.get(urn))
            .or_else(|| self.plugins.values().find(|(it, _)| it.name == package_of(type_name)))
    }

    /// A change with no actions yet.
    fn change(&self, address: Address, provider: Option<&str>, sides: [Option<&Map>; 2]) -> Change {
        let (mode, type_name) = address.resource.as_ref().map_or((Mode::Managed, ""), |it| (it.mode, &it.type_name));
        let plugin = self.plugin(provider, type_name);
        let block = plugin.and_then(|(_, schema)| schema.as_ref()).and_then(|schema| match mode {
            Mode::Managed => schema.resource(type_name).ok(),
            _ => schema.data_source(type_name).ok(),
        });
        let [before, after] = sides.map(|side| {
            Some(self.shown(&match (side?, block) {
                (object, Some(block)) => {
                    let (object, types) = typed_outputs(block, object, &Map::new());
                    let is_write_only = |name: &str| block.property(name).is_some_and(|it| it.write_only);
                    let object = object.map_values(|name, value| value.clone().secret_if(is_write_only(name)));
                    Reader { types: &[&types] }.object(block, &object, false)
                }
                (object, None) => boundary::to_language_by_looks(&object.clone().into()),
            }))
        });
        let source = plugin
            .and_then(|(package, _)| package.source.clone())
            .unwrap_or_else(|| format!("hashicorp/{}", package_of(type_name)));
        let provider =
            if source.matches('/').count() == 1 { format!("registry.opentofu.org/{source}") } else { source };
        Change { address, provider, before, after, ..Change::default() }
    }

    /// `moved` has the address that each resource which has left would have been moved to.
    fn resource_changes(&self, moved: &Map) -> Vec<Change> {
        let report = self.plan.report();
        let mut by_urn = BTreeMap::<&Urn, Vec<&Step>>::new();
        let is_shown = |it: &&Step| it.status() == StepStatus::Ok && !it.urn().is_provider() && it.op() != Op::Refresh;
        for (step, urn) in report.steps.iter().zip(resources_of(&report.steps)).filter(|(step, _)| is_shown(step)) {
            by_urn.entry(urn).or_default().push(step);
        }
        let gone: std::collections::HashSet<&Urn> =
            report.drift.iter().filter(|it| it.op == Op::Delete).map(|it| &it.urn).collect();
        let mut changes = Vec::new();
        for (urn, steps) in by_urn {
            let find = |op: Op| steps.iter().position(|step| step.op() == op);
            let mut old_objects =
                steps.iter().filter(|step| matches!(step.op(), Op::DeleteReplaced | Op::DiscardReplaced));
            let planned = self.plan.resource(urn);
            let provider = planned.and_then(|it| it.provider).map(Urn::as_str);
            let main = [Op::Replace, Op::Update, Op::Create, Op::Delete, Op::Same, Op::Import]
                .into_iter()
                .find_map(find)
                .map(|at| steps[at]);
            if let Some(step) = main.filter(|_| provider.is_some() || planned.is_none()) {
                // A plan under settings that are not known promises no outputs.
                let after = planned.map(|it| if it.outputs.is_empty() { step.after() } else { it.outputs });
                let (actions, before) = match step.op() {
                    Op::Replace if gone.contains(urn) || old_objects.next().is_none() => (vec!["create"], None),
                    Op::Replace if find(Op::DeleteReplaced) < find(Op::CreateReplacement) => {
                        (vec!["delete", "create"], Some(step.before()))
                    }
                    Op::Replace => (vec!["create", "delete"], Some(step.before())),
                    Op::Update => (vec!["update"], Some(step.before())),
                    Op::Create => (vec!["create"], None),
                    Op::Delete => (vec![if step.retains() { "forget" } else { "delete" }], Some(step.before())),
                    _ => (vec!["no-op"], after),
                };
                let (stored, moved_to) =
                    (address_of(urn), moved[urn.name()].as_str().and_then(|it| it.parse::<Address>().ok()));
                let previous = step.previous_urn().filter(|it| it.name().parse::<Address>().is_ok()).map(address_of);
                changes.push(Change {
                    previous_address: previous.or(moved_to
                        .as_ref()
                        .filter(|_| urn.name().parse::<Address>().is_ok())
                        .map(|_| stored.clone())),
                    replace_paths: step.forcing().iter().map(path_steps).collect(),
                    import_id: planned
                        .filter(|_| find(Op::Import).is_some())
                        .map(|it| it.import_id.clone())
                        .unwrap_or_default(),
                    actions,
                    ..self.change(moved_to.unwrap_or(stored), provider, [before, after])
                });
            }
            let deposed = |step: &&Step| Change {
                is_deposed: true,
                actions: vec![if step.retains() { "forget" } else { "delete" }],
                ..self.change(address_of(urn), provider, [None, None])
            };
            changes.extend(old_objects.map(deposed));
        }
        changes
    }

    fn read(&self, address: &str, read: &Map) -> Option<Change> {
        let (outputs, is_later) = (read["outputs"].as_map(), read["isLater"].as_bool() == Some(true));
        let sides = if is_later { [None, outputs] } else { [outputs, None] };
        let address: Address = address.parse().ok()?;
        let action = match address.resource.as_ref()?.mode {
            Mode::Ephemeral => "open",
            _ if is_later => "read",
            _ => "no-op",
        };
        Some(Change { actions: vec![action], ..self.change(address, read["provider"].as_str(), sides) })
    }

    fn drift(&self, drift: &Drift) -> Change {
        let (is_gone, provider) = (drift.op == Op::Delete, self.plan.resource(&drift.urn).and_then(|it| it.provider));
        let sides = [Some(&drift.before), Some(&drift.after).filter(|_| !is_gone)];
        Change {
            actions: vec![if is_gone { "delete" } else { "update" }],
            ..self.change(address_of(&drift.urn), provider.map(Urn::as_str), sides)
        }
    }

    fn output_value(&self, value: &Value, noted: &Value) -> Shown {
        self.shown(&boundary::to_language_as(value, noted.as_map().map_or(&Value::Null, |it| &it["type"])))
    }

    fn output(&self, value: &Value, noted: &Value) -> Map {
        let fields = Map::from([("sensitive", value.has_secret())]);
        if value.has_unknown() { fields } else { fields.with("value", self.output_value(value, noted).value) }
    }

    fn output_changes(&self, noted: &Map, stored: &Map) -> Map {
        let report = self.plan.report();
        let change = |name: &str, _: &Value| {
            let (before, after) = (&report.previous_outputs[name], &report.outputs[name]);
            let [was, is] = [&stored[name], &noted[name]].map(|it| it.as_map().cloned().unwrap_or_default());
            let old = boundary::to_language_as(before, was.get("type").unwrap_or(&is["type"]));
            let new = boundary::to_language_as(after, &is["type"]);
            let is_marked_anew = was["sensitive"].as_bool().zip(is["sensitive"].as_bool()).is_some_and(|(a, b)| a != b);
            let is_same = !is_marked_anew && old.equals(&new) == Some(true);
            let (old, new, is_secret) = (self.shown(&old), self.shown(&new), before.has_secret() || after.has_secret());
            let action = match (before.is_null(), after.is_null()) {
                _ if !report.outputs.contains(name) => "delete",
                (true, true) => "no-op",
                (true, false) => "create",
                _ if is_same => "no-op",
                _ => "update",
            };
            let fields = [
                ("actions", Value::list([action])),
                ("before", old.value),
                ("after", new.value),
                ("after_unknown", if after.has_unknown() { new.unknown } else { false.into() }),
                ("before_sensitive", is_secret.into()),
                ("after_sensitive", is_secret.into()),
            ];
            Map::from(fields).into()
        };
        report.previous_outputs.filtered(|_, value| !value.is_null()).merged(&report.outputs).map_values(change)
    }
}

/// The resource of each step. The delete ahead of a replacement still has the name from before a move.
fn resources_of(steps: &[Step]) -> impl Iterator<Item = &Urn> {
    let replacements = steps.iter().filter(|step| step.op() == Op::Replace);
    let renamed: HashMap<&Urn, &Urn> =
        replacements.filter_map(|step| Some((step.previous_urn()?, step.urn()))).collect();
    steps.iter().map(move |step| {
        renamed.get(step.urn()).copied().filter(|_| step.op() == Op::DeleteReplaced).unwrap_or(step.urn())
    })
}

fn address_of(urn: &Urn) -> Address {
    urn.name().parse().unwrap_or_else(|_| {
        let step = ResourceStep {
            mode: Mode::Managed,
            type_name: urn.type_name().into(),
            name: urn.name().into(),
            key: InstanceKey::None,
        };
        Address { modules: Vec::new(), resource: Some(step) }
    })
}

fn path_steps(path: &stepwright::Path) -> Value {
    Value::list(path.segments().iter().map_while(|segment| match segment {
        Segment::Key(name) => Some(Value::from(name.clone())),
        Segment::Index(index) => Some(Value::from(*index)),
        _ => None,
    }))
}
