//! A scenario as plain data. Its `Debug` form is Rust, so a failure can be pasted into a test.
//!
//! Any list of traits or ways is valid: one that makes no sense, such as a reference to a node that
//! is not declared earlier, is ignored. That keeps both editing and shrinking simple.

use std::fmt;

use stepwright_testkit::cloud::{Fault, Method};

/// Tells a node from the others in every round, whatever it is named.
pub(crate) type Label = char;

#[derive(Clone, Debug)]
pub(crate) struct Scenario {
    /// Fixes the latencies.
    pub seed: u64,
    pub parallel: usize,
    pub honours_keys: bool,
    /// It is played on real threads and in real time, and so does not replay exactly.
    pub is_threaded: bool,
    pub rounds: Vec<Round>,
}

/// One command, with the program as it then is.
#[derive(Clone)]
pub(crate) struct Round {
    pub nodes: Vec<Node>,
    pub ways: Vec<Way>,
}

/// One declaration: an object that the stack owns, unless a trait says otherwise.
#[derive(Clone)]
pub(crate) struct Node {
    pub label: Label,
    pub traits: Vec<Trait>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Trait {
    Component,
    Provider,
    /// Reads an object that the stack never owned.
    GetsForeign,
    /// Reads the newest object that was made for this label.
    GetsOwn,
    /// Imports an object that was made for it by hand.
    Imports,
    /// Another name for the same label.
    Named(u8),
    /// Has an alias for each URN that its label has had.
    Aliased,
    Parent(Label),
    ProvidedBy(Label),
    DependsOn(Label),
    Uses(Label),
    FixedUses(Label),
    /// Is in this container, and says so with `deleted_with`.
    Within(Label),
    /// Changes in place whenever that one changes.
    Follows(Label),
    /// Is replaced whenever that one changes.
    FixedFollows(Label),
    Value(u8),
    /// A provider's region.
    Fixed(u8),
    /// Its object is known by this name: a create overwrites it, and a delete goes by it.
    Holds(u8),
    /// Its edges lead to a group of what it needs.
    ThroughGroup,
    PrefersDeleteFirst,
    DeleteBeforeReplace(bool),
    Protect,
    Retain,
    IgnoresValue,
    ReplacedOn(&'static str),
}

/// How a round is run, and what befalls it. With none, it is a plain `up`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Way {
    Destroy,
    OnlyRefresh,
    Refresh,
    /// Previews, then applies that plan.
    Planned,
    /// Saves the plan and loads it again.
    Saved,
    /// With `Planned`: the plan waits, and is applied only after all the other rounds.
    Waits,
    Target(Label),
    TargetDependents,
    Exclude(Label),
    Replace(Label),
    ContinueOnError,
    /// The program waits for the values that a node needs before declaring it, as an SDK does.
    Awaiting,
    /// The program waits for each node's answer before going on.
    OneByOne,
    /// Another task waits for each answer.
    Listening,
    /// The program deletes in Terraform's order.
    Eager,
    ProgramFailsAt(Label),
    Spoil(Label, Method, Fault),
    FaultPercent(u8),
    /// After this many milliseconds.
    CancelAt(u64),
    AbandonAt(u64),
    /// At the commit with this number, the process dies.
    CrashBefore(u32),
    CrashAfter(u32),
    /// The store fails for good, and the process lives to write a recovery file.
    StoreFailsBefore(u32),
    StoreFailsAfter(u32),
    /// The store fails once.
    StoreStutters(u32),
    /// Beforehand, someone changes this label's object by hand.
    Drift(Label),
    Vanish(Label),
    /// Beforehand, someone resolves the creates and updates that were cut off.
    Resolve,
}

pub(crate) fn round(ways: &[Way], nodes: &[(Label, &[Trait])]) -> Round {
    let nodes = nodes.iter().map(|(label, traits)| Node { label: *label, traits: traits.to_vec() });
    Round { nodes: nodes.collect(), ways: ways.to_vec() }
}

impl Round {
    pub(crate) fn has(&self, way: Way) -> bool {
        self.ways.contains(&way)
    }

    pub(crate) fn is_partial(&self) -> bool {
        self.ways.iter().any(|way| matches!(way, Way::Target(_) | Way::Exclude(_)))
    }

    pub(crate) fn breaks_store(&self) -> bool {
        self.ways.iter().any(|way| matches!(way, Way::StoreFailsBefore(_) | Way::StoreFailsAfter(_)))
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.ways.iter().any(|way| matches!(way, Way::CancelAt(_) | Way::AbandonAt(_)))
    }

    pub(crate) fn has_failing_program(&self) -> bool {
        self.nodes.iter().any(|node| self.has(Way::ProgramFailsAt(node.label)))
    }

    /// Whether the program waits for an answer before it has declared everything.
    pub(crate) fn awaits(&self) -> bool {
        self.has(Way::Awaiting) || self.has(Way::OneByOne)
    }

    /// Whether the run is sure to leave this label alone, though it uses something that the run changes.
    pub(crate) fn leaves_out(&self, label: Label) -> bool {
        let has_targets = self.ways.iter().any(|way| matches!(way, Way::Target(_)));
        let is_named = self.has(Way::Target(label)) || self.has(Way::Replace(label));
        self.has(Way::Exclude(label)) || (has_targets && !is_named && !self.has(Way::TargetDependents))
    }
}

impl Node {
    pub(crate) fn has(&self, wanted: Trait) -> bool {
        self.traits.contains(&wanted)
    }
}

impl fmt::Debug for Round {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nodes: Vec<_> = self.nodes.iter().map(|node| format!("({:?}, &{:?})", node.label, node.traits)).collect();
        write!(f, "round(&{:?}, &[{}])", self.ways, nodes.join(", "))
    }
}
