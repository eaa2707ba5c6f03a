//! Where `moved` blocks take a stored object, and the moves that adding or dropping `count` implies.

use std::collections::{BTreeSet, HashMap, HashSet};

use stepwright_hcl::{Errors, Place};
use stepwright_internal::address::{Address, InstanceKey, ResourceStep};

use crate::config::{Moved, Repetition, RepetitionKind};
use crate::tree::{ROOT, Tree};

/// The `moved` blocks of a tree.
pub(crate) struct Moves<'a> {
    tree: &'a Tree,
    /// The most specific first, since an object leaves a module before the module moves.
    statements: Vec<Statement<'a>>,
    /// The places of the statements, by the module that has each and by its `from`.
    by_origin: HashMap<(Address, Address), Vec<usize>>,
    /// The blocks that a statement names, each after the module that has the statement. Those have no implied move.
    mentioned: HashSet<(Address, Address)>,
    /// In the same form, the modules in which a statement names a resource. OpenTofu implies no move for those either.
    with_mentioned_resources: HashSet<(Address, Address)>,
}

struct Statement<'a> {
    /// The module that has it. It holds in each instance of that.
    home: &'a Address,
    moved: &'a Moved,
}

/// What a move can take an object into.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Container {
    /// A resource block or a module call, with all its instances.
    Block(Address),
    Instance(Address),
}

impl Container {
    pub(crate) fn all_around(object: &Address) -> impl Iterator<Item = Container> {
        prefixes(object)
            .flat_map(|it| [Container::Block(it.clone().with_key(InstanceKey::None)), Container::Instance(it)])
    }
}

impl<'a> Moves<'a> {
    pub(crate) fn of(tree: &'a Tree) -> Moves<'a> {
        let in_module = |called: &'a crate::tree::Called| {
            called.config.moves.iter().map(|moved| Statement { home: &called.address, moved })
        };
        let mut statements: Vec<Statement<'a>> = tree.modules.iter().flat_map(in_module).collect();
        statements.sort_by_key(|Statement { home, moved }| {
            let length = home.modules.len() + moved.from.modules.len() + usize::from(moved.from.resource.is_some());
            (std::cmp::Reverse(length), *moved.from.key() == InstanceKey::None)
        });
        let ends = statements.iter().flat_map(|it| [&it.moved.from, &it.moved.to].map(|end| (it.home, end)));
        let with_mentioned_resources = ends
            .clone()
            .filter(|(_, end)| end.resource.is_some())
            .map(|(home, end)| (home.clone(), Address::of_module(&end.modules)))
            .collect();
        let mentioned = ends.map(|(home, end)| (home.clone(), end.clone().with_key(InstanceKey::None))).collect();
        let mut by_origin = HashMap::<_, Vec<usize>>::new();
        for (at, it) in statements.iter().enumerate() {
            by_origin.entry((it.home.clone(), it.moved.from.clone())).or_default().push(at);
        }
        Moves { tree, statements, by_origin, mentioned, with_mentioned_resources }
    }

    /// Refuses two moves from one address, or to one.
    pub(crate) fn check(tree: &Tree) -> Result<(), Errors> {
        let mut errors = Vec::new();
        for moves in tree.modules.iter().map(|called| &called.config.moves) {
            let (mut pairs, mut froms, mut tos) = (HashSet::new(), HashSet::new(), HashSet::new());
            for Moved { place, from, to } in moves.iter().filter(|it| pairs.insert((&it.from, &it.to))) {
                let has_keys = from.key() != to.key() || *from.key() != InstanceKey::None;
                errors.extend(
                    (!froms.insert((from, has_keys))).then(|| place.error(format!("another block moves {from} too"))),
                );
                errors.extend(
                    (!tos.insert((to, has_keys)))
                        .then(|| place.error(format!("another block moves something to {to} too"))),
                );
            }
        }
        Errors::check((), errors)
    }

    /// Where the object at `stored` belongs now, and how many moves take it there.
    pub(crate) fn follow(&self, stored: &Address) -> (Address, usize) {
        let route = self.route(stored);
        let before = route.last().map_or(stored, |(_, address)| address);
        let mut address = before.clone();
        self.imply(stored, &mut address);
        let moves = route.len() + usize::from(address != *before);
        (address, moves)
    }

    /// What each move of the object at `stored`, written or implied, takes it into.
    pub(crate) fn destinations(&self, stored: &Address) -> Vec<Container> {
        let (route, (end, _)) = (self.route(stored), self.follow(stored));
        let written = route.iter().map(|(at, address)| self.statements[*at].destination(address));
        let before_implied = route.last().map_or(stored, |(_, address)| address);
        let implied = prefixes(&end).zip(prefixes(before_implied)).filter(|(new, old)| new.key() != old.key());
        written.chain(implied.map(|(new, _)| Container::Instance(new))).collect()
    }

    /// The place of each statement that moves the object at `stored`, in turn, and where that takes it.
    fn route(&self, stored: &Address) -> Vec<(usize, Address)> {
        let (mut route, mut used) = (Vec::new(), HashSet::new());
        while let Some((at, next)) = self.next_move(route.last().map_or(stored, |(_, address)| address), &used) {
            route.push((at, next));
            used.insert(at);
        }
        route
    }

    /// The block that moves away from this address.
    pub(crate) fn leaving(&self, address: &Address) -> Option<&'a Place> {
        self.next_move(address, &HashSet::new()).map(|(at, _)| &self.statements[at].moved.place)
    }

    /// The place of the first statement that is about `address` and is not `used`, and where that takes it.
    fn next_move(&self, address: &Address, used: &HashSet<usize>) -> Option<(usize, Address)> {
        if self.statements.is_empty() {
            return None;
        }
        let mut places = BTreeSet::new();
        for (home, within) in seen_from_each_module(address) {
            for from in prefixes(&within).flat_map(|it| [it.clone().with_key(InstanceKey::None), it]) {
                places.extend(self.by_origin.get(&(home.clone(), from)).into_iter().flatten().copied());
            }
        }
        places
            .into_iter()
            .filter(|at| !used.contains(at))
            .find_map(|at| Some((at, self.statements[at].apply(address)?)))
    }

    /// Whether a statement names the block of this instance, in this very instance of its module; or a resource within it.
    fn is_mentioned(&self, instance: &Address) -> bool {
        seen_from_each_module(&instance.clone().with_key(InstanceKey::None)).any(|it| self.mentioned.contains(&it))
            || seen_from_each_module(instance).any(|it| self.with_mentioned_resources.contains(&it))
    }

    /// Adds or drops `[0]` at each step of `address` that no explicit move has changed from `stored`.
    fn imply(&self, stored: &Address, address: &mut Address) {
        let implied = |key: &mut InstanceKey, repetition: Option<&Repetition>, block: &dyn Fn() -> Address| {
            let wanted = match (repetition.map(|it| it.kind), &*key) {
                (Some(RepetitionKind::Count), InstanceKey::None) => InstanceKey::Index(0),
                (None | Some(RepetitionKind::Enabled), InstanceKey::Index(0)) => InstanceKey::None,
                _ => return,
            };
            if !self.is_mentioned(&block()) {
                *key = wanted;
            }
        };
        let (mut module, is_as_deep) = (ROOT, stored.modules.len() == address.modules.len());
        for (depth, (step, was)) in address.modules.iter_mut().zip(&stored.modules).enumerate() {
            let Some(&child) = self.tree.modules[module].children.get(&step.name).filter(|_| step.name == was.name)
            else {
                return;
            };
            let repetition = self.tree.call_of(child).and_then(|call| call.repetition.as_ref());
            implied(&mut step.key, repetition, &|| Address::of_module(&stored.modules[..=depth]));
            module = child;
        }
        let is_unmoved = is_as_deep && address.resource == stored.resource;
        if let Some(step) = address.resource.as_mut().filter(|_| is_unmoved)
            && let Some(resource) = self.tree.modules[module].config.resource(step)
        {
            implied(&mut step.key, resource.repetition.as_ref(), &|| stored.clone());
        }
    }
}

/// Each module instance on the way to `address`, and then that itself.
fn prefixes(address: &Address) -> impl Iterator<Item = Address> {
    let modules = (1..=address.modules.len()).map(|end| Address::of_module(&address.modules[..end]));
    modules.chain([address.clone()])
}

/// Each module on the way to `address`, with no keys, and the rest of the way from there.
fn seen_from_each_module(address: &Address) -> impl Iterator<Item = (Address, Address)> {
    (0..=address.modules.len()).map(|depth| {
        let (outer, inner) = address.modules.split_at(depth);
        let home = Address::of_module(outer).without_keys();
        (home, Address { modules: inner.into(), resource: address.resource.clone() })
    })
}

impl Statement<'_> {
    /// With no key at either end, each instance moves and keeps its own.
    fn moves_a_block(&self) -> bool {
        *self.moved.from.key() == InstanceKey::None && *self.moved.to.key() == InstanceKey::None
    }

    /// Its `to`, in the instance of its module that has the `object`.
    fn destination(&self, object: &Address) -> Container {
        let (outer, to) = (&object.modules[..self.home.modules.len()], &self.moved.to);
        let to = Address { modules: [outer, &to.modules].concat(), resource: to.resource.clone() };
        if self.moves_a_block() { Container::Block(to) } else { Container::Instance(to) }
    }

    /// Where this takes the object at `address`; `None` if it is not about that.
    fn apply(&self, address: &Address) -> Option<Address> {
        let Moved { from, to, .. } = self.moved;
        let (outer, inner) = address.modules.split_at_checked(self.home.modules.len())?;
        if !outer.iter().map(|step| &step.name).eq(self.home.modules.iter().map(|step| &step.name)) {
            return None;
        }
        let new_key = |key: &InstanceKey| {
            if self.moves_a_block() { Some(key.clone()) } else { (key == from.key()).then(|| to.key().clone()) }
        };
        let under =
            |to: Address, rest: &[_], resource| Address { modules: [outer, &to.modules, rest].concat(), resource };
        let object = address.resource.as_ref()?;
        match (&from.resource, from.modules.split_last()) {
            (Some(ResourceStep { mode, type_name, name, .. }), _) => {
                let is_it = object.name == *name
                    && object.type_name == *type_name
                    && object.mode == *mode
                    && inner == from.modules;
                let to = is_it.then(|| new_key(&object.key))?.map(|key| to.clone().with_key(key))?;
                Some(under(to.clone(), &[], to.resource))
            }
            (None, Some((last, before))) => {
                let (step, rest) =
                    inner.strip_prefix(before)?.split_first().filter(|(step, _)| step.name == last.name)?;
                Some(under(to.clone().with_key(new_key(&step.key)?), rest, Some(object.clone())))
            }
            (None, None) => None,
        }
    }
}

/// Why the keys of an address cannot name any instance of the blocks that it leads through. Its last key may be left out.
pub(crate) fn misfit_key(tree: &Tree, address: &Address) -> Option<String> {
    let misfit = |name: &str, key: &InstanceKey, repetition: Option<&Repetition>, is_last: bool| match (
        repetition.map(|it| it.kind),
        key,
    ) {
        (_, InstanceKey::None) if is_last => None,
        (Some(RepetitionKind::Count), InstanceKey::Index(_))
        | (Some(RepetitionKind::ForEach), InstanceKey::Name(_)) => None,
        (Some(RepetitionKind::Count), _) => Some(format!("{name} has `count`, and so takes a number as its key")),
        (Some(RepetitionKind::ForEach), _) => Some(format!("{name} has `for_each`, and so takes a string as its key")),
        (_, key) => (*key != InstanceKey::None).then(|| format!("{name} is not repeated, and so takes no key")),
    };
    let mut module = ROOT;
    for (at, step) in address.modules.iter().enumerate() {
        module = *tree.modules[module].children.get(&step.name)?;
        let is_last = address.resource.is_none() && at + 1 == address.modules.len();
        if let Some(why) = misfit(&step.name, &step.key, tree.call_of(module)?.repetition.as_ref(), is_last) {
            return Some(why);
        }
    }
    let step = address.resource.as_ref()?;
    misfit(&step.name, &step.key, tree.modules[module].config.resource(step)?.repetition.as_ref(), true)
}
