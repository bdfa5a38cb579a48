//! Asks a model for a hook of the type `prompt`.

use std::rc::Rc;

use anyhow::{Result, anyhow};
use futures_util::FutureExt;
use throughline_context::{Context, Event, Message, Purpose, Setup};

use super::{Agent, Shared};
use crate::base::now;
use crate::hooks::{AskModel, ModelQuery};
use crate::transport::Provider;

/// What a prompt hook's request is for, on the bill.
const PURPOSE: &str = "hook";

pub(super) fn model_asker(agent: &Agent) -> AskModel {
    let shared = Rc::clone(&agent.shared);
    let provider = Rc::clone(&agent.provider);
    Rc::new(move |query| ask_model(Rc::clone(&shared), Rc::clone(&provider), query).boxed_local())
}

async fn ask_model(
    shared: Rc<Shared>,
    mut provider: Rc<Provider>,
    query: ModelQuery,
) -> Result<String> {
    if let Some(name) = &query.model {
        // A hook written for Claude Code names Claude's models, whichever provider is in use.
        match shared.host.provider(name, None).await {
            Ok(named) => provider = Rc::new(named),
            Err(error) => shared.warn(format!(
                "a prompt hook runs on the conversation's model: {error:#}"
            )),
        }
    }
    let model = &provider.choice.model;
    let mut context = Context::new();
    let setup = Setup::default().with_system(query.system);
    let _ = context.record(now(), Event::Setup(setup));
    let _ = context.record(now(), Event::Model(model.clone()));
    let _ = context.record(now(), Event::User(Message::new(query.message)));

    let request = context.request(now());
    let purpose = Purpose::Question(PURPOSE.to_owned());
    let reply = provider.send(&request, purpose, &|_| {}).await;
    let reply = reply.map_err(|refusal| anyhow!("{refusal}"))?;
    if let Some(usage) = &reply.usage {
        shared.bill(model, PURPOSE, usage);
    }
    Ok(reply.text())
}
