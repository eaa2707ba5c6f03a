//! What is too large, too deep or too slow is refused, on a thread with little stack.

use stepwright_hcl::{Body, Context, Errors, Source, Value};

use crate::support::{World, evaluate};

fn on_small_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(256 << 10).spawn_scoped(scope, work).unwrap().join().unwrap()
    })
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, Errors>, what: &str) {
    let errors = outcome.err().unwrap_or_else(|| panic!("{what:.60} is not refused"));
    assert!(errors[0].is_refusal() && errors[0].message().contains("limit"), "{what:.60}: {errors}");
}

fn nested((open, close): (&str, &str), depth: usize) -> String {
    format!("{}1{}", open.repeat(depth), close.repeat(depth))
}

const WRAPPERS: [(&str, &str); 9] = [
    ("(", ")"),
    ("-", ""),
    ("abs(", ")"),
    ("[", "][0]"),
    ("{a = ", "}.a"),
    ("\"${", "}\""),
    ("false ? 0 : ", ""),
    ("[for x in [0] : ", "][0]"),
    ("[0, 1][", "]"),
];

#[test]
fn nesting_works_to_a_depth_that_no_module_has_and_is_refused_past_its_limit() {
    on_small_stack(|| {
        for wrapper in WRAPPERS {
            assert_eq!(evaluate(&nested(wrapper, 250), &Context::new()).unwrap(), 1.into(), "{wrapper:?}");
            assert_refused(evaluate(&nested(wrapper, 100_000), &Context::new()), wrapper.0);
        }
        assert_refused(Body::parse(&Source::new("a.tf", "a {\n".repeat(100_000))), "blocks");
        assert_refused(Body::parse_json(&Source::new("a.json", nested(("{\"a\":", "}"), 100_000))), "JSON");
        assert_refused(evaluate(&format!("\"{}\"", "%{if true}".repeat(100_000)), &Context::new()), "directives");
    });
}

#[test]
fn a_long_chain_is_not_nesting() {
    on_small_stack(|| {
        assert_eq!(evaluate(&format!("0{}", " + 1".repeat(50_000)), &Context::new()).unwrap(), 50_000.into());
        assert!(evaluate(&format!("{{}}{}", ".a".repeat(50_000)), &Context::new()).is_err());
        assert_refused(evaluate(&format!("[]{}", "[*]".repeat(50_000)), &Context::new()), "splats");
    });
}

#[test]
fn a_deep_document_is_refused() {
    let deep = |wrapper| Value::from(nested(wrapper, 100_000));
    let context = Context::new().variable("lists", deep(("[", "]"))).variable("groups", deep(("(", ")")));
    for call in ["jsondecode(lists)", "yamldecode(lists)", "regex(groups, \"1\")"] {
        assert!(on_small_stack(|| evaluate(call, &context).is_err()), "{call}");
    }
}

#[test]
fn a_small_text_that_asks_for_too_much_is_refused_and_try_does_not_hide_that() {
    let doubled = |step: &str| (0..40).fold("[\"ab\"]".to_owned(), |inner, _| format!("[for x in {inner} : {step}]"));
    let laughs: String = (0..30).map(|at| format!("a{}: &a{} [*a{at}, *a{at}]\\n", at + 1, at + 1)).collect();
    for expression in [
        doubled("[x, x]"),
        "indent(1e12, \"a\\nb\")".into(),
        "format(\"%999999s\", \"\") == \"\" ? 0 : 1e99999999".into(),
        "setproduct(range(1000), range(1000), range(1000), range(1000))".into(),
        "[for x in [format(\"%999999s\", \"\")] : replace(x, \" \", x)]".into(),
        format!("yamldecode(\"a0: &a0 x\\n{laughs}\")"),
    ] {
        assert_refused(on_small_stack(|| evaluate(&format!("try({expression}, 0)"), &Context::new())), &expression);
    }
}

#[test]
fn work_is_limited_where_no_value_is_large() {
    let context = Context::new().variable("text", "a".repeat(50 << 20).into());
    assert_refused(evaluate("[for n in range(1000) : text == text]", &context), "comparing");
}

#[test]
fn a_template_that_includes_itself_ends() {
    let world = World::new();
    world.write("again.tftpl", "${templatefile(\"again.tftpl\", {})}");
    assert!(on_small_stack(|| evaluate("templatefile(\"again.tftpl\", {})", &world.context()).is_err()));
}

#[test]
fn nesting_is_counted_through_templates() {
    let world = World::new();
    world.write(
        "again.tftpl",
        format!("${{{}}}", nested(("[", "]"), 100).replace('1', "templatefile(\"again.tftpl\", {})")),
    );
    assert_refused(on_small_stack(|| evaluate("templatefile(\"again.tftpl\", {})", &world.context())), "templates");
}

#[test]
fn a_file_of_too_many_expressions_is_refused() {
    let items = "0,".repeat(2_000_000);
    assert_refused(Body::parse(&Source::new("a.tf", format!("a = [{items}]"))), "items");
    assert_refused(Body::parse_json(&Source::new("a.json", format!("{{\"a\": [{items}0]}}"))), "JSON");
}

#[test]
fn a_file_with_no_end_is_refused() {
    assert_refused(Source::read("a.tf", std::io::repeat(b' ')), "a file with no end");
    assert!(evaluate("file(\"/dev/zero\")", &World::new().context()).is_err());
}

#[test]
fn work_that_is_small_is_not_refused_for_the_size_of_what_it_draws_on() {
    let slices =
        "[for l in [flatten([for i in range(100): range(100)])]: length([for i, _ in l: slice(l, i, i + 1)])][0]";
    assert_eq!(evaluate(slices, &Context::new()).unwrap(), 10_000.into());
    let patterns = r#"length([for i in range(12): replace("a", "/\\pL{0,256}${i}/", "b")])"#;
    assert_eq!(evaluate(patterns, &Context::new()).unwrap(), 12.into());
}

#[test]
fn a_pattern_that_has_met_ascii_still_matches_other_scripts() {
    let both = r#"join(" ", [for text in ["ab1", "жé1"]: regex("\\pL+", text)])"#;
    assert_eq!(evaluate(both, &Context::new()).unwrap(), "ab жé".into());
}
