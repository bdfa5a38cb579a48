//! Keeps the provider's cache from running out while a slow call works.

use std::borrow::Cow;

use throughline_context::{Aside, Context, Driver, Event, Goal, Step};

use crate::base::now;
use crate::transport::Provider;

/// Runs `work`, and meanwhile renews the cache of `context` for as long as that pays. Also returns
/// the bill of each renewal, which the caller has to record.
pub async fn while_running<T>(
    provider: &Provider,
    context: &Context,
    work: impl Future<Output = T>,
) -> (T, Vec<Aside>) {
    let mut bills = Vec::new();
    let renew_then_rest = async {
        renew(provider, context, &mut bills).await;
        std::future::pending().await
    };
    let done = tokio::select! {
        biased;
        done = work => done,
        never = renew_then_rest => never,
    };
    (done, bills)
}

async fn renew(provider: &Provider, context: &Context, bills: &mut Vec<Aside>) {
    // The running call borrows the real context, so renewals are tracked on a copy.
    let mut copy = Cow::Borrowed(context);
    let mut driver = Driver::new(Goal::KeepAlive);
    // Nothing depends on a renewal, so any trouble just ends them.
    while let Ok(Some(step)) = driver.poll(&copy, now(), &mut ()) {
        match step {
            Step::Wait(due) => tokio::time::sleep(due.since(now())).await,
            Step::Send(request, _) => {
                let response = provider.renew(&request).await;
                if driver.handle(response).is_err() {
                    return;
                }
            }
            Step::Record(event) => {
                if let Event::Aside(bill) = &event {
                    bills.push(bill.clone());
                }
                let _ = copy.to_mut().record(now(), event);
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests;
