//! Text for people. Everything here is pure but for [`note::Note::tell`], and escapes what it is given.

pub(crate) mod cut_off;
pub(crate) mod diff;
mod modules;
pub(crate) mod note;
pub(crate) mod preview;
pub(crate) mod remedy;
mod sets;
pub(crate) mod summary;
pub(crate) mod timing;
pub(crate) mod wrap;

use std::time::{Duration, SystemTime};

use console::{Alignment, measure_text_width, pad_str, truncate_str};
use jiff::Timestamp;
use stepwright::{Op, Urn};

use crate::terminal::{BOLD, DIM, Paint, harmless, style_of};

/// `+  name (type)`, which starts every line about a step.
pub(crate) fn headline(paint: Paint, op: Op, urn: &Urn) -> String {
    let style = style_of(op.tone());
    let (name, type_name) = (harmless(urn.name()), harmless(urn.type_name()));
    let line = format!("{} {}", paint.with(style, op.prefix()), paint.with(style.bold(), name));
    // An address has the type in it.
    if modules::address(urn).is_some() { line } else { format!("{line} {}", paint.with(DIM, format!("({type_name})"))) }
}

pub(crate) fn time(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        1..60 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Rows in aligned columns, under their headings. To fit a terminal, the cells under the heading `cut` are cut short.
pub(crate) fn table<const N: usize>(
    paint: Paint,
    headings: [&str; N],
    cut: Option<&str>,
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    // A longer cell pushes only its own row apart.
    const WIDEST: usize = 48;
    const NARROWEST_CUT: usize = 12;
    const GAP: &str = "  ";
    let cut = paint.columns.zip(headings.iter().position(|heading| Some(*heading) == cut));
    let headings = headings.map(|heading| paint.with(BOLD, heading).to_string());
    let rows = rows.map(|row| row.map(|cell| harmless(&cell).into_owned()));
    let mut rows: Vec<[String; N]> = std::iter::once(headings).chain(rows).collect();
    let width_of = |rows: &[[String; N]], column: usize| {
        rows.iter().map(|row| measure_text_width(&row[column])).filter(|it| *it <= WIDEST).max().unwrap_or_default()
    };
    if let Some((columns, cut)) = cut {
        let others: usize = (0..N).filter(|it| *it != cut).map(|it| width_of(&rows, it) + GAP.len()).sum();
        let room = columns.saturating_sub(others).max(NARROWEST_CUT);
        rows.iter_mut().for_each(|row| row[cut] = truncate_str(&row[cut], room, "…").into_owned());
    }
    let widths: [usize; N] = std::array::from_fn(|column| width_of(&rows, column));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| pad_str(cell, width, Alignment::Left, None));
        format!("{}\n", cells.collect::<Vec<_>>().join(GAP).trim_end())
    };
    wrap::wrapped(&rows.iter().map(line).collect::<String>(), paint.columns)
}

pub(crate) fn moment(time: SystemTime) -> String {
    Timestamp::try_from(time).map(|time| format!("{time:.0}")).unwrap_or_default()
}
