//! Making the state match the world, and reporting drift.

use stepwright::model::Kind;
use stepwright::{Object, Op, Value};

use crate::support::{Fault, given, start};

cases! {
    a_refresh_reads_every_real_object_and_nothing_else:
        start().outside("x1", "{}").up("c:component; p:provider; a key=1 +provider=p; b +get=x1")
        .up("c:component; p:provider; a key=2 +provider=p; b +get=x1").failing("delete a1")
        .refresh().unplanned().changes_nothing()
        .then(|seen| {
            assert_eq!(["read a1", "read a2", "read x1", "read"].map(|call| seen.count(call)), [1, 1, 1, 3]);
            assert_eq!((seen.entries_written, seen.report.has_changes()), (0, false));
        });

    a_destroy_that_refreshes_deletes_only_what_is_there_and_keeps_the_order_around_what_is_gone:
        given("a; b v=a.id; c v=b.id").vanish("b1").run(|stack| stack.destroy().refresh())
        .calls("delete c1 > delete a1").state("");

    what_needed_a_vanished_object_still_goes_before_what_that_needed:
        given("a; b v=a.id; c v=b.id; d v=c.id; e v=d.id").vanish("b1").vanish("c1").refresh().edges("d1->a1, e1->d1")
        .up("").calls("delete e1 > delete d1 > delete a1");

    the_order_around_a_vanished_object_holds_through_groups:
        given("a; first:group a; b +after=first; second:group b; c +after=second").vanish("b1")
        .up("").with(|run| run.refresh()).calls("delete c1 > delete a1").state("");

    the_order_around_a_vanished_object_is_kept_though_another_read_fails:
        given("a; b v=a.id; c v=b.id; d").vanish("b1").refresh().unplanned().failing("read d1").edges("c1->a1");

    a_refresh_takes_what_it_finds_and_shows_it_as_the_worlds_change:
        given("a v=1 +protect; b").outside("a1", r#"{"v":2,"tag":1}"#).refresh()
        .steps("refresh a, refresh b").calls("")
        .then(|seen| {
            let (old, new) = (seen.old("a"), seen.entry("a"));
            assert!(new.object.outputs["v"] == 2.into() && new.options == old.options && new.modified > old.modified);
            assert_eq!(seen.entry("b"), seen.old("b"));
            assert_eq!(seen.diff(Op::Refresh, "a"), "add tag, update v");
            assert_eq!(seen.report.summary(), [(Op::Same, 1), (Op::Update, 1)].into());
            assert!(matches!(&seen.report.drift[..], [drift] if drift.op == Op::Update && drift.diff().len() == 2));
        })
        .up("a v=1 +protect; b").calls("update a1");

    a_refresh_takes_the_inputs_that_a_read_gives:
        given("a:Frank v=1").outside("a1", r#"{"v":2}"#).refresh()
        .then(|seen| assert_eq!(seen.entry("a").inputs["v"], 2.into()));

    a_refresh_takes_a_changed_id:
        given("a").refresh().fault("read a1", Fault::Answer(|object| Object::new("A1", object.outputs))).state("a=A1");

    an_ignored_path_is_left_out_of_a_refreshs_diff_but_stored:
        given("a v=1 +ignore=v").outside("a1", r#"{"v":2}"#).refresh()
        .then(|seen| {
            assert_eq!((&*seen.diff(Op::Refresh, "a"), &seen.entry("a").object.outputs["v"]), ("", &2.into()));
        });

    an_up_whose_steps_all_fail_does_not_count_what_has_vanished_as_deleted:
        given("a").vanish("a1").up("a").with(|run| run.refresh()).unplanned().failing("create a")
        .then(|seen| assert_eq!(seen.report.summary(), [].into()));

    what_has_vanished_leaves_the_state_with_every_edge_to_it:
        given("a +protect; p:provider token=a.id; b v=a.id +provider=p").vanish("a1").refresh()
        .state("b=b1, p").edges("b1->p")
        .then(|seen| assert!(matches!(&seen.report.drift[..], [drift] if drift.op == Op::Delete)))
        .up("a +protect; p:provider token=a.id; b v=a.id +provider=p").calls("create a > update b1");

    an_object_that_is_read_with_an_empty_id_is_gone:
        given("a").refresh().fault("read a1", Fault::Answer(|object| Object::new("", object.outputs))).state("");

    orphans_pass_to_the_nearest_survivor_and_keep_their_urns:
        given("a; b +parent=a; c +parent=b; d +parent=c").vanish("b1").vanish("c1").refresh().edges("d1->a1")
        .then(|seen| assert_eq!(seen.entry("d").urn, seen.old("d").urn));

    a_read_that_fails_keeps_its_entry_and_stops_no_other:
        given("a; b takes=5").vanish("b1").refresh().failing("read a1").state("a=a1");

    a_provider_that_cannot_read_notices_nothing:
        given("a:Blind").vanish("a1").refresh().changes_nothing();

    init_errors_that_a_read_reports_are_stored_until_a_clean_one:
        given("a").refresh().fault("read a1", Fault::Partial).says("warning: a: … never got ready")
        .state("a=a1 unfinished")
        .refresh().state("a=a1");

    an_up_that_refreshes_decides_on_what_it_found:
        given("a; b v=1").vanish("a1").outside("b1", r#"{"v":2}"#).up("a; b v=1").with(|run| run.refresh())
        .steps("refresh a, refresh b > create a, update b").then(|seen| assert_eq!(seen.report.drift.len(), 2));

    a_cancelled_refresh_keeps_the_reads_that_finished:
        given("a; b").vanish("a1").refresh().unplanned().fault("read b1", Fault::Interrupted).cancelled_after(2)
        .then(|seen| assert_eq!((seen.after.named("a").count(), seen.after.named("b").count()), (0, 1)));

    swapping_null_for_empty_is_no_drift:
        given("a").fault("create a", Fault::Answer(|object| object.with("tags", Value::Null)))
        .outside("a1", r#"{"tags":[]}"#).refresh()
        .then(|seen| assert!(seen.report.drift.is_empty() && !seen.report.has_changes()))
        .up("a").steps("same a");

    drift_is_of_owned_and_current_objects_only:
        start().outside("x1", "{}").up("a key=1; b +get=x1").up("a key=2; b +get=x1").failing("delete a1")
        .outside("a1", r#"{"v":1}"#).outside("x1", r#"{"v":1}"#).refresh()
        .then(|seen| {
            assert!(seen.report.drift.is_empty() && seen.entry("b").kind == Kind::External);
            assert_eq!(seen.step(Op::Refresh, "b").effect(), Op::Update);
        });

    drift_names_the_previous_urn_of_a_resource_that_is_renamed:
        given("a").outside("a1", r#"{"v":1}"#).up("b +alias=a").with(|run| run.refresh())
        .then(|seen| {
            let drift = &seen.report.drift[0];
            assert_eq!((&drift.urn, drift.previous_urn.as_ref()), (&seen.entry("b").urn, Some(&seen.old("a").urn)));
        });

    a_targeted_refresh_reads_only_its_targets:
        given("a; b").vanish("a1").vanish("b1").refresh().with(|run| run.target("a")).state("b=b1");
}
