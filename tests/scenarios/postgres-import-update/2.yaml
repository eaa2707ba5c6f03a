# A list is reordered and a property is left out: both are updates.
name: postgres-import-update
resources:
  analyst:
    type: postgresql_role
    properties: {name: analyst, login: true, search_path: [public, reports]}
    options: {import: analyst}
  reports:
    type: postgresql_schema
    properties: {name: reports, database: postgres, owner: "${analyst.name}"}
outputs:
  limit: ${analyst.connection_limit}
