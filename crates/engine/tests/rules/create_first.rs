//! A resource that asks to be created first is, or the user is told why not.

use crate::support::given;

const NOT_KEPT: &str = "warning: b: … [create-first-not-kept]";
const BOTH_CREATE_FIRST: &str = "create a > create b > delete b1 > delete a1";

cases! {
    the_old_object_stays_until_a_new_dependent_has_succeeded:
        given("db key=1; other key=1")
        .up("db key=2; other key=2; copy v=db.id").with(|run| run.continue_on_error()).failing("create copy")
        .objects("db1, db2, other2")
        .up("db key=2; other key=2; copy v=db.id").with(|run| run.continue_on_error()).failing("create copy")
        .objects("db1, db2, other2")
        .up("db key=2; other key=2; copy v=db.id").calls("create copy > delete db1");

    the_old_object_stays_for_a_skipped_dependent_however_indirect:
        given("db key=1")
        .up("eager; db key=2; url v=db.id; all:group url; bad; copy +after=all +after=bad").failing("create bad")
        .objects("db1, db2, url1");

    a_replacement_that_fails_while_its_name_is_in_use_is_not_taken_for_a_rename:
        given("old:File name=x; a:File name=y key=1; user v=old.id").up("a:File name=x key=2; user v=a.id")
        .failing("create a").says("If that is its own old object").never_says("this is a rename");

    it_passes_to_a_dependency_that_is_awaited_first:
        given("a unique=1; await a; b key=a.id +delete-first=false")
        .up("a unique=2; await a; b key=a.id +delete-first=false")
        .calls(BOTH_CREATE_FIRST).never_says("create-first-not-kept");

    it_passes_through_a_chain_with_an_await_at_each_link:
        given("a unique=1; await a; m unique=a.id; await m; b key=m.id +delete-first=false")
        .up("a unique=2; await a; m unique=a.id; await m; b key=m.id +delete-first=false")
        .calls("create a > create m > create b > delete b1 > delete m1 > delete a1");

    it_passes_through_a_group:
        given("a unique=1; g:group a; await a; b key=1 +after=g +delete-first=false")
        .up("a unique=2; g:group a; await a; b key=2 +after=g +delete-first=false").calls(BOTH_CREATE_FIRST);

    it_passes_through_an_edge_that_only_the_old_object_has:
        given("a unique=1; b key=a.id +delete-first=false").up("a unique=2; b key=own +delete-first=false")
        .orders("create b", "delete b1").orders("delete b1", "delete a1");

    it_passes_through_an_old_edge_after_an_await:
        given("a unique=1; b key=a.id +delete-first=false").up("a unique=2; await a; b key=own +delete-first=false")
        .calls(BOTH_CREATE_FIRST);

    it_does_not_pass_to_what_is_unrelated:
        given("a unique=1; await a; b key=1 +delete-first=false").up("a unique=2; await a; b key=2 +delete-first=false")
        .calls("delete a1 > create a > create b > delete b1");

    a_dependency_that_insists_on_delete_first_wins_with_a_warning:
        given("a key=1 +delete-first; b key=a.id +delete-first=false")
        .up("a key=2 +delete-first; b key=a.id +delete-first=false")
        .preview_says(NOT_KEPT).calls("delete b1 > delete a1 > create a > create b");

    the_warning_is_given_after_an_await_too:
        given("a key=1 +delete-first; await a; b key=a.id +delete-first=false")
        .up("a key=2 +delete-first; await a; b key=a.id +delete-first=false")
        .preview_says(NOT_KEPT)
        .up("a key=3 +delete-first; await a; b key=a.id +delete-first=false").unplanned().says(NOT_KEPT);

    a_resource_beyond_an_unknown_value_is_created_first_or_warned_of:
        given("a unique=1; need a.out; b key=a.id +delete-first=false")
        .up("a unique=2; need a.out; b key=a.id +delete-first=false")
        .then(|seen| {
            let is_kept = seen.call("create b").ended <= Some(seen.call("delete b1").began);
            let is_told = seen.report.diagnostics.iter().any(|it| it.code == stepwright::Code::CreateFirstNotKept);
            assert!(is_kept || is_told);
        });
}
