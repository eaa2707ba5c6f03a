//! Parsing and evaluating the Terraform language.

use criterion::{BenchmarkId, Criterion, Throughput};
use stepwright_hcl::{Body, Context, Expression, Source, Type, Value};

/// Dense in expressions, as the most used modules are.
const RESOURCE: &str = r#"
# One subnet for each zone that has a range.
resource "aws_subnet" "private" {
  count = var.create && length(var.private_ranges) > 0 ? length(var.zones) : 0

  vpc_id            = try(aws_vpc.main[0].id, var.vpc_id, null)
  cidr_block        = element(concat(var.private_ranges, [""]), count.index)
  availability_zone = length(regexall("^[a-z]{2}-", var.zones[count.index])) > 0 ? var.zones[count.index] : null

  tags = merge(
    { Name = "${var.name}-private-${count.index}" },
    { for key, value in var.tags : key => lower(value) if value != null },
  )

  dynamic "timeouts" {
    for_each = var.timeouts != null ? [var.timeouts] : []
    content {
      create = lookup(timeouts.value, "create", "10m")
    }
  }
}
"#;

/// Each does a fixed amount of work for each key, so its throughput should not fall as the map grows.
const OVER_A_MAP: [(&str, &str); 4] = [
    ("merge", "merge(map, {extra = 1}, map)"),
    ("merge-each", "merge([for key, value in map : {(key) = value}]...)"),
    ("lookup", "[for key, value in map : lookup(map, key, 0)]"),
    ("try", "[for key, value in map : try(map[key].missing, map[\"no-${key}\"], map[key])]"),
];

pub(crate) fn language(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("language");
    group.sample_size(10);

    let source = Source::new("main.tf", RESOURCE.repeat(1000));
    group.throughput(Throughput::BytesDecimal(source.text().len() as u64));
    group.bench_function("parse", |bencher| bencher.iter(|| Body::parse(&source).unwrap()));

    for size in [1_000, 10_000, 100_000] {
        let map = Value::object((0..size).map(|at| (format!("key-{at}"), Value::from(at))));
        let context = Context::new().variable("map", map.convert(&Type::map(Type::Number)).unwrap());
        group.throughput(Throughput::Elements(size as u64));
        for (name, text) in OVER_A_MAP {
            let expression = Expression::parse(&Source::new(name, text)).unwrap();
            let id = BenchmarkId::new(name, size);
            group.bench_function(id, |bencher| bencher.iter(|| expression.evaluate(&context).unwrap()));
        }
    }
    group.finish();
}
