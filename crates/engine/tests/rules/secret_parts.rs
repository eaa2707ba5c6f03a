//! A value that is made from secrets hides each of them, wherever one turns up alone.

use stepwright::provider::ProviderError;
use stepwright::{Map, Object, Value};

use crate::support::{Case, Fault, given, start};

/// The engine works the text out, so it sees the parts.
const JOINED: &str = "a v=join:Bearer-+secret:hunter2; export x=a.echo";
/// An SDK works the text out by itself, and only says that its configuration holds a secret.
const BY_TEXT: &str = "conceal secret:hunter2; a v=secret:Bearer-hunter2; export x=a.echo";

const ECHO: Fault = Fault::Answer(|object| object.with("echo", "hunter2"));

fn leak() -> Fault {
    Fault::Error(ProviderError::failed("bad token hunter2"))
}

fn refuses_naming_it(case: Case, call: &'static str) -> Case {
    case.fault(call, leak()).fails("bad token [secret]").hides("hunter2")
}

/// Later runs have no program, so the state must know the parts.
fn stays_hidden(program: &'static str) -> Case {
    let case = refuses_naming_it(start().up(program), "create a");
    let case = case.up(program).fault("create a", ECHO).hides("hunter2");
    let case = case.refresh().fault("read a1", Fault::Answer(|it| it.with("more", "is hunter2"))).hides("hunter2");
    refuses_naming_it(refuses_naming_it(case.refresh(), "read a1").destroy(), "delete a1")
}

cases! {
    a_part_that_the_engine_saw_stays_hidden: stays_hidden(JOINED);

    a_part_that_is_found_by_its_text_stays_hidden: stays_hidden(BY_TEXT);

    a_part_that_another_object_comes_to_repeat_is_hidden_there:
        given("role v=1; policy v=join:id-+secret:long-token").outside("role1", r#"{"inline": "has long-token"}"#)
        .refresh().hides("long-token")
        .up("role v=1; policy v=join:id-+secret:next-token").outside("role1", r#"{"inline": "has next-token"}"#)
        .refresh().up("role v=2").fault("update role1", Fault::Answer(|it| it.with("inline", "has next-token")))
        .hides("next-token");

    a_part_of_a_part_stays_hidden:
        stays_hidden("s v=join:user:+secret:hunter2; a v=join:Basic-+s.v; export x=a.echo");

    a_part_that_comes_from_a_function_stays_hidden:
        stays_hidden("f:function v=join:user:+secret:hunter2; a v=f.v; export x=a.echo");

    a_field_of_a_secret_document_that_a_function_reads_stays_hidden:
        stays_hidden("f:function document=1; a v=f.document; export x=a.echo");

    a_document_that_is_made_from_a_secret_has_no_other_secret_fields:
        given("f:function document=secret:hunter2; a v=f.document")
        .then(|seen| assert_eq!(**seen.entry("a").secret_parts(), [Value::secret("hunter2")]));

    a_field_that_another_input_shows_in_plain_does_not_make_the_id_secret:
        given("f:function document=1; a v=f.document label=for-operator")
        .fault("create a", Fault::Answer(|object| Object::new("id-for-operator", object.outputs).with("echo", "hunter2")))
        .hides("hunter2").then(|seen| assert_eq!(seen.entry("a").object.id, "id-for-operator".into()));

    an_id_that_is_a_part_is_secret:
        given("a v=join:Bearer-+secret:hunter2")
        .fault("create a", Fault::Answer(|object| Object::new("hunter2", object.outputs))).hides("hunter2");

    a_part_is_hidden_in_what_a_failed_create_leaves:
        start().up(JOINED)
        .fault("create a", Fault::Error(
            ProviderError::failed("no hunter2").leaving(Object::new("a1", Map::from([("echo", "hunter2")]))),
        ))
        .fails("no [secret]").hides("hunter2");

    a_part_is_hidden_in_what_an_update_returns:
        given("a").up(JOINED).fault("update a1", ECHO).hides("hunter2");

    a_part_is_hidden_in_what_a_plan_foresees:
        start().up("a v=join:Bearer-+secret:hunter2")
        .fault("plan a", Fault::Plan(|mut plan| {
            plan.state = plan.state.with("echo", "hunter2");
            plan
        }))
        .hides("hunter2");

    a_part_of_an_update_that_was_cut_off_is_hidden_when_it_is_read:
        given("a").up("a v=join:Bearer-+secret:hunter2").losing("update a1")
        .refresh().fault("read a1", ECHO).hides("hunter2");

    a_part_is_hidden_in_an_object_that_is_imported:
        start().outside("x1", r#"{"v":"Bearer-hunter2","echo":"hunter2"}"#)
        .up("a v=join:Bearer-+secret:hunter2 +import=x1").hides("hunter2");

    a_part_is_hidden_in_an_object_that_is_only_read:
        start().outside("x1", r#"{"echo":"hunter2"}"#).up("a v=join:Bearer-+secret:hunter2 +get=x1").hides("hunter2")
        .refresh().hides("hunter2");

    a_part_of_the_id_to_read_is_hidden:
        start().outside("x-hunter2", r#"{"echo":"hunter2"}"#).up("a +get=join:x-+secret:hunter2").hides("hunter2")
        .refresh().hides("hunter2");

    a_rotated_part_stays_hidden_while_the_object_repeats_it:
        given(JOINED).fault("create a", ECHO)
        .up("a v=join:Bearer-+secret:swordfish").fault("update a1", ECHO).hides("hunter2").hides("swordfish")
        .refresh().fault("read a1", ECHO).hides("hunter2");

    a_rotated_part_is_hidden_when_the_old_object_cannot_be_deleted:
        refuses_naming_it(given("a key=join:k-+secret:hunter2").up("a key=join:k-+secret:swordfish"), "delete a1");

    a_part_of_a_providers_setting_is_hidden_with_no_program:
        refuses_naming_it(
            refuses_naming_it(given("p:provider token=join:Bearer-+secret:hunter2; a +provider=p").refresh(), "read a1")
                .destroy(),
            "delete a1",
        );

    a_part_is_hidden_in_each_of_its_spellings:
        start().up(r#"a v=join:Bearer-+secret:"canary&\"é/""#)
        .fault("create a", Fault::Error(ProviderError::failed(
            r#"canary&\"é/ canary\u0026\"é/ canary&\"\u00e9/ canary%26%22%C3%A9%2F"#,
        )))
        .fails("[secret] [secret] [secret] [secret]").hides("canary");

    a_part_is_hidden_in_the_error_of_a_hook:
        refuses_naming_it(start().up("a v=join:Bearer-+secret:hunter2 +hook"), "after_apply a");

    what_is_beside_a_part_stays_plain:
        given("a v=join:Bearer-+secret:hunter2 w=Bearer-")
        .then(|seen| assert!(!seen.entry("a").object.outputs["w"].is_secret()));

    a_password_that_is_imported_by_its_own_text_is_hidden_in_every_run:
        start().outside("hunter2", "{}").up("a +import=hunter2")
        .fault("import hunter2", Fault::Answer(|object| object.with("result", Value::secret("hunter2"))))
        .hides("hunter2").up("a +import=hunter2").hides("hunter2").refresh().hides("hunter2")
        .up("a key=1 +import=hunter2").hides("hunter2").up("a key=1 +import=hunter2").calls("").hides("hunter2");

    a_part_stays_hidden_when_a_cut_off_create_is_finished:
        start().up("a:Safe v=join:Bearer-+secret:hunter2").losing("create a")
        .up("a:Safe v=join:Bearer-+secret:hunter2").fault("create a", ECHO).hides("hunter2");

    a_part_stays_hidden_when_a_cut_off_create_is_resolved:
        start().up("a v=join:Bearer-+secret:hunter2").losing("create a")
        .edit(|stack| stack.resolve("a", "a1")).fault("import a1", ECHO).hides("hunter2");

    a_part_of_an_imported_object_stays_hidden_with_no_program:
        start().outside("x1", r#"{"v":"Bearer-hunter2"}"#).up("a v=join:Bearer-+secret:hunter2 +import=x1")
        .refresh().fault("read x1", ECHO).hides("hunter2");

    a_part_of_a_write_only_input_is_hidden_in_outputs:
        start().up("a wo=join:Bearer-+secret:hunter2").fault("create a", ECHO).hides("hunter2");

    a_part_is_hidden_in_what_an_upgrade_returns:
        given("a v=join:Bearer-+secret:hunter2").up("a v=join:Bearer-+secret:hunter2").fault("upgrade a1", ECHO)
        .hides("hunter2");

    a_provider_may_answer_for_its_secret_settings_and_not_for_transient_ones:
        start().up("p:provider token=secret:hunter2; a:Discreet +provider=p").fault("create a", ECHO)
        .then(|seen| assert!(!seen.entry("a").object.outputs["echo"].is_secret()))
        .up("q:provider token=transient:hunter2; b:Discreet +provider=q").fault("create b", ECHO)
        .then(|seen| assert!(seen.entry("b").object.outputs["echo"].is_secret()));

    a_part_of_a_providers_setting_is_hidden_in_outputs:
        start().up("p:provider token=join:Bearer-+secret:hunter2; a +provider=p").fault("create a", ECHO)
        .hides("hunter2");

    a_part_of_a_write_only_input_is_hidden_in_what_an_update_returns_and_is_not_stored:
        given("a v=1").up("a v=2 wo=join:Bearer-+secret:hunter2").fault("update a1", ECHO).hides("hunter2")
        .then(|seen| assert!(seen.entry("a").secret_parts().is_empty()));

    a_providers_secret_setting_is_hidden_in_what_is_read:
        given("p:provider token=secret:hunter2; a +provider=p").refresh().fault("read a1", ECHO).hides("hunter2");

    a_providers_transient_setting_is_hidden_in_outputs:
        start().up("p:provider token=transient:hunter2; a +provider=p").fault("create a", ECHO).hides("hunter2");
}
