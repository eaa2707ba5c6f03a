//! URNs, aliases, and what children inherit.

use stepwright::{Alias, Op, Remedy, program};

use crate::support::{Rig, given, script, start};

cases! {
    a_urn_holds_the_types_of_the_ancestors:
        given("c:component; a +parent=c; b:Safe +parent=a")
        .then(|seen| assert_eq!(seen.entry("b").urn.as_str(), "urn:pulumi:dev::shop::my:Group$t:Thing$t:Safe::b"));

    a_name_may_hold_the_separator:
        start()
        .run(|stack| stack.up(&program(|cx| async move { Ok(cx.resource("t:Thing", "a::b").declare().map(drop)?) })))
        .state("a::b=a::b1");

    an_alias_renames_the_entry_and_keeps_every_edge_to_it:
        given("p:provider; a +provider=p; b v=a.id").up("q:provider +alias=p; c +provider=q +alias=a; b v=c.id")
        .steps("same q > same c > same b").calls("").state("b=b1, c=a1, q").edges("a1->q, b1->a1")
        .then(|seen| assert_eq!(seen.step(Op::Same, "c").previous_urn(), Some(&seen.old("a").urn)))
        .up("q:provider; c +provider=q; b v=c.id").changes_nothing();

    an_alias_may_be_a_whole_urn:
        given("a").up("c:component; a +parent=c +alias=urn:pulumi:dev::shop::t:Thing::a").calls("").edges("a1->c");

    an_alias_may_give_only_the_old_type:
        given("a:Safe").run(|stack| stack.up(&program(|cx| async move {
            Ok(cx.resource("t:Thing", "a").alias(Alias::default().type_name("t:Safe")).declare().map(drop)?)
        })))
        .steps("same a").then(|seen| assert_eq!(seen.entry("a").urn.type_name(), "t:Thing"));

    an_alias_holds_whichever_stack_and_project_it_names:
        given("old").run(|stack| stack.up(&program(|cx| async move {
            let alias = Alias::default().name("old").project("earlier").stack("other");
            Ok(cx.resource("t:Thing", "new").alias(alias).declare().map(drop)?)
        })))
        .calls("").state("new=old1");

    a_rename_goes_with_an_update_or_a_replacement:
        given("a v=1; b key=1; c unique=1").up("x v=2 +alias=a; y key=2 +alias=b; z unique=2 +alias=c")
        .state("x=a1, y=y1, z=z1").objects("a1, y1, z1");

    an_entry_under_its_own_urn_wins_over_an_alias:
        given("a; b").up("b +alias=a").calls("delete a1").state("b=b1");

    children_follow_an_aliased_parent:
        given("old:component; old-disk +parent=old; lamp +parent=old; first +parent=old")
        .up("new:Safe +alias=urn:pulumi:dev::shop::my:Group::old; new-disk +parent=new; lamp +parent=new; \
            second +parent=new +alias=first")
        .calls("create new").state("lamp=lamp1, new-disk=old-disk1, new=new1, second=first1");

    two_aliases_may_not_claim_one_entry:
        given("a").up("b +alias=a; c +alias=a").refused("both claim").calls("");

    an_alias_may_not_claim_an_entry_that_is_declared_earlier:
        given("a").up("a; b +alias=a").refused("alias").changes_nothing();

    an_alias_may_not_claim_an_entry_that_is_declared_later:
        given("a").up("b +alias=a; a").refused("alias").changes_nothing();

    a_child_inherits_what_it_does_not_set:
        given("a; c:component +protect +retain +deleted-with=a; x +parent=c; y +parent=c +protect=false +retain=false")
        .then(|seen| {
            let (x, y) = (seen.entry("x"), seen.entry("y"));
            assert!(
                x.options.protect && x.options.retain_on_delete && !y.options.protect
                    && !y.options.retain_on_delete
            );
            assert_eq!(x.edges.deleted_with, Some(seen.entry("a").key));
        });

    a_child_inherits_a_provider:
        given("p:provider region=east; c:component +provider=p; a +parent=c; b +parent=a; d")
        .calls("create d, create a@east > create b@east");

    a_provider_is_inherited_only_within_its_package:
        start().run(|stack| stack.up(&program(|cx| async move {
            let provider = cx.provider("t", "p").declare()?;
            let parent = cx.component("my:Group", "c").provider(&provider).declare()?;
            Ok(cx.resource("other:Thing", "a").parent(&parent).declare().map(drop)?)
        })))
        .refused("no provider was found for the package other").calls("");

    a_rename_is_warned_of_even_if_an_input_is_not_known_yet:
        given("x v=1; a key=1 v=x.out").up("x v=2; b key=1 v=x.out").preview_says("b: … `aliases: [a]`");

    a_move_to_another_parent_is_advised_the_old_urn:
        given("c:component; a v=1").up("c:component; a v=1 +parent=c")
        .preview_says(r#"`aliases: ["urn:pulumi:dev::shop::t:Thing::a"]`"#);

    a_rename_without_an_alias_is_warned_of:
        given("a v=1").up("b v=1").preview_says("warning … alias");
}

#[tokio::test(start_paused = true)]
async fn the_alias_that_one_stack_is_advised_holds_in_another() {
    let rig = Rig::new();
    let prod = rig.sibling("prod");
    for stack in [&rig.stack, &prod] {
        stack.up(&script("c:component; a v=1")).await.unwrap();
    }
    let moved = "c:component; a v=1 +parent=c";
    let advice = rig.stack.preview(&script(moved)).await.unwrap().report().diagnostics[0].remedies.clone();
    let [Remedy::Alias { previous, .. }] = &advice[..] else { panic!("{advice:?}") };
    for stack in [&rig.stack, &prod] {
        stack.up(&script(&format!("{moved} +alias={previous}"))).await.unwrap();
    }
    assert_eq!(rig.world.ids(), ["a1", "a2"]);
}
