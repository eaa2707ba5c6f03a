//! libpq's `sslmode`, on rustls.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use stepwright::store::{self, StoreError};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::der::Decode;
use x509_cert::{Certificate, Version};

use super::settings::Settings;
use crate::fault;

pub(super) struct Tls {
    /// The ways to connect, in the order to try them.
    pub(super) attempts: &'static [SslMode],
    pub(super) connector: MakeRustlsConnect,
}

impl Tls {
    pub(super) fn new(settings: &Settings) -> store::Result<Tls> {
        let system = settings.get("sslrootcert") == Some("system");
        let local = settings.get("host").is_some_and(|hosts| hosts.split(',').all(|host| host.starts_with('/')));
        let mode = settings.get("sslmode").unwrap_or(if system { "verify-full" } else { "prefer" });
        let mode = if local { "disable" } else { mode };
        let attempts: &[SslMode] = match mode {
            "disable" => &[SslMode::Disable],
            "allow" => &[SslMode::Disable, SslMode::Require],
            "prefer" => &[SslMode::Prefer, SslMode::Disable],
            "require" | "verify-ca" | "verify-full" => &[SslMode::Require],
            _ => {
                return Err(fault::failed("sslmode must be disable, allow, prefer, require, verify-ca or verify-full"));
            }
        };
        let trusted = trusted(settings, mode)?;
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().flatten().cloned());
        let algorithms = provider.signature_verification_algorithms;
        let verifier = Verifier { trusted, roots, checks_name: mode == "verify-full", algorithms };
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(fault::failed)?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let config = match settings.file("sslcert", "postgresql.crt").filter(|_| mode != "disable") {
            Some(certificate) => {
                let path =
                    settings.file("sslkey", "postgresql.key").ok_or_else(|| fault::failed("sslcert needs sslkey"))?;
                let key = PrivateKeyDer::from_pem_file(&path)
                    .map_err(|_| unusable(&path, "no private key can be read from it"))?;
                builder
                    .with_client_auth_cert(certificates(&certificate)?, key)
                    .map_err(|error| unusable(&path, error))?
            }
            None => builder.with_no_client_auth(),
        };
        Ok(Tls { attempts, connector: MakeRustlsConnect::new(config) })
    }
}

/// The certificates that the server's must lead to, if it is checked at all.
fn trusted(settings: &Settings, mode: &str) -> store::Result<Option<Vec<CertificateDer<'static>>>> {
    let system = settings.get("sslrootcert") == Some("system");
    match (mode, settings.file("sslrootcert", "root.crt")) {
        ("disable", _) => Ok(None),
        ("verify-full", _) if system => Ok(Some(rustls_native_certs::load_native_certs().certs)),
        // Anyone can get a certificate that the system trusts, so only its name proves anything.
        _ if system => Err(fault::failed("sslrootcert=system needs sslmode=verify-full")),
        (_, Some(path)) => certificates(&path).map(Some),
        ("verify-ca" | "verify-full", None) => Err(fault::failed(format_args!(
            "sslmode={mode} needs certificates to trust: set sslrootcert to their file, or to `system`"
        ))),
        (_, None) => Ok(None),
    }
}

fn certificates(path: &Path) -> store::Result<Vec<CertificateDer<'static>>> {
    let text = std::fs::read_to_string(path).map_err(|error| unusable(path, error))?;
    let found = CertificateDer::pem_slice_iter(text.trim_start_matches('\u{feff}').as_bytes());
    let found = found.collect::<Result<Vec<_>, _>>().map_err(|error| unusable(path, error))?;
    if found.is_empty() { Err(unusable(path, "it holds no PEM certificate")) } else { Ok(found) }
}

fn unusable(path: &Path, why: impl Display) -> StoreError {
    fault::failed(format_args!("cannot use {} for TLS: {why}", path.display()))
}

#[derive(Debug)]
struct Verifier {
    /// With none, the connection is encrypted but the server is taken at its word.
    trusted: Option<Vec<CertificateDer<'static>>>,
    roots: RootCertStore,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

/// The public key in a certificate of version 1, which libpq takes and rustls does not read.
fn key_of_version_1(certificate: &CertificateDer<'_>) -> Option<Vec<u8>> {
    let fields = Certificate::from_der(certificate).ok()?.tbs_certificate;
    (fields.version == Version::V1).then(|| fields.subject_public_key_info.subject_public_key.raw_bytes().into())
}

impl Verifier {
    fn verify_with_key(
        &self,
        message: &[u8],
        key: &[u8],
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let is_valid =
            of_scheme.flat_map(|(_, all)| *all).any(|it| it.verify_signature(key, message, signed.signature()).is_ok());
        is_valid.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(trusted) = &self.trusted {
            if key_of_version_1(certificate).is_some() {
                let why = "the server's certificate is of X.509 version 1, which has no names and can be checked only by \
                           giving that very certificate as sslrootcert; issue one of version 3";
                let is_pinned = trusted.contains(certificate) && !self.checks_name;
                return is_pinned.then(ServerCertVerified::assertion).ok_or_else(|| Error::General(why.into()));
            }
            let parsed = ParsedCertificate::try_from(certificate)?;
            match verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            ) {
                // A self-signed certificate is usually marked as an authority, which rustls refuses of a server's.
                Err(Error::InvalidCertificate(CertificateError::Other(_))) if trusted.contains(certificate) => {}
                outcome => outcome?,
            }
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match key_of_version_1(certificate) {
            Some(key) => self.verify_with_key(message, &key, signature),
            None => crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match key_of_version_1(certificate) {
            Some(key) => self.verify_with_key(message, &key, signature),
            None => crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
