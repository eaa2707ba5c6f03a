//! Where `moved` blocks take a stored object, and the moves that adding or dropping `count` implies.

use std::collections::HashSet;

use stepwright_hcl::{Errors, Place};
use stepwright_internal::address::{Address, InstanceKey, ResourceStep};

use crate::config::{Moved, Repetition, RepetitionKind};
use crate::tree::{ROOT, Tree};

/// The `moved` blocks of a tree.
pub(crate) struct Moves<'a> {
    tree: &'a Tree,
    /// The most specific first, since an object leaves a module before the module moves.
    statements: Vec<Statement<'a>>,
    /// The blocks that a statement names, each after the module that has the statement. Those have no implied move.
    mentioned: HashSet<(Address, Address)>,
}

struct Statement<'a> {
    /// The module that has it. It holds in each instance of that.
    home: &'a Address,
    moved: &'a Moved,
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
        let mentioned = ends.map(|(home, end)| (home.clone(), end.clone().with_key(InstanceKey::None))).collect();
        Moves { tree, statements, mentioned }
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
        let (mut address, mut used) = (stored.clone(), Vec::new());
        while let Some((at, next)) = self
            .statements
            .iter()
            .enumerate()
            .filter(|(at, _)| !used.contains(at))
            .find_map(|(at, it)| Some((at, it.apply(&address)?)))
        {
            address = next;
            used.push(at);
        }
        let before = address.clone();
        self.imply(stored, &mut address);
        let moves = used.len() + usize::from(address != before);
        (address, moves)
    }

    /// The block that moves away from this address.
    pub(crate) fn leaving(&self, address: &Address) -> Option<&'a Place> {
        self.statements
            .iter()
            .find(|statement| statement.apply(address).is_some())
            .map(|statement| &statement.moved.place)
    }

    /// Whether a statement names the block of this instance, in this very instance of its module.
    fn is_mentioned(&self, instance: &Address) -> bool {
        let block = instance.clone().with_key(InstanceKey::None);
        (0..=block.modules.len()).any(|depth| {
            let (outer, inner) = block.modules.split_at(depth);
            let home = Address { modules: outer.into(), resource: None }.without_keys();
            self.mentioned.contains(&(home, Address { modules: inner.into(), resource: block.resource.clone() }))
        })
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
            implied(&mut step.key, repetition, &|| Address {
                modules: stored.modules[..=depth].into(),
                resource: None,
            });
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

impl Statement<'_> {
    /// Where this takes the object at `address`; `None` if it is not about that.
    fn apply(&self, address: &Address) -> Option<Address> {
        let Moved { from, to, .. } = self.moved;
        let (outer, inner) = address.modules.split_at_checked(self.home.modules.len())?;
        if !outer.iter().map(|step| &step.name).eq(self.home.modules.iter().map(|step| &step.name)) {
            return None;
        }
        // With no key at either end, each instance moves and keeps its own.
        let keeps_key = *from.key() == InstanceKey::None && *to.key() == InstanceKey::None;
        let new_key = |key: &InstanceKey| {
            if keeps_key { Some(key.clone()) } else { (key == from.key()).then(|| to.key().clone()) }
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
