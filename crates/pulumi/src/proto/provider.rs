//! What a provider plugin is asked, and answers.

use std::collections::HashMap;

use prost::Message;
use prost_types::{Any, Struct};

pub(crate) const NO_CHANGES: i32 = 1;
pub(crate) const SOME_CHANGES: i32 = 2;

#[derive(Clone, Message)]
pub(crate) struct Configure {
    #[prost(map = "string, string", tag = "1")]
    pub(crate) variables: HashMap<String, String>,
    #[prost(message, optional, tag = "2")]
    pub(crate) args: Option<Struct>,
    #[prost(bool, tag = "3")]
    pub(crate) accept_secrets: bool,
    #[prost(bool, tag = "4")]
    pub(crate) accept_resources: bool,
    #[prost(bool, tag = "5")]
    pub(crate) sends_old_inputs: bool,
    #[prost(bool, tag = "6")]
    pub(crate) sends_old_inputs_to_delete: bool,
}

#[derive(Clone, Message)]
pub(crate) struct Accepts {
    #[prost(bool, tag = "1")]
    pub(crate) secrets: bool,
    #[prost(bool, tag = "3")]
    pub(crate) resources: bool,
}

#[derive(Clone, Message)]
pub(crate) struct MissingKeys {
    #[prost(message, repeated, tag = "1")]
    pub(crate) keys: Vec<Failure>,
}

#[derive(Clone, Message)]
pub(crate) struct Schema {
    #[prost(string, tag = "1")]
    pub(crate) json: String,
}

#[derive(Clone, Message)]
pub(crate) struct Check {
    #[prost(string, tag = "1")]
    pub(crate) urn: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) olds: Option<Struct>,
    #[prost(message, optional, tag = "3")]
    pub(crate) news: Option<Struct>,
    #[prost(bytes = "vec", tag = "5")]
    pub(crate) seed: Vec<u8>,
    #[prost(string, tag = "6")]
    pub(crate) name: String,
    #[prost(string, tag = "7")]
    pub(crate) type_name: String,
}

/// The answer to a check, or to a call of a function.
#[derive(Clone, Message)]
pub(crate) struct Checked {
    #[prost(message, optional, tag = "1")]
    pub(crate) values: Option<Struct>,
    #[prost(message, repeated, tag = "2")]
    pub(crate) failures: Vec<Failure>,
}

#[derive(Clone, Message)]
pub(crate) struct Failure {
    #[prost(string, tag = "1")]
    pub(crate) property: String,
    #[prost(string, tag = "2")]
    pub(crate) reason: String,
}

#[derive(Clone, Message)]
pub(crate) struct Diff {
    #[prost(string, tag = "1")]
    pub(crate) id: String,
    #[prost(string, tag = "2")]
    pub(crate) urn: String,
    #[prost(message, optional, tag = "3")]
    pub(crate) olds: Option<Struct>,
    #[prost(message, optional, tag = "4")]
    pub(crate) news: Option<Struct>,
    #[prost(string, repeated, tag = "5")]
    pub(crate) ignore_changes: Vec<String>,
    #[prost(message, optional, tag = "6")]
    pub(crate) old_inputs: Option<Struct>,
    #[prost(string, tag = "7")]
    pub(crate) name: String,
    #[prost(string, tag = "8")]
    pub(crate) type_name: String,
}

#[derive(Clone, Message)]
pub(crate) struct Verdict {
    #[prost(string, repeated, tag = "1")]
    pub(crate) replaces: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub(crate) stables: Vec<String>,
    #[prost(bool, tag = "3")]
    pub(crate) delete_before_replace: bool,
    #[prost(int32, tag = "4")]
    pub(crate) changes: i32,
    #[prost(map = "string, message", tag = "6")]
    pub(crate) detailed: HashMap<String, PropertyDiff>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct PropertyDiff {
    #[prost(int32, tag = "1")]
    pub(crate) kind: i32,
}

#[derive(Clone, Message)]
pub(crate) struct Create {
    #[prost(string, tag = "1")]
    pub(crate) urn: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) properties: Option<Struct>,
    #[prost(double, tag = "3")]
    pub(crate) timeout: f64,
    #[prost(string, tag = "5")]
    pub(crate) name: String,
    #[prost(string, tag = "6")]
    pub(crate) type_name: String,
}

#[derive(Clone, Message)]
pub(crate) struct Created {
    #[prost(string, tag = "1")]
    pub(crate) id: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) properties: Option<Struct>,
}

#[derive(Clone, Message)]
pub(crate) struct Read {
    #[prost(string, tag = "1")]
    pub(crate) id: String,
    #[prost(string, tag = "2")]
    pub(crate) urn: String,
    #[prost(message, optional, tag = "3")]
    pub(crate) properties: Option<Struct>,
    #[prost(message, optional, tag = "4")]
    pub(crate) inputs: Option<Struct>,
    #[prost(string, tag = "5")]
    pub(crate) name: String,
    #[prost(string, tag = "6")]
    pub(crate) type_name: String,
}

#[derive(Clone, Message)]
pub(crate) struct ReadAnswer {
    #[prost(string, tag = "1")]
    pub(crate) id: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) properties: Option<Struct>,
    #[prost(message, optional, tag = "3")]
    pub(crate) inputs: Option<Struct>,
}

#[derive(Clone, Message)]
pub(crate) struct Update {
    #[prost(string, tag = "1")]
    pub(crate) id: String,
    #[prost(string, tag = "2")]
    pub(crate) urn: String,
    #[prost(message, optional, tag = "3")]
    pub(crate) olds: Option<Struct>,
    #[prost(message, optional, tag = "4")]
    pub(crate) news: Option<Struct>,
    #[prost(double, tag = "5")]
    pub(crate) timeout: f64,
    #[prost(string, repeated, tag = "6")]
    pub(crate) ignore_changes: Vec<String>,
    #[prost(message, optional, tag = "8")]
    pub(crate) old_inputs: Option<Struct>,
    #[prost(string, tag = "9")]
    pub(crate) name: String,
    #[prost(string, tag = "10")]
    pub(crate) type_name: String,
}

#[derive(Clone, Message)]
pub(crate) struct Updated {
    #[prost(message, optional, tag = "1")]
    pub(crate) properties: Option<Struct>,
}

#[derive(Clone, Message)]
pub(crate) struct Delete {
    #[prost(string, tag = "1")]
    pub(crate) id: String,
    #[prost(string, tag = "2")]
    pub(crate) urn: String,
    #[prost(message, optional, tag = "3")]
    pub(crate) properties: Option<Struct>,
    #[prost(double, tag = "4")]
    pub(crate) timeout: f64,
    #[prost(message, optional, tag = "5")]
    pub(crate) old_inputs: Option<Struct>,
    #[prost(string, tag = "6")]
    pub(crate) name: String,
    #[prost(string, tag = "7")]
    pub(crate) type_name: String,
}

#[derive(Clone, Message)]
pub(crate) struct Invoke {
    #[prost(string, tag = "1")]
    pub(crate) token: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) arguments: Option<Struct>,
}

/// A `google.rpc.Status`, which carries the details of a failure.
#[derive(Clone, Message)]
pub(crate) struct Details {
    #[prost(message, repeated, tag = "3")]
    pub(crate) details: Vec<Any>,
}

#[derive(Clone, Message)]
pub(crate) struct InitFailed {
    #[prost(string, tag = "1")]
    pub(crate) id: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) properties: Option<Struct>,
    #[prost(string, repeated, tag = "3")]
    pub(crate) reasons: Vec<String>,
}

impl Verdict {
    /// The paths whose change forces a replacement. Each kind of change is followed by its forcing twin.
    pub(crate) fn forcing(&self) -> impl Iterator<Item = &String> {
        let detailed = self.detailed.iter().filter(|(_, change)| change.kind % 2 == 1);
        self.replaces.iter().chain(detailed.map(|(path, _)| path))
    }
}
