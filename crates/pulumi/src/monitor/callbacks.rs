//! Calling functions that live in the program's process, or in that of a plugin.

use std::collections::HashMap;

use prost::Message;
use tokio::sync::Mutex;

use crate::error::{Error, Result};
use crate::grpc::Peer;
use crate::proto::callback::{Callback, CallbackInvokeRequest, CallbackInvokeResponse};

#[derive(Default)]
pub(super) struct Callbacks {
    /// By address.
    peers: Mutex<HashMap<String, Peer>>,
}

impl Callbacks {
    pub(super) async fn call<A: Message + Default>(&self, callback: &Callback, request: impl Message) -> Result<A> {
        let request = CallbackInvokeRequest { token: callback.token.clone(), request: request.encode_to_vec() };
        let answer = self.peer(&callback.target).await?.call("Callbacks", "Invoke", request).await;
        let CallbackInvokeResponse { response } = answer.map_err(|status| Error::invalid(status.message()))?;
        A::decode(&*response).map_err(Error::invalid)
    }

    async fn peer(&self, address: &str) -> Result<Peer> {
        let mut peers = self.peers.lock().await;
        if let Some(peer) = peers.get(address) {
            return Ok(peer.clone());
        }
        let unreachable = |cause| Error::invalid(format_args!("the program cannot be called back: {cause}"));
        let peer = Peer::connect(address).await.map_err(unreachable)?;
        Ok(peers.entry(address.into()).or_insert(peer).clone())
    }
}
