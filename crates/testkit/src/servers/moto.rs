//! moto, which stands in for AWS.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use super::LOOPBACK;

const BUCKET: &str = "stepwright-state";

/// A moto server with one empty bucket, on which conditional writes are atomic, as they are on S3.
#[derive(Debug)]
pub struct MotoServer {
    process: Child,
    port: u16,
}

impl MotoServer {
    /// Starts one with the `python3` on `PATH`, which must have `moto[server]`.
    pub fn start() -> MotoServer {
        let process = Command::new("python3")
            .args(["-c", include_str!("serve_moto.py"), LOOPBACK, BUCKET])
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        let mut server = MotoServer { process: process.expect("python3 must be on PATH"), port: 0 };
        let output = BufReader::new(server.process.stdout.take().expect("it is piped"));
        let port = output.lines().next().and_then(|line| line.ok()?.parse().ok());
        server.port = port.expect("moto did not start: the python3 on PATH must have moto[server]");
        server
    }

    /// The port that it listens on.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The bucket's `s3://` URL.
    pub fn url(&self) -> String {
        format!("s3://{BUCKET}")
    }

    /// The variables that point an AWS client at this server, and at nothing else.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let endpoint = format!("http://{LOOPBACK}:{}", self.port);
        let variables = [
            ("AWS_ENDPOINT_URL", endpoint.as_str()),
            ("AWS_ENDPOINT_URL_S3", endpoint.as_str()),
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
            ("AWS_REGION", "us-east-1"),
            ("AWS_DEFAULT_REGION", "us-east-1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_CONFIG_FILE", "/dev/null"),
            ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
            ("NO_PROXY", LOOPBACK),
        ];
        variables.map(|(name, value)| (name, value.to_owned())).into()
    }
}

impl Drop for MotoServer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
