# A one-page site in out/, made with built-in types only.
#
#   stepwright -C examples/quickstart up --yes
#   stepwright -C examples/quickstart preview --config who=you
#   stepwright -C examples/quickstart destroy --yes
name: quickstart

config:
  who: {type: string, default: world}

resources:
  site:
    type: builtin:Directory
    properties: {path: out}

  page:
    type: builtin:File
    properties:
      path: ${site.path}/index.html
      content: |
        <!doctype html>
        <title>Stepwright</title>
        <h1>Hello, ${who}!</h1>

  # Runs again whenever the page changes.
  size:
    type: builtin:Command
    properties:
      create: wc -c < "$PAGE" | tr -d ' '
      environment: {PAGE: "${page.path}"}
      triggers: ["${page.sha256}"]

  manifest:
    type: builtin:File
    properties:
      path: ${site.path}/manifest.json
      content:
        fn::toJSON:
          page: index.html
          sha256: ${page.sha256}
          bytes: ${size.stdout}

outputs:
  page: ${page.path}
  bytes: ${size.stdout}
