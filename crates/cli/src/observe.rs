//! The one place where a tracing subscriber is set up.

#[cfg(feature = "console")]
mod console;
#[cfg(feature = "otlp")]
mod otlp;

use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, Layer, Registry, fmt};

use crate::failure::{Context, Result};
use crate::terminal::Paint;

type AnyLayer = Box<dyn Layer<Registry> + Send + Sync>;

/// Held until the command has ended.
pub(crate) struct Observer {
    #[cfg(feature = "otlp")]
    _export: Option<otlp::Export>,
}

/// With no layer asked for, no subscriber is installed, and spans cost nothing.
pub(crate) fn install() -> Result<Observer> {
    let mut layers: Vec<AnyLayer> = Vec::new();
    if let Ok(directives) = std::env::var("STEPWRIGHT_LOG") {
        let filter = EnvFilter::try_new(directives).context("STEPWRIGHT_LOG is not a filter such as `debug`")?;
        let log = fmt::layer()
            .with_span_events(fmt::format::FmtSpan::CLOSE)
            .with_writer(std::io::stderr)
            .with_ansi(Paint::stderr().is_on());
        layers.push(log.log_internal_errors(false).with_filter(filter).boxed());
    }
    #[cfg(feature = "console")]
    layers.extend(console::start()?);
    let observer = Observer {
        #[cfg(feature = "otlp")]
        _export: otlp::start()?.inspect(|export| layers.push(export.layer())),
    };
    if !layers.is_empty() {
        tracing_subscriber::registry().with(layers).init();
    }
    Ok(observer)
}
