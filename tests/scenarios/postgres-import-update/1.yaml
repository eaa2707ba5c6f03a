# The role exists with other settings, so it is imported and then updated.
name: postgres-import-update
resources:
  analyst:
    type: postgresql_role
    properties: {name: analyst, login: true, connection_limit: 10, search_path: [reports, public]}
    options: {import: analyst}
  reports:
    type: postgresql_schema
    properties: {name: reports, database: postgres, owner: "${analyst.name}"}
outputs:
  limit: ${analyst.connection_limit}
