//! A diagnostic has a code and typed remedies, and its text names no command.

use stepwright::{Code, Error, Remedy};

use crate::layers::sources;
use crate::support::{Fault, Rig, script};

fn verdict(error: &Error) -> (Code, Vec<Remedy>) {
    let is_reported = |it: &stepwright::Diagnostic| it.code == error.code() && it.remedies == error.remedies();
    assert!(error.report().unwrap().diagnostics.iter().any(is_reported), "{error:?} is not in its report");
    (error.code(), error.remedies().to_vec())
}

#[tokio::test(start_paused = true)]
async fn a_remedy_names_a_resource_so_that_the_name_works() {
    let rig = Rig::new();
    rig.up("a +protect; a:Safe").await;
    let (code, remedies) = verdict(&rig.stack.destroy().await.unwrap_err());
    let [Remedy::Unprotect { name, .. }] = &remedies[..] else { panic!("{remedies:?}") };
    assert_eq!((code, &**name), (Code::Protected, "urn:pulumi:dev::shop::t:Thing::a"));
    rig.stack.unprotect(name).await.unwrap();
    rig.stack.destroy().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_delete_that_was_cut_off_and_cannot_be_read_can_be_forgotten() {
    let rig = Rig::new();
    rig.up("a").await;
    rig.world.fault("delete a1", 1, Fault::Unconfirmed);
    rig.stack.destroy().await.unwrap_err();
    rig.world.fault("read a1", 10, Fault::Fail);
    let (code, remedies) = verdict(&rig.stack.destroy().await.unwrap_err());
    let (Code::ChangePending, [Remedy::Forget { name, .. }]) = (code, &remedies[..]) else { panic!("{remedies:?}") };
    rig.stack.forget(name).await.unwrap();
    rig.stack.destroy().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_object_that_its_new_provider_does_not_find_can_be_forgotten() {
    let (rig, providers) = (Rig::new(), "p:provider server=one; q:provider server=two");
    rig.up(&format!("{providers}; a +provider=p")).await;
    let moved = script(&format!("{providers}; a +provider=q"));
    let (_, remedies) = verdict(&rig.stack.up(&moved).await.unwrap_err());
    let [Remedy::Replace { .. }, Remedy::Forget { name, .. }] = &remedies[..] else { panic!("{remedies:?}") };
    rig.stack.forget(name).await.unwrap();
    rig.stack.up(&moved).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_create_that_was_cut_off_offers_both_ways_to_resolve_it() {
    let rig = Rig::new();
    rig.world.fault("create a", 1, Fault::Unconfirmed);
    rig.stack.up(&script("a")).await.unwrap_err();
    let (code, remedies) = verdict(&rig.stack.up(&script("a")).await.unwrap_err());
    let [Remedy::Resolve { name, .. }, Remedy::ResolveAbsent { name: same, .. }] = &remedies[..] else {
        panic!("{remedies:?}")
    };
    assert_eq!((code, &**name, &**same), (Code::CreateCutOff, "a", "a"));
}

#[tokio::test(start_paused = true)]
async fn each_refusal_has_its_own_code() {
    let rig = Rig::new();
    let (stack, base) = (&rig.stack, "a; b +after=a");
    rig.up(base).await;
    let up = |more: &str| stack.up(&script(&format!("{base}; {more}")));
    let table = [
        (up("fail"), Code::ProgramFailed, vec![]),
        (up("a"), Code::InvalidDeclaration, vec![]),
        (up("c bad=1"), Code::InvalidValue, vec![]),
        (up("c v=a.nothing"), Code::InvalidValue, vec![]),
        (up("c +get=nothing"), Code::NoSuchObject, vec![]),
        (up("c +import=a1"), Code::AlreadyOwned, vec![]),
        (up("").target("nothing"), Code::NoSuchResource, vec![]),
        (stack.destroy().target("a"), Code::NotTargeted, vec![Remedy::TargetDependents]),
        (stack.restore(stack.export().await.unwrap()), Code::WouldForget, vec![Remedy::Overwrite]),
    ];
    for (operation, code, remedies) in table {
        assert_eq!(verdict(&operation.await.unwrap_err()), (code, remedies));
    }
}

#[tokio::test(start_paused = true)]
async fn codes_and_remedies_come_back_from_a_saved_plan() {
    let rig = Rig::new();
    rig.up("a v=1").await;
    let plan = rig.stack.preview(&script("b v=1; f:function v=b.out")).await.unwrap();
    let loaded = rig.stack.load_plan(&rig.stack.save_plan(&plan).await.unwrap()).await.unwrap();
    let diagnostics = &loaded.report().diagnostics;
    assert_eq!(diagnostics, &plan.report().diagnostics);
    assert_eq!(Vec::from_iter(diagnostics.iter().map(|it| it.code)), [Code::ReadDeferred, Code::PossibleRename]);
    let ([], [Remedy::Alias { previous, .. }]) = (&diagnostics[0].remedies[..], &diagnostics[1].remedies[..]) else {
        panic!("{diagnostics:?}")
    };
    assert_eq!(previous.as_str(), "urn:pulumi:dev::shop::t:Thing::a");
}

/// Whether a line of code has a text with a flag or a command line in it.
fn names_a_command(line: &str) -> bool {
    let text = line.split_once('"').map_or(line.trim_start(), |(_, text)| text);
    let has_flag = text.split("--").skip(1).any(|rest| rest.starts_with(|it: char| it.is_ascii_lowercase()));
    has_flag || ["stepwright ", "`state ", "`config ", "`stack ", "STEPWRIGHT_"].iter().any(|it| text.contains(it))
}

#[test]
fn no_text_of_the_engine_names_a_command_or_a_flag() {
    assert!(names_a_command(r#"let why = "use --target";"#) && names_a_command(r#""run `stepwright up`""#));
    for (file, code) in sources("") {
        assert_eq!(code.lines().find(|line| names_a_command(line)), None, "in {file}");
    }
}
