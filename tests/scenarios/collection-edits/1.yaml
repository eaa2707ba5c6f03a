# Unknown values inside a list and a map, odd keys, and whole collections passed on.
name: collection-edits
resources:
  seed:
    type: random_integer
    properties: {min: 5, max: 5}
  order:
    type: random_shuffle
    properties:
      seed: fixed
      input: [a, "n${seed.result}", c]
  labels:
    type: null_resource
    properties:
      triggers: {plain: 1, "dotted.key": true, "with space": "", late: "${seed.result}"}
  copy:
    type: null_resource
    properties: {triggers: "${labels.triggers}"}
  first:
    type: null_resource
    properties:
      triggers: {item: "${order.result[0]}"}
  joined:
    type: local_file
    properties:
      filename: out/joined.txt
      content: {fn::join: [",", "${order.input}"]}
outputs:
  order: ${order.result}
  labels: ${copy.triggers}
  joined: ${joined.content}
