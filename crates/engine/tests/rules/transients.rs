//! Transient values reach settings, write-only inputs and functions, and are kept nowhere.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use chacha20poly1305::aead::Aead;
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use stepwright::ProviderSettings;
use stepwright::provider::{CreateRequest, InvokeRequest, ProviderError};

use crate::support::{Fault, KEY, Rig, given, script, start};

const WITH_TOKEN: &str = "p:provider token=transient:canary; a +provider=p";
const REFUSED: &str = "[transient-value]";

cases! {
    a_setting_reaches_the_provider:
        given(WITH_TOKEN).then(|seen| assert_eq!(seen.call("create a").settings["token"].as_str(), Some("canary")))
        .up("p:provider token=transient:other; a +provider=p").steps("same p > same a").changes_nothing();

    a_write_only_input_reaches_the_provider:
        given("a wo=join:x-+transient:canary")
        .then(|seen| assert_eq!(seen.request::<CreateRequest>("create a").inputs["wo"].as_str(), Some("x-canary")));

    an_argument_reaches_the_function_and_makes_its_result_transient:
        given("f:function v=transient:canary w=1; a wo=f.w").unplanned()
        .then(|seen| assert_eq!(seen.request::<InvokeRequest>("invoke").arguments["v"].as_str(), Some("canary")))
        .up("f:function v=transient:canary w=1; a v=f.w").refused(REFUSED).changes_nothing();

    an_ordinary_input_is_refused:
        start().up("a v=transient:canary").refused("a: v: … [transient-value]").calls("").hides("canary");

    an_input_that_is_made_from_one_is_refused:
        start().up("a v=join:x-+transient:canary").refused(REFUSED).calls("");

    an_input_that_is_not_known_yet_is_refused_by_the_preview:
        start().up("z; a v=transient:z.out").refused(REFUSED).then(|seen| assert_eq!(seen.count("create a"), 0));

    an_input_that_equals_the_stored_one_is_refused:
        given("a v=secret:canary").up("a v=transient:canary").refused(REFUSED);

    an_input_of_an_import_is_refused:
        start().outside("x1", "{}").up("a v=transient:canary +import=x1").refused(REFUSED).state("");

    a_components_input_is_refused: start().up("c:component v=transient:canary").refused(REFUSED).state("");

    a_components_output_is_refused: start().up("c:component; outputs c v=transient:canary").refused(REFUSED);

    an_output_of_the_stack_is_refused:
        start().up("export v=transient:canary").refused(REFUSED).then(|seen| assert!(seen.after.outputs.is_empty()));

    an_id_to_read_is_refused: start().outside("x1", "{}").up("a +get=transient:x1").refused(REFUSED);

    a_hint_for_a_read_is_refused: start().outside("x1", "{}").up("a v=transient:canary +get=x1").refused(REFUSED);

    a_setting_cannot_be_stored_by_way_of_the_providers_outputs:
        start().up("p:provider token=transient:canary; a v=p.token").refused("a: v: ").calls("");

    an_error_that_repeats_one_hides_it:
        start().up(WITH_TOKEN).fault("create a", Fault::Error(ProviderError::failed("bad token canary")))
        .fails("bad token [secret]").hides("canary");

    a_run_with_the_program_uses_its_present_value:
        given(WITH_TOKEN).revoke("canary")
        .refresh().with(|run| run.program(&script("p:provider token=transient:new; a +provider=p"))).state("a=a1, p")
        .destroy().with(|run| run.program(&script("f:function v=new +transient; p:provider token=f.v")))
        .objects("");

    a_run_without_the_program_is_refused:
        given(WITH_TOKEN).refresh().refused("[settings-unclear] [UseStoredSettings]").changes_nothing()
        .destroy().refused("[settings-unclear] [UseStoredSettings]").changes_nothing()
        .destroy().with(|run| run.provider_settings(ProviderSettings::Stored)).calls("delete a1");

    a_destroy_without_the_program_deletes_nothing_of_another_provider:
        given("p:provider token=transient:canary; a +provider=p; b +after=a").destroy()
        .refused("[settings-unclear]").changes_nothing();

    a_resource_that_has_left_is_deleted_with_the_present_value:
        given(WITH_TOKEN).revoke("canary").up("p:provider token=transient:new").objects("");

    a_setting_that_becomes_transient_leaves_the_state:
        given("p:provider token=secret:canary; a +provider=p").up(WITH_TOKEN).calls("")
        .then(|seen| assert!(seen.after.entries().all(|entry| !entry.inputs.contains("token"))));

    a_provider_that_echoes_one_does_not_get_it_stored:
        start().up("a wo=transient:canary").fault("create a", Fault::Answer(|object| object.with("echo", "canary")))
        .hides("canary");

    an_old_object_is_deleted_with_the_present_value_after_its_provider_is_replaced:
        given("p:provider region=east token=transient:old; a +provider=p").revoke("old")
        .up("p:provider region=west token=transient:new; a +provider=p").calls("create a@west > delete a1@east");

    a_renamed_provider_passes_its_value_on:
        given(WITH_TOKEN).revoke("canary").up("q:provider token=transient:new +alias=p").objects("");

    an_early_delete_has_the_value:
        given("p:provider token=transient:old; a unique=1 +provider=p").revoke("old")
        .up("z; await z; p:provider token=transient:new; a unique=2 +provider=p").objects("a2, z1");

    a_cascade_has_the_value_of_a_provider_that_is_declared_after_an_await:
        given("z unique=1; p:provider token=transient:old; a key=z.id +provider=p").revoke("old")
        .up("z unique=2; await z; p:provider token=transient:new; a key=z.id +provider=p").objects("a2, z2");

    a_create_that_was_cut_off_is_finished_with_the_present_value:
        start().up("p:provider token=transient:old; a:Safe wo=transient:one +provider=p").losing("create a")
        .revoke("old").up("p:provider token=transient:new; a:Safe wo=transient:two +provider=p").state("a=a1, p");
}

/// What is inside a saved plan. The rig's key opens the plan's own key, and that opens the rest.
fn opened(saved: &str) -> String {
    let open = |key: &[u8], text: &serde_json::Value| {
        let bytes = STANDARD.decode(text.as_str().unwrap()).unwrap();
        let (nonce, sealed) = bytes.split_first_chunk::<24>().unwrap();
        XChaCha20Poly1305::new_from_slice(key).unwrap().decrypt(nonce.into(), sealed).unwrap()
    };
    let envelope: serde_json::Value = serde_json::from_str(saved).unwrap();
    String::from_utf8(open(&open(&KEY, &envelope["key"]["wrapped"]), &envelope["sealed"])).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_value_may_differ_between_the_preview_and_the_run_and_is_in_nothing_that_is_kept() {
    let program = |value: &str| {
        script(&format!(
            "f:function v=canary-result-{value} +transient; g:function v=transient:canary-argument-{value}; \
             p:provider token=f.v other=join:x+g.v plain=visible; \
             a wo=transient:canary-input-{value} v=secret:sealed +provider=p"
        ))
    };
    let rig = Rig::new();
    let saved = rig.stack.save_plan(&rig.stack.preview(&program("one")).await.unwrap()).await.unwrap();
    rig.stack.up(&program("two")).plan(rig.stack.load_plan(&saved).await.unwrap()).await.unwrap();
    assert_eq!(rig.world.calls("create a")[0].settings["token"].as_str(), Some("canary-result-two"));

    // With their secrets shown, these hold all that the rows do.
    for kept in [opened(&saved), rig.stack.export_with_secrets_shown().await.unwrap()] {
        assert!(kept.contains("sealed") && kept.contains("visible") && !kept.contains("canary"), "{kept}");
    }
}
