//! Any text either parses or has errors that can be shown, in both syntaxes, and line endings make no difference.

#![no_main]

use stepwright_hcl::{Body, Errors, Expression, Schema, Source};

fn show(errors: Errors) {
    for error in errors {
        assert!(error.place().source().text().get(error.place().bytes()).is_some());
        assert!(!error.render(false).contains('\u{1b}'));
    }
}

/// Reads what there is as attributes, and as blocks named `a` and `b`.
fn explore(body: &Body) -> Result<(), Errors> {
    let (content, rest) = body.partial_content(&Schema::new().blocks("a", 0).blocks("b", 2))?;
    content.blocks.iter().try_for_each(|block| explore(&block.body))?;
    for attribute in rest.attributes()? {
        let expression = attribute.expression;
        drop((expression.references(), expression.as_reference(), expression.as_call(), expression.as_entries()));
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let source = Source::new("fuzz", text);
    for parsed in [Body::parse(&source), Body::parse_json(&source)] {
        parsed.and_then(|body| explore(&body)).unwrap_or_else(show);
    }
    Expression::parse_template(&source).map(drop).unwrap_or_else(show);
    if !text.contains('\r') {
        let on_windows = Source::new("fuzz", text.replace('\n', "\r\n"));
        assert_eq!(Body::parse(&source).is_ok(), Body::parse(&on_windows).is_ok());
    }
});
