//! The planner, by tables: each row is a state, what a preview found, and what must be decided.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::SystemTime;

use stepwright_model::{Edges, Entry, Key, Kind, Map, Op, Path, Snapshot, Status, Urn, Value};

use super::Owners;
use super::managed::{self, Replacement, Upstream};
use super::*;
use crate::provider::PlanRequest;
use crate::selection::Selection;
use crate::{Diagnostic, Step};

/// Added to an entry's key, it gives that of its successor.
const SUCCESSOR: u64 = 1000;

fn key(name: &str) -> Key {
    Key(name.as_bytes()[0].into())
}

fn name(key: Key) -> char {
    char::from(u8::try_from(key.0).unwrap())
}

/// An entry, from words such as `b key=a after=c protect`. A name is one letter, `INPUT=NAME` is an input
/// that is made from that resource, and words that start with `!` are left for [`Scene`].
fn entry(text: &str) -> Entry {
    let mut words = text.split_whitespace();
    let own = words.next().unwrap();
    let mut entry = Entry::new(key(own), Urn::new("dev", "shop", None, "t:Thing", own).unwrap(), Kind::Managed);
    entry.object.id = own.into();
    for word in words.filter(|word| !word.starts_with('!')) {
        let options = Arc::make_mut(&mut entry.options);
        match word.split_once('=').unwrap_or((word, "")) {
            ("protect", _) => options.protect = true,
            ("retain", _) => options.retain_on_delete = true,
            ("delete-first", setting) => options.delete_before_replace = Some(setting != "false"),
            ("replace-on", path) => options.replace_on_changes.push(Path::key(path)),
            ("group", _) => entry.kind = Kind::Group,
            ("external", _) => entry.kind = Kind::External,
            ("doomed", _) => entry.status = Status::Doomed,
            ("hollow", _) => entry.status = Status::Hollow,
            ("tainted", _) => entry.object.tainted = true,
            ("unfinished", _) => entry.init_errors.push("it never got ready".into()),
            ("after", other) => entry.edges.dependencies.push(key(other)),
            ("with", other) => entry.edges.deleted_with = Some(key(other)),
            (input, "?") => entry.inputs = entry.inputs.with(input, Value::Unknown),
            (input, source) => {
                entry.inputs = entry.inputs.with(input, source);
                entry.edges.input_sources.push((input.into(), key(source)));
                entry.edges.dependencies.push(key(source));
            }
        }
    }
    entry.object.outputs = entry.inputs.clone();
    entry.edges = entry.edges.clone().sorted();
    entry
}

fn statements(text: &str) -> impl Iterator<Item = &str> {
    text.split(';').filter(|it| !it.trim().is_empty())
}

fn snapshot(text: &str) -> Snapshot {
    statements(text).map(entry).collect()
}

fn goal(wanted: &Entry) -> Goal {
    let Entry { urn, inputs, edges, options, .. } = wanted.clone();
    Goal {
        urn,
        inputs,
        edges,
        options,
        secret_parts: Vec::new(),
        transient: Map::new(),
        hints: Map::new(),
        wants_replacing: false,
    }
}

fn subject<'a>(goal: &'a Goal, old: Option<&'a Arc<Entry>>, circumstances: &'a Circumstances) -> Subject<'a> {
    Subject { goal, old, circumstances, fresh_key: Key(SUCCESSOR), now: SystemTime::UNIX_EPOCH }
}

fn joined(items: impl IntoIterator<Item = String>) -> String {
    let mut items: Vec<String> = items.into_iter().collect();
    items.sort();
    items.join(", ")
}

fn described(diagnostic: &Diagnostic) -> String {
    format!("{} {}", diagnostic.code.name(), diagnostic.urn.as_ref().unwrap().name())
}

/// Decides as a worker does. The provider replaces for `key`, and deletes first if there is a `unique`.
fn decide(old: &str, wanted: &str, circumstances: &Circumstances, upstream: Upstream) -> String {
    let (old, goal) = (statements(old).map(|it| Arc::new(entry(it))).next(), goal(&entry(wanted)));
    let subject = subject(&goal, old.as_ref(), circumstances);
    let plan = |prior: Option<&Entry>| {
        let mut request = PlanRequest::new(goal.urn.clone(), goal.inputs.clone());
        request.prior = prior.map(|it| it.object.clone());
        request.prior_inputs = prior.map(|it| it.inputs.clone()).unwrap_or_default();
        request.by_inputs_replacing(&["key", "unique"])
    };
    let Some(old) = &old else { return summary(&managed::create(&subject, plan(None))) };
    let cause = managed::cause_without_asking(&subject, old, None)
        .or_else(|| managed::cause_in_plan(&subject, old, &plan(Some(old)), upstream));
    let Some(cause) = &cause else { return summary(&managed::change_in_place(&subject, old, old, plan(Some(old)))) };
    let (planned, provider_deletes_first) = (plan(None), goal.inputs.contains("unique"));
    let replacement = Replacement { old, prior: old, cause, caused_by: Vec::new(), planned, provider_deletes_first };
    summary(&managed::replace(&subject, replacement))
}

fn summary(decision: &Decision) -> String {
    let action = match &decision.action {
        Action::Record { changes, .. } if changes.is_empty() => "nothing",
        Action::Record { .. } => "store",
        Action::Create { replaces: Some(_), .. } if decision.expected.as_ref().unwrap().delete_first => "delete first",
        Action::Create { entry, .. } if entry.key == Key(SUCCESSOR) => "create",
        Action::Create { .. } => "create under the old key",
        Action::Update { .. } => "update",
        Action::Refuse(refusal) if refusal.rests_on_unknown => "refuse for now",
        Action::Refuse(_) => "refuse",
        Action::HoldBack(_) => "hold back",
    };
    format!("{action}: {}", decision.steps.iter().map(Step::op).map(Op::name).collect::<Vec<_>>().join(" "))
}

#[test]
fn one_resource_is_decided_from_its_entry_and_its_providers_plan() {
    for (old, wanted, expected) in [
        ("", "a v=x", "create: create"),
        ("a v=x", "a v=x", "nothing: same"),
        ("a v=x", "a v=x protect", "store: same"),
        ("a v=x protect", "a v=y protect", "update: update"),
        ("a unfinished", "a", "update: update"),
        ("a key=x", "a key=y", "create: create-replacement replace"),
        ("a v=x", "a v=y replace-on=v", "create: create-replacement replace"),
        ("a v=x", "a v=y replace-on=w", "update: update"),
        ("a tainted", "a", "create: create-replacement replace"),
        ("a unique=x", "a unique=y", "delete first: create-replacement replace"),
        ("a key=x", "a key=y delete-first", "delete first: create-replacement replace"),
        ("a unique=x", "a unique=y delete-first=false", "create: create-replacement replace"),
        ("a hollow", "a protect", "create under the old key: replace create-replacement"),
        ("a external", "a unique=x protect", "create: create-replacement replace"),
        ("a key=x", "a key=y protect", "refuse: replace"),
        ("a key=x", "a key=? protect", "refuse for now: replace"),
        ("a key=x", "a key=y v=? protect", "refuse: replace"),
        ("a key=x protect", "a key=y", "create: create-replacement replace"),
    ] {
        assert_eq!(decide(old, wanted, &Circumstances::default(), Upstream::default()), expected, "{old} to {wanted}");
    }
}

#[test]
fn the_rest_of_the_run_has_a_say_in_a_replacement() {
    let (usual, alone) = (Circumstances::default(), Upstream::default());
    let asked = Circumstances { replacement_is_asked_for: true, ..usual.clone() };
    let create_first = Circumstances { create_first: true, ..asked.clone() };
    let pinned = Circumstances { is_pinned: true, ..asked.clone() };
    for (text, circumstances, upstream, expected) in [
        ("a", &asked, alone, "create"),
        ("a protect", &asked, alone, "refuse"),
        ("a unique=x", &create_first, alone, "create"),
        ("a unique=x delete-first", &create_first, alone, "delete first"),
        ("a unique=x", &pinned, alone, "hold back"),
        ("a", &pinned, alone, "create"),
        ("a", &usual, Upstream { container_is_replaced: true, ..alone }, "create"),
        ("a protect", &usual, Upstream { trigger_has_changed: true, ..alone }, "refuse for now"),
    ] {
        assert_eq!(decide(text, text, circumstances, upstream).split(':').next(), Some(expected), "{text}");
    }
}

/// The facts at the end of a preview. In its program, `!create-first` and `!delete-first` say that the
/// provider replaces a resource for its `key`, and in which order it would; `!failed` says that it failed.
struct Scene {
    registrations: Registrations,
    imagined: Snapshot,
    expected: HashMap<Urn, Box<Expected>>,
    owners: Owners,
    none: HashSet<Key>,
}

impl Scene {
    fn new(stored: &str, program: &str, targets: &str) -> Scene {
        let (base, mut expected, mut keys) = (snapshot(stored), HashMap::new(), Vec::<(Key, Key)>::new());
        let selection = Selection {
            selected: None,
            targets: targets.split_whitespace().map(Into::into).collect(),
            ..Default::default()
        };
        let (mut registrations, mut imagined) = (Registrations::new(base.clone(), &selection), base.clone());
        for (serial, text) in statements(program).enumerate() {
            let (mut wanted, is_replaced) = (entry(text), text.contains("!create") || text.contains("!delete"));
            let serial_of = |target: Key| keys.iter().position(|(old, _)| *old == target).unwrap();
            let mut needs: Vec<Serial> = wanted.edges.targets().map(serial_of).collect();
            needs.sort_unstable();
            let (goal, old, circumstances) = (goal(&wanted), base.get(wanted.key), Circumstances::default());
            let role = if wanted.kind == Kind::Group { Role::Group } else { Role::Managed };
            let (urn, options) = (&goal.urn, &goal.options);
            registrations.add(&Declared {
                urn,
                aliases: &[],
                role,
                needs: &needs,
                replaced_with: &[],
                parent: None,
                options,
                is_read_without_target: false,
            });
            let has_failed = text.contains("!failed");
            let status = if has_failed { RegistrationStatus::Failed(None) } else { RegistrationStatus::Succeeded };
            registrations.finish(serial, status);

            let op = if is_replaced { Op::Replace } else { Op::Same };
            let mut promise = Expected::new(op, &subject(&goal, old, &circumstances), goal.inputs.clone());
            promise.forcing = Some(vec![Path::key("key")]);
            promise.delete_first = options.delete_before_replace.unwrap_or(text.contains("!delete-first"));
            expected.insert(urn.clone(), Box::new(promise));

            // A preview imagines every replacement create-first, and its users moved on to the successor.
            let now = |target: &mut Key| *target = keys[serial_of(*target)].1;
            let Edges { dependencies, input_sources, deleted_with, .. } = &mut wanted.edges;
            let sources = input_sources.iter_mut().map(|(_, source)| source);
            dependencies.iter_mut().chain(sources).chain(deleted_with).for_each(now);
            keys.push((wanted.key, Key(wanted.key.0 + if is_replaced { SUCCESSOR } else { 0 })));
            if let Some(old) = old.filter(|_| is_replaced) {
                let mut doomed = Entry::clone(old);
                doomed.status = Status::Doomed;
                imagined.put(doomed);
            }
            if !has_failed && registrations.get(serial).standing.selected {
                wanted.key = keys[serial].1;
                imagined.put(wanted);
            }
        }
        registrations.is_whole = true;
        Scene { registrations, imagined, expected, owners: Owners::default(), none: HashSet::new() }
    }

    fn ending(&self) -> WalkEnd<'_> {
        let Scene { registrations, imagined, owners, none, .. } = self;
        WalkEnd {
            snapshot: imagined,
            registrations,
            owners,
            held_to: None,
            is_up: true,
            may_declare_more: false,
            gone: none,
            tried: none,
        }
    }

    /// What is deleted first, which member of a cascade takes which user, and what the user is told.
    fn cascades(&self) -> [String; 3] {
        let (plan, findings) = plan_deletes(&Forecast {
            end: self.ending(),
            expected: &self.expected,
            declared_at_once: true,
            known_delete_first: &[],
            forcing_inputs: HashMap::new(),
        });
        let refusals = findings.refusals.iter().map(|(refusal, _)| refusal).chain(&findings.departures.refusals);
        [
            joined(plan.orders.keys().filter(|it| plan.is_deleted_first(**it)).map(|it| name(*it).into())),
            joined(plan.takes.iter().map(|(member, user)| format!("{} takes {}", name(*member), name(*user)))),
            joined(refusals.chain(&findings.warnings).map(described)),
        ]
    }
}

#[test]
fn a_cascade_takes_what_cannot_outlive_its_root() {
    for (stored, program, expected) in [
        ("a; b key=a", "a !create-first; b key=a !create-first", ["", "", ""]),
        ("a; b key=a", "a !delete-first; b key=a !create-first", ["a, b", "a takes b", ""]),
        ("a; b v=a", "a !delete-first; b v=a", ["a", "", ""]),
        ("a; b after=a", "a !delete-first; b after=a !create-first", ["a", "", ""]),
        ("a; b after=a", "a !delete-first; b after=a !delete-first", ["a, b", "a takes b", ""]),
        ("a; b with=a", "a !delete-first; b with=a !create-first", ["a, b", "a takes b", ""]),
        ("a; b after=a", "a !delete-first", ["a", "a takes b", ""]),
        ("a; b key=a", "a !delete-first; b !create-first", ["a", "a takes b", ""]),
        ("a; g group after=a; b after=g", "a !delete-first", ["a", "a takes g, g takes b", ""]),
        (
            "a; b key=a; c key=b",
            "a !delete-first; b key=a !create-first; c key=b !create-first",
            ["a, b, c", "a takes b, b takes c", ""],
        ),
        ("a; b key=a", "a !delete-first; b key=a delete-first=false !create-first", ["", "", ""]),
        (
            "a; b key=a",
            "a delete-first !delete-first; b key=a delete-first=false !create-first",
            ["a, b", "a takes b", "create-first-not-kept b"],
        ),
        ("a; b key=a", "a !delete-first; b key=a !failed", ["a", "", "held-back a"]),
    ] {
        assert_eq!(Scene::new(stored, program, "").cascades(), expected, "{stored} to {program}");
    }
}

#[test]
fn a_cascade_takes_nothing_that_is_protected_or_not_targeted() {
    for (stored, program, targets, told) in [
        ("a; b key=a protect", "a !delete-first", "", "protected b"),
        ("a; b with=a", "a !delete-first; b with=a", "a", "cannot-delete-first a"),
        ("a; b key=a", "a !delete-first; b key=a", "a", "deleted-while-used b"),
    ] {
        let [_, takes, said] = Scene::new(stored, program, targets).cascades();
        assert!(takes.is_empty() && said.contains(told), "{stored} to {program}: {takes}; {said}");
    }
}

#[test]
fn the_final_deletes_take_what_has_left_and_nothing_that_is_still_needed() {
    for (stored, program, targets, expected) in [
        ("a; b", "a", "", "delete b"),
        ("a", "a !create-first", "", "delete-replaced a"),
        ("a external; b hollow", "", "", "discard a, remove-pending-replace b"),
        ("a; b protect", "", "", "delete a, protected b"),
        ("a; b protect", "", "a", "delete a"),
        ("a doomed protect", "", "", "delete-replaced a"),
        ("a; b after=a", "b !failed", "", "kept a"),
        ("a; b after=a; c after=b", "c !failed", "", "kept a, kept b"),
        ("a; g group after=a; b after=g", "b !failed", "", "kept a"),
        ("a; b after=a", "", "a", "kept a, not-targeted a"),
        ("a; g group after=a; b after=g", "", "a", "kept a, not-targeted a"),
        ("a; b after=a", "a !create-first; b after=a", "a", "kept a"),
    ] {
        let found = departures(Scene::new(stored, program, targets).ending());
        let deletions = found.deletions.iter().map(|it| format!("{} {}", it.op(), it.entry.urn.name()));
        let told = found.refusals.iter().chain(&found.kept).map(described);
        assert_eq!(joined(deletions.chain(told)), expected, "{stored} to {program}");
    }
}

#[test]
fn nothing_has_left_a_program_that_did_not_reach_its_end() {
    let mut scene = Scene::new("a; b protect", "", "");
    scene.registrations.is_whole = false;
    let found = departures(scene.ending());
    assert!(found.deletions.is_empty() && found.refusals.is_empty());
}

#[test]
fn a_delete_waits_for_its_own_users_and_takes_its_contents() {
    // A call is named by the objects that it takes, and `b<a` means that `a` waits for `b`.
    for (stored, calls, waits) in [
        ("a; b", "a, b", ""),
        ("a; b after=a; c v=b", "a, b, c", "b<a, c<b"),
        ("a; g group after=a; b after=g", "a, b, g", "b<g, g<a"),
        ("a; b with=a; c with=b", "bca", "b<a, c<b"),
        ("a retain; b with=a", "a, b", "b<a"),
        ("a; u; b with=a after=u", "ba, u", "a<u, b<a, b<u"),
        // `b` would last until `a` is gone, and so outlive `u`, which must go before `a`.
        ("a; u after=a; b with=a after=u", "a, b, u", "b<a, b<u, u<a"),
    ] {
        let stored = snapshot(stored);
        let graph = DeletionGraph::new(stored.entries().map(Deletion::of).collect(), &stored, |_| None);
        let at = |place: usize| name(graph.nodes[place].entry.key);
        let work = graph.nodes.iter().filter_map(|node| node.work.as_ref());
        assert_eq!(joined(work.map(|it| it.all().map(|it| name(it.entry.key)).collect())), calls);
        let described = |(place, first): &(usize, Predecessor)| match first {
            Predecessor::Place(first) => format!("{}<{}", at(*first), at(*place)),
            Predecessor::Earlier(_) => panic!("no delete was started before"),
        };
        assert_eq!(joined(graph.waits.iter().map(described)), waits);
    }
}

#[test]
fn a_delete_waits_for_an_earlier_one_only_if_that_object_still_uses_it() {
    let stored = snapshot("a; b after=a");
    for (now, expected) in [("b after=a", vec![(0, Predecessor::Earlier(key("b")))]), ("b", vec![])] {
        let deletions = vec![Deletion::of(stored.get(key("a")).unwrap())];
        assert_eq!(DeletionGraph::new(deletions, &stored, |_| Some(Arc::new(entry(now)))).waits, expected);
    }
}

#[test]
fn widened_edges_keep_the_old_roles_and_reach_all_that_either_did() {
    for (old, new, expected) in [
        ("z v=a", "z v=a", "z v=a"),
        ("z v=b", "z w=a", "z v=b w=a"),
        ("z v=a", "z v=b", "z v=a v=b"),
        ("z with=a", "z with=b", "z with=a after=b"),
        ("z with=a", "z after=a", "z with=a"),
        ("z after=a", "z", "z after=a"),
    ] {
        assert_eq!(widened(&entry(old).edges, &entry(new).edges), entry(expected).edges, "{old} to {new}");
    }
}
