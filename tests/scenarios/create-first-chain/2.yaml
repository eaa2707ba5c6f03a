# Its dependencies are replaced create-first too; its dependent and the bystander are not.
name: create-first-chain
resources:
  image:
    type: random_pet
    properties:
      keepers: {release: two}
  template:
    type: local_file
    properties: {filename: "out/${image.id}.txt", content: template}
  server:
    type: null_resource
    properties:
      triggers: {template: "${template.filename}"}
    options: {deleteBeforeReplace: false}
  monitor:
    type: null_resource
    properties:
      triggers: {server: "${server.id}"}
  bystander:
    type: random_id
    properties: {byte_length: 3}
