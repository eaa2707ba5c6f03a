# The unused configuration goes, together with a resource.
name: rest-two-providers
resources:
  tenant:
    type: random_integer
    properties: {min: 1, max: 1}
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
outputs:
  team: ${team.id}
