//! A newcomer's mistakes are named, where they were made, with what to do instead.

use serde_json::json;

use crate::place::{Place, TWO_FILES};

const CONFIGURED: &str = "
name: shop
config:
  replicas: {type: integer, default: 1}
  domain: {type: string}
  password: {type: string, secret: true}
";

#[test]
fn missing_configuration_names_the_command_and_a_stack_that_is_new() {
    let place = Place::new(CONFIGURED);
    place.run("--stack prod up --yes --config domain=a --config password=b");
    let typo = place.exits(1, "--stack prd preview");
    typo.says("`stepwright --stack prd config set domain VALUE`");
    typo.says("`stepwright --stack prd config set password < FILE`");
    typo.says("new stack").says("the project has prod; did you mean `prod`?");
    assert!(!place.exits(1, "--stack prod preview").err.contains("new stack"));
}

#[test]
fn config_set_refuses_what_a_run_would() {
    let place = Place::new(CONFIGURED);
    place.exits(1, "config set replcas 5").says("did you mean `replicas`?");
    place.exits(1, "config set shop:replicas five").says("expected an integer");
    assert!(!place.exits(64, "config set password=hunter2").says("config set password VALUE").err.contains("hunter2"));
    assert!(!place.path("Stepwright.dev.yaml").exists());
    place.run("config set replicas 5");
    place.run("config set aws:region north");
}

#[test]
fn a_wrong_value_is_shown_where_it_comes_from() {
    let place = Place::new(CONFIGURED);
    place.write("Stepwright.prod.yaml", "config:\n  domain: a\n  shop:replicas: five\n  pasword: hunter2\n");
    let printed = place.exits(1, "--stack prod preview");
    printed.says("Stepwright.prod.yaml:3:3").says("Stepwright.prod.yaml:4:3");
    assert!(!printed.err.contains("hunter2"));
    place.exits(1, "preview --config replicas=six").says("`replicas` comes from `--config`");
}

#[test]
fn a_mistyped_stack_is_named_and_not_made() {
    let place = Place::new(TWO_FILES);
    place.run("--stack prod up --yes");
    let absence = "there is no stack demo/prd: the project has prod";
    let run = |status, arguments| {
        let printed = place.exits(status, &format!("--stack prd {arguments}"));
        printed.says(absence);
        printed
    };
    for arguments in ["output greeting", "state repair"] {
        assert_eq!(run(1, arguments).out, "");
    }
    assert_eq!(run(0, "refresh --yes").out, "");
    assert_eq!(run(0, "output --json").json(), json!({}));
    assert_eq!(run(0, "state list --json").json(), json!([]));
    let destroyed = run(0, "destroy --yes --json").json();
    assert_eq!((&destroyed["steps"], &destroyed["diagnostics"][0]["severity"]), (&json!([]), &json!("warning")));
    assert_eq!(place.run("stacks --json").json(), json!([{"project": "demo", "name": "prod"}]));
}

#[test]
fn a_hidden_output_says_how_to_see_it() {
    let place = Place::deployed("name: demo\noutputs: {dsn: {fn::secret: a}}");
    assert_eq!(place.run("output dsn").says("--show-secrets").out, "[secret]\n");
    assert_eq!(place.run("output dsn --show-secrets").err, "");
}

#[test]
fn a_plan_that_cannot_be_applied_is_not_shown() {
    let place = Place::new(TWO_FILES);
    place.run("preview --save-plan dev.plan");
    assert_eq!(place.exits(1, "--stack prod up --yes --plan dev.plan").says("on demo/dev, not").out, "");
    assert_eq!(place.exits(1, "up --yes --plan dev.plan --config who=you").says("nothing has changed").out, "");
    place.run("up --yes");
    assert_eq!(place.exits(1, "up --yes --plan dev.plan").says("stale").out, "");
    place.exits(1, "up --yes --plan Stepwright.yaml").says("Stepwright.yaml is not a saved plan");
    place.write("short.plan", &place.read("dev.plan")[..60]);
    place.exits(1, "up --yes --plan short.plan").says("cut short").says("short.plan");
}

#[test]
fn mistakes_on_the_command_line() {
    let place = Place::new(TWO_FILES);
    place.exits(64, "plan").says("'preview'");
    place.exits(64, "apply").says("'up'");
    place.run("preview --plugin-dir nowhere").says("there is no folder nowhere");
    assert_eq!(place.exits(1, "preview --target nope").out, "");
}

#[test]
fn an_option_that_names_no_property_is_warned_of() {
    let options = "{additionalSecretOutputs: [sha265], replaceOnChanges: [contnet], ignoreChanges: [mdoe]}";
    let place = Place::new(&TWO_FILES.replace("  note:\n", &format!("  note:\n    options: {options}\n")));
    let printed = place.run("preview");
    printed.says("additionalSecretOutputs: sha265 names no property; did you mean `sha256`?");
    printed.says("did you mean `content`?").says("did you mean `mode`?");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn mistakes_in_terraform_types() {
    let plugins = std::env::var_os("STEPWRIGHT_PLUGIN_DIR").expect("the peers are installed");
    let preview = |status, resource: &str| {
        let place = Place::new(&format!("name: demo\nresources:\n  pet:\n    type: {resource}"));
        crate::place::exits(status, place.command("preview").env("STEPWRIGHT_PLUGIN_DIR", &plugins))
    };
    preview(1, "randon_pet").says("did you mean `random`? If not, install").says("Stepwright.yaml:4:11");
    preview(1, "random_pat").says("did you mean `random_pet`?").says("Stepwright.yaml:4:11");
    preview(0, "random_pet\n    options: {additionalSecretOutputs: [prefx]}").says("did you mean `prefix`?");
}

#[test]
fn errors_say_which_part_of_the_program_they_mean() {
    let place = Place::new("name: demo\nresources:\n  note:\n    type: builtin:Fiel\n");
    place.exits(1, "preview").says("Stepwright.yaml:4:11");
    place.program(&TWO_FILES.replace("greeting: ${note.content}", "note: ${note.contnet}"));
    place.exits(1, "preview").says("the stack's output note: note has no output contnet");
}
