# A block is inserted in the middle of the list.
name: cloudinit-parts
variables:
  boot:
    fn::invoke:
      function: cloudinit_config
      arguments:
        gzip: false
        base64_encode: false
        part:
          - {content_type: text/cloud-config, content: "hostname: grüße-東京\n"}
      return: rendered
resources:
  config:
    type: cloudinit_config
    properties:
      gzip: false
      base64_encode: false
      part:
        - {filename: first.sh, content: "echo first"}
        - {filename: middle.sh, content_type: text/x-shellscript, content: "echo middle"}
        - {filename: last.sh, content: "echo $${HOME}"}
  userdata:
    type: local_file
    properties: {filename: out/user-data, content: "${config.rendered}"}
  host:
    type: null_resource
    properties:
      triggers: {boot: "${boot}"}
outputs:
  boot: ${boot}
  rendered: ${config.rendered}
  kind: ${config.part[0].content_type}
