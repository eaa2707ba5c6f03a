//! Which types convert to which, and the one type that several can all be converted to.

use std::cmp::Ordering;
use std::collections::{HashSet, VecDeque};

use crate::types::{AttributeType, Kind, Type};

/// Whether some value of type `from` converts to `to`. A string may still turn out not to be a number.
pub(crate) fn is_convertible(from: &Type, to: &Type) -> bool {
    match (from, to) {
        _ if from == to => true,
        (Type::Any, _) | (_, Type::Any) => true,
        (Type::Bool | Type::Number, Type::String) | (Type::String, Type::Bool | Type::Number) => true,
        (Type::List(from) | Type::Set(from), Type::List(to) | Type::Set(to)) | (Type::Map(from), Type::Map(to)) => {
            is_convertible(from, to)
        }
        (Type::Tuple(from), Type::Tuple(to)) => {
            from.len() == to.len() && from.iter().zip(&**to).all(|(from, to)| is_convertible(from, to))
        }
        (Type::Tuple(_), Type::List(element) | Type::Set(element)) | (Type::Object(_), Type::Map(element)) => {
            element_for(from, element).is_some_and(|to| from.parts().iter().all(|part| is_convertible(part, &to)))
        }
        (Type::Object(_), Type::Object(wanted)) => wanted
            .iter()
            .all(|it| from.attribute(&it.name).map_or(it.is_optional, |given| is_convertible(given, &it.ty))),
        (Type::Map(element), Type::Object(wanted)) => {
            wanted.iter().all(|it| it.is_optional || is_convertible(element, &it.ty))
        }
        _ => false,
    }
}

/// What the parts of a tuple or an object become in a collection of `wanted`. Only `any` leaves a choice.
pub(crate) fn element_for(from: &Type, wanted: &Type) -> Option<Type> {
    let parts = if *wanted == Type::Any { from.parts() } else { Vec::new() };
    if parts.is_empty() {
        return Some(wanted.clone());
    }
    let is_open = |ty: &Type| *ty == Type::Any;
    unify(parts.iter().copied())
        .filter(|it| !is_open(it) || from.kind() == Kind::Object || parts.into_iter().all(is_open))
}

/// The type that all of these can be converted to, as the arms of a conditional are.
pub(crate) fn unify<'a>(types: impl IntoIterator<Item = &'a Type>) -> Option<Type> {
    let mut types: Vec<&Type> = types.into_iter().collect();
    types.dedup();
    if types.len() > 2 {
        let mut seen = HashSet::new();
        types.retain(|ty| seen.insert(*ty));
    }
    if types.len() < 2 {
        return types.first().copied().cloned();
    }
    let has = |kind| types.iter().any(|ty| ty.kind() == kind);
    let are_all = |kinds: &[Kind]| types.iter().all(|ty| *ty == &Type::Any || kinds.contains(&ty.kind()));
    for kind in [Kind::Map, Kind::List, Kind::Set, Kind::Object, Kind::Tuple] {
        if are_all(&[kind]) {
            return if has(Kind::Any) { Some(Type::Any) } else { of_one_kind(&types) };
        }
    }
    for (collection, fixed) in [(Kind::Map, Kind::Object), (Kind::List, Kind::Tuple)] {
        if are_all(&[collection, fixed]) {
            return as_collections(&types, fixed).or_else(|| best_of(&types));
        }
    }
    if has(Kind::Object) && has(Kind::Tuple) { None } else { best_of(&types) }
}

fn of_one_kind(types: &[&Type]) -> Option<Type> {
    let parts: Vec<Vec<&Type>> = types.iter().map(|ty| ty.parts()).collect();
    let across = || (0..parts[0].len()).map(|at| unify(parts.iter().map(|it| it[at]))).collect::<Option<Vec<Type>>>();
    let unified = match types[0] {
        _ if !types.iter().all(|ty| have_same_layout(ty, types[0])) => return collection_of(types),
        Type::Tuple(_) => Type::tuple(across()?),
        Type::Object(attributes) => Type::object(attributes.iter().zip(across()?).map(|(it, ty)| it.with(ty))),
        collection => return fitting(collection.with_element(across()?.remove(0)), types),
    };
    fitting(unified, types).or_else(|| collection_of(types))
}

fn have_same_layout(a: &Type, b: &Type) -> bool {
    match (a, b) {
        (Type::Tuple(a), Type::Tuple(b)) => a.len() == b.len(),
        (Type::Object(a), Type::Object(b)) => a.iter().map(AttributeType::name).eq(b.iter().map(AttributeType::name)),
        _ => a.kind() == b.kind(),
    }
}

fn fitting(candidate: Type, types: &[&Type]) -> Option<Type> {
    types.iter().all(|ty| is_convertible(ty, &candidate)).then_some(candidate)
}

/// One list type for these tuples, or one map type for these objects.
fn collection_of(types: &[&Type]) -> Option<Type> {
    let element = unify(types.iter().flat_map(|ty| ty.parts()))?;
    fitting(if types[0].kind() == Kind::Tuple { Type::list(element) } else { Type::map(element) }, types)
}

/// Unifies lists with tuples, or maps with objects, by first making collections of those that are `fixed`.
fn as_collections(types: &[&Type], fixed: Kind) -> Option<Type> {
    let collection = collection_of(&types.iter().copied().filter(|ty| ty.kind() == fixed).collect::<Vec<_>>())?;
    unify(types.iter().map(|ty| if ty.kind() == fixed { &collection } else { ty })).filter(|ty| *ty != Type::Any)
}

/// The most general of these very types that all the others convert to.
fn best_of(types: &[&Type]) -> Option<Type> {
    // No conversion crosses between these families, and finding that out first keeps a long tuple cheap.
    let family = |ty: &&Type| (ty.kind().is_sequence(), ty.kind().is_mapping());
    let mut families = types.iter().filter(|ty| ***ty != Type::Any).map(family);
    if families.next().is_some_and(|first| families.any(|other| other != first)) {
        return types.contains(&&Type::Any).then_some(Type::Any);
    }
    let is_before = |a: usize, b: usize| generality(types[a], types[b]).is_gt();
    let all = 0..types.len();
    let mut blockers: Vec<usize> = all.clone().map(|b| all.clone().filter(|a| is_before(*a, b)).count()).collect();
    let mut queue: VecDeque<usize> = all.clone().filter(|it| blockers[*it] == 0).collect();
    while let Some(next) = queue.pop_front() {
        if let Some(found) = fitting(types[next].clone(), types) {
            return Some(found);
        }
        for later in all.clone().filter(|later| is_before(next, *later)) {
            blockers[later] -= 1;
            if blockers[later] == 0 {
                queue.push_back(later);
            }
        }
    }
    None
}

/// `Greater` if `a` is the better type to convert both to, and `Equal` if neither is.
fn generality(a: &Type, b: &Type) -> Ordering {
    use Kind::{Any, Bool, List, Map, Number, Object, Set, String, Tuple};
    let is_above = |a, b| {
        a != b && b == Any
            || matches!((a, b), (String, Bool | Number) | (List, Tuple | Set) | (Tuple, Set) | (Map, Object))
    };
    if !have_same_layout(a, b) {
        return is_above(a.kind(), b.kind()).cmp(&is_above(b.kind(), a.kind()));
    }
    let parts: Vec<Ordering> = a.parts().iter().zip(b.parts()).map(|(a, b)| generality(a, b)).collect();
    parts.contains(&Ordering::Greater).cmp(&parts.contains(&Ordering::Less))
}
