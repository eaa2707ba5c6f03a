//! The AWS provider's region changes, on moto.

use std::process::Command;

use stepwright_testkit::servers::MotoServer;

use crate::network::without_network;
use crate::project::Project;

const PROGRAM: &str = "
name: demo
config:
  region: {type: string}
resources:
  aws:
    type: pulumi:providers:aws
    defaultProvider: true
    properties: {region: '${region}', skip_credentials_validation: true, skip_requesting_account_id: true}
  setting: {type: aws_ssm_parameter, properties: {name: colour, type: String, value: red}}
";

const COUNT_PARAMETERS: &str =
    "import boto3, sys; print(len(boto3.client('ssm', region_name=sys.argv[1]).describe_parameters()['Parameters']))";

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_destroy_under_another_region_deletes_the_object_where_it_is() {
    without_network(|| {
        let (moto, project) = (MotoServer::start(), Project::new(PROGRAM));
        let run = |command: &mut Command| {
            let output = command.envs(moto.environment()).output().unwrap();
            assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
            String::from_utf8(output.stdout).unwrap()
        };
        let count = |region| run(Command::new("python3").args(["-c", COUNT_PARAMETERS, region])).trim().to_owned();
        let counts = || ["us-east-1", "eu-west-1"].map(count);

        run(&mut project.stepwright("up --yes --config region=us-east-1"));
        assert_eq!(counts(), ["1", "0"]);
        // From version 6 on, the provider records each object's region, and goes on finding it there.
        run(&mut project.stepwright("up --yes --refresh --config region=eu-west-1"));
        assert_eq!(counts(), ["1", "0"]);
        run(&mut project.stepwright("destroy --yes --config region=eu-west-1"));
        assert_eq!(counts(), ["0", "0"]);
    });
}
