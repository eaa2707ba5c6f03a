name: site
runtime: nodejs
config:
  password: {type: string, secret: true}
