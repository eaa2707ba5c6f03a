//! A plugin on Pulumi's own SDK: its previews, its failures and its logs.

use std::process::Stdio;
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value as Json, json};

use crate::site::{PASSWORD, Site};

fn with_crate(properties: &str) -> Site {
    let site = Site::with_plugins();
    declare_crate(&site, properties);
    site
}

fn declare_crate(site: &Site, properties: &str) {
    site.yaml(&format!("resources:\n  a: {{type: 'depot:Crate', properties: {{{properties}}}}}"));
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_output_that_an_update_keeps_stays_known_and_an_estimate_is_no_promise() {
    let mut site = Site::python(
        "a = crate('a', label=pulumi.Config().require('label'))
crate('inside', place=a.address)
crate('about', label=a.receipt)",
    );
    site.run("preview --config label=one", 0);
    assert_eq!(site.listed("crates"), [""; 0]);
    site.run("up --yes --config label=one", 0);
    assert_eq!(site.changes("preview --config label=two"), ["update a", "update about"]);
    assert_eq!(site.changes("up --yes --config label=two"), ["update a", "update about"]);
    assert_eq!(site.read("crates/about"), r#"{"label":"real two"}"#);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_partial_failure_of_any_size_and_any_call_keeps_its_object() {
    for size in [10, 20_000, 2_000_000] {
        let mut site = with_crate("label: one");
        site.write("unready", &format!("not ready {}", "x".repeat(size)));
        site.fails("up --yes", "not ready xxx");
        declare_crate(&site, "label: two");
        site.fails("up --yes", "not ready xxx");
        site.fails("destroy --yes", "not ready xxx");
        assert_eq!(site.checkpoint()["deployment"]["resources"][2]["outputs"]["label"], "two");

        fs::remove_file(site.path("unready")).unwrap();
        assert_eq!(site.changes("up --yes"), ["update a"]);
        assert_eq!(site.changes("destroy --yes"), ["delete a"]);
        assert_eq!(site.listed("crates"), [""; 0]);
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_unready_object_is_refreshed_and_imported() {
    let mut site = with_crate("label: one");
    site.run("up --yes", 0);
    site.write("unready", "it has no replicas");
    site.write("crates/a", r#"{"kind": "crate", "label": "drifted"}"#);
    site.says("refresh --yes", 0, "it has no replicas");
    let stored = &site.checkpoint()["deployment"]["resources"][2];
    assert_eq!([&stored["inputs"]["label"], &stored["outputs"]["label"]], ["drifted"; 2]);

    let mut site = Site::python("crate('b', Options(import_='old'), label='one')");
    site.write("unready", "it has no replicas");
    site.write("crates/old", r#"{"label": "one"}"#);
    // The import holds. As under Pulumi, an update then tries to make the object ready.
    site.fails("up --yes", "it has no replicas");
    assert_eq!(site.checkpoint()["deployment"]["resources"][2]["id"], "old");
    fs::remove_file(site.path("unready")).unwrap();
    assert_eq!(site.changes("up --yes"), ["update b"]);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_deep_output_is_stored_and_one_that_cannot_be_loses_no_object() {
    let mut site = with_crate("depth: 60");
    site.run("up --yes", 0);
    assert!(site.run("state export --format pulumi --show-secrets", 0).contains("innermost"));
    for (properties, output) in [("depth: 500", "deep"), ("notFinite: true", "ratio")] {
        let mut site = with_crate(properties);
        site.fails("up --yes", output);
        assert_eq!(site.changes("destroy --yes"), ["delete a"]);
        assert_eq!(site.listed("crates"), [""; 0]);
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn logs_and_status_come_while_the_call_lasts_and_under_its_resource() {
    let site = Site::with_plugins();
    let waiting = "{type: 'depot:Crate', properties: {waitFor: gate}}";
    site.yaml(&format!("resources: {{a: {waiting}, b: {waiting}}}"));
    let mut command = site.command("up --yes --skip-preview --events events");
    let mut run = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let told = || {
        let text = fs::read_to_string(site.path("events")).unwrap_or_default();
        let events = text.lines().filter_map(|line| line.parse::<Json>().ok()).filter(|it| it["message"].is_string());
        let name = |event: &Json| event["urn"].as_str().unwrap_or_default().rsplit(':').next().unwrap().to_owned();
        let mut told: Vec<_> = events.map(|it| format!("{} {} {}", it["event"], name(&it), it["message"])).collect();
        told.sort();
        told.join("; ").replace('"', "")
    };
    let wanted = "diagnostic a waiting with a; diagnostic b waiting with b; progress a packing a; progress b packing b";
    let before_the_end = (0..3000).find(|_| {
        thread::sleep(Duration::from_millis(20));
        told() == wanted
    });
    site.write("gate", "");
    assert!(run.wait().unwrap().success());
    assert!(before_the_end.is_some(), "{}", told());
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn the_schema_is_fetched_once_and_does_for_yaml_what_an_sdk_would() {
    let mut site = with_crate(&format!("combination: {PASSWORD}, environment: []"));
    site.run("up --yes", 0);
    assert_eq!(site.changes("preview"), [""; 0]);
    assert_eq!(site.read("schemas"), "fetched\n");
    assert!(site.read("crates/a").contains(r#""environment":[],"kind":"crate""#));
    site.assert_hidden(PASSWORD);
    site.assert_hidden("key of /a");
    assert_eq!(site.checkpoint()["deployment"]["resources"][2]["type"], "depot:index/crate:Crate");

    let mut site = Site::python("pulumi.CustomResource('depot:index:Other', 'a', {})");
    site.run("up --yes", 0);
    assert!(!site.path("schemas").exists());
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_input_stays_as_plain_as_it_was_given_and_an_output_that_repeats_a_secret_input_is_hidden() {
    let mut site = Site::python(&format!(
        "a = crate('a', label=pulumi.Output.secret('{PASSWORD}'), login=pulumi.Output.secret({{'user': 'admin'}}), owner='admin')
pulumi.export('owner', a.owner)
pulumi.export('unlisted', crate('c', Options(additional_secret_outputs=['label']), label='short').receipt)
pulumi.export('receipt', a.receipt)"
    ));
    site.run("up --yes", 0);
    assert_eq!(site.outputs(), json!({"owner": "admin", "receipt": "[secret]", "unlisted": "real short"}));
    site.assert_hidden(PASSWORD);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_plugin_that_takes_secrets_decides_whether_an_output_made_from_a_secret_setting_is_one() {
    let mut site = Site::python(
        "east = pulumi.ProviderResource('depot', 'east', {'site': pulumi.Output.secret('eastern')})
pulumi.export('address', crate('a', Options(provider=east)).address)",
    );
    site.run("up --yes", 0);
    site.run("refresh --yes", 0);
    assert_eq!(site.outputs(), json!({"address": "secret-eastern/a"}));
    assert_eq!(site.checkpoint()["deployment"]["resources"][1]["inputs"]["site"]["plaintext"], "\"eastern\"");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_refresh_stores_every_output_and_calls_only_a_departure_from_the_inputs_drift() {
    let mut site = with_crate("label: one");
    site.run("up --yes", 0);
    site.write("weather", "rain");
    assert_eq!(site.json("refresh --yes")["drift"], json!([]));
    assert_eq!(site.checkpoint()["deployment"]["resources"][2]["outputs"]["weather"], "rain");

    site.write("crates/a", r#"{"kind": "crate", "label": "two"}"#);
    site.says("refresh --yes", 0, r#"label: "one" -> "two""#);
    assert_eq!(site.changes("preview"), ["update a"]);

    site.yaml("resources: {a: {type: 'depot:Crate', properties: {label: two}, options: {ignoreChanges: [label]}}}");
    site.run("up --yes", 0);
    site.write("crates/a", r#"{"kind": "crate", "label": "three"}"#);
    site.run("refresh --preview-only --detailed-exitcode", 0);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_saved_plan_shows_the_outputs_that_the_plugin_expects() {
    let mut site = with_crate("label: one");
    site.run("preview --save-plan next.plan", 0);
    let outputs = |site: &mut Site, line| site.json(line)["steps"][0]["outputs"].clone();
    let hidden = outputs(&mut site, "show next.plan");
    assert_eq!([&hidden["receipt"], &hidden["key"]], ["estimate", "[secret]"]);
    assert_eq!(outputs(&mut site, "show next.plan --show-secrets")["key"], "key of /a");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_export_with_its_secrets_shown_says_what_pulumi_is_to_encrypt_them_with() {
    let mut site = with_crate("label: one");
    site.run("up --yes", 0);
    site.says("state export --format pulumi --show-secrets", 0, "Pulumi cannot import this without a passphrase");
    let deployment = site.set("PULUMI_CONFIG_PASSPHRASE", "p").checkpoint()["deployment"].clone();
    assert_eq!(deployment["secrets_providers"]["type"], "passphrase");
    assert_eq!(deployment["resources"][2]["outputs"]["key"]["plaintext"], "\"key of /a\"");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn what_only_shares_a_secret_list_with_a_password_is_no_secret_elsewhere() {
    let mut site = Site::python(&format!(
        "contents = crate('vault', label=pulumi.Output.secret('{PASSWORD}')).label.apply(lambda it: ['storefront', it])
a = pulumi.CustomResource('depot:index/crate:Crate', 'storefront', {{'contents': contents, 'address': None}})
pulumi.export('names', [a.id, a.address])"
    ));
    site.set("PULUMI_CONFIG_PASSPHRASE", "p").run("up --yes", 0);
    for _ in ["as made here", "as imported"] {
        site.run("refresh --yes", 0);
        assert_eq!(site.changes("up --yes"), [""; 0]);
        assert_eq!(site.outputs(), json!({"names": ["storefront", "/storefront"]}));
        site.says("state show storefront", 0, r#"manifest: ["storefront", [secret]]"#);
        assert!(!site.run("state export --format pulumi", 0).contains(PASSWORD));
        site.leave_and_come_back();
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_secret_that_the_program_also_gives_as_a_name_does_not_make_that_name_secret() {
    let mut site = Site::python(
        "user = pulumi.Output.secret('postgres')
a = crate('a', place='/postgres-client', login={'user': user}, contents=user.apply(lambda it: [it]))
pulumi.export('names', [a.id, a.address])",
    );
    for command in ["up --yes", "refresh --yes", "up --yes"] {
        site.run(command, 0);
        assert_eq!(site.outputs(), json!({"names": ["a-postgres-client", "/a-postgres-client"]}));
    }
    site.leave_and_come_back();
    assert_eq!(site.changes("up --yes"), [""; 0]);
    assert_eq!(site.outputs(), json!({"names": ["a-postgres-client", "/a-postgres-client"]}));
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_plugin_gets_back_the_marks_on_its_own_outputs() {
    let mut site = Site::python("crate('a', isSealed=True, size=pulumi.Config().get('size'))");
    site.run("up --yes", 0);
    assert_eq!(site.changes("up --yes"), [""; 0]);
    assert_eq!(site.changes("up --yes --config size=large"), ["update a"]);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_secret_that_has_lost_its_mark_is_still_not_shown() {
    let mut site = Site::python(&format!(
        "a = crate('a', label=pulumi.Output.secret('{PASSWORD}'))
crate('b', notes={{'dsn': pulumi.Output.unsecret(a.label.apply(lambda it: 'db://' + it))}})"
    ));
    site.says("up --yes", 0, "notes: {dsn: [secret]}");
    assert!(!site.printed.contains(PASSWORD), "{}", site.printed);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_plugins_own_notes_are_no_change_in_an_object_that_is_only_read() {
    let mut site = Site::python("crate('a', Options(id='outside'))");
    site.write("crates/outside", "{}");
    site.run("up --yes", 0);
    site.run("preview --detailed-exitcode", 0);
    site.write("crates/outside", r#"{"label": "new"}"#);
    site.run("preview --detailed-exitcode", 2);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_id_that_is_made_from_the_resources_name_stays_plain() {
    let mut site =
        Site::python("pulumi.export('id', crate('init-postgres', user=pulumi.Output.secret('postgres')).id)");
    for _ in ["as made here", "as imported"] {
        site.run("up --yes", 0);
        site.run("refresh --yes", 0);
        assert_eq!(site.outputs(), json!({"id": "init-postgres"}));
        site.leave_and_come_back();
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_id_that_was_made_from_an_earlier_name_stays_plain() {
    let mut site = Site::python(
        "name, label = pulumi.Config().get('name').split('/')
options = Options(aliases=[pulumi.Alias(name='init-postgres')] if name == 'setup' else [])
a = crate(name, options, label=label, user=pulumi.Output.secret('postgres'))
pulumi.export('names', [a.id, a.address])",
    );
    for name in ["init-postgres/one", "setup/one", "setup/two"] {
        for command in ["up", "refresh", "up"] {
            site.run(&format!("{command} --yes --config name={name}"), 0);
            assert_eq!(site.outputs(), json!({"names": ["init-postgres", "/init-postgres"]}));
        }
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_output_that_pulumi_stored_in_plain_stays_so_and_changes_nothing_that_is_made_from_it() {
    let mut site = Site::python(&format!(
        "a = crate('a', label=pulumi.Output.secret('{PASSWORD}'), size=pulumi.Config().get('size'))
pulumi.export('receipt', a.receipt)"
    ));
    site.run("up --yes", 0);
    let (mut checkpoint, receipt) = (site.checkpoint(), format!("real {PASSWORD}"));
    checkpoint["deployment"]["resources"][2]["outputs"]["receipt"] = receipt.clone().into();
    site.start_from(&checkpoint);
    for command in ["up --yes", "refresh --yes", "up --yes --config size=large"] {
        site.run(command, 0);
        assert_eq!(site.checkpoint()["deployment"]["resources"][2]["outputs"]["receipt"], receipt);
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_output_is_hidden_once_the_input_that_it_repeats_becomes_secret() {
    let mut site = Site::python(&format!(
        "label = pulumi.Output.secret('{PASSWORD}') if pulumi.Config().get('hide') else '{PASSWORD}'
pulumi.export('receipt', crate('a', label=label, other=pulumi.Output.secret('something else')).receipt)"
    ));
    site.run("up --yes", 0);
    site.run("up --yes --config hide=yes", 0);
    assert_eq!(site.outputs(), json!({"receipt": "[secret]"}));
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_value_that_only_becomes_secret_is_no_change_even_to_a_plugin_that_compares_marks() {
    let mut site = Site::python(&format!(
        "label = pulumi.Output.secret('{PASSWORD}') if pulumi.Config().get('hide') else '{PASSWORD}'
crate('b', label=crate('a', label=label).receipt)"
    ));
    site.run("up --yes", 0);
    for flags in [" --config hide=yes", "", ""] {
        assert_eq!(site.changes(&format!("up --yes{flags}")), [""; 0]);
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_secret_that_has_lost_its_mark_is_not_shown_by_any_run() {
    let mut site = Site::python(&format!(
        "a = crate('a', label=pulumi.Output.secret('{PASSWORD}'))
dsn = pulumi.Output.unsecret(a.label.apply(lambda it: 'db://' + it))
pulumi.export(pulumi.Config().get('name') or 'dsn', dsn)
crate('b', label=dsn)"
    ));
    for command in ["up --yes", "refresh --yes", "preview --config name=other", "up --yes --json"] {
        site.run(command, 0);
    }
    site.write("crates/b", r#"{"kind": "crate", "label": "other"}"#);
    site.run("refresh --preview-only --json", 0);
    assert!(!site.printed.contains(PASSWORD), "{}", site.printed);
    assert_eq!(site.outputs(), json!({"dsn": format!("db://{PASSWORD}")}));
    let destroyed = site.run("destroy --yes --json --events events.json", 0);
    let events = std::fs::read_to_string(site.path("events.json")).unwrap();
    assert!(events.contains("[secret]") && !(destroyed + &events).contains(PASSWORD));
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_refresh_does_not_show_an_output_that_only_the_program_knows_for_a_secret() {
    let mut site = Site::python("crate('a')\npulumi.export('dsn', 'db://' + pulumi.Config().require('password'))");
    site.set("STEPWRIGHT_PASSPHRASE", "p").run("config set password hunter2 --secret", 0);
    for command in ["up --yes", "refresh --yes", "refresh --yes --json"] {
        assert!(!site.run(command, 0).contains("hunter2"), "{command}");
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_get_that_a_run_with_a_target_cannot_read_says_why() {
    let mut site = Site::python(
        "crate('a')
crate('known', Options(id='outside', parent=pulumi.ComponentResource('shop:index:Aisle', 'aisle')))",
    );
    site.write("crates/outside", "{}");
    site.says("up --yes --target a", 0, "it is not read, because it needs aisle, which is not targeted");
    assert!(!site.run("up --yes --target a --target aisle", 0).contains("it is not read"));
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_get_by_the_id_of_a_resource_reads_its_successor() {
    let mut site = Site::python(
        "a = crate('a', Options(delete_before_replace=True), place=pulumi.Config().get('place'))
pulumi.export('read', crate('reader', Options(id=a.id)).address)",
    );
    for (flags, place) in [("", "here"), ("", "there"), (" --skip-preview", "yonder")] {
        site.run(&format!("up --yes{flags} --config place={place}"), 0);
        assert_eq!(site.outputs(), json!({"read": format!("/a{place}")}));
        assert_eq!(site.listed("crates"), [format!("a{place}")]);
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_run_with_a_target_still_reads_each_get() {
    let mut site = Site::python(
        "a = crate('a', place=pulumi.Config().get('place'), label=crate('known', Options(id='outside')).address)
pulumi.export('read', crate('reader', Options(id=a.id)).address)
if pulumi.Config().get('place') == 'here':
    crate('waiting', Options(id=crate('left-out').id))",
    );
    site.write("crates/outside", "{}");
    for place in ["here", "there"] {
        site.run(&format!("up --yes --target a --config place={place}"), 0);
        assert_eq!(site.outputs(), json!({"read": format!("/a{place}")}));
        assert_eq!(site.listed("crates"), [&format!("a{place}"), "outside"]);
    }

    let mut site = Site::with_plugins();
    site.write("crates/outside", "{}");
    site.yaml(
        "resources:
  known: {type: 'depot:Crate', get: {id: outside}}
  a: {type: 'depot:Crate', properties: {label: '${known.address}'}}",
    );
    assert_eq!(site.changes("up --yes --target a"), ["create a", "read known"]);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn the_dependents_of_a_target_are_reached_through_a_get_in_the_run_as_in_its_preview() {
    let mut site = Site::python(
        "a = crate('a', place=pulumi.Config().get('place'))
crate('user', label=crate('reader', Options(id=a.id)).address)",
    );
    site.run("up --yes --config place=here", 0);
    let flags = "--target a --target-dependents --config place=there";
    assert_eq!(site.changes(&format!("preview {flags}")), site.changes(&format!("up --yes {flags}")));
    assert_eq!(site.read("crates/user"), r#"{"label":"/athere"}"#);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_plugin_gets_its_parameter_and_its_renamed_variables_also_from_the_state() {
    let mut site = Site::python(
        "from pulumi.runtime.proto.resource_pb2 import Parameterization, RegisterPackageRequest
async def package():
    made = Parameterization(name='yard', version='2.0.0', value=b'east')
    request = RegisterPackageRequest(name='depot', version='1.0.0', parameterization=made)
    return pulumi.runtime.settings.get_monitor().RegisterPackage(request).ref
a = pulumi.CustomResource('yard:index:Crate', 'a', {'address': None}, package_ref=package())
renaming = pulumi.ProviderResource('depot', 'renaming', {}, Options(env_var_mappings={'OTHER_SITE': 'DEPOT_SITE'}))
pulumi.export('addresses', [a.address, crate('b', Options(provider=renaming)).address])",
    );
    site.set("OTHER_SITE", "west").run("up --yes", 0);
    assert_eq!(site.outputs(), json!({"addresses": ["east/a", "west/b"]}));
    site.leave_and_come_back();
    assert_eq!(site.json("refresh --yes")["drift"], json!([]));
    assert_eq!(site.changes("preview"), [""; 0]);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_missing_plugin_is_named_with_the_command_that_installs_it() {
    let programs = [
        "pulumi.CustomResource('absent:index:Thing', 'a', {}, Options(version='7.1.0'))",
        // Terraform's provider stands in for this plugin, and has no such type.
        "pulumi.CustomResource('random:index/novel:Novel', 'a', {})",
    ];
    for (program, plugin) in programs.into_iter().zip(["pulumi-resource-absent 7.1.0", "pulumi-resource-random"]) {
        let mut site = Site::python(program);
        site.fails("preview", plugin);
        assert!(site.printed.contains("stepwright install"), "{}", site.printed);
    }
    for package in ["command", "std"] {
        let mut site = Site::empty();
        site.yaml(&format!("resources: {{a: {{type: '{package}:index:Thing'}}}}"));
        site.fails("preview", &format!("{package}:index:Name, install the plugin pulumi-resource-{package}"));
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_later_version_of_a_plugin_serves_with_a_warning() {
    let mut site = Site::python("crate('a', Options(version='1.0.0'))");
    fs::rename(site.path("plugins/resource-depot-v1.0.0"), site.path("plugins/resource-depot-v1.4.0")).unwrap();
    site.says("preview", 0, "version 1.0.0 of the plugin depot is not installed, so 1.4.0 serves");
}
