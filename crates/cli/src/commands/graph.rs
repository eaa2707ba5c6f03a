//! `graph`: an arrow from each resource to each that it depends on, and a dashed one to its parent.
//!
//! A group is drawn as a point, so that its users and its members need one arrow each.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};

use stepwright::model::{Entry, Kind};
use stepwright::{Severity, Snapshot};
use stepwright_yaml::Vertex;

use super::inspect::resources;
use crate::args::GraphFormat;
use crate::failure::{Failure, Result};
use crate::render::note::Note;
use crate::session::Session;
use crate::terminal::{self, harmless};

/// A resource or a group. Others are named by their place among the nodes.
struct Node {
    name: String,
    type_name: String,
    is_group: bool,
    parent: Option<usize>,
    /// The parent too.
    targets: BTreeSet<usize>,
}

pub(super) async fn run(session: &Session, format: GraphFormat, of_program: bool) -> Result {
    let mut nodes = Vec::new();
    if !of_program {
        let stack = session.stack().await?;
        nodes = stored(&stack.snapshot_without_secrets().await?);
        if nodes.is_empty() {
            Note::new(Severity::Info, format_args!("{stack} has no resources, so its program is drawn")).tell();
        }
    }
    if nodes.is_empty() {
        let unreadable =
            || Failure::new("this program's graph is known only once it has run; `stepwright up` stores it");
        nodes = session.project()?.file()?.ok_or_else(unreadable)?.graph().into_iter().map(declared).collect();
    }
    terminal::print_with(|out| write(out, format, &nodes))
}

fn stored(snapshot: &Snapshot) -> Vec<Node> {
    let mut entries = resources(snapshot);
    entries.extend(snapshot.entries().map(|entry| &**entry).filter(|entry| entry.kind == Kind::Group));
    let places: HashMap<_, _> = entries.iter().enumerate().map(|(place, entry)| (entry.key, place)).collect();
    let place_of = |key| places.get(&key).copied();
    let node = |entry: &Entry| Node {
        name: entry.urn.name().into(),
        type_name: entry.urn.type_name().into(),
        is_group: entry.kind == Kind::Group,
        parent: entry.edges.parent.and_then(place_of),
        targets: entry.edges.targets().filter_map(place_of).collect(),
    };
    entries.into_iter().map(node).collect()
}

fn declared(Vertex { name, type_name, parent, dependencies, .. }: Vertex) -> Node {
    Node { name, type_name, is_group: false, parent, targets: dependencies.into_iter().chain(parent).collect() }
}

fn write(out: &mut dyn Write, format: GraphFormat, nodes: &[Node]) -> io::Result<()> {
    match format {
        GraphFormat::Dot => writeln!(out, "digraph stack {{\n  rankdir=RL;\n  node [shape=box];")?,
        GraphFormat::Mermaid => writeln!(out, "flowchart RL")?,
    }
    for (place, node) in nodes.iter().enumerate() {
        let [name, type_name] = [&node.name, &node.type_name].map(|text| quoted(format, text));
        match format {
            GraphFormat::Dot if node.is_group => writeln!(out, "  n{place} [shape=point];")?,
            GraphFormat::Mermaid if node.is_group => writeln!(out, "  n{place}((\" \"))")?,
            GraphFormat::Dot => writeln!(out, "  n{place} [label=\"{name}\\n{type_name}\"];")?,
            GraphFormat::Mermaid => writeln!(out, "  n{place}[\"{name}<br>{type_name}\"]")?,
        }
    }
    for (from, node) in nodes.iter().enumerate() {
        for &to in &node.targets {
            match (format, node.parent == Some(to)) {
                (GraphFormat::Dot, false) => writeln!(out, "  n{from} -> n{to};")?,
                (GraphFormat::Dot, true) => writeln!(out, "  n{from} -> n{to} [style=dashed];")?,
                (GraphFormat::Mermaid, false) => writeln!(out, "  n{from} --> n{to}")?,
                (GraphFormat::Mermaid, true) => writeln!(out, "  n{from} -.-> n{to}")?,
            }
        }
    }
    if matches!(format, GraphFormat::Dot) { writeln!(out, "}}") } else { Ok(()) }
}

/// Text for the inside of a label's quotes.
fn quoted(format: GraphFormat, text: &str) -> String {
    let escape = |c: char| match format {
        GraphFormat::Dot if c == '"' || c == '\\' => format!("\\{c}"),
        GraphFormat::Dot if c == '&' => "&amp;".into(),
        GraphFormat::Mermaid if c.is_ascii_punctuation() && !"-_./".contains(c) => format!("#{};", u32::from(c)),
        _ => c.to_string(),
    };
    harmless(text).chars().map(escape).collect()
}
