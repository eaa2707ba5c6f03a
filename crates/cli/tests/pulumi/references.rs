//! References to other stacks.

use serde_json::json;

use crate::site::{PASSWORD, Site};

/// Deploys the stack `dev` of the project `net`, in the store of `site`.
fn deploy_net(site: &mut Site) {
    site.write("net/Stepwright.yaml", &format!("name: net\noutputs: {{vpc: v1, token: {{fn::secret: {PASSWORD}}}}}\n"));
    let store = site.path(".stepwright");
    site.set("STEPWRIGHT_STATE", store.to_str().unwrap()).run("-C net up --yes", 0);
}

#[test]
fn yaml_reads_another_stack_in_both_of_pulumis_ways() {
    let mut site = Site::empty();
    deploy_net(&mut site);
    site.yaml(
        "resources:
  net: {type: 'pulumi:pulumi:StackReference', properties: {name: organization/net/dev}}
outputs:
  vpc: ${net.outputs.vpc}
  token: {fn::stackReference: [net/dev, token]}",
    );
    // The second time there is a stack `site/dev`, which `net/dev` could mean if `net` were an organization.
    for _ in 0..2 {
        site.run("up --yes", 0);
        assert_eq!(site.outputs(), json!({"token": "[secret]", "vpc": "v1"}));
    }
    site.assert_hidden(PASSWORD);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_plain_output_needs_no_passphrase_and_a_secret_that_cannot_be_opened_makes_nothing() {
    let mut site = Site::python(
        "taken = pulumi.StackReference('net/dev').get_output(pulumi.Config().get('take'))
crate('a', label=taken.apply(lambda text: text.upper()))",
    );
    deploy_net(site.set("STEPWRIGHT_PASSPHRASE", "of the other team"));
    site.set("STEPWRIGHT_PASSPHRASE", "of this team");
    for _ in 0..2 {
        site.run("up --yes --config take=vpc", 0);
    }
    site.fails("up --yes --skip-preview --config take=token", "passphrase does not open");
    assert_eq!(site.read("crates/a"), r#"{"label":"V1"}"#);
}
