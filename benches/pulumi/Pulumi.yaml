name: many
description: As many random strings as `count` says, for timing the resource monitor.
runtime: python
config:
  count: {type: integer, default: 2000}
