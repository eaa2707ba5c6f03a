//! Talking to one provider process.

mod client;
mod grpc;
pub(crate) mod proto;

pub(crate) use client::{Client, Launcher};
pub(crate) use grpc::Failure;

/// The major versions of the provider protocol. They differ in names, and in their schemas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protocol {
    Five = 5,
    Six = 6,
}

impl Protocol {
    pub(crate) fn numbered(number: u32) -> Option<Protocol> {
        [Protocol::Five, Protocol::Six].into_iter().find(|protocol| *protocol as u32 == number)
    }
}

/// A remote procedure, and the type of its answer.
pub(crate) struct Method<Answer> {
    /// Its path in protocols 5 and 6.
    paths: [&'static str; 2],
    answer: std::marker::PhantomData<fn() -> Answer>,
}

impl<Answer> Method<Answer> {
    fn path(&self, protocol: Protocol) -> &'static str {
        self.paths[usize::from(protocol == Protocol::Six)]
    }
}

macro_rules! methods {
    ($($name:ident: $five:literal, $six:literal -> $answer:ty;)+) => {$(
        pub(crate) const $name: Method<$answer> = Method {
            paths: [concat!("/tfplugin5.Provider/", $five), concat!("/tfplugin6.Provider/", $six)],
            answer: std::marker::PhantomData,
        };
    )+};
}

methods! {
    SCHEMA: "GetSchema", "GetProviderSchema" -> proto::SchemaAnswer;
    IDENTITIES: "GetResourceIdentitySchemas", "GetResourceIdentitySchemas" -> proto::IdentitiesAnswer;
    VALIDATE_SETTINGS: "PrepareProviderConfig", "ValidateProviderConfig" -> proto::ValueAnswer;
    CONFIGURE: "Configure", "ConfigureProvider" -> proto::Verdict;
    VALIDATE: "ValidateResourceTypeConfig", "ValidateResourceConfig" -> proto::Verdict;
    PLAN: "PlanResourceChange", "PlanResourceChange" -> proto::PlanAnswer;
    APPLY: "ApplyResourceChange", "ApplyResourceChange" -> proto::ApplyAnswer;
    READ: "ReadResource", "ReadResource" -> proto::ReadAnswer;
    IMPORT: "ImportResourceState", "ImportResourceState" -> proto::ImportAnswer;
    UPGRADE: "UpgradeResourceState", "UpgradeResourceState" -> proto::ValueAnswer;
    UPGRADE_IDENTITY: "UpgradeResourceIdentity", "UpgradeResourceIdentity" -> proto::IdentityAnswer;
    MOVE: "MoveResourceState", "MoveResourceState" -> proto::MoveAnswer;
    VALIDATE_DATA: "ValidateDataSourceConfig", "ValidateDataResourceConfig" -> proto::Verdict;
    READ_DATA: "ReadDataSource", "ReadDataSource" -> proto::ValueAnswer;
    VALIDATE_EPHEMERAL: "ValidateEphemeralResourceConfig", "ValidateEphemeralResourceConfig" -> proto::Verdict;
    OPEN_EPHEMERAL: "OpenEphemeralResource", "OpenEphemeralResource" -> proto::OpenAnswer;
    RENEW_EPHEMERAL: "RenewEphemeralResource", "RenewEphemeralResource" -> proto::RenewAnswer;
    CLOSE_EPHEMERAL: "CloseEphemeralResource", "CloseEphemeralResource" -> proto::Verdict;
    CALL_FUNCTION: "CallFunction", "CallFunction" -> proto::FunctionAnswer;
    STOP: "Stop", "StopProvider" -> ();
}
