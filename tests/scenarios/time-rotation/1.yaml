# Computed values that the provider works out while planning.
name: time-rotation
resources:
  rotation:
    type: time_rotating
    properties: {rfc3339: "2100-01-01T00:00:00Z", rotation_days: 30}
  expiry:
    type: time_offset
    properties: {base_rfc3339: "${rotation.rotation_rfc3339}", offset_hours: 12}
  pause:
    type: time_sleep
    properties:
      create_duration: 10ms
      triggers: {until: "${rotation.rotation_rfc3339}"}
  token:
    type: random_id
    properties:
      byte_length: 4
      keepers: {until: "${pause.triggers.until}"}
outputs:
  rotates: ${rotation.rotation_rfc3339}
  expires: ${expiry.rfc3339}
