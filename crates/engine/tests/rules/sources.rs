//! A provider is a source, and not the prefix of the types that it serves.

use std::sync::Arc;

use parking_lot::Mutex;
use stepwright::provider::{Factory, Package, Plugins, Result};
use stepwright::{async_trait, program};

use crate::support::{Rig, Things, World, given, start};

cases! {
    a_beta_provider_serves_the_types_of_its_package_beside_the_usual_one:
        given("p:beta-provider server=beta; a +provider=p; b").calls("create a@beta, create b")
        .destroy().calls("delete a1@beta, delete b1");

    a_move_to_the_beta_provider_and_back_keeps_the_object:
        given("a").up("p:beta-provider; a +provider=p").calls("").edges("a1->p").up("a").calls("").state("a=a1");

    an_object_that_a_beta_provider_imported_is_kept:
        start().outside("x1", "{}").up("p:beta-provider; a +provider=p +import=x1")
        .up("p:beta-provider; a +provider=p").calls("").state("a=x1, p");

    a_new_source_replaces_nothing:
        given("p:provider +source=one/t; a +provider=p").up("p:provider +source=two/t; a +provider=p")
        .steps("update p > same a").then(|seen| assert_eq!(seen.entry("p").options.source.as_deref(), Some("two/t")));

    only_a_provider_has_a_source:
        start().up("a +source=one/t").refused("only a provider has a source");
}

/// Finds every package, and notes the source that was asked for.
struct Mirror(Arc<World>, Arc<Mutex<Vec<Option<String>>>>);

#[async_trait]
impl Plugins for Mirror {
    async fn find(&self, package: &Package) -> Result<Option<Arc<dyn Factory>>> {
        self.1.lock().push(package.source.clone());
        Ok(Some(Arc::new(Things::of(&self.0))))
    }
}

#[tokio::test(start_paused = true)]
async fn a_provider_of_any_name_is_found_by_its_source_with_or_without_the_program() {
    let (rig, asked) = (Rig::new(), Arc::new(Mutex::default()));
    let stack = || rig.reopened(|engine| engine.plugins(Mirror(rig.world.clone(), asked.clone())));
    let program = program(|cx| async move {
        cx.require_source("fork", "overruled/fork");
        let fork = cx.provider("fork", "p").source("acme/fork").declare()?;
        Ok(cx.resource("t:Thing", "a").provider(&fork).declare().map(drop)?)
    });
    for (operation, objects) in [(stack().up(&program), 1), (stack().destroy(), 0)] {
        operation.await.unwrap();
        let mut sources = std::mem::take(&mut *asked.lock());
        sources.dedup();
        assert_eq!((sources, rig.world.ids().len()), (vec![Some("acme/fork".into())], objects));
    }
}
