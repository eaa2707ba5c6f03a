//! One provider process: its start, its connection and its end.

use std::error::Error;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fmt};

use prost::Message;
use stepwright::provider::{Call, ProviderError, Result};
use stepwright_plugin::{Launch, Process};
use tokio::net::{TcpStream, UnixStream};
use tokio::time::timeout;

use super::grpc::Channel;
use super::{Failure, Method, Protocol};
use crate::builtin::{self, Builtin};

/// Not a secret: it only tells a provider that a host, and not a person, started it.
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const START_LIMIT: Duration = Duration::from_secs(60);
const EXIT_LIMIT: Duration = Duration::from_secs(2);
/// A socket's whole path must fit in about 100 bytes.
const LONGEST_TEMP_DIR: usize = 60;
const CRASH_LINES: usize = 30;
/// The log of the providers' SDK, and its parts. A part that is not turned off by name still builds
/// each line before dropping it.
const SDK_LOGS: [&str; 5] =
    ["TF_LOG_SDK", "TF_LOG_SDK_FRAMEWORK", "TF_LOG_SDK_HELPER_SCHEMA", "TF_LOG_SDK_MUX", "TF_LOG_SDK_PROTO"];

/// How to start one provider binary.
pub(crate) struct Launcher {
    /// The provider's own name, such as `aws`.
    pub(crate) name: String,
    pub(crate) binary: PathBuf,
    pub(crate) environment: Vec<(OsString, OsString)>,
}

/// A running provider.
pub(crate) struct Client {
    pub(crate) protocol: Protocol,
    peer: Peer,
}

enum Peer {
    Process { channel: Channel, process: Process },
    Builtin(Builtin),
}

impl Launcher {
    pub(crate) async fn start(&self, call: &Call) -> Result<Client> {
        let failed = |cause: &dyn fmt::Display| {
            ProviderError::failed(format_args!("cannot start the provider {}: {cause}", self.name))
        };
        let temp = Some(env::temp_dir()).filter(|dir| dir.as_os_str().len() <= LONGEST_TEMP_DIR && dir.is_absolute());
        let sockets = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(temp.as_deref().unwrap_or(Path::new("/tmp")))
            .map_err(|cause| failed(&cause))?;
        let launch = self.launch(call, sockets.path());
        let (process, greeting) = launch.handshake(START_LIMIT).await.map_err(|cause| failed(&cause))?;
        let (protocol, endpoint) = parse_greeting(&greeting).map_err(|cause| failed(&cause))?;
        let channel = endpoint.connect().await.map_err(|cause| failed(&cause))?;
        // What the provider's own code prints goes here, and blocks it unless someone reads.
        channel.discard("/plugin.GRPCStdio/StreamStdio").map_err(|cause| failed(&cause))?;
        Ok(Client { protocol, peer: Peer::Process { channel, process } })
    }

    fn launch(&self, call: &Call, sockets: &Path) -> Launch {
        let is_set =
            |name: &str| call.environment().get(name).is_some() || self.environment.iter().any(|(key, _)| key == name);
        let own_log = format!("TF_LOG_PROVIDER_{}", self.name.to_uppercase().replace('-', "_"));
        // The parts of the SDK take their level from the whole, so they are left alone where that is set.
        let sdk_logs = SDK_LOGS.into_iter().filter(|_| !is_set("TF_LOG_SDK"));
        let defaults = sdk_logs.chain([&*own_log]).map(|log| (log, "off")).chain([("GOGC", "400")]);
        let mut command = Command::new(&self.binary);
        let environment = call.environment();
        environment.apply_to(&mut command);
        command
            .current_dir(call.folder())
            .envs(defaults.filter(|(name, _)| !is_set(name)))
            .envs(self.environment.iter().filter(|(name, _)| !environment.sets(name)).cloned())
            .env("TF_PLUGIN_MAGIC_COOKIE", COOKIE)
            .env("PLUGIN_PROTOCOL_VERSIONS", "5,6")
            .env("PLUGIN_UNIX_SOCKET_DIR", sockets)
            .env_remove("PLUGIN_CLIENT_CERT")
            .env_remove("PLUGIN_MULTIPLEX_GRPC");
        if !SDK_LOGS.into_iter().chain([&*own_log]).any(is_set) {
            return Launch::new(command);
        }
        // A provider's log can hold secrets, so it goes on only to someone who asked for it.
        let provider = self.name.clone();
        Launch::new(command).on_line(move |line| tracing::info!(target: "stepwright::provider", provider, "{line}"))
    }
}

/// Where a provider listens.
#[derive(Debug, PartialEq)]
enum Endpoint<'a> {
    Unix(&'a Path),
    Tcp(SocketAddr),
}

impl Endpoint<'_> {
    async fn connect(&self) -> std::result::Result<Channel, Box<dyn Error + Send + Sync>> {
        Ok(match self {
            Endpoint::Unix(socket) => {
                let stream = UnixStream::connect(socket).await?;
                // Ours is the only connection that it needs. With the socket gone nothing else can make
                // one, and a host that is killed leaves no file behind.
                _ = fs::remove_file(socket);
                Channel::over(stream).await?
            }
            Endpoint::Tcp(address) => {
                let stream = TcpStream::connect(address).await?;
                stream.set_nodelay(true)?;
                Channel::over(stream).await?
            }
        })
    }
}

/// The protocol and the endpoint in a provider's first line.
fn parse_greeting(line: &str) -> std::result::Result<(Protocol, Endpoint<'_>), String> {
    match line.split('|').collect::<Vec<_>>()[..] {
        ["1", version, network, address, ref rest @ ..] => {
            let protocol = version.parse().ok().and_then(Protocol::numbered);
            let protocol = protocol.ok_or_else(|| format!("it speaks protocol {version:?}, and not 5 or 6"))?;
            match (network, rest) {
                ("unix", ["grpc", ..]) => Ok((protocol, Endpoint::Unix(Path::new(address)))),
                // The connection carries secrets and is not encrypted, so it must not leave the machine.
                ("tcp", ["grpc", ..]) => match address.parse::<SocketAddr>() {
                    Ok(address) if address.ip().is_loopback() => Ok((protocol, Endpoint::Tcp(address))),
                    _ => Err(format!("it listens on {address:?}, which is not a loopback address and port")),
                },
                _ => Err("it does not offer gRPC on a Unix socket or TCP".into()),
            }
        }
        _ => Err(format!("it is not a Terraform provider: its first line was {line:?}")),
    }
}

impl Client {
    pub(crate) fn of_builtin(builtin: Builtin) -> Client {
        Client { protocol: Protocol::Six, peer: Peer::Builtin(builtin) }
    }

    pub(crate) fn builtin(&self) -> Option<&Builtin> {
        if let Peer::Builtin(builtin) = &self.peer { Some(builtin) } else { None }
    }

    pub(crate) async fn call<A: Message + Default>(
        &self,
        method: Method<A>,
        request: &impl Message,
    ) -> std::result::Result<A, Failure> {
        match &self.peer {
            Peer::Process { channel, .. } => channel.call(method.path(self.protocol), request).await,
            Peer::Builtin(_) => A::decode(&*builtin::answer(method.path(self.protocol), &request.encode_to_vec())?)
                .map_err(|cause| Failure::Undecodable(cause.into())),
        }
    }

    pub(crate) fn is_alive(&self) -> bool {
        let Peer::Process { channel, process } = &self.peer else { return true };
        process.is_running() && channel.is_open()
    }

    /// What went wrong, with the provider's last words if it died. This may hold secrets.
    pub(crate) async fn explain(&self, failure: &Failure) -> String {
        let Peer::Process { process, .. } = &self.peer else { return failure.to_string() };
        let lost = matches!(failure, Failure::NotSent(_) | Failure::Broken(_));
        let exit = if lost { timeout(EXIT_LIMIT * 2, process.wait()).await.ok() } else { None };
        let Some(status) = exit else { return failure.to_string() };
        let output = process.last_output();
        let lines: Vec<&str> = output.lines().collect();
        let panic = lines.iter().position(|line| line.starts_with("panic: ") || line.starts_with("fatal error: "));
        let shown = lines.iter().skip(panic.unwrap_or(lines.len().saturating_sub(CRASH_LINES))).take(CRASH_LINES);
        let heading = if lines.is_empty() { "" } else { "; its last output was:" };
        shown.fold(format!("the provider crashed ({status}){heading}"), |message, line| message + "\n" + line)
    }

    pub(crate) async fn shut_down(&self) {
        let Peer::Process { channel, process } = &self.peer else { return };
        // A provider closes the connection instead of answering this call, so an error is expected.
        _ = timeout(EXIT_LIMIT, channel.call::<()>("/plugin.GRPCController/Shutdown", &())).await;
        process.stop(EXIT_LIMIT).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_greeting_must_offer_what_we_speak() {
        assert_eq!(parse_greeting("1|6|unix|/tmp/s|grpc|"), Ok((Protocol::Six, Endpoint::Unix(Path::new("/tmp/s")))));
        let loopback = Endpoint::Tcp("[::1]:7".parse().unwrap());
        assert_eq!(parse_greeting("1|5|tcp|[::1]:7|grpc"), Ok((Protocol::Five, loopback)));
        for (line, problem) in [
            ("1|4|unix|/tmp/s|netrpc", "protocol \"4\""),
            ("1|5|tcp|192.0.2.1:1|grpc|", "not a loopback address"),
            ("1|5|tcp|127.0.0.1:1|netrpc|", "does not offer gRPC"),
            ("Usage: sh", "not a Terraform provider"),
        ] {
            assert!(parse_greeting(line).unwrap_err().contains(problem), "{line}");
        }
    }
}
