use proptest::collection::vec;
use proptest::prelude::*;
use stepwright_model::{Entry, Intent, Key, Kind, Map, Pending, Snapshot, Status, Urn, Value};

use crate::samples::seeded;

fn entry(key: u64, kind: Kind, dependencies: impl IntoIterator<Item = u64>) -> Entry {
    let type_name = if kind == Kind::Provider { "pulumi:providers:t" } else { "t:Thing" };
    let mut entry = Entry::new(Key(key), Urn::new("dev", "p", None, type_name, &format!("r{key}")).unwrap(), kind);
    entry.edges.provider = kind.is_real().then_some(Key(0));
    entry.edges.dependencies = dependencies.into_iter().map(Key).collect();
    entry
}

/// A provider, an object, and a second object that depends on the first and is changed by `change`.
fn snapshot(change: impl FnOnce(&mut Entry)) -> Snapshot {
    let mut last = entry(2, Kind::Managed, [1]);
    change(&mut last);
    Snapshot::from_iter([entry(0, Kind::Provider, []), entry(1, Kind::Managed, []), last])
}

#[test]
fn each_break_of_integrity_is_refused_with_its_entry() {
    let unknown = || Map::new().with("a", [Value::Unknown]);
    let refused = |problem: &str, change: &dyn Fn(&mut Entry)| {
        let message = snapshot(change).check().unwrap_err().to_string();
        assert!(message.contains("::r2 ") && message.contains(problem), "{message}");
    };
    assert_eq!(snapshot(|_| {}).check(), Ok(()));
    refused("not in the state", &|it| it.edges.parent = Some(Key(9)));
    refused("not in the state", &|it| it.edges.input_sources.push(("a".into(), Key(9))));
    refused("no provider", &|it| it.edges.provider = None);
    refused("not one", &|it| it.edges.provider = Some(Key(1)));
    refused("its kind", &|it| it.kind = Kind::Provider);
    refused("with an id", &|it| (it.kind, it.object.id) = (Kind::Component, "id".into()));
    refused("its status", &|it| it.status = Status::Creating);
    refused("its status", &|it| it.pending = Some(Pending::new(Intent::Create, 1)));
    refused("not known", &|it| it.inputs = unknown());
    refused("not known", &|it| it.object.outputs = unknown());
    refused("not known", &|it| it.object.private = unknown());
    refused("cycle", &|it| it.edges.deleted_with = Some(Key(2)));
}

#[test]
fn a_urn_has_one_current_entry_beside_any_that_are_coming_or_going() {
    for (status, whole) in
        [(Status::Live, false), (Status::Hollow, false), (Status::Doomed, true), (Status::Creating, true)]
    {
        let twins = snapshot(|it| {
            (it.urn, it.status) = (it.urn.renamed("r1").unwrap(), status);
            it.pending = (status == Status::Creating).then(|| Pending::new(Intent::Create, 1));
        });
        assert_eq!((twins.check().is_ok(), twins.named("r1").count()), (whole, 2), "{status:?}");
    }
}

#[test]
fn a_removed_entrys_children_pass_to_its_parent() {
    let child = |key| {
        let mut entry = entry(key, Kind::Component, []);
        entry.edges.parent = key.checked_sub(1).map(Key);
        entry
    };
    let mut snapshot: Snapshot = (0..3).map(child).collect();
    assert_eq!((snapshot.remove(Key(1)), snapshot.remove(Key(1))), (vec![Key(2)], vec![]));
    assert_eq!(snapshot.get(Key(2)).unwrap().edges.parent, Some(Key(0)));
}

#[test]
fn a_long_chain_sorts_and_a_cycle_in_it_leaves_out_what_is_behind() {
    let link = |key| entry(key, Kind::Component, (key < 9_999).then_some(key + 1));
    let mut chain: Snapshot = (0..10_000).map(link).collect();
    assert!(chain.sorted().iter().map(|entry| entry.key.0).eq((0..10_000).rev()));
    chain.put(entry(9_000, Kind::Component, [8_999]));
    assert_eq!(chain.sorted().len(), 999);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_puts_and_removals_leave_a_whole_snapshot_that_sorts(
        changes in vec((0..8_u64, vec(0..8_u64, 0..4), proptest::bool::weighted(0.3)), 0..24),
    ) {
        let mut snapshot = Snapshot::default();
        for (key, targets, remove) in changes {
            if remove {
                let users: Vec<_> = snapshot.users(Key(key)).collect();
                prop_assert_eq!(snapshot.remove(Key(key)), users);
            } else {
                let targets = targets.into_iter().filter(|&target| target > key && snapshot.get(Key(target)).is_some());
                let mut entry = entry(key, Kind::Component, targets);
                entry.edges.parent = entry.edges.dependencies.pop();
                snapshot.put(entry);
            }
            prop_assert_eq!(snapshot.check(), Ok(()));
            prop_assert_eq!(&snapshot.entries().cloned().collect::<Snapshot>(), &snapshot);
        }
        let sorted = snapshot.sorted();
        for (place, entry) in sorted.iter().enumerate() {
            prop_assert!(entry.edges.targets().all(|target| sorted[..place].iter().any(|it| it.key == target)));
        }
    }
}
