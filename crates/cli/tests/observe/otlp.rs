//! Exports a stress run's spans to a collector on loopback.

use std::collections::{BTreeMap, HashMap};
use std::process::Command;
use std::sync::mpsc;

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, Span};
use prost::Message;

const RESOURCES: usize = 5;

/// What reaches a collector that wants a token, and what the run says on standard error.
fn exported(variables: &[(&str, &str)]) -> (Vec<ResourceSpans>, String) {
    let (sender, received) = mpsc::channel();
    let collect = async move |headers: HeaderMap, body: Bytes| {
        if headers.get("token").is_none_or(|token| token != "right") {
            return StatusCode::UNAUTHORIZED;
        }
        sender.send(ExportTraceServiceRequest::decode(body).unwrap().resource_spans).unwrap();
        StatusCode::OK
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(axum::serve(listener, Router::new().route("/v1/traces", post(collect))).into_future());

    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_stepwright"));
    command.args(["stress", &format!("--resources={RESOURCES}")]).env_clear().env("TMPDIR", folder.path());
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint).env("OTEL_EXPORTER_OTLP_HEADERS", "token=right");
    let output = command.envs(variables.iter().copied()).output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{said}");
    (received.try_iter().flatten().collect(), said)
}

fn text<'a>(attributes: &'a [KeyValue], key: &str) -> Option<&'a str> {
    match attributes.iter().find(|it| it.key == key)?.value.as_ref()?.value.as_ref()? {
        any_value::Value::StringValue(text) => Some(text),
        _ => None,
    }
}

fn service(batches: &[ResourceSpans]) -> Option<&str> {
    text(&batches.first()?.resource.as_ref()?.attributes, "service.name")
}

#[test]
fn spans_arrive_under_their_runs() {
    let (batches, _) = exported(&[]);
    assert_eq!(service(&batches), Some("stepwright"));
    let spans = batches.iter().flat_map(|batch| &batch.scope_spans).flat_map(|scope| &scope.spans);
    let spans: HashMap<&[u8], &Span> = spans.map(|span| (&*span.span_id, span)).collect();
    let parent = |span: &Span| spans.get(&*span.parent_span_id).copied();

    let mut nesting = BTreeMap::<_, usize>::new();
    for span in spans.values() {
        *nesting.entry((&*span.name, parent(span).map(|it| &*it.name))).or_default() += 1;
    }
    assert_eq!(nesting[&("run", None)], 4, "one for each phase");
    let expected = [("commit", Some("run")), ("provider_call", Some("step")), ("run", None), ("step", Some("run"))];
    // A destroy checks its providers' settings before any step.
    nesting.remove(&("provider_call", Some("run")));
    assert_eq!(Vec::from_iter(nesting.into_keys()), expected);

    let creates = spans.values().filter(|span| text(&span.attributes, "method") == Some("create"));
    let mut created: Vec<_> = creates.filter_map(|span| text(&parent(span)?.attributes, "name")).collect();
    created.sort_unstable();
    assert_eq!(created, Vec::from_iter((0..RESOURCES).map(|index| format!("r{index}"))));
}

#[test]
fn the_usual_variables_apply() {
    assert_eq!(service(&exported(&[("OTEL_SERVICE_NAME", "deploys")]).0), Some("deploys"));
    for off in [("OTEL_SDK_DISABLED", "true"), ("OTEL_TRACES_SAMPLER", "always_off")] {
        assert_eq!(exported(&[off]).0, [], "{off:?}");
    }
}

#[test]
fn a_collector_that_refuses_costs_only_a_warning() {
    // With no export on a timer, the one at the end carries every span.
    let (batches, said) =
        exported(&[("OTEL_EXPORTER_OTLP_HEADERS", "token=wrong"), ("OTEL_BSP_SCHEDULE_DELAY", "600000")]);
    assert!(batches.is_empty() && said.contains("spans were not exported"), "{said}");
}
