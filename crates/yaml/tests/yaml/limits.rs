use stepwright::Map;
use stepwright_yaml::{ProgramFile, Project};

use crate::{file, refusal, stack, up};

/// Variables `v0` to `vN`, each made by `step` from the one before, which it calls `@`.
fn chain(first: &str, step: &str, length: usize) -> String {
    let link = |n: usize| format!("  v{n}: {}\n", step.replace('@', &format!("${{v{}}}", n - 1)));
    let links: String = (1..=length).map(link).collect();
    format!(
        "resources: {{pet: {{type: echo_thing}}}}\nvariables:\n  v0: {first}\n{links}outputs: {{last: '${{v{length}}}'}}"
    )
}

/// Resources, of which the last has this many ancestors.
fn family(depth: usize) -> String {
    let child = |n: usize| format!("  r{n}: {{type: echo_thing, options: {{parent: '${{r{}}}'}}}}\n", n - 1);
    format!("resources:\n  r0: {{type: echo_thing}}\n{}", (1..=depth).map(child).collect::<String>())
}

#[test]
fn a_long_chain_loads_and_a_long_cycle_is_named() {
    let link = |n: usize| format!("  r{n}: {{type: a_b, properties: {{of: '${{r{}.id}}'}}}}\n", n + 1);
    let links = |count: usize| (0..count).map(link).collect::<String>();
    let file = file(&format!("resources:\n{}  r100000: {{type: a_b}}", links(100_000)));
    assert_eq!(file.packages(".".as_ref()).len(), 1);
    let cycle = refusal(&format!("resources:\n{}  r99: {{type: a_b, properties: {{of: '${{r0.id}}'}}}}", links(99)));
    assert!(cycle.ends_with("`r19` -> 80 more -> `r0`"), "{cycle}");
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let aliases: String = (1..40).map(|n| format!("x-{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    let copies: String = (0..1000).map(|n| format!("  c{n}: a${{v24}}\n")).collect();
    let copies = chain("a", "'@@'", 24).replace("outputs:", &format!("{copies}outputs:"));
    let cases = [
        (family(65), "parents are nested deeper than the limit of 64"),
        (family(20_000), "parents are nested deeper than the limit of 64"),
        (copies, "computes more than the limit of 512 MiB"),
        (format!("x-0: &a0 a\n{aliases}"), "limit of 5000000 values"),
        (format!("x-a: {}", "[".repeat(10_000)), "limit of 64 levels"),
        (format!("x-a:\n{}b", "- ".repeat(10_000)), "limit of 64 levels"),
        (chain("a", "'@@'", 40), "limit of 32 MiB"),
        (chain("a", "['@', '@']", 30), "limit of 32 MiB"),
        (chain("a", "['@']", 70), "limit of 64 levels"),
        (chain("${pet.id}", "a@", 300), "limit of 200 operations"),
        (chain("${pet.id}", "{fn::select: [0, ['@', '@']]}", 30), "limit of 1000000 operations"),
    ];
    for (body, expected) in cases {
        let refusal = refusal(&body);
        assert!(refusal.contains(expected), "{refusal}");
    }
}

/// A test's thread has a stack of 2 MiB.
#[tokio::test]
async fn the_deepest_value_allowed_is_evaluated() {
    let report = up(&stack(), &chain("${pet.id}", "a@", 199), Map::new()).await;
    assert_eq!(report.outputs["last"], format!("{}pet-1", "a".repeat(199)).into());
}

#[tokio::test]
async fn the_deepest_family_allowed_is_deployed() {
    assert_eq!(up(&stack(), &family(64), Map::new()).await.summary()[&stepwright::Op::Create], 65);
}

/// The file is sparse, and far too large to have been read.
#[tokio::test]
async fn a_file_past_its_limit_is_refused_unread() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("huge");
    std::fs::File::create(&path).unwrap().set_len(1 << 40).unwrap();
    let text = " ".repeat((64 << 20) + 1);
    for error in [Project::load(&path).err(), ProgramFile::load(&path).err(), ProgramFile::parse(&text, "a").err()] {
        assert!(error.unwrap().to_string().ends_with("larger than the limit of 64 MiB"));
    }
    let program = file("outputs: {a: {fn::readFile: huge}}").program(&Map::new()).unwrap();
    let error = stack().in_folder(folder.path()).up(&program).await.unwrap_err().to_string();
    assert!(error.contains("larger than the limit of 32 MiB"), "{error}");
}
