name: site
runtime: python
config:
  password: {type: string, secret: true}
