//! Generated expressions, compared with what `tofu console` makes of them.

use std::ops::Range;
use std::process::Command;

use stepwright_hcl::{Context, function_names};

use crate::console::ask;
use crate::generate::{self, GRAMMAR};
use crate::support::{World, evaluate, setting, squeezed};

const BATCH: u64 = 2000;

/// A part of the message of each refusal that docs/language.md lists.
const DOCUMENTED_REFUSALS: [&str; 6] = [
    "the limit of",
    "not UTF-8, and",
    "negative prefix length",
    "in IPv6's notation",
    "two byte order",
    "tables of this",
];

/// Gives the expression of a seed.
type Generator = fn(u64) -> String;

/// What an expression came to: nothing if it failed, and otherwise its probes and its type, as the console prints them.
type Answer = Option<String>;

/// The console hides what is marked, and shows nothing of an unknown. So beside the value this shows the value with
/// its own mark off, the marks on it, the marks within it, whether it may be null, and its JSON.
fn probes(expression: &str) -> String {
    format!(
        "[for x in [{expression}] : [x, nonsensitive(x), true ? null : x, false && x == null, x == null, \
         try(nonsensitive(jsonencode(x)), 0)]]"
    )
}

/// The console trims each line that it reads, so an expression of several is passed as a template.
pub(crate) fn on_one_line(world: &World, seed: u64, expression: String) -> String {
    if !expression.contains('\n') {
        return format!("({expression})");
    }
    let names = expression
        .split("var.")
        .skip(1)
        .map(|rest| rest.split(|c: char| !c.is_alphabetic() && c != '_').next().unwrap());
    let variables: String = names.map(|name| format!("{name} = var.{name}, ")).collect();
    world.write(&format!("../lines/{seed}"), format!("${{{expression}}}"));
    format!("templatestring(file(\"../lines/{seed}\"), {{var = {{{variables}}}}})")
}

/// Which of the expressions have no error. `can` does not catch one of syntax, so the console is started again after that.
fn which_succeed(world: &World, expressions: &[&String]) -> Vec<bool> {
    let mut verdicts = Vec::new();
    while verdicts.len() < expressions.len() {
        let asked = ask(world, expressions[verdicts.len()..].iter().map(|it| format!("try(can({it}), false)")));
        verdicts.extend(asked.unwrap_or_else(|(before, _)| before + "false").lines().map(|line| line != "false"));
    }
    verdicts
}

fn theirs(world: &World, expressions: &[&String]) -> Vec<Answer> {
    let succeeds = which_succeed(world, expressions);
    assert_eq!(succeeds.len(), expressions.len());
    let sound = expressions.iter().zip(&succeeds).filter(|(_, succeeds)| **succeeds);
    let printed = ask(world, sound.flat_map(|(it, _)| ["\"next\"".to_owned(), probes(it), format!("type({it})")]))
        .unwrap_or_else(|(_, error)| panic!("{error}"));
    let printed = format!("\n{}", printed.trim_end());
    let mut answers = printed.split("\n\"next\"\n").skip(1).map(str::to_owned);
    succeeds.iter().map(|succeeds| succeeds.then(|| answers.next().unwrap())).collect()
}

/// The error is the message of a refusal.
fn ours(expression: &str, context: &Context) -> Result<Answer, String> {
    match evaluate(expression, context) {
        Err(errors) if errors[0].is_refusal() => Err(errors[0].message().to_owned()),
        Err(_) => Ok(None),
        Ok(value) => {
            Ok(Some(format!("{}\n{}", evaluate(&probes(expression), context).unwrap(), value.ty().to_console_text())))
        }
    }
}

/// Whether OpenTofu's answer is ours, in one of a few tries.
pub(crate) fn agrees(world: &World, expression: &String, context: &Context) -> bool {
    theirs(world, &[expression; 20]).contains(&ours(expression, context).unwrap())
}

/// OpenTofu goes through an object's attributes in a random order, and with unknowns that can change its answer.
/// So where it differs it is asked again, and this reports the cases in which it never agrees.
fn report_differences(world: &World, suspects: &[(u64, String, Answer)], generate: Generator) -> usize {
    const TRIES: usize = 40;
    let answers =
        theirs(world, &suspects.iter().flat_map(|(_, expression, _)| [expression; TRIES]).collect::<Vec<_>>());
    let differing = suspects.iter().zip(answers.chunks(TRIES)).filter(|((.., ours), theirs)| !theirs.contains(ours));
    let compact = |it: &Answer| squeezed(it.as_deref().unwrap_or("an error"));
    let report = differing.inspect(|((seed, _, ours), theirs)| {
        println!("seed {seed}: {}\n  ours:   {}\n  theirs: {}", generate(*seed), compact(ours), compact(&theirs[0]));
    });
    report.count()
}

#[test]
#[ignore = "needs OpenTofu"]
fn generated_expressions_agree_with_opentofu() {
    compare("expressions", generate::expression, chosen_seeds());
}

#[test]
#[ignore = "needs OpenTofu"]
fn damaged_yaml_is_read_as_opentofu_reads_it() {
    compare("YAML texts", generate::yaml_call, chosen_seeds());
}

#[test]
#[ignore = "needs OpenTofu"]
fn file_patterns_match_what_they_do_in_opentofu() {
    compare("file patterns", generate::file_set_call, chosen_seeds());
}

#[test]
#[ignore = "needs OpenTofu"]
fn white_space_in_templates_is_kept_and_stripped_as_in_opentofu() {
    compare("templates", generate::template_call, chosen_seeds());
}

#[test]
#[ignore = "needs OpenTofu"]
fn each_character_set_is_read_and_written_as_opentofu_does() {
    compare("character sets", generate::character_set_call, 0..generate::CHARACTER_SETS.len() as u64);
}

fn chosen_seeds() -> Range<u64> {
    let first = setting("STEPWRIGHT_FIRST_SEED", 0);
    first..first + setting("STEPWRIGHT_EXPRESSIONS", 2000)
}

fn compare(what: &str, generate: Generator, seeds: Range<u64>) {
    let (first, count) = (seeds.start, seeds.end - seeds.start);
    let (mut differing, mut refusals, mut successes) = (0, Vec::new(), 0);
    for start in (first..first + count).step_by(BATCH as usize) {
        let (world, mut cases) = (World::new(), Vec::new());
        let context = world.context();
        for seed in start..(start + BATCH).min(first + count) {
            let expression = on_one_line(&world, seed, generate(seed));
            match ours(&expression, &context) {
                Ok(answer) => cases.push((seed, expression, answer)),
                Err(refusal) => refusals.push(refusal),
            }
        }
        successes += cases.iter().filter(|(.., answer)| answer.is_some()).count();
        let mut answers = theirs(&world, &cases.iter().map(|it| &it.1).collect::<Vec<_>>()).into_iter();
        cases.retain(|(.., ours)| answers.next().unwrap() != *ours);
        differing += if cases.is_empty() { 0 } else { report_differences(&world, &cases, generate) };
    }
    println!("{count} {what}: {successes} have a value, {} are refused, {differing} differ", refusals.len());
    assert_eq!(differing, 0);
    assert_eq!(refusals.iter().find(|message| !DOCUMENTED_REFUSALS.iter().any(|it| message.contains(it))), None);
    assert!(refusals.len() as u64 * 500 <= count.max(500), "{refusals:?}");
}

#[test]
fn the_generator_has_a_form_for_every_function() {
    // The console does not have `plantimestamp`.
    let is_used = |name: &str| ["\n", "(", " ", "{"].iter().any(|before| GRAMMAR.contains(&format!("{before}{name}(")));
    assert_eq!(function_names().filter(|name| !is_used(name)).collect::<Vec<_>>(), ["plantimestamp"]);
}

#[test]
#[ignore = "needs OpenTofu"]
fn we_have_the_functions_that_opentofu_lists() {
    let output = Command::new("tofu").args(["metadata", "functions", "-json"]).output().unwrap();
    let context = Context::new().variable("json", String::from_utf8(output.stdout).unwrap().into());
    let listed = evaluate("keys(jsondecode(json).function_signatures)", &context).unwrap();
    let listed = listed.items().iter().map(|it| it.as_str().unwrap()).filter(|name| !name.starts_with("core::"));
    // The list leaves out the two that only say that they were removed.
    let mut ours: Vec<&str> = function_names().filter(|name| !["list", "map"].contains(name)).collect();
    ours.sort_unstable();
    assert_eq!(listed.collect::<Vec<_>>(), ours);
}
