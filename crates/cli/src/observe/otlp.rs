//! Exports the engine's spans to an OpenTelemetry collector.

use std::env;

use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT, SpanExporter};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{BatchConfigBuilder, BatchSpanProcessor, SdkTracerProvider};
use stepwright::Severity;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::filter_fn;

use super::AnyLayer;
use crate::failure::{Context, Result};
use crate::render::note::Note;
use crate::terminal::{self, Paint};

const SERVICE: &str = "stepwright";
/// A fast run fills the usual 2,048 during one export, and the rest would be dropped.
const QUEUED_SPANS: usize = 65_536;

/// Dropping it sends the spans that are still waiting.
pub(super) struct Export(SdkTracerProvider);

/// Starts exporting, if a collector is named.
pub(super) fn start() -> Result<Option<Export>> {
    let setting = |name: &str| env::var(name).unwrap_or_default();
    let has_collector =
        [OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT].iter().any(|name| !setting(name).is_empty());
    if !has_collector || setting("OTEL_SDK_DISABLED").eq_ignore_ascii_case("true") {
        return Ok(None);
    }
    let exporter = SpanExporter::builder().with_http().build().context("OTEL_EXPORTER_OTLP_* cannot be used")?;
    let queue = setting("OTEL_BSP_MAX_QUEUE_SIZE").parse().unwrap_or(QUEUED_SPANS);
    let batches = BatchConfigBuilder::default().with_max_queue_size(queue).build();
    let mut resource = Resource::builder();
    if setting("OTEL_SERVICE_NAME").is_empty() && !setting("OTEL_RESOURCE_ATTRIBUTES").contains("service.name=") {
        resource = resource.with_service_name(SERVICE);
    }
    let provider = SdkTracerProvider::builder()
        .with_span_processor(BatchSpanProcessor::builder(exporter).with_batch_config(batches).build())
        .with_resource(resource.build())
        .build();
    Ok(Some(Export(provider)))
}

impl Export {
    pub(super) fn layer(&self) -> AnyLayer {
        // No events: a provider's log can hold secrets.
        let ours = filter_fn(|metadata| metadata.is_span() && metadata.target().starts_with(SERVICE));
        let layer = tracing_opentelemetry::layer().with_tracer(self.0.tracer(SERVICE));
        layer.with_location(false).with_threads(false).with_filter(ours).boxed()
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        if let Err(cause) = self.0.force_flush() {
            let note = Note::new(Severity::Warning, format_args!("the last spans were not exported: {cause}"));
            terminal::tell(&note.render(Paint::stderr()));
        }
    }
}
