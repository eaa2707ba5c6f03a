//! Changing the state by hand, moving it, and its history.

use stepwright::model::{Entry, Key, Kind};
use stepwright::{ErrorKind, Map, Op, Snapshot, Value};

use crate::support::{Fault, Rig, given, script, state_of};

cases! {
    what_needed_a_forgotten_resource_still_goes_before_what_that_needed:
        given("a; b v=a.id; c v=b.id").edit(|stack| stack.forget_despite_dependents("b"))
        .destroy().calls("delete c1 > delete a1");

    removing_forgets_an_object_and_deletes_nothing:
        given("a; b v=a.id").edit(|stack| stack.forget("b")).calls("").state("a=a1").objects("a1, b1");

    removing_is_refused_for_what_is_needed_protected_or_unknown:
        given("a; b v=a.id +protect")
        .edit(|stack| stack.forget("a")).refused("needed by b").changes_nothing()
        .edit(|stack| stack.forget("default")).refused("needed by").changes_nothing()
        .edit(|stack| stack.forget("b")).refused("protected").changes_nothing()
        .edit(|stack| stack.forget("c")).refused("no resource named c").changes_nothing();

    removing_forgets_replaced_objects_before_the_current_one:
        given("a key=1").up("a key=2").failing("delete a1").edit(|stack| stack.forget("a")).state("a=a2");

    a_name_that_two_resources_have_needs_the_urn:
        given("a; a:Safe").edit(|stack| stack.forget("a")).refused("give the URN")
        .edit(|stack| stack.forget("urn:pulumi:dev::shop::t:Safe::a"))
        .then(|seen| assert_eq!(seen.entry("a").urn.type_name(), "t:Thing"));

    renaming_keeps_the_edges_and_refuses_a_name_in_use:
        given("a; b v=a.id").edit(|stack| stack.rename("a", "b")).refused("already has").changes_nothing()
        .edit(|stack| stack.rename("a", "")).refused("empty").changes_nothing()
        .edit(|stack| stack.rename("a", "c")).up("c; b v=c.id").changes_nothing();

    unprotecting_allows_a_delete:
        given("a +protect").edit(|stack| stack.unprotect("a")).destroy().calls("delete a1");
}

#[tokio::test(start_paused = true)]
async fn state_that_is_not_whole_is_refused_with_the_entry_named_until_it_is_repaired() {
    let rig = Rig::new();
    rig.up("first; second v=first.id").await;
    let key = rig.stack.snapshot().await.unwrap().named("first").next().unwrap().key;
    rig.store.write(Vec::new(), vec![format!("s/e/{:016x}", key.0)]).await;
    let rows = rig.store.rows().await;
    let error = rig.stack.destroy().await.unwrap_err();
    assert!(error.kind() == ErrorKind::Corrupt && error.to_string().contains("::second depends on"), "{error:?}");
    assert_eq!(rig.store.rows().await, rows);
    rig.stack.repair().await.unwrap();
    assert_eq!(rig.state().await, ["second=second1"]);
}

#[tokio::test(start_paused = true)]
async fn history_says_who_ran_what_and_what_changed() {
    let rig = Rig::new();
    rig.up("a v=1 w=1; b").await;
    rig.stack.preview(&script("")).await.unwrap();
    rig.world.fault("delete b1", 1, Fault::Fail);
    rig.reopened(|engine| engine.actor("another")).up(&script("a v=2 w=1")).await.unwrap_err();
    rig.stack.rename("a", "c").await.unwrap();

    let history = rig.stack.history().await.unwrap();
    let runs: Vec<_> =
        history.iter().map(|run| (run.number, &*run.command, &*run.actor, run.error.is_some())).collect();
    assert_eq!(runs, [(1, "up", "tester", false), (2, "up", "another", true), (3, "state rename", "tester", false)]);
    assert!(history.iter().all(|run| run.ended >= Some(run.started)));
    let [change] = &history[1].changes[..] else { panic!("{:?}", history[1]) };
    assert_eq!(
        (change.op, change.urn.name(), &change.properties[..]),
        (Op::Update, "a", &["out", "v"].map(String::from)[..])
    );
    assert!(history[2].note.as_ref().unwrap().contains("renamed a to c"));
}

#[tokio::test(start_paused = true)]
async fn an_export_moves_a_stack_whole() {
    let from = Rig::new();
    from.up("c:component; a key=1 v=secret:x +parent=c; b v=a.id +protect; export x=a.v").await;
    from.world.fault("create d", 1, Fault::Unconfirmed);
    let program = script("c:component; a key=2 v=secret:x +parent=c; b v=a.id +protect; d:Safe; export x=a.v");
    from.stack.up(&program).await.unwrap_err();
    let history = format!("{:?}", from.stack.history().await.unwrap());
    for export in [from.stack.export().await, from.stack.export_with_secrets_shown().await] {
        let to = Rig::new();
        to.world.facts().objects = from.world.facts().objects.clone();
        to.stack.restore(format!("\u{feff}{}", export.unwrap().replace('\n', "\r\n"))).await.unwrap();
        assert_eq!(to.stack.snapshot().await.unwrap(), from.stack.snapshot().await.unwrap());
        assert_eq!(format!("{:?}", &to.stack.history().await.unwrap()[..2]), history);
        to.stack.up(&program).await.unwrap();
        assert_eq!(to.world.calls("create d")[0].idempotency_key, from.world.calls("create d")[0].idempotency_key);
    }
}

#[tokio::test(start_paused = true)]
async fn restoring_overwrites_only_on_request_and_moves_resources_to_their_new_stack() {
    let rig = Rig::new();
    let other = rig.sibling("other");
    other.up(&script("a; b v=a.id")).await.unwrap();
    rig.up("c; d; e").await;
    let export = other.export().await.unwrap();
    assert_eq!(rig.stack.restore(&export).await.unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(rig.state().await, ["c=c1", "d=d1", "e=e1"]);
    rig.stack.restore(&export).overwrite().await.unwrap();
    assert!(!rig.up("a; b v=a.id").await.has_changes());
    assert_eq!(state_of(&other.snapshot().await.unwrap()), rig.state().await);
}

#[tokio::test(start_paused = true)]
async fn a_copy_of_a_stack_shares_no_idempotency_key_with_its_original() {
    let rig = Rig::new();
    rig.up("a").await;
    let copy = rig.sibling("copy");
    copy.restore(rig.stack.export().await.unwrap()).await.unwrap();
    rig.stack.refresh().await.unwrap();
    for stack in [&rig.stack, &copy] {
        stack.up(&script("a; b:Safe")).await.unwrap();
    }
    assert_eq!(rig.world.ids(), ["a1", "b1", "b2"]);
}

#[tokio::test(start_paused = true)]
async fn state_that_is_not_whole_is_not_restored() {
    let rig = Rig::new();
    let orphan = Entry::new(Key(1), "urn:pulumi:dev::shop::t:Thing::a".parse().unwrap(), Kind::Managed);
    let error = rig.stack.restore_snapshot(Snapshot::from_iter([orphan])).await.unwrap_err();
    assert!(error.to_string().contains("has no provider"), "{error}");
    let mut deep = Snapshot::default();
    deep.outputs = Map::from([("deep", (0..200).fold(Value::Null, |inner, _| [inner].into()))]);
    assert_eq!(rig.stack.restore_snapshot(deep).await.unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(rig.stack.restore("{\"format\":1").await.unwrap_err().kind(), ErrorKind::Corrupt);
    assert_eq!(rig.store.rows().await, []);
}

#[tokio::test(start_paused = true)]
async fn an_export_lists_each_entry_after_those_that_it_needs() {
    let rig = Rig::new();
    rig.up("older").await;
    rig.up("newer; older +after=newer").await;
    let export = rig.stack.export().await.unwrap();
    let places = ["::default\"", "::newer\"", "::older\""].map(|name| export.find(name).unwrap());
    assert!(places.is_sorted(), "{export}");
}
