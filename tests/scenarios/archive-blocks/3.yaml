# One member of each set changes.
name: archive-blocks
variables:
  packed:
    fn::invoke:
      function: archive_file
      arguments:
        type: zip
        output_path: out/data.zip
        source:
          - {filename: b.txt, content: "build ${build.result}"}
          - {filename: a.txt, content: alpha}
resources:
  build:
    type: random_integer
    properties: {min: 8, max: 8}
  bundle:
    type: archive_file
    properties:
      type: zip
      output_path: out/bundle.zip
      source:
        - {filename: util.py, content: "pass"}
        - {filename: main.py, content: "print(2)"}
  upload:
    type: null_resource
    properties:
      triggers: {data: "${packed.output_sha256}"}
outputs:
  data: ${packed.output_sha256}
  bundle: ${bundle.output_sha256}
