//! Makes a scenario from a seed, and smaller ones from a scenario.

use std::mem::discriminant;

use fastrand::Rng;
use stepwright_testkit::cloud::{Fault, Method};

use crate::scenario::{Label, Node, Round, Scenario, Trait, Way};

pub(crate) fn scenario(seed: u64) -> Scenario {
    let mut maker = Maker::new(seed);
    (0..maker.random.usize(3..=6)).for_each(|_| maker.add());
    let keeps_recovery_files = seed.is_multiple_of(50);
    let mut rounds: Vec<Round> = Vec::new();
    for number in 0..maker.random.usize(2..=5) {
        if number > 1 && maker.one_in(6) {
            maker.nodes = rounds[maker.random.usize(..number)].nodes.clone();
        } else if number > 0 {
            (0..maker.random.usize(..=7)).for_each(|_| maker.edit());
        }
        let mut ways = if number == 0 && !maker.one_in(4) { Vec::new() } else { maker.ways(keeps_recovery_files) };
        ways.extend((seed % 5 == 2).then_some(Way::Eager));
        rounds.push(Round { nodes: maker.nodes.clone(), ways });
    }
    maker.scenario(seed, rounds)
}

/// Several people edit one program, each in their own way. Some run theirs at once, and the plans of others wait.
pub(crate) fn scenario_with_waiting_plans(seed: u64) -> Scenario {
    let mut maker = Maker::new(seed);
    (0..maker.random.usize(4..=9)).for_each(|_| maker.add());
    let ways = if maker.one_in(5) { maker.ways(false) } else { Vec::new() };
    let mut rounds = vec![Round { nodes: maker.nodes.clone(), ways }];
    for number in 0..maker.random.usize(2..=4) {
        if !maker.one_in(5) {
            maker.nodes = rounds[0].nodes.clone();
        }
        (0..maker.random.usize(..=3)).for_each(|_| maker.edit());
        let mut ways = if maker.one_in(2) { maker.ways(false) } else { Vec::new() };
        if number == 0 || maker.one_in(3) {
            ways.extend([Way::Planned, Way::Waits].into_iter().chain(maker.random.bool().then_some(Way::Saved)));
        }
        ways.extend((seed % 5 == 2).then_some(Way::Eager));
        rounds.push(Round { nodes: maker.nodes.clone(), ways });
    }
    maker.scenario(seed, rounds)
}

struct Maker {
    random: Rng,
    tastes: [[u32; 18]; 4],
    nodes: Vec<Node>,
    labels: std::ops::RangeInclusive<Label>,
}

impl Maker {
    fn new(seed: u64) -> Maker {
        let mut random = Rng::with_seed(seed);
        // Each seed leaves some features out and favours others, so that rare ones meet each other.
        let tastes = [(); 4].map(|()| [(); 18].map(|()| [0, 1, 1, 1, 6][random.usize(..5)]));
        Maker { tastes, random, nodes: Vec::new(), labels: 'a'..='z' }
    }

    fn scenario(&mut self, seed: u64, rounds: Vec<Round>) -> Scenario {
        let (parallel, honours_keys) = (self.pick([1, 2, 3, 64, 64]), !self.one_in(3));
        Scenario { seed, parallel, honours_keys, is_threaded: false, rounds }
    }

    fn one_in(&mut self, chances: u32) -> bool {
        self.random.u32(..chances) == 0
    }

    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.random.usize(..N)]
    }

    /// A node before `place`, of the kind that `wanted` marks if there is one.
    fn before(&mut self, place: usize, wanted: Option<Trait>) -> Label {
        let earlier = &self.nodes[..place];
        let fitting: Vec<_> = earlier.iter().filter(|node| wanted.is_some_and(|it| node.has(it))).collect();
        self.random.choice(fitting).or_else(|| self.random.choice(earlier)).map_or('a', |node| node.label)
    }

    fn add(&mut self) {
        let Some(label) = self.labels.next() else { return };
        let kinds = [Trait::Component, Trait::Provider, Trait::GetsForeign, Trait::Imports];
        let plain = [(6, Trait::Value(0)), (6, Trait::Fixed(0)), (6, Trait::PrefersDeleteFirst)];
        let traits = Vec::from_iter(self.draw(0, &[&plain[..], &kinds.map(|kind| (1, kind))].concat()));
        let place = if self.one_in(4) { self.random.usize(..=self.nodes.len()) } else { self.nodes.len() };
        self.nodes.insert(place, Node { label, traits });
        (0..self.random.usize(1..=5)).for_each(|_| self.give_trait(place));
    }

    fn give_trait(&mut self, place: usize) {
        use Trait::*;
        let (other, number) = (self.before(place, None), self.random.u8(..4));
        let weighted = [
            (8, Uses(other)),
            (10, FixedUses(other)),
            (3, DependsOn(other)),
            (3, Parent(self.before(place, Some(Component)))),
            (4, ProvidedBy(self.before(place, Some(Provider)))),
            (2, Within(other)),
            (2, Follows(other)),
            (2, FixedFollows(other)),
            (3, Value(number)),
            (3, Fixed(number)),
            (6, PrefersDeleteFirst),
            (3, DeleteBeforeReplace(self.random.bool())),
            (1, Protect),
            (1, Retain),
            (1, IgnoresValue),
            (2, ReplacedOn(self.pick(["value", "uses"]))),
            (5, Holds(number)),
            (4, ThroughGroup),
        ];
        if let Some(given) = self.draw(1, &weighted) {
            self.set(place, given);
        }
    }

    /// One of these, by its weight and this seed's taste for it. `table` tells one list from another.
    fn draw<T: Copy>(&mut self, table: usize, weighted: &[(u32, T)]) -> Option<T> {
        let weights = weighted.iter().zip(&self.tastes[table]).map(|((weight, _), taste)| weight * taste);
        let mut left = self.random.choice(0..weights.clone().sum::<u32>())?;
        let place = weights.take_while(|weight| left.checked_sub(*weight).map(|rest| left = rest).is_some()).count();
        Some(weighted[place].1)
    }

    fn set(&mut self, place: usize, given: Trait) {
        let may_repeat = matches!(given, Trait::Uses(_) | Trait::FixedUses(_) | Trait::DependsOn(_));
        let traits = &mut self.nodes[place].traits;
        traits.retain(|had| *had != given && (may_repeat || discriminant(had) != discriminant(&given)));
        traits.push(given);
    }

    fn edit(&mut self) {
        if self.nodes.is_empty() {
            return self.add();
        }
        let (place, number) = (self.random.usize(..self.nodes.len()), self.random.u8(..));
        match self.random.u8(..27) {
            0..=1 => self.add(),
            2..=4 => drop(self.nodes.remove(place)),
            5..=7 => self.set(place, Trait::Value(number)),
            8..=12 => self.set(place, Trait::Fixed(number)),
            13..=15 => self.give_trait(place),
            16..=18 => self.nodes[place].traits.retain(|_| self.random.bool()),
            19..=20 => {
                self.set(place, Trait::Named(number));
                self.nodes[place].traits.retain(|had| *had != Trait::Aliased);
                self.nodes[place].traits.extend(self.random.bool().then_some(Trait::Aliased));
            }
            // Moving a node lets an edge point the other way.
            21..=22 => {
                let node = self.nodes.remove(place);
                self.nodes.push(node);
                (0..2).for_each(|_| self.give_trait(self.nodes.len() - 1));
            }
            23..=25 => self.pass_names(place),
            _ => {
                let kinds = [Trait::GetsOwn, Trait::GetsForeign, Trait::Imports, Trait::Component];
                let kind = self.draw(2, &kinds.map(|kind| (1, kind)));
                self.nodes[place].traits.extend(kind);
            }
        }
    }

    /// Gives every name to the next holder, or has the node at `place` take one from another.
    fn pass_names(&mut self, place: usize) {
        let name_of = |node: &Node| {
            node.traits.iter().find_map(|it| if let Trait::Holds(name) = *it { Some(name) } else { None })
        };
        let holders: Vec<(usize, u8)> =
            self.nodes.iter().enumerate().filter_map(|(at, it)| Some((at, name_of(it)?))).collect();
        match self.random.choice(&holders) {
            Some(&(from, name)) if self.random.bool() => {
                let own = name_of(&self.nodes[place]).unwrap_or(self.random.u8(4..8));
                self.set(from, Trait::Holds(own));
                self.set(place, Trait::Holds(name));
            }
            _ => holders.into_iter().for_each(|(at, name)| self.set(at, Trait::Holds((name + 1) % 8))),
        }
    }

    fn ways(&mut self, keeps_recovery_files: bool) -> Vec<Way> {
        use Way::*;
        let mut ways = Vec::new();
        let styles = [(2, Planned), (12, Saved), (4, Awaiting), (8, OneByOne), (3, Listening), (3, ContinueOnError)];
        for (chances, way) in styles.into_iter().chain([(8, Refresh), (4, Resolve), (3, TargetDependents)]) {
            ways.extend(self.one_in(chances).then_some(way));
        }
        for _ in 0..self.random.usize(..=3) {
            let (label, moment, commit) =
                (self.before(self.nodes.len(), None), self.random.u64(..80), self.random.u32(..9));
            let method = self.pick([Method::Update, Method::Delete, Method::Delete, Method::Plan]);
            let fault = self.pick([Fault::Fail, Fault::Partial, Fault::LostBefore, Fault::LostAfter, Fault::Retryable]);
            let weighted = [
                (2, Destroy),
                (2, OnlyRefresh),
                (5, Target(label)),
                (3, Exclude(label)),
                (4, Replace(label)),
                (1, ProgramFailsAt(label)),
                (8, Spoil(label, method, fault)),
                (8, FaultPercent(self.pick([10, 25, 50]))),
                (3, CancelAt(moment)),
                (3, AbandonAt(moment)),
                (5, CrashBefore(commit)),
                (5, CrashAfter(commit)),
                (1, StoreStutters(commit)),
                (2, Drift(label)),
                (2, Vanish(label)),
            ];
            let way = self.draw(3, &weighted);
            ways.extend(way);
            ways.extend(matches!(way, Some(Spoil(..))).then_some(Spoil(label, Method::Create, fault)));
        }
        if keeps_recovery_files && self.random.bool() {
            let commit = self.random.u32(..10);
            ways.push(self.pick([StoreFailsBefore(commit), StoreFailsAfter(commit)]));
        }
        ways
    }
}

/// The scenarios that lack one part of this one, larger parts first.
pub(crate) fn smaller(scenario: &Scenario) -> Vec<Scenario> {
    let mut all = Vec::new();
    let mut add = |change: &dyn Fn(&mut Vec<Round>)| {
        let mut scenario = scenario.clone();
        change(&mut scenario.rounds);
        all.push(scenario);
    };
    let rounds = || scenario.rounds.iter().enumerate();
    rounds().for_each(|(r, _)| add(&|rounds| drop(rounds.remove(r))));
    let nodes = || rounds().flat_map(|(r, round)| round.nodes.iter().enumerate().map(move |(n, node)| (r, n, node)));
    for (_, _, node) in nodes() {
        add(&|rounds| rounds.iter_mut().for_each(|round| round.nodes.retain(|other| other.label != node.label)));
    }
    for (r, round) in rounds() {
        (0..round.ways.len()).for_each(|w| add(&|rounds| _ = rounds[r].ways.remove(w)));
    }
    for (r, n, node) in nodes() {
        for (t, given) in node.traits.iter().enumerate() {
            add(&|rounds| {
                let same = rounds.iter_mut().flat_map(|round| &mut round.nodes).filter(|it| it.label == node.label);
                same.for_each(|node| node.traits.retain(|had| had != given));
            });
            add(&|rounds| _ = rounds[r].nodes[n].traits.remove(t));
        }
        add(&|rounds| drop(rounds[r].nodes.remove(n)));
    }
    all
}
