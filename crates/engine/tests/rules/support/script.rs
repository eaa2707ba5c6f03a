//! Programs as a line of text. Statements end in `;`.
//!
//! | Statement | Meaning |
//! |---|---|
//! | `a v=1 +protect` | A `t:Thing`, with an input and an option |
//! | `a:Safe`, `a:component`, `a:provider`, `a:beta-provider` | Another type or kind |
//! | `a:function v=1` | A call whose result is its arguments |
//! | `g:group a b` | A group of these |
//! | `removed a* +forget +hook` | What becomes of resources that have left |
//! | `defer part a`, `keep a`, `guard a` | What becomes of the stored `a`: left for a later run, left as it is, protected |
//! | `keep a as b` | Keep the stored `a` under another name |
//! | `eager`, `check a.out`, `remember x=1` | Delete eagerly; fail unless a value is true; note it in the plan and the state |
//! | `conceal secret:x` | Make a secret known, as an SDK does with its configuration |
//! | `export x=a.out`, `outputs c x=1` | Outputs of the stack, and of a component |
//! | `settings region=east` | The default provider's settings |
//! | `await a`, `need a.out`, `fail` | Wait for an answer; end here if a value is unknown; fail |
//!
//! A value is JSON, `NAME.OUTPUT`, `secret:VALUE`, `transient:VALUE`, `set:LIST` or a bare word.
//! `join:VALUE+VALUE` is a text that the engine works out from its parts.

use std::collections::HashMap;

use stepwright::{BoxError, Context, Output, Program, Resource, ResourceBuilder, Timeouts, Urn, Value, program};

use super::hook::LoggingHook;
use super::seconds;

pub(crate) fn script(text: &str) -> Program {
    let text = text.to_owned();
    program(move |cx| run(cx, text.clone()))
}

#[derive(Default)]
struct Scope {
    resources: HashMap<String, Resource>,
    results: HashMap<String, Output>,
}

async fn run(cx: Context, text: String) -> Result<(), BoxError> {
    let mut scope = Scope::default();
    for statement in text.split(';') {
        match statement.split_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            ["fail"] => return Err("the program gave up".into()),
            ["await", name] => drop(cx.answer(&scope.resources[name]).await),
            ["need", value] if cx.known(&scope.value(value)).await?.is_none() => break,
            ["need", _] => {}
            ["defer", part, name] => cx.defer(part, [stored(&cx, name)]),
            ["keep", name] => cx.keep_stored(&stored(&cx, name)),
            ["keep", name, "as", new_name] => cx.keep_stored_as(&stored(&cx, name), new_name),
            ["guard", name] => cx.protect_stored(&stored(&cx, name), true),
            ["eager"] => cx.delete_eagerly(),
            ["check", value] => cx.check(Output::derive([scope.value(value)], |values| match values[0].as_bool() {
                Some(false) => Err("the check fails".into()),
                _ => Ok(Value::Null),
            })),
            ["remember", ref words @ ..] => scope.inputs(words).for_each(|(name, value)| {
                cx.note_in_plan(name, value.clone());
                cx.note_in_state(name, value);
            }),
            ["conceal", value] => cx.conceal(&constant(value)),
            ["removed", pattern, ref words @ ..] => {
                let described = words.iter().fold(cx.removed(pattern), |removed, word| match *word {
                    "+forget" => removed.forget(),
                    "+hook" => removed.hook(LoggingHook::new(None)),
                    _ => panic!("`removed` has no option {word}"),
                });
                described.declare();
            }
            ["export", ref words @ ..] => scope.inputs(words).for_each(|(name, value)| cx.export(name, value)),
            ["outputs", name, ref words @ ..] => cx.register_outputs(&scope.resources[name], scope.inputs(words))?,
            ["settings", ref words @ ..] => {
                let constant = |(name, value): (&str, Output)| (name.to_owned(), value.as_constant().cloned());
                cx.default_settings("t", scope.inputs(words).map(constant).collect());
            }
            [head, ref words @ ..] => scope.declare(&cx, head, words)?,
        }
    }
    Ok(())
}

fn stored(cx: &Context, name: &str) -> Urn {
    cx.stored().named(name).next().unwrap().urn.clone()
}

impl Scope {
    fn declare(&mut self, cx: &Context, head: &str, words: &[&str]) -> Result<(), BoxError> {
        let (name, kind) = head.split_once(':').unwrap_or((head, "Thing"));
        let builder = match kind {
            "function" => {
                let call = self.inputs(words).fold(cx.invoke("t:echo", name), |call, (key, it)| call.set(key, it));
                let providers = words.iter().filter_map(|word| word.strip_prefix("+provider="));
                let call = providers.fold(call, |call, provider| call.provider(&self.resources[provider]));
                let result = if words.contains(&"+transient") { call.transient() } else { call }.declare()?;
                self.results.insert(name.into(), result);
                return Ok(());
            }
            "group" => {
                let group = cx.group(words.iter().map(|member| self.resources[*member].clone()))?;
                self.resources.insert(name.into(), group);
                return Ok(());
            }
            "component" => cx.component("my:Group", name),
            "thing-component" => cx.component("t:Thing", name),
            "provider" => cx.provider("t", name),
            "beta-provider" => cx.provider("t-beta", name),
            _ => cx.resource(&format!("t:{kind}"), name),
        };
        let options = words.iter().filter_map(|word| word.strip_prefix('+'));
        let builder = options.fold(builder.set_all(self.inputs(words)), |builder, word| self.option(builder, word));
        self.resources.insert(name.into(), builder.declare()?);
        Ok(())
    }

    fn option<'a>(&self, builder: ResourceBuilder<'a>, word: &str) -> ResourceBuilder<'a> {
        let (option, argument) = word.split_once('=').unwrap_or((word, "true"));
        let (other, flag) = (|| &self.resources[argument], argument == "true");
        match option {
            "after" => builder.depends_on(other()),
            "alias" => builder.alias(argument),
            "default" => builder.default_provider(),
            "delete-first" => builder.delete_before_replace(flag),
            "deleted-with" => builder.deleted_with(other()),
            "get" => builder.get(self.value(argument)),
            "hook" => builder.hook(LoggingHook::new(Some(argument).filter(|_| !flag))),
            "ignore" => builder.ignore_changes(argument),
            "import" => builder.import(constant(argument)),
            "needs-deletes" => builder.needs_deletes(),
            "parent" => builder.parent(other()),
            "protect" => builder.protected(flag),
            "provider" => builder.provider(other()),
            "replace-if" => builder.replace_if(self.value(argument)),
            "replace-on" => builder.replace_on_changes(argument),
            "replace-with" => builder.replace_with(other()),
            "replacement-trigger" => builder.replacement_trigger(self.value(argument)),
            "retain" => builder.retain_on_delete(flag),
            "secret" => builder.secret_output(argument),
            "source" => builder.source(argument),
            "timeout" => {
                let limit = seconds(argument.parse().unwrap());
                builder.timeouts(Timeouts::default().create(limit).update(limit).delete(limit))
            }
            "trigger" => builder.replace_when_changed(other()),
            "version" => builder.version(argument),
            _ => panic!("scripts have no option {option}"),
        }
    }

    fn inputs<'a>(&self, words: &[&'a str]) -> impl Iterator<Item = (&'a str, Output)> {
        let inputs = words.iter().filter(|word| !word.starts_with('+'));
        inputs.map(|word| word.split_once('=').unwrap()).map(|(name, text)| (name, self.value(text)))
    }

    fn value(&self, text: &str) -> Output {
        if let Some(inner) = text.strip_prefix("transient:") {
            return self.value(inner).transient();
        }
        if let Some(parts) = text.strip_prefix("join:") {
            return Output::list(parts.split('+').map(|part| self.value(part)))
                .map(|parts: Vec<String>| parts.concat());
        }
        let reference = text.split_once('.').and_then(|(name, output)| {
            let result = || Some(self.results.get(name)?.at(output.parse().unwrap()));
            self.resources.get(name).map(|resource| resource.output(output)).or_else(result)
        });
        reference.unwrap_or_else(|| constant(text).into())
    }
}

fn constant(text: &str) -> Value {
    match text.split_once(':') {
        Some(("secret", inner)) => Value::secret(constant(inner)),
        Some(("set", items)) => Value::set(constant(items).as_items().unwrap()),
        _ => Value::from_json(text).unwrap_or_else(|_| text.into()),
    }
}
