# JSON policies, a data source with nested sets, tags, and a write-only attribute.
name: aws-policy-documents
variables:
  reading:
    fn::invoke:
      function: aws_iam_policy_document
      arguments:
        statement:
          - actions: ["logs:GetLogEvents", "logs:FilterLogEvents"]
            resources: ["${logs.arn}"]
            condition:
              - {test: StringEquals, variable: "aws:RequestedRegion", values: [us-east-1]}
      return: json
resources:
  cloud:
    type: pulumi:providers:aws
    defaultProvider: true
    properties:
      region: us-east-1
      skip_credentials_validation: true
      skip_metadata_api_check: true
      skip_requesting_account_id: true
  logs:
    type: aws_cloudwatch_log_group
    properties:
      name: /app/web
      tags: {team: web, stage: test}
  role:
    type: aws_iam_role
    properties:
      name: reader
      assume_role_policy:
        fn::toJSON:
          Version: "2012-10-17"
          Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: ec2.amazonaws.com}}]
  grant:
    type: aws_iam_role_policy
    properties: {name: read-logs, role: "${role.name}", policy: "${reading}"}
  database:
    type: aws_ssm_parameter
    properties: {name: /app/database, type: SecureString, value_wo: first-write-only, value_wo_version: 1}
outputs:
  policy: ${reading}
  tags: ${logs.tags_all}
