//! A program past the stated limits is refused, within a cap on memory and processor time.

use std::fs::File;

use crate::backend::Backend;
use crate::process::{Ended, run};
use crate::site::{BINARY, Site};

/// Caps the data at 512 MiB. Processor time, unlike the clock, does not depend on the machine's load.
fn capped_preview(site: &Site) -> Ended {
    let script = r#"ulimit -d 524288 && ulimit -t 10 && exec "$0" preview"#;
    // Each thread's stack counts as data.
    run(site.program("sh").args(["-c", script, BINARY]).env("TOKIO_WORKER_THREADS", "2"))
}

fn with_variables(variables: &str) -> Site {
    Site::new(&Backend::Sqlite, &format!("name: site\nvariables:\n{variables}"))
}

/// Thirty lines, each ten times the last.
fn tenfold(first: &str, next: impl Fn(usize) -> String) -> Site {
    with_variables(
        &(1..30).fold(format!("  v0: {first}\n"), |text, line| text + &format!("  v{line}: {}\n", next(line))),
    )
}

#[test]
fn an_ordinary_program_fits_the_cap() {
    capped_preview(&with_variables("  a: &a [[1, 2]]\n  b: [*a, *a]\n")).succeeds();
}

#[test]
fn a_huge_file_is_refused() {
    let site = with_variables("");
    File::options().write(true).open(site.folder().join("Stepwright.yaml")).unwrap().set_len(8 << 30).unwrap();
    capped_preview(&site).fails("larger than the limit");
}

#[test]
fn deep_nesting_is_refused() {
    for (opening, closing) in [("[", "]"), ("{a: ", "}"), ("- ", "")] {
        let nested = opening.repeat(200_000) + "1" + &closing.repeat(200_000);
        capped_preview(&with_variables(&format!("  deep:\n    {nested}\n"))).fails("deeper than the limit");
    }
}

#[test]
fn aliases_that_multiply_are_refused() {
    let site = tenfold("&a0 [x]", |line| format!("&a{line} [{}]", format!("*a{}, ", line - 1).repeat(10)));
    capped_preview(&site).fails("limit");
}

#[test]
fn references_that_multiply_are_refused() {
    let in_text = tenfold("x", |line| format!("${{v{}}}", line - 1).repeat(10));
    let in_lists = tenfold("x", |line| format!("[{}]", format!("'${{v{}}}', ", line - 1).repeat(10)));
    for site in [in_text, in_lists] {
        capped_preview(&site).fails("larger than the limit");
    }
}
