# One configuration changes, and team moves to it. Nothing is replaced.
name: rest-two-providers
resources:
  tenant:
    type: random_integer
    properties: {min: 1, max: 1}
  plain:
    type: pulumi:providers:restapi
    properties: {write_returns_object: true}
  tagged:
    type: pulumi:providers:restapi
    properties:
      write_returns_object: true
      headers: {X-Team: storage}
  team:
    type: restapi_object
    properties:
      path: /teams
      data: {fn::toJSON: {id: core, tenant: "${tenant.result}"}}
    options: {provider: "${tagged}"}
  member:
    type: restapi_object
    properties:
      path: /members
      data: {fn::toJSON: {id: ada, team: "${team.id}"}}
    options: {provider: "${tagged}"}
outputs:
  team: ${member.api_data["team"]}
