//! The features that show a run to other tools. These tests need a build of their own: see docs/observing.md.

mod console;
mod otlp;
