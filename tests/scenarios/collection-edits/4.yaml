# Other spellings of the same values change nothing.
name: collection-edits
resources:
  seed:
    type: random_integer
    properties: {min: "6", max: 6.0}
  order:
    type: random_shuffle
    properties:
      seed: fixed
      input: [a, b, "n${seed.result}", c]
  labels:
    type: null_resource
    properties:
      triggers: {"dotted.key": "true", plain: "1", "größe": large, late: "${seed.result}"}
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
