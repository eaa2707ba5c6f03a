//! Serves tokio-console.

use std::net::{SocketAddr, TcpListener};
use std::{env, io, thread};

use console_subscriber::{ConsoleLayer, ServerParts};
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tracing::Level;
use tracing::subscriber::NoSubscriber;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;

use super::AnyLayer;
use crate::failure::{Context, Failure, Result};
use crate::terminal;

const BIND: &str = "TOKIO_CONSOLE_BIND";

/// Listens, if asked to, and gives the layer that feeds the server.
pub(super) fn start() -> Result<Option<AnyLayer>> {
    let Some(asked) = env::var_os(BIND) else { return Ok(None) };
    // The console's protocol has no authentication.
    let address = asked.to_str().and_then(|text| text.parse::<SocketAddr>().ok()).filter(|it| it.ip().is_loopback());
    let Some(address) = address else {
        return Err(Failure::new(format_args!("{BIND} is {asked:?}; give a loopback address, such as 127.0.0.1:6669")));
    };
    if !cfg!(tokio_unstable) {
        let why = format!("{BIND} is set, and this build lacks `--cfg tokio_unstable`; use scripts/console");
        return Err(Failure::new(why));
    }
    let (layer, address) = serve(address).context(format_args!("cannot serve tokio-console on {BIND}={address}"))?;
    terminal::tell(&format!("Attach with: tokio-console http://{address}\n"));
    Ok(Some(layer))
}

fn serve(address: SocketAddr) -> io::Result<(AnyLayer, SocketAddr)> {
    let listener = TcpListener::bind(address)?;
    let address = listener.local_addr()?;
    listener.set_nonblocking(true)?;
    let (layer, server) = ConsoleLayer::builder().with_default_env().build();
    thread::Builder::new().name("console".into()).spawn(move || {
        // On a runtime of its own, and unobserved, it still answers when ours is stuck.
        let _unobserved = tracing::subscriber::set_default(NoSubscriber::default());
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let ServerParts { instrument_server, aggregator, .. } = server.into_parts();
            let incoming = TcpIncoming::from(tokio::net::TcpListener::from_std(listener)?);
            // Within a task's budget it takes 128 events a second, and shows a busy run's tasks minutes late.
            tokio::spawn(tokio::task::unconstrained(aggregator.run()));
            Server::builder().serve_with_incoming(instrument_server, incoming).await.map_err(io::Error::other)
        })
    })?;
    // Without the run's span, the writer would take the scheduler's task for its own, and add to its figures.
    let targets = [("tokio", Level::TRACE), ("runtime", Level::TRACE), ("stepwright::run", Level::INFO)];
    Ok((layer.with_filter(Targets::new().with_targets(targets)).boxed(), address))
}
