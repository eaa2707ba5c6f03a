//! The AWS provider plans a renamed user's ARN as unchanged, and then changes it.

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
  user: {type: aws_iam_user, properties: {name: alice}}
  logs: {type: aws_cloudwatch_log_group, properties: {name: logs, retention_in_days: 7, tags: {owner: '${user.arn}'}}}
  note: {type: aws_ssm_parameter, properties: {name: note, type: String, insecure_value: '${user.arn}'}}
  gone: {type: aws_cloudwatch_log_group, properties: {name: gone}}
";

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn the_plan_is_finished_and_the_next_run_passes_the_new_value_on() {
    without_network(|| {
        let (moto, project) = (MotoServer::start(), Project::new(PROGRAM));
        let up = || {
            let output = project.stepwright("up --yes").envs(moto.environment()).output().unwrap();
            let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            assert!(output.status.success(), "{printed}");
            printed
        };
        up();
        let edited = PROGRAM.replace("alice", "bob").replace("days: 7", "days: 14").replace("  gone:", "#");
        project.write("Stepwright.yaml", &edited);
        let first = up();
        assert_eq!(first.matches("left for the next run").count(), 2, "{first}");
        assert!(first.contains("2 updated, 1 deleted"), "{first}");
        let second = up();
        assert!(second.contains("2 updated") && second.matches("user/bob").count() >= 2, "{second}");
    });
}
