//! The diff and the wire encoding, on an object shaped like a firewall.

use std::hint::black_box;
use std::ops::Range;

use criterion::{BenchmarkId, Criterion, Throughput};
use stepwright::{Map, Value, model};
use stepwright_terraform::internals::{block, decode, encode};

const SIZES: [i64; 2] = [10, 1_000];
const FIREWALL: &str = r#"["object", {
    "id": "string",
    "order": ["list", "number"],
    "rules": ["set", ["object", {"port": "number", "source": "string"}]],
    "tags": ["map", "string"]
}]"#;

fn firewall(ports: Range<i64>) -> Map {
    let rule = |port: i64| Map::new().with("port", port).with("source", format!("10.{}.0.0/16", port % 256));
    Map::new()
        .with("id", "fw-1")
        .with("order", Value::list(ports.clone().map(Value::from)))
        .with("rules", Value::set(ports.clone().map(rule).map(Value::from)))
        .with("tags", ports.map(|port| (format!("port-{port}"), "open")).collect::<Map>())
}

pub(crate) fn diff(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("diff");
    for size in SIZES {
        let before = firewall(0..size);
        for (change, shift) in [("none", 0), ("one", 1), ("all", size)] {
            let after = firewall(shift..size + shift);
            assert_eq!(model::diff(&before, &after, &[]).is_empty(), shift == 0);
            group.bench_function(BenchmarkId::new(change, size), |bencher| {
                bencher.iter(|| model::diff(black_box(&before), black_box(&after), &[]));
            });
        }
    }
}

pub(crate) fn wire(criterion: &mut Criterion) {
    let (schema, no_types) = (block(FIREWALL).expect("an object type"), Map::new());
    let mut group = criterion.benchmark_group("wire");
    for size in SIZES {
        let object = firewall(0..size);
        let bytes = encode(&schema, &object, &no_types).expect("it fits the schema");
        assert_eq!(decode(&schema, &bytes).expect("it decodes").map(|it| it.values).as_ref(), Some(&object));
        group.throughput(Throughput::Bytes(bytes.len() as u64));
        group.bench_function(BenchmarkId::new("encode", size), |bencher| {
            bencher.iter(|| encode(&schema, black_box(&object), &no_types));
        });
        group.bench_function(BenchmarkId::new("decode", size), |bencher| {
            bencher.iter(|| decode(&schema, black_box(&bytes)));
        });
    }
}
