# A resource of the second provider is updated.
name: postgres-unknown-settings
resources:
  password:
    type: random_password
    properties: {length: 16, special: false}
  admin:
    type: postgresql_role
    properties: {name: tenant_admin, login: true, superuser: true, password: "${password.result}"}
  tenant:
    type: pulumi:providers:postgresql
    properties: {username: "${admin.name}", password: "${admin.password}", database: postgres}
  member:
    type: postgresql_role
    properties: {name: tenant_member, skip_reassign_owned: true, connection_limit: 2}
    options: {provider: "${tenant}"}
outputs:
  member: ${member.id}
