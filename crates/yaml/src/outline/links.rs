//! Finding the resources that options and references name, perhaps through variables.

use std::collections::HashMap;

use stepwright::Path;

use super::{Body, Expr, Form, Link, Outline, Relation, Role};
use crate::limits;
use crate::problem::Faults;

/// Where a reference leads, as far as the text of the program says.
enum Referent<'a> {
    Declared(usize, Path),
    Written(&'a Expr),
    Computed,
}

impl Outline {
    /// The resource or call, and the part of it, that an expression stands for.
    pub(crate) fn declared_behind(&self, expr: &Expr) -> Option<(usize, Path)> {
        if let Referent::Declared(index, path) = self.follow(expr) { Some((index, path)) } else { None }
    }

    fn follow<'a>(&'a self, mut expr: &'a Expr) -> Referent<'a> {
        // The steps yet to take, the next one last.
        let (mut steps, mut hops) = (Vec::new(), 0);
        loop {
            let Form::Reference(target, path) = &expr.form else {
                let Some(step) = steps.pop() else { return Referent::Written(expr) };
                let Some((_, part)) = expr.part(step) else { return Referent::Computed };
                expr = part;
                continue;
            };
            steps.extend(path.segments().iter().rev());
            hops += 1;
            match &self.items[*target].body {
                Body::Declared(_) => return Referent::Declared(*target, steps.into_iter().rev().cloned().collect()),
                Body::Variable(value) if hops <= limits::NESTING => expr = value,
                _ => return Referent::Computed,
            }
        }
    }

    pub(super) fn link(&mut self, unlinked: Vec<(usize, Relation, Expr)>, faults: &mut Faults) {
        for (index, relation, expr) in unlinked {
            let targets = match (self.follow(&expr), relation) {
                (
                    Referent::Written(Expr { form: Form::List(items), .. }),
                    Relation::DependsOn | Relation::Provider | Relation::ReplaceWith,
                ) => items,
                _ => std::slice::from_ref(&expr),
            };
            let link = |it: &Expr| {
                let target = faults.ok(it.span, self.target(index, relation, it))??;
                Some(Link { relation, target, span: it.span })
            };
            let links: Vec<Link> = targets.iter().filter_map(link).collect();
            self.items[index].links.extend(links);
        }
        for index in 0..self.items.len() {
            self.check_family(index, faults);
        }
        self.check_urns(faults);
    }

    /// `None` if its fault is noted already.
    fn target(&self, index: usize, relation: Relation, expr: &Expr) -> Result<Option<usize>, String> {
        let expected = "expected a resource, written `${name}`";
        let (target, path) = match self.follow(expr) {
            Referent::Declared(target, path) => (target, path),
            Referent::Written(Expr { form: Form::Invalid, .. }) => return Ok(None),
            _ => return Err(expected.into()),
        };
        let name = &self.items[target].name;
        let (Some(own), Some(other)) = (self.items[index].declared(), self.items[target].declared()) else {
            return Ok(None);
        };
        match (relation, &other.role) {
            (_, Role::Invoke) => Err(format!("{expected}; `{name}` is the result of a function")),
            _ if !path.segments().is_empty() => {
                Err(format!("expected the resource itself: write `${{{}}}`", Path::key(name.clone())))
            }
            _ if own.type_name.is_empty() || other.type_name.is_empty() => Ok(None),
            (Relation::Provider, Role::Provider)
                if own.role.needs_provider() && !self.may_serve(other, own.package()) =>
            {
                Err(format!(
                    "`{name}` is a provider of `{}`, and this needs one of `{}`",
                    other.package(),
                    own.package()
                ))
            }
            (Relation::Provider, Role::Managed | Role::External(_) | Role::Component(_)) => {
                Err(format!("`{name}` is not a provider, whose type would be `pulumi:providers:NAME`"))
            }
            _ => Ok(Some(target)),
        }
    }

    fn check_family(&mut self, index: usize, faults: &mut Faults) {
        let ancestors: Vec<usize> = self.ancestors(index).take(limits::NESTING + 1).collect();
        let links = &mut self.items[index].links;
        // `dependsOn` an ancestor is dropped. A resource follows its ancestors anyway, and waiting for all of their
        // descendants would include itself.
        links.retain(|link| link.relation != Relation::DependsOn || !ancestors.contains(&link.target));
        let is_cycle = ancestors.split_last().is_some_and(|(last, others)| others.contains(last));
        let is_too_deep = ancestors.len() > limits::NESTING && !is_cycle;
        if let Some(parent) = links.iter().find(|link| is_too_deep && link.relation == Relation::Parent) {
            faults.add(parent.span, format!("parents are nested deeper than the limit of {}", limits::NESTING));
        }
    }

    /// Keys are distinct, but `name` can make two resources one.
    fn check_urns(&self, faults: &mut Faults) {
        if self.declared().all(|(index, declared)| declared.name == self.items[index].name) {
            return;
        }
        let mut seen = HashMap::new();
        for (index, declared) in self.declared().filter(|(_, it)| !matches!(it.role, Role::Invoke)) {
            let types: Vec<&str> = self.types(index).collect();
            if let Some(other) = seen.insert((types, &declared.name), index) {
                let (name, other) = (&declared.name, &self.items[other].name);
                faults.add(
                    self.items[index].span,
                    format!("duplicate name `{name}`; `{other}` has the same name and type"),
                );
            }
        }
    }
}
