# Both are replaced, and their dependents with them.
name: sensitive-values
resources:
  password:
    type: random_password
    properties: {length: 24, special: false}
  key:
    type: random_bytes
    properties: {length: 32}
  env:
    type: local_sensitive_file
    properties: {filename: out/env, content: "PASSWORD=${password.result}"}
  keyfile:
    type: local_sensitive_file
    properties: {filename: out/key, content_base64: "${key.base64}"}
  restart:
    type: null_resource
    properties:
      triggers: {password: "${password.result}", name: web}
outputs:
  secretKey: ${key.hex}
  length: ${password.length}
  name: ${restart.triggers.name}
