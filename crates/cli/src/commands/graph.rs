//! `graph`: an arrow from each stored resource to each that it depends on, and a dashed one to its parent.

use std::collections::{BTreeSet, HashMap};

use super::inspect::resources;
use crate::args::GraphFormat;
use crate::failure::Result;
use crate::session::Session;
use crate::terminal::{self, harmless};

pub(super) async fn run(session: &Session, format: GraphFormat) -> Result {
    let snapshot = session.stack().await?.snapshot_without_secrets().await?;
    let entries = resources(&snapshot);
    let numbers: HashMap<_, _> = entries.iter().enumerate().map(|(number, entry)| (entry.key, number)).collect();
    terminal::print_with(|out| {
        match format {
            GraphFormat::Dot => writeln!(out, "digraph stack {{\n  rankdir=RL;\n  node [shape=box];")?,
            GraphFormat::Mermaid => writeln!(out, "flowchart RL")?,
        }
        for (number, entry) in entries.iter().enumerate() {
            let [name, type_name] = [entry.urn.name(), entry.urn.type_name()].map(|text| quoted(format, text));
            match format {
                GraphFormat::Dot => writeln!(out, "  n{number} [label=\"{name}\\n{type_name}\"];")?,
                GraphFormat::Mermaid => writeln!(out, "  n{number}[\"{name}<br>{type_name}\"]")?,
            }
        }
        for (from, entry) in entries.iter().enumerate() {
            let is_parent = |key| entry.edges.parent == Some(key);
            let targets = entry.edges.targets().filter_map(|key| Some((*numbers.get(&key)?, is_parent(key))));
            for (to, is_parent) in targets.collect::<BTreeSet<_>>() {
                match (format, is_parent) {
                    (GraphFormat::Dot, false) => writeln!(out, "  n{from} -> n{to};")?,
                    (GraphFormat::Dot, true) => writeln!(out, "  n{from} -> n{to} [style=dashed];")?,
                    (GraphFormat::Mermaid, false) => writeln!(out, "  n{from} --> n{to}")?,
                    (GraphFormat::Mermaid, true) => writeln!(out, "  n{from} -.-> n{to}")?,
                }
            }
        }
        if matches!(format, GraphFormat::Dot) { writeln!(out, "}}") } else { Ok(()) }
    })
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
