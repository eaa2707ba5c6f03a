//! Objects that exist already: reading them, and taking them in.

use std::sync::atomic::{AtomicU32, Ordering};

use stepwright::provider::ImportRequest;
use stepwright::{Import, Map, Object, Op, Value};

use crate::support::{Case, Fault, given, start};

fn with_two_objects() -> Case {
    start().outside("x1", r#"{"v":1}"#).outside("x2", r#"{"v":2}"#)
}

fn without_id(object: Object) -> Object {
    Object::new(Value::Null, object.outputs)
}

/// Gives another output each time, as the import of a password does for its hash.
fn freshly_salted(object: Object) -> Object {
    static SALT: AtomicU32 = AtomicU32::new(0);
    object.with("out", format!("hash-{}", SALT.fetch_add(1, Ordering::Relaxed)))
}

const REPLACED_AND_IMPORTED: &str = "a key=2; p:provider timeout=5; b key=1 +provider=p +import=a1";

cases! {
    an_import_that_fails_keeps_the_object_that_it_may_mean:
        given("a v=1").up("b v=1 +import=a1").unplanned().with(|run| run.continue_on_error())
        .failing("import a1").fails("b: ").deletes_nothing();

    a_resource_that_imports_its_own_id_is_made_again_by_a_delete_first_replacement:
        given("a unique=1").up("a unique=2 +import=a1").calls("delete a1 > create a").state("a=a2")
        .up("a unique=2 +import=a1").calls("");

    a_resource_that_imports_its_own_id_is_made_again_after_a_cascade:
        given("a unique=1; b key=a.id").up("a unique=2; b key=a.id +import=b1")
        .calls("delete b1 > delete a1 > create a > create b").state("a=a2, b=b2");

    an_object_that_was_retained_for_a_replacement_that_failed_can_be_imported_again:
        given("a unique=1 +retain").up("a unique=2 +retain").failing("create a").state("a hollow")
        .up("a unique=1 +import=a1").calls("").state("a=a1");

    a_read_stores_an_external_entry_that_is_discarded_with_no_call:
        with_two_objects().up("a +get=x1; b v=a.v").steps("read a > create b").state("a=x1 external, b=b1")
        .then(|seen| assert_eq!(seen.entry("b").inputs["v"], 1.into()))
        .up("").steps("delete b > discard a").calls("delete b1");

    reading_what_does_not_exist_is_an_error:
        start().up("a +get=x1").refused("a: … x1").state("");

    reading_an_empty_id_is_an_error:
        start().up(r#"a +get="""#).refused("a: … id").state("");

    a_read_by_an_id_that_is_not_known_yet_waits_for_the_real_run:
        start().up("a; b +get=a.id; c v=b.out").steps("create a > read b > create c")
        .then(|seen| assert_eq!(seen.count("import"), 1));

    a_read_counts_and_moves_the_time_only_if_something_changed:
        with_two_objects().up("a +get=x1")
        .then(|seen| assert_eq!((seen.entry("a").created, seen.entry("a").modified), (None, None)))
        .up("a +get=x1").changes_nothing().then(|seen| assert_eq!(seen.report.summary(), [(Op::Same, 1)].into()))
        .outside("x1", r#"{"v":5}"#).up("a +get=x1")
        .then(|seen| assert!(seen.entry("a").modified.is_some() && seen.report.summary() == [(Op::Read, 1)].into()));

    reading_an_owned_object_gives_it_up:
        start().up("a").up("a +get=a1").steps("read a").calls("").state("a=a1 external")
        .then(|seen| assert_eq!(seen.entry("a").created, seen.old("a").created))
        .destroy().objects("a1");

    reading_another_object_in_place_of_an_owned_one_deletes_that_last:
        with_two_objects().up("a").up("a +get=x1").failing("delete a1").state("a=a1 doomed, a=x1 external")
        .steps("read-replacement a > replace a > delete-replaced a failed")
        .up("a +get=x1").calls("delete a1");

    protection_refuses_to_read_another_object_in_place_of_an_owned_one:
        with_two_objects().up("a +protect").up("a +get=x1 +protect").refused("protect").changes_nothing();

    a_read_that_fails_partway_is_stored_and_fails:
        with_two_objects().up("a +get=x1").fault("import x1", Fault::Partial).fails("never got ready")
        .state("a=x1 external unfinished");

    owning_what_was_read_creates_a_new_object_and_discards_the_old:
        with_two_objects().up("a +get=x1").up("a v=1")
        .steps("create-replacement a > replace a > discard-replaced a").calls("create a").state("a=a1");

    an_import_that_matches_is_one_step:
        with_two_objects().up("a v=1 +import=x1").steps("import a").calls("").state("a=x1")
        .then(|seen| {
            let a = seen.entry("a");
            assert!(a.created.is_some() && a.created == a.modified && a.inputs == Map::from([("v", 1)]));
        });

    an_import_reads_by_the_id_and_none_of_the_programs_properties:
        with_two_objects().up("a v=1 __code=x +import=x1").unplanned()
        .then(|seen| assert_eq!(seen.request::<ImportRequest>("import x1").hints, Map::from([("__code", "x")])));

    an_import_that_differs_is_followed_by_an_update:
        with_two_objects().up("a v=5 +import=x1").steps("import a > update a").calls("update x1");

    an_import_that_differs_only_where_ignored_is_not_updated:
        with_two_objects().up("a v=5 +import=x1 +ignore=v").steps("import a").calls("");

    an_import_that_would_need_replacing_is_refused:
        with_two_objects().up("a v=1 key=1 +import=x1").refused("replac").calls("").state("");

    importing_what_does_not_exist_is_an_error:
        start().up("a +import=x1").refused("a: … x1").state("");

    an_import_that_gives_no_inputs_is_an_error:
        start().outside("x1", r#"{"opaque":true}"#).up("a +import=x1").refused("inputs").state("");

    an_import_over_an_owned_object_deletes_that_last:
        with_two_objects().up("a").up("a v=1 +import=x1")
        .steps("import-replacement a > replace a > delete-replaced a").calls("delete a1").state("a=x1");

    an_import_of_another_id_replaces_the_first:
        with_two_objects().up("a v=1 +import=x1").up("a v=2 +import=x2").calls("delete x1").state("a=x2");

    an_import_over_an_external_entry_discards_that:
        with_two_objects().up("a +get=x1").up("a v=1 +import=x1")
        .steps("import-replacement a > replace a > discard-replaced a").calls("").state("a=x1");

    protection_refuses_an_import_over_an_owned_object:
        with_two_objects().up("a +protect").up("a v=1 +import=x1 +protect").refused("protect").changes_nothing();

    once_imported_the_option_has_no_effect_however_the_id_is_spelt:
        with_two_objects().up("a v=1 +import=X1").state("a=x1")
        .up("a v=1 +import=X1").steps("same a").then(|seen| assert_eq!(seen.count("import"), 0))
        .up("a v=1 key=1 +import=X1").calls("create a > delete x1")
        .up("a v=1 key=1 +import=X1").steps("same a")
        .up("a v=1 key=1").steps("same a").calls("");

    importing_the_object_that_the_entry_holds_changes_nothing_real:
        start().up("a v=1").up("a v=1 +import=a1").steps("same a").calls("")
        .up("a v=1 +import=A1").calls("").state("a=a1").objects("a1");

    importing_an_object_that_left_the_program_takes_its_entry_over:
        start().up("a v=1").up("b v=1 +import=a1").calls("").state("b=a1").objects("a1");

    importing_a_doomed_object_saves_it:
        start().up("a key=1").up("a key=2").failing("delete a1")
        .up("a key=2; b key=1 +import=a1").calls("").state("a=a2, b=a1");

    an_import_that_comes_before_the_owners_declaration_loses_nothing:
        start().up("a v=1").up("b v=1 +import=a1; await b; a v=1").refused("both claim").calls("").objects("a1");

    two_imports_may_not_take_one_object:
        with_two_objects().up("a v=1 +import=x1; b v=1 +import=X1").refused("already belongs").state("a=x1");

    an_object_is_never_owned_twice:
        start().up("a v=1").up("a v=1; b v=1 +import=a1").refused("already belongs to a").objects("a1")
        .then(|seen| assert_eq!(seen.after.entries().filter(|entry| entry.object.id == "a1".into()).count(), 1));

    the_import_command_stores_the_inputs_that_it_reads_and_deletes_nothing:
        with_two_objects().up("b").run(|stack| stack.import(Import::new("t:Thing", "a", "x1")))
        .steps("import a").calls("").state("a=x1, b=b1")
        .then(|seen| assert_eq!(seen.step(Op::Import, "a").after(), &Map::from([("v", 1)])))
        .up("a v=1; b").steps("same a, same b");

    the_import_command_keeps_the_chosen_inputs_though_the_id_is_respelt:
        start().outside("x1", r#"{"v":1,"w":2}"#)
        .run(|stack| stack.import(Import::new("t:Thing", "a", "X1").properties(["w"])))
        .then(|seen| assert_eq!(seen.entry("a").inputs, Map::from([("w", 2)])));

    the_import_command_refuses_a_name_in_use:
        with_two_objects().up("a").run(|stack| stack.import(Import::new("t:Thing", "a", "x1")))
        .refused("already").changes_nothing();

    the_import_command_refuses_an_unknown_parent:
        with_two_objects().run(|stack| stack.import(Import::new("t:Thing", "a", "x1").parent("c")))
        .refused("no resource named c").changes_nothing();

    the_import_command_only_warns_of_inputs_that_fail_their_check:
        start().outside("x1", r#"{"bad":1}"#).run(|stack| stack.import(Import::new("t:Thing", "a", "x1")))
        .says("warning: a: … this is not allowed").state("a=x1");

    the_import_command_makes_an_empty_component_for_others_to_belong_to:
        with_two_objects().run(|stack| stack.import(Import::component("my:Group", "c"))).state("c")
        .run(|stack| stack.import(Import::new("t:Thing", "a", "x1").parent("c"))).edges("x1->c")
        .up("c:component; a v=1 +parent=c").steps("same c > same a");

    an_import_under_other_settings_does_not_let_its_object_be_deleted:
        start().up("a v=1").up("p:provider timeout=5; b v=1 +provider=p +import=a1")
        .refused("a: … may be the object that b imports").objects("a1");

    an_object_is_not_imported_under_a_new_type_and_deleted_under_the_old:
        given("a v=1").up("a:Safe v=1 +import=a1").refused("a: … may be the object that a imports").objects("a1")
        .up("a:Safe v=1 +import=a1; await a").refused("a: … may be the object that a imports").objects("a1");

    nor_is_one_whose_old_type_has_its_id_as_an_input:
        given("b v=1 +retain; a key=b1").up("a key=b1").up("a:Safe v=1 +import=b1")
        .refused("a: … may be the object that a imports").objects("a1, b1");

    an_object_is_imported_under_a_new_type_if_the_old_entry_is_only_forgotten:
        given("a v=1 +retain").up("a:Safe v=1 +import=a1").calls("").state("a=a1").objects("a1");

    an_unrelated_object_is_imported_in_place_of_one_of_another_type:
        given("b v=1 +retain; a").up("a").up("a:Safe v=1 +import=b1").calls("delete a1").state("a=b1");

    a_second_try_at_a_doubtful_import_deletes_nothing_either:
        start().up("a v=1")
        .up("p:provider timeout=5; b v=1 +provider=p +import=a1; await b").refused("may be the object that b imports")
        .up("p:provider timeout=5; b v=1 +provider=p +import=a1; await b").refused("may be the object that b imports")
        .objects("a1");

    a_doubtful_import_goes_ahead_if_the_other_owner_is_declared_later:
        start().up("a v=1").up("p:provider timeout=5; b v=1 +provider=p +import=a1; await b; a v=1")
        .calls("").state("a=a1, b=a1, p");

    an_import_of_a_type_with_no_ids_knows_its_own_object_by_its_outputs:
        start().up("a v=1").fault("create a", Fault::Answer(without_id))
        .up("a v=1 +import=a1").fault("import a1", Fault::Answer(without_id)).steps("import a").calls("").objects("a1");

    an_import_that_cannot_be_told_from_the_present_object_is_refused:
        with_two_objects().up("a v=1").fault("create a", Fault::Answer(without_id))
        .up("a v=2 +import=x2").fault("import x2", Fault::Answer(without_id))
        .refused("may be the one that it has now").changes_nothing();

    objects_of_a_type_with_one_constant_id_are_imported_side_by_side:
        with_two_objects().up("a v=1 +import=x1; b v=2 +import=x2")
        .fault("import x1", Fault::Answer(|object| Object::new("none", object.outputs)))
        .fault("import x2", Fault::Answer(|object| Object::new("none", object.outputs))).state("a=none, b=none");

    an_import_with_init_errors_succeeds_and_is_finished_by_an_update:
        with_two_objects().up("a v=1 +import=x1").fault("import x1", Fault::Partial).says("never got ready")
        .steps("import a > update a").state("a=x1");

    what_an_import_makes_up_does_not_void_its_plan:
        with_two_objects().up("a v=1 +import=x1").planned().fault_times("import x1", 9, Fault::Answer(freshly_salted))
        .steps("import a").state("a=x1");

    what_an_import_makes_up_does_not_stop_its_update:
        with_two_objects().up("a v=5 +import=x1").planned().fault_times("import x1", 9, Fault::Answer(freshly_salted))
        .steps("import a > update a").state("a=x1");

    a_dependent_gets_what_the_import_made_up_in_the_preview:
        with_two_objects().up("a v=1 +import=x1; b v=a.out").planned()
        .fault_times("import x1", 9, Fault::Answer(freshly_salted)).calls("create b")
        .up("a v=1 +import=x1; b v=a.out").changes_nothing();

    an_object_that_this_run_made_is_not_imported_by_another:
        start().up("a v=1; b v=1 +import=a1 +after=a").unplanned().refused("already belongs").state("a=a1");

    nor_is_a_successor_that_this_run_made:
        given("a key=1").up("a key=2; b key=2 +import=a2 +after=a").unplanned().refused("already belongs");

    a_delete_first_replacement_does_not_take_what_an_import_may_have:
        given("a unique=1").up("a unique=2; p:provider timeout=5; b unique=1 +provider=p +import=a1")
        .refused("may be the object that b imports").objects("a1");

    nor_does_a_second_try_at_a_create_first_replacement:
        given("a key=1").up(REPLACED_AND_IMPORTED).refused("may be the object that b imports").deletes_nothing()
        .up(REPLACED_AND_IMPORTED).refused("may be the object that b imports").deletes_nothing();

    an_object_is_not_imported_under_a_new_type_and_name_and_deleted_under_the_old:
        given("a v=1").up("b:Safe v=1 +import=a1").refused("a: … If it is, forget this;").objects("a1");

    an_alias_does_not_let_an_import_under_a_new_type_delete_its_own_object:
        given("b v=1 +retain; a key=b1").up("a key=b1")
        .up("c:Safe v=1 +import=b1 +alias=urn:pulumi:dev::shop::t:Thing::a")
        .refused("may be the one that it has now").changes_nothing();

    an_import_under_a_new_type_that_fails_keeps_the_object_that_it_may_mean:
        given("a v=1; b v=1").up("a:Safe v=1 +import=A1; c:Safe v=1 +import=b1").unplanned()
        .with(|run| run.continue_on_error()).failing("import A1").failing("import b1").deletes_nothing();

    what_the_import_command_took_under_a_new_type_is_not_deleted_under_the_old:
        given("a v=1").run(|stack| stack.import(Import::new("t:Safe", "a", "a1")))
        .up("a:Safe v=1").refused("may be the object that a imports").objects("a1")
        .up("a:Safe v=1; await a").refused("may be the object that a imports").objects("a1")
        .up("a:Safe v=1").refused("may be the object that a imports").objects("a1");

    an_entry_that_only_shares_an_id_with_an_import_is_deleted_in_a_run_of_its_own:
        given("a v=1").up("a v=1; b:Safe v=1 +import=a1").up("b:Safe v=1 +import=a1").calls("delete a1");

    an_excluded_import_keeps_the_object_that_it_is_to_take_over:
        given("a; c:Lock").up("b +import=a1").with(|run| run.exclude("b")).calls("delete c1")
        .up("b +import=a1").calls("").state("b=a1");
}
