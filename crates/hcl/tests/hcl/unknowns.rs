//! What is computed with unknowns is borne out by what is computed later, with their values.

use stepwright_hcl::{Number, Type, Unknown, Value};

use crate::generate;
use crate::opentofu::{agrees, on_one_line};
use crate::support::{UNKNOWNS, World, constraint, evaluate, parse, setting};

/// For each of [`UNKNOWNS`], values that it may turn out to have.
const OUTCOMES: [&[&str]; UNKNOWNS.len()] = [
    &["null", r#""a""#, "1", "true", "[]", r#"["a", 1]"#, r#"{a = "b"}"#],
    &["null", r#""""#, r#""a""#, r#""1""#, r#""true""#, r#""\u0301""#, r#""a,b""#, r#""10.0.0.0/8""#],
    &["null", "0", "1", "2", "-1", "0.5"],
    &["null", "true", "false", "true", "false"],
    &["null", "[]", r#"["a"]"#, r#"["b", "a", "b"]"#, r#"["", null]"#],
    &["null", "[]", r#"["a"]"#, r#"["b", "a"]"#],
    &["null", "{}", "{a = 1}", "{a = 0, b = null}"],
    &["null", r#"["a", 1]"#, r#"["", null]"#],
    &["null", r#"{a = "a", b = [1]}"#, "{a = null, b = []}"],
    &["null", "[]", r#"[{a = "a", b = [{c = true}]}, {a = "b", b = []}]"#],
];

/// Says whether a value is one that an unknown allows.
type Check = fn(&Unknown, &Value) -> bool;

/// Whether `later` is one of the values that `early` stands for.
fn allows(early: &Value, later: &Value, check: Check) -> bool {
    let (items, entries) = (early.items(), early.entries());
    let scalar = |it: &Value| (it.is_null(), it.as_str().map(String::from), it.as_number().cloned(), it.as_bool());
    match early.as_unknown() {
        Some(unknown) => check(unknown, later),
        None if scalar(early) != scalar(later) || !has_type(later, early.ty()) => false,
        // The elements of a set may merge, and change places.
        None if matches!(early.ty(), Type::Set(_)) => {
            items.iter().all(|it| later.items().iter().any(|other| allows(it, other, check)))
                && later.items().iter().all(|other| items.iter().any(|it| allows(it, other, check)))
        }
        None => {
            (items.len(), entries.len()) == (later.items().len(), later.entries().len())
                && items.iter().zip(later.items()).all(|(early, later)| allows(early, later, check))
                && entries.iter().all(|(key, early)| later.get(key).is_some_and(|later| allows(early, later, check)))
        }
    }
}

fn has_type(value: &Value, expected: &Type) -> bool {
    fn conforms(found: &Type, expected: &Type) -> bool {
        match (found, expected) {
            (_, Type::Any) | (Type::Any, _) => true,
            (Type::List(a), Type::List(b)) | (Type::Set(a), Type::Set(b)) | (Type::Map(a), Type::Map(b)) => {
                conforms(a, b)
            }
            (Type::Tuple(a), Type::Tuple(b)) => {
                a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| conforms(a, b))
            }
            (Type::Object(a), Type::Object(b)) => {
                a.len() == b.len()
                    && a.iter().zip(b.iter()).all(|(a, b)| a.name() == b.name() && conforms(a.ty(), b.ty()))
            }
            _ => found == expected,
        }
    }
    conforms(value.ty(), expected)
}

fn has_its_type(unknown: &Unknown, value: &Value) -> bool {
    has_type(value, unknown.ty())
}

fn has_its_type_and_facts(unknown: &Unknown, value: &Value) -> bool {
    let ((shortest, longest), (least, most)) = (unknown.length_range(), unknown.number_range());
    let number = value.as_number().map(Number::to_f64);
    let has_its_facts = value.as_str().is_none_or(|text| text.starts_with(unknown.prefix()))
        && number.zip(least).is_none_or(|(number, least)| least.to_f64() <= number)
        && number.zip(most).is_none_or(|(number, most)| number <= most.to_f64())
        && (shortest..=longest).contains(&(value.items().len() + value.entries().len()));
    has_its_type(unknown, value) && if value.is_null() { unknown.may_be_null() } else { has_its_facts }
}

/// OpenTofu contradicts itself in a few ways, which docs/language.md lists, and there we must do as it does. So a
/// contradiction passes only if OpenTofu is seen to give both results. Its console does not show the facts of an
/// unknown, so a wrong fact never passes.
#[test]
#[ignore = "needs OpenTofu"]
fn a_result_with_unknowns_is_borne_out_wherever_opentofus_is() {
    let (world, later_world) = (World::new(), World::new());
    let (early_context, mut compared, mut shared) = (world.context(), 0, 0);
    for seed in 0..setting("STEPWRIGHT_EXPRESSIONS", 10_000) {
        let expression = generate::expression(seed);
        // In the same folder as the later one, since a result may have the folder's path in it.
        let early = expression.contains("var.").then(|| evaluate(&expression, &later_world.context()));
        let Some(Ok(early)) = early else { continue };
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..4 {
            let chosen = OUTCOMES.map(|outcomes| *random.choice(outcomes).unwrap());
            let value = |at: usize| constraint(UNKNOWNS[at].1).apply(&parse(chosen[at]).unwrap().constant().unwrap());
            let later_context = later_world.context_with(std::array::from_fn(|at| value(at).unwrap()));
            // A later error contradicts nothing: the run stops there.
            let Ok(later) = evaluate(&expression, &later_context) else { continue };
            compared += 1;
            if allows(&early, &later, has_its_type_and_facts) {
                continue;
            }
            let case = format!("seed {seed}: {expression}\n{early:?}\nand then, with {chosen:?}\n{later}");
            assert!(!allows(&early, &later, has_its_type), "a fact is wrong: {case}");
            let values = UNKNOWNS.iter().zip(chosen).map(|((name, _), value)| format!("{name} = {value}\n"));
            later_world.write("terraform.tfvars", values.collect::<String>());
            for (world, context) in [(&world, &early_context), (&later_world, &later_context)] {
                assert!(agrees(world, &on_one_line(world, seed, expression.clone()), context), "{case}");
            }
            shared += 1;
            break;
        }
    }
    println!("{compared} results were compared; OpenTofu has the same contradiction in {shared}");
    assert!(compared > 2000 && shared * 100 < compared);
}
