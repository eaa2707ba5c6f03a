//! The AWS provider's region changes, on moto.

use std::process::Command;
use std::{env, thread};

use stepwright_testkit::servers::MotoServer;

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

/// Runs this test again where there is no network but loopback, and there calls `check`.
fn without_network(check: impl FnOnce()) {
    const INSIDE: &str = "STEPWRIGHT_TEST_HAS_OWN_NETWORK";
    if env::var_os(INSIDE).is_some() {
        return check();
    }
    let mut again = Command::new("unshare");
    again.args(["--map-root-user", "--net", "sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"]);
    again.arg(env::current_exe().unwrap()).args(["--ignored", "--exact", thread::current().name().unwrap()]);
    let output = again.env(INSIDE, "1").output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(printed.contains("1 passed"), "{printed}");
}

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
