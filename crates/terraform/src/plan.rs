//! The host's share of planning. Everything here is pure.

pub(crate) mod check;
pub(crate) mod forcing;
pub(crate) mod ignore;
pub(crate) mod proposed;
pub(crate) mod timeouts;
