# A private certificate authority and a server certificate, made by the real random, tls and local providers.
#
#   stepwright -C examples/certificates install
#   stepwright -C examples/certificates up
#   stepwright -C examples/certificates up --config curve=P384    # a new server key, and all that is made from it
#   stepwright -C examples/certificates destroy
name: certificates
config:
  domain: {type: string, default: example.test}
  curve: {type: string, default: P256}
resources:
  host:
    type: random_pet
  authorityKey:
    type: tls_private_key
    properties: {algorithm: ED25519}
  authority:
    type: tls_self_signed_cert
    properties:
      private_key_pem: ${authorityKey.private_key_pem}
      subject: {common_name: "${domain} authority"}
      is_ca_certificate: true
      validity_period_hours: 8760
      allowed_uses: [cert_signing]
  serverKey:
    type: tls_private_key
    properties: {algorithm: ECDSA, ecdsa_curve: "${curve}"}
  request:
    type: tls_cert_request
    properties:
      private_key_pem: ${serverKey.private_key_pem}
      subject: {common_name: "${host.id}.${domain}"}
      dns_names: ["${host.id}.${domain}"]
  certificate:
    type: tls_locally_signed_cert
    properties:
      cert_request_pem: ${request.cert_request_pem}
      ca_private_key_pem: ${authorityKey.private_key_pem}
      ca_cert_pem: ${authority.cert_pem}
      validity_period_hours: 720
      allowed_uses: [digital_signature, server_auth]
  authorityFile:
    type: local_file
    properties: {filename: out/authority.pem, content: "${authority.cert_pem}"}
  certificateFile:
    type: local_file
    properties: {filename: out/server.pem, content: "${certificate.cert_pem}"}
  keyFile:
    type: local_sensitive_file
    properties: {filename: out/server.key, content: "${serverKey.private_key_pem}", file_permission: "0600"}
outputs:
  host: ${host.id}.${domain}
  expires: ${certificate.validity_end_time}
