//! What a program says of resources that have left it.

use stepwright::ProviderSettings;

use crate::support::{given, script};

cases! {
    a_hook_is_called_for_each_resource_that_matches:
        given("old-a; old-b +after=old-a; c +after=old-b").up("removed old-* +hook")
        .calls("delete c1 > before_delete old-b1 > delete old-b1 > before_delete old-a1 > delete old-a1");

    the_hooks_of_every_description_that_matches_are_called:
        given("old-a").up("removed old-* +hook; removed old-a +hook")
        .calls("before_delete old-a1 > before_delete old-a1 > delete old-a1");

    a_hook_that_fails_keeps_the_object_and_what_it_uses:
        given("a; b +after=a").up("removed b +hook").failing("before_delete b1").state("a=a1, b=b1");

    a_forgotten_object_stays_and_gets_no_hook:
        given("a; b").up("removed a +forget +hook").calls("delete b1").state("").objects("a1");

    a_resource_that_is_still_declared_is_not_affected:
        given("a key=1").up("removed a +forget +hook; a key=2").calls("create a > delete a1");

    a_delete_first_replacement_that_is_still_declared_is_not_affected:
        given("a unique=1").up("removed a +forget +hook; a unique=2").calls("delete a1 > create a");

    protection_refuses_to_forget:
        given("a +protect").up("removed a +forget").refused("[protected]").changes_nothing();

    a_destroy_forgets_what_its_program_does:
        given("a; b").destroy().with(|run| run.program(&script("removed a +forget; b"))).calls("delete b1").state("");

    a_destroy_deletes_what_its_program_still_declares:
        given("a").destroy().with(|run| run.program(&script("removed * +forget; a"))).calls("delete a1");

    a_destroy_under_the_stored_settings_forgets_too_and_warns_if_the_program_fails:
        given("a; b").destroy()
        .with(|run| run.program(&script("removed a +forget; fail")).provider_settings(ProviderSettings::Stored))
        .calls("delete b1").says("warning: … the program gave up … [program-failed]");

    a_member_of_a_cascade_that_is_declared_after_an_await_is_not_affected:
        given("a unique=1; b key=a.id").up("removed b +hook; a unique=2; await a; b key=a.id")
        .calls("delete b1 > delete a1 > create a > create b");

    a_cascade_forgets_a_user_that_is_described_after_an_await:
        given("a unique=1; b key=a.id").up("a unique=2; await a; removed b +forget")
        .calls("delete a1 > create a").objects("a2, b1").state("a=a2");

    a_cascade_calls_a_hook_that_is_described_after_an_await:
        given("a unique=1; b key=a.id").up("a unique=2; await a; removed b +hook")
        .calls("before_delete b1 > delete b1 > delete a1 > create a");

    a_name_is_freed_only_after_the_hook_of_its_holder:
        given("old:File name=x").up("new:File name=x; removed old +hook")
        .calls("before_delete old1 > delete old1 > create new");

    a_forgotten_holder_is_not_deleted_for_its_name:
        given("old:Lock name=x").up("new:Lock name=x; await new; removed old +forget").calls("create new");

    a_holder_is_forgotten_though_the_preview_did_not_get_that_far:
        given("old:Lock name=x").up("a; need a.out; removed old +forget; new:Lock name=x").planned().deletes_nothing();

    a_cascade_forgets_a_user_though_the_preview_did_not_get_that_far:
        given("a unique=1; b key=a.id").up("c; a unique=2 +after=c; need c.out; removed b +forget").planned()
        .objects("a2, b1, c1");
}
