//! How a preview shows an edit to a set, on moto.

use stepwright_testkit::servers::MotoServer;

use crate::network::without_network;
use crate::project::Project;

const PROGRAM: &str = "
name: demo
resources:
  aws:
    type: pulumi:providers:aws
    defaultProvider: true
    properties: {region: us-east-1, skip_credentials_validation: true, skip_requesting_account_id: true}
  group:
    type: aws_security_group
    properties:
      name: group
      ingress:
        - {protocol: tcp, from_port: 1, to_port: 1, cidr_blocks: [10.0.0.0/8]}
        - {protocol: tcp, from_port: 2, to_port: 2, cidr_blocks: [10.0.0.0/8], description: two}
        - {protocol: tcp, from_port: 3, to_port: 3, cidr_blocks: [10.0.0.0/8]}
";

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_edit_to_one_rule_shows_that_rule_alone() {
    without_network(|| {
        let (moto, project) = (MotoServer::start(), Project::new(PROGRAM));
        let run = |arguments| {
            let output = project.stepwright(arguments).envs(moto.environment()).output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            String::from_utf8(output.stdout).unwrap()
        };
        run("up --yes");
        for (old, new, shown) in [
            ("to_port: 3", "to_port: 4", "{from_port: 3, protocol: \"tcp\"}\n      ~ to_port: 3 -> 4"),
            (", description: two", "", r#"~ description: "two" -> """#),
            ("- {protocol: tcp, from_port: 3,", "# ", "from_port: 3"),
        ] {
            project.write("Stepwright.yaml", &PROGRAM.replace(old, new));
            let preview = run("preview");
            assert!(preview.contains(shown) && preview.matches("ingress[").count() == 1, "{preview}");
        }
    });
}
