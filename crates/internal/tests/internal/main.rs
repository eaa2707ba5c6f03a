//! The rules that the crates share, each by example or as a seeded property.

mod addresses;
mod conform;
mod forcing;
mod ignore;
mod matcher;
#[path = "../../../model/tests/model/samples.rs"]
mod samples;
mod secrecy;
