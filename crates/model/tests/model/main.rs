//! The model's rules, each by example or as a seeded property.

mod diff;
mod names;
mod op;
mod samples;
mod secrecy;
mod snapshot;
mod value;
