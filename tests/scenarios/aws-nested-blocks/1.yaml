# Single blocks, with maps and JSON inside them.
name: aws-nested-blocks
resources:
  cloud:
    type: pulumi:providers:aws
    defaultProvider: true
    properties:
      region: us-east-1
      skip_credentials_validation: true
      skip_metadata_api_check: true
      skip_requesting_account_id: true
  rule:
    type: aws_cloudwatch_event_rule
    properties:
      name: orders
      event_pattern: {fn::toJSON: {source: [shop], detail: {total: [{numeric: [">", 99.5]}]}}}
  logs:
    type: aws_cloudwatch_log_group
    properties: {name: /events/orders}
  target:
    type: aws_cloudwatch_event_target
    properties:
      rule: ${rule.name}
      target_id: log
      arn: ${logs.arn}
      input_transformer:
        input_paths: {total: $.detail.total}
        input_template: '{"timestamp": 0, "message": <total>}'
  images:
    type: aws_ecr_repository
    properties:
      name: shop
      image_scanning_configuration: {scan_on_push: false}
outputs:
  scans: ${images.image_scanning_configuration[0].scan_on_push}
  paths: ${target.input_transformer[0].input_paths}
