//! What a program may declare, and how it is answered.

use std::sync::Arc;

use parking_lot::Mutex;
use stepwright::{Answer, ErrorKind, program};

use crate::support::{Fault, Rig, given, start};

cases! {
    a_name_declared_twice_is_refused_before_anything_changes:
        start().up("b; a; a").refused("declared twice").changes_nothing();

    a_provider_that_is_not_one_is_refused:
        given("a; b").up("a; b +provider=a").refused("b … is not a provider").changes_nothing();

    a_type_that_nobody_provides_is_named:
        start()
        .run(|stack| stack.up(&program(|cx| async move { Ok(cx.resource("x:Thing", "a").declare().map(drop)?) })))
        .refused("no provider was found for the package x").state("");

    a_reference_to_an_output_that_does_not_exist_names_those_that_do:
        given("a v=1").up("a v=1; b v=a.nothing").refused("b: v: a has no output nothing … out").changes_nothing();

    a_program_that_fails_deletes_nothing:
        given("a; b").up("a; await a; fail").refused("the program gave up").changes_nothing();

    a_program_that_panics_deletes_nothing:
        given("a").run(|stack| stack.up(&program(|_| async { std::panic::resume_unwind(Box::new("oops")) })))
        .refused("the program panicked: oops").changes_nothing();

    an_output_whose_function_panics_fails_the_run_in_order:
        start().run(|stack| stack.up(&program(|cx| async move {
            let a = cx.resource("t:Thing", "a").declare()?;
            cx.export("x", a.id().map(|_: String| -> u8 { std::panic::resume_unwind(Box::new("oops")) }));
            Ok(())
        })))
        .fails_as(ErrorKind::Invalid, "x: … oops").steps("create a").state("a=a1");

    a_program_that_was_told_of_a_failure_deletes_nothing:
        given("b").up("a; await a").with(|run| run.continue_on_error()).failing("create a").objects("b1");
}

#[tokio::test(start_paused = true)]
async fn each_registration_is_answered_as_done_failed_or_skipped_once_that_is_stored() {
    let rig = Rig::new();
    rig.world.fault("create broken", 1, Fault::Fail);
    let answers = Arc::new(Mutex::new(Vec::new()));
    let heard = answers.clone();
    let program = program(move |cx| {
        let heard = heard.clone();
        async move {
            let fine = cx.resource("t:Thing", "fine").declare()?;
            let broken = cx.resource("t:Thing", "broken").declare()?;
            let behind = cx.resource("t:Thing", "behind").depends_on(&broken).declare()?;
            for resource in [fine, broken, behind] {
                let answer = cx.answer(&resource).await;
                let stored = cx.stack().snapshot().await?.named(resource.urn().name()).any(|entry| entry.exists());
                heard.lock().push((answer, stored));
            }
            Ok(())
        }
    });
    assert_eq!(rig.stack.up(&program).continue_on_error().await.unwrap_err().kind(), ErrorKind::Failed);
    let answers = answers.lock();
    assert!(
        matches!(answers[..], [(Answer::Done(_), true), (Answer::Failed, false), (Answer::Skipped, false)]),
        "{answers:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_parent_that_this_run_has_not_declared_is_refused() {
    let (rig, earlier) = (Rig::new(), Arc::new(Mutex::new(None)));
    let program = program(move |cx| {
        let earlier = earlier.clone();
        async move {
            let parent = cx.component("my:Group", "parent").declare()?;
            let parent = earlier.lock().get_or_insert(parent).clone();
            Ok(cx.resource("t:Thing", "child").parent(&parent).declare().map(drop)?)
        }
    });
    rig.stack.up(&program).await.unwrap();
    let error = rig.stack.up(&program).await.unwrap_err();
    assert!(error.to_string().contains("which another run declared"), "{error}");
    assert_eq!(rig.state().await, ["child=child1", "parent"]);
}
