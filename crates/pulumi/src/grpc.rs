//! gRPC on loopback: a server that lives as long as its handle, and calls to the servers of child processes.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use prost::Message;
use tokio_util::sync::{CancellationToken, DropGuard};
use tonic::Status;
use tonic::body::Body;
use tonic::server::Grpc;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint};
use tonic_prost::ProstCodec;
use tower::service_fn;

use crate::error::{Error, Result};
use crate::proto::MAX_MESSAGE_BYTES;

pub(crate) type Request = http::Request<Body>;
pub(crate) type Response = http::Response<Body>;

/// What answers the calls.
pub(crate) trait Service: Send + Sync + 'static {
    /// `method` is the last part of the path: no two of Pulumi's services share a name that we serve.
    fn serve(&self, method: &str, request: Request) -> impl Future<Output = Response> + Send;
}

/// Dropping it stops listening, and ends the calls under way.
pub(crate) struct Server {
    pub(crate) address: String,
    _stop: DropGuard,
}

impl Server {
    pub(crate) fn start(service: &Arc<impl Service>) -> Result<Server> {
        let failed = |cause| Error::invalid(format_args!("cannot listen on loopback: {cause}"));
        let incoming = TcpIncoming::bind(SocketAddr::from((Ipv4Addr::LOCALHOST, 0))).map_err(failed)?;
        let address = incoming.local_addr().map_err(failed)?.to_string();
        // Weak, so that a connection which lingers keeps nothing alive.
        let (service, stop) = (Arc::downgrade(service), CancellationToken::new());
        let stopped = stop.clone();
        let answer = service_fn(move |request: Request| {
            let (service, stopped) = (service.upgrade(), stopped.clone());
            async move {
                let method = request.uri().path().rsplit('/').next().unwrap_or_default().to_owned();
                let response = match service {
                    Some(service) => stopped.run_until_cancelled(service.serve(&method, request)).await,
                    None => None,
                };
                Ok::<_, Infallible>(response.unwrap_or_else(|| Status::unavailable("the run is over").into_http()))
            }
        });
        let serving =
            tonic::transport::Server::builder().serve_with_incoming(answer, incoming.with_nodelay(Some(true)));
        tokio::spawn(stop.clone().run_until_cancelled_owned(serving));
        Ok(Server { address, _stop: stop.drop_guard() })
    }
}

/// A connection to a server that a child process runs. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Peer(tonic::client::Grpc<Channel>);

impl Peer {
    pub(crate) async fn connect(address: &str) -> std::result::Result<Peer, tonic::transport::Error> {
        // An error travels in a header, along with the object that a partial failure has left.
        let endpoint =
            Endpoint::from_shared(format!("http://{address}"))?.http2_max_header_list_size(MAX_MESSAGE_BYTES as u32);
        Ok(Peer(tonic::client::Grpc::new(endpoint.connect().await?).max_decoding_message_size(MAX_MESSAGE_BYTES)))
    }

    pub(crate) async fn call<Q, A>(&self, service: &str, method: &str, request: Q) -> std::result::Result<A, Status>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        let mut grpc = self.0.clone();
        grpc.ready().await.map_err(|cause| Status::from_error(cause.into()))?;
        let path = format!("/pulumirpc.{service}/{method}").try_into().expect("methods have plain names");
        Ok(grpc.unary(tonic::Request::new(request), path, ProstCodec::default()).await?.into_inner())
    }
}

/// Decodes a request, and encodes what `handle` makes of it.
pub(crate) async fn unary<Q, A, F>(request: Request, handle: impl Fn(Q) -> F + Send) -> Response
where
    Q: Message + Default + 'static,
    A: Message + 'static,
    F: Future<Output = std::result::Result<A, Status>> + Send,
{
    let service = service_fn(move |request: tonic::Request<Q>| {
        let answer = handle(request.into_inner());
        async { answer.await.map(tonic::Response::new) }
    });
    Grpc::new(ProstCodec::<A, Q>::default()).max_decoding_message_size(MAX_MESSAGE_BYTES).unary(service, request).await
}
