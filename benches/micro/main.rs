//! Criterion benchmarks: `cargo bench -p stepwright-benches [-- scheduler|writer|diff|wire|language]`.

mod language;
mod runs;
mod values;

fn main() {
    let mut criterion = criterion::Criterion::default().configure_from_args();
    for group in [runs::scheduler, runs::writer, values::diff, values::wire, language::language] {
        group(&mut criterion);
    }
    criterion.final_summary();
}
