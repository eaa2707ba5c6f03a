//! Unary gRPC calls, straight on HTTP/2.
//!
//! A general client adds a queue, two task hops and fresh buffers to each call, and reconnects
//! unasked. Here a call also knows whether it was ever sent, which decides if its outcome is known.

use std::error::Error;

use bytes::{BufMut, Bytes, BytesMut};
use h2::RecvStream;
use h2::client::{ResponseFuture, SendRequest};
use http::header::{CONTENT_TYPE, TE};
use http::uri::{Authority, PathAndQuery, Scheme};
use http::{HeaderMap, HeaderValue, Request, Uri};
use prost::Message;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::task::AbortOnDropHandle;

/// The providers' own limit.
const MAX_MESSAGE_BYTES: usize = 256 << 20;
/// Wide enough for the largest schemas to arrive without a pause.
const WINDOW_BYTES: u32 = 16 << 20;
/// A flag for compression, and a length.
const PREFIX_BYTES: usize = 5;

/// A call got no usable answer.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("the provider cannot be reached: {0}")]
    NotSent(h2::Error),
    #[error("the connection to the provider broke: {0}")]
    Broken(#[from] h2::Error),
    #[error("the provider does not implement {0}")]
    Unimplemented(&'static str),
    #[error("the provider failed with gRPC status {0}: {1}")]
    Status(String, String),
    /// By the provider that is built in.
    #[error("{0}")]
    Refused(String),
    #[error("the provider's answer cannot be decoded: {0}")]
    Undecodable(Box<dyn Error + Send + Sync>),
}

pub(super) struct Channel {
    requests: SendRequest<Bytes>,
    driver: AbortOnDropHandle<Result<(), h2::Error>>,
}

impl Channel {
    pub(super) async fn over(
        socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> Result<Channel, h2::Error> {
        let mut settings = h2::client::Builder::new();
        settings.initial_window_size(WINDOW_BYTES).initial_connection_window_size(WINDOW_BYTES);
        let (requests, connection) = settings.handshake(socket).await?;
        Ok(Channel { requests, driver: AbortOnDropHandle::new(tokio::spawn(Box::pin(connection))) })
    }

    pub(super) fn is_open(&self) -> bool {
        !self.driver.is_finished()
    }

    pub(super) async fn call<A: Message + Default>(
        &self,
        path: &'static str,
        request: &impl Message,
    ) -> Result<A, Failure> {
        let (head, mut body) = self.send(path, request)?.await?.into_parts();
        let mut message = BytesMut::new();
        while let Some(chunk) = next_chunk(&mut body).await? {
            if message.len() + chunk.len() > PREFIX_BYTES + MAX_MESSAGE_BYTES {
                return Err(Failure::Undecodable("it is larger than 256 MiB".into()));
            }
            message.extend_from_slice(&chunk);
        }
        // A failure with no message has its status in the headers.
        status(path, &body.trailers().await?.unwrap_or(head.headers))?;
        match message.split_first_chunk::<PREFIX_BYTES>() {
            Some(([0, length @ ..], rest)) if u32::from_be_bytes(*length) as usize == rest.len() => {
                A::decode(message.freeze().split_off(PREFIX_BYTES)).map_err(|cause| Failure::Undecodable(cause.into()))
            }
            _ => Err(Failure::Undecodable("it is not one plain message".into())),
        }
    }

    /// Opens a stream, and throws away all that comes on it for as long as the connection lasts.
    pub(super) fn discard(&self, path: &'static str) -> Result<(), Failure> {
        let answer = self.send(path, &())?;
        tokio::spawn(async move {
            let mut body = answer.await?.into_body();
            while next_chunk(&mut body).await?.is_some() {}
            Ok::<_, h2::Error>(())
        });
        Ok(())
    }

    fn send(&self, path: &'static str, message: &impl Message) -> Result<ResponseFuture, Failure> {
        let length = message.encoded_len();
        let mut body = BytesMut::with_capacity(PREFIX_BYTES + length);
        body.put_u8(0);
        body.put_u32(u32::try_from(length).unwrap_or(u32::MAX));
        message.encode(&mut body).expect("the buffer grows");

        let target = Uri::builder().scheme(Scheme::HTTP).authority(Authority::from_static("plugin"));
        let request = Request::post(target.path_and_query(PathAndQuery::from_static(path)).build().expect("a path"))
            .header(CONTENT_TYPE, HeaderValue::from_static("application/grpc"))
            .header(TE, HeaderValue::from_static("trailers"));
        // A fresh handle is always ready: the connection queues what the server has no room for.
        let sent = self.requests.clone().send_request(request.body(()).expect("fixed headers"), false);
        let (answer, mut stream) = sent.map_err(Failure::NotSent)?;
        // If the stream has ended already, the answer says why.
        _ = stream.send_data(body.freeze(), true);
        Ok(answer)
    }
}

async fn next_chunk(body: &mut RecvStream) -> Result<Option<Bytes>, h2::Error> {
    let chunk = body.data().await.transpose()?;
    if let Some(chunk) = &chunk {
        body.flow_control().release_capacity(chunk.len())?;
    }
    Ok(chunk)
}

fn status(path: &'static str, headers: &HeaderMap) -> Result<(), Failure> {
    let field = |name| headers.get(name).map_or(&[][..], HeaderValue::as_bytes);
    let text = |name| percent_encoding::percent_decode(field(name)).decode_utf8_lossy().into_owned();
    match field("grpc-status") {
        b"0" => Ok(()),
        b"12" => Err(Failure::Unimplemented(path)),
        b"" => Err(Failure::Undecodable("it has no status".into())),
        _ => Err(Failure::Status(text("grpc-status"), text("grpc-message"))),
    }
}
