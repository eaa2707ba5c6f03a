//! What a schema cannot tell. These come before every rule for deriving a property's name.

/// How a property departs from the rules.
pub(super) struct Override {
    /// Its Terraform path, after the type, or after the package for a setting.
    pub(super) path: &'static str,
    pub(super) name: &'static str,
    /// It is one block to Pulumi, though the schema sets no limit.
    pub(super) single: bool,
}

pub(super) const PROPERTIES: &[Override] = &[
    Override { path: "tls.proxy", name: "proxy", single: true },
    Override { path: "tls_cert_request.subject", name: "subject", single: true },
    Override { path: "tls_self_signed_cert.subject", name: "subject", single: true },
];
