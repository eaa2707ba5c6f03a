# Without the option, the whole chain is delete-first again.
name: create-first-chain
resources:
  image:
    type: random_pet
    properties:
      keepers: {release: three}
  template:
    type: local_file
    properties: {filename: "out/${image.id}.txt", content: template}
  server:
    type: null_resource
    properties:
      triggers: {template: "${template.filename}"}
  monitor:
    type: null_resource
    properties:
      triggers: {server: "${server.id}"}
  bystander:
    type: random_id
    properties: {byte_length: 3}
