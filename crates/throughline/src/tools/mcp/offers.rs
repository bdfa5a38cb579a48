//! What a server offers to the user rather than to the model: prompts and resources.

use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use rmcp::model::{
    ContentBlock, GetPromptRequestParams, JsonObject, Prompt, ReadResourceRequestParams, Role,
};
use throughline_context::Outcome;

use super::{Server, content};

/// One prompt of one server.
pub struct ServerPrompt {
    /// The name of its slash command.
    pub command: String,
    server: Rc<Server>,
    prompt: Prompt,
}

impl ServerPrompt {
    pub(super) fn all_of(server: &Rc<Server>) -> Vec<Self> {
        let mut prompts = Vec::new();
        for (command, prompt) in &server.catalog().unwrap_or_default().prompts {
            prompts.push(Self {
                command: command.clone(),
                server: Rc::clone(server),
                prompt: prompt.clone(),
            });
        }
        prompts
    }

    pub fn description(&self) -> &str {
        self.prompt.description.as_deref().unwrap_or_default()
    }

    /// Its arguments, as in `CITY [STATE]`.
    pub fn usage(&self) -> String {
        let mut words = Vec::new();
        for argument in self.prompt.arguments.iter().flatten() {
            let name = argument.name.to_uppercase();
            words.push(if argument.required == Some(true) {
                name
            } else {
                format!("[{name}]")
            });
        }
        words.join(" ")
    }

    /// The prompt's text and pictures, for the arguments that the user `typed`.
    pub async fn get(&self, typed: &str) -> Result<Outcome> {
        let request =
            GetPromptRequestParams::new(&self.prompt.name).with_arguments(self.arguments(typed)?);
        let service = self.server.service().await?;
        let result = self.server.answer_to(service.get_prompt(request)).await?;
        let mut blocks = Vec::new();
        for message in result.messages {
            if message.role == Role::Assistant {
                blocks.push(ContentBlock::text("(Next, as if you had said it:)"));
            }
            blocks.push(message.content);
        }
        Ok(content::from_blocks(blocks).outcome)
    }

    /// Words go to the arguments in order, and the last argument takes all that are left.
    fn arguments(&self, typed: &str) -> Result<JsonObject> {
        // An apostrophe in a sentence is no unclosed quotation.
        let plain_words = |_| typed.split_whitespace().map(str::to_owned).collect();
        let mut words = shell_words::split(typed).unwrap_or_else(plain_words);
        let declared = self.prompt.arguments.as_deref().unwrap_or_default();
        let mut arguments = JsonObject::new();
        for (index, argument) in declared.iter().enumerate() {
            if words.is_empty() {
                ensure!(
                    argument.required != Some(true),
                    "usage: /{} {}",
                    self.command,
                    self.usage()
                );
                continue;
            }
            let count = if index + 1 == declared.len() {
                words.len()
            } else {
                1
            };
            let value: Vec<String> = words.drain(..count).collect();
            arguments.insert(argument.name.clone(), value.join(" ").into());
        }
        Ok(arguments)
    }
}

/// The text and pictures of the resource at `uri`.
pub async fn read_resource(server: &Rc<Server>, uri: &str) -> Result<Outcome> {
    let service = server.service().await?;
    let result = server
        .answer_to(service.read_resource(ReadResourceRequestParams::new(uri)))
        .await?;
    let blocks = result
        .contents
        .into_iter()
        .map(ContentBlock::resource)
        .collect();
    Ok(content::from_blocks(blocks).outcome)
}

/// How to mention each resource and each template of one, with its name.
pub(super) async fn resource_mentions(server: &Rc<Server>) -> Result<Vec<(String, String)>> {
    let service = server.service().await?;
    let listed = server.answer_to(service.list_all_resources()).await;
    let mut mentions = Vec::new();
    for resource in listed.context("it did not list its resources")? {
        mentions.push((format!("@{}:{}", server.name, resource.uri), resource.name));
    }
    // Many servers have no templates, and say so with an error.
    let templates = server
        .answer_to(service.list_all_resource_templates())
        .await;
    for template in templates.unwrap_or_default() {
        mentions.push((
            format!("@{}:{}", server.name, template.uri_template),
            template.name,
        ));
    }
    Ok(mentions)
}
