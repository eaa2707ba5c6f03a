//! Ephemeral resources: opened for one run, renewed while it lasts, and closed at its end.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use stepwright::Map;
use stepwright::provider::{Call, InvokeRequest, ProviderError, Result};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::exchange::Exchange;
use super::{Host, decode_known, encode, provider_bug, refuse_deferral};
use crate::hints::{self, Hints};
use crate::rpc::{self, Client, proto};
use crate::{config, marks};

/// A provider that keeps asking for a renewal at once is not called in a tight loop.
const SHORTEST_WAIT: Duration = Duration::from_millis(100);
/// How long the end of a run waits for a renewal and the closing.
const CLOSE_LIMIT: Duration = Duration::from_secs(30);

impl Host {
    pub(super) async fn open_ephemeral(&self, request: &InvokeRequest, hints: &Hints, call: &Call) -> Result<Map> {
        let block = self.schema.ephemeral_resource(&request.function)?;
        let marked = marks::by_schema(block, &config::convert(block, &request.arguments)?);
        let (type_name, config) = (request.function.clone(), Some(encode(block, &marked, &hints.types)?));
        let exchange = self.exchange(call).hiding(&marked);
        let mut open = proto::Validate { type_name, config, capabilities: None };
        exchange.check_diagnostics(exchange.ask(rpc::VALIDATE_EPHEMERAL, &open).await?.diagnostics)?;
        open.capabilities = proto::CAPABILITIES;
        let answer = exchange.change(rpc::OPEN_EPHEMERAL, &open).await?;
        exchange.hiding_private(&answer.private).check_diagnostics_with(
            answer.diagnostics,
            block,
            answer.result.as_ref(),
        )?;

        let result = decode_known(block, answer.result.as_ref());
        let values = result.iter().flatten().map(|it| it.values.map_values(|_, value| value.clone().secret_if(true)));
        let lease = Lease {
            client: self.client.clone(),
            secrets: [self.settings.clone(), marked.clone()].into_iter().chain(values).collect(),
            type_name: open.type_name,
            private: answer.private,
        };
        call.when_run_ends(lease.hold(answer.renew_at));
        refuse_deferral(answer.deferred.as_ref())?;
        let result = result?.ok_or_else(|| provider_bug("gave no result for an ephemeral resource"))?;
        Ok(hints::with_types(marks::restore(block, &result.values, &marked), result.types, Some(hints)))
    }
}

/// An ephemeral resource that is open.
struct Lease {
    client: Arc<Client>,
    /// Objects whose secret parts may be in no message.
    secrets: Vec<Map>,
    type_name: String,
    private: Bytes,
}

impl Lease {
    /// Starts renewing it. Awaiting the result closes it.
    fn hold(mut self, renew_at: Option<proto::Timestamp>) -> impl Future<Output = Result<()>> {
        let (ended, type_name) = (CancellationToken::new(), self.type_name.clone());
        let until = ended.clone();
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let renewed = self.renew(renew_at, &until).await;
            until.cancelled().await;
            renewed.and(self.close().await)
        }));
        async move {
            ended.cancel();
            let cause = match tokio::time::timeout(CLOSE_LIMIT, task).await {
                Ok(Ok(Ok(()))) => return Ok(()),
                Ok(Ok(Err(error))) => error.to_string(),
                _ => "the provider did not answer".into(),
            };
            Err(ProviderError::failed(format_args!("an ephemeral {type_name} could not be renewed or closed: {cause}")))
        }
    }

    async fn renew(&mut self, mut renew_at: Option<proto::Timestamp>, until: &CancellationToken) -> Result<()> {
        let call = Call::new("", "");
        while let Some(moment) = renew_at {
            let due = Duration::new(moment.seconds.try_into().unwrap_or(0), moment.nanos.clamp(0, 999_999_999) as u32);
            let wait = due.saturating_sub(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()).max(SHORTEST_WAIT);
            if until.run_until_cancelled(tokio::time::sleep(wait)).await.is_none() {
                break;
            }
            let answer = self.exchange(&call).ask(rpc::RENEW_EPHEMERAL, &self.request()).await?;
            self.exchange(&call).hiding_private(&answer.private).check_diagnostics(answer.diagnostics)?;
            (renew_at, self.private) = (answer.renew_at, answer.private);
        }
        Ok(())
    }

    async fn close(&self) -> Result<()> {
        let call = Call::new("", "");
        let exchange = self.exchange(&call);
        exchange.check_diagnostics(exchange.ask(rpc::CLOSE_EPHEMERAL, &self.request()).await?.diagnostics)
    }

    fn request(&self) -> proto::Lease {
        proto::Lease { type_name: self.type_name.clone(), private: self.private.clone() }
    }

    fn exchange<'a>(&'a self, call: &'a Call) -> Exchange<'a> {
        self.secrets.iter().fold(Exchange::new(&self.client, call), Exchange::hiding).hiding_private(&self.private)
    }
}
