# Sets of blocks, in a data source that waits for an unknown member and in a resource.
name: archive-blocks
variables:
  packed:
    fn::invoke:
      function: archive_file
      arguments:
        type: zip
        output_path: out/data.zip
        source:
          - {filename: a.txt, content: alpha}
          - {filename: b.txt, content: "build ${build.result}"}
resources:
  build:
    type: random_integer
    properties: {min: 7, max: 7}
  bundle:
    type: archive_file
    properties:
      type: zip
      output_path: out/bundle.zip
      source:
        - {filename: main.py, content: "print(1)"}
        - {filename: util.py, content: "pass"}
  upload:
    type: null_resource
    properties:
      triggers: {data: "${packed.output_sha256}"}
outputs:
  data: ${packed.output_sha256}
  bundle: ${bundle.output_sha256}
