//! Commands that move about in a conversation, or between conversations.
//!
//! A log only grows, so going back means going on in a branch of it. The original stays as it was, and resumable.

mod kept;
mod restore;
mod rewind;
mod uncompact;

use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use chrono::{DateTime, Local};
use throughline_context::Record;

use super::{Agent, ChoiceAnswer, ChoiceQuestion};
use crate::base::text::one_line;
use crate::store::Transcript;
use crate::store::reader::Reader;
use crate::store::sessions::{self, Session};
use crate::transport::Provider;

/// Enough of an id for `--resume`.
const SHORT_ID: usize = 8;

impl Agent {
    /// What `--resume` needs to find this conversation. `None` if it will not be kept, as nothing was said in it.
    pub fn resumable_as(&self) -> Option<&str> {
        (!self.transcript.is_disposable()).then(|| short(self.id()))
    }

    pub(super) async fn clear_command(&mut self) -> Result<String> {
        ensure!(
            self.shared.can_ask(),
            "with -p, leave out --continue and --resume to start afresh"
        );
        let (dirs, way_back) = (&self.host.dirs, self.way_back());
        let provider = self.same_provider().await?;
        let transcript =
            Transcript::create(&sessions::home(dirs), &dirs.cwd, self.host.secrets.clone())?;
        self.move_to(transcript, provider, "clear").await?;
        Ok(format!("Started a new conversation.{way_back}"))
    }

    pub(super) async fn resume_command(&mut self, id: &str) -> Result<String> {
        ensure!(
            self.shared.can_ask(),
            "with -p, use --resume ID; `throughline sessions` lists them"
        );
        let shared = Rc::clone(&self.shared);
        let session = if id.is_empty() {
            self.pick_session().await?
        } else {
            Some(sessions::find(&shared.host.dirs, id)?)
        };
        let Some(session) = session.filter(|session| session.id != self.id()) else {
            return Ok("Staying in this conversation.".to_owned());
        };
        if !session.dir.starts_with(sessions::home(&shared.host.dirs)) {
            shared
                .warn("this conversation was started in another directory; its relative paths now start from this one");
        }
        let (transcript, damage) = Transcript::open(
            &session.dir,
            &shared.host.dirs.cwd,
            shared.host.secrets.clone(),
        )?;
        damage.into_iter().for_each(|damage| shared.warn(damage));
        let provider = shared.host.provider_for(Some(transcript.context())).await?;
        self.move_to(transcript, provider, "resume").await?;
        Ok(format!("Resumed {}.", short(self.id())))
    }

    async fn pick_session(&self) -> Result<Option<Session>> {
        let mut others = sessions::here(&self.host.dirs);
        others.retain(|session| session.id != self.id() && !session.title.is_empty());
        ensure!(
            !others.is_empty(),
            "there is no other conversation in this directory"
        );
        let label = |session: &Session| {
            let used = DateTime::<Local>::from(session.modified).format("%b %e %H:%M");
            format!(
                "{used}  {}  {}",
                short(&session.id),
                one_line(&session.title, 80)
            )
        };
        let picked = self
            .pick(
                "Resume which conversation?",
                others.iter().map(label).collect(),
            )
            .await?;
        Ok(picked.map(|index| others.swap_remove(index)))
    }

    /// The index of the label that the user picks. Words instead of a choice narrow the list.
    async fn pick(&self, title: &str, labels: Vec<String>) -> Result<Option<usize>> {
        let mut offered: Vec<_> = labels.into_iter().enumerate().collect();
        loop {
            let options = offered.iter().map(|(_, label)| label.clone()).collect();
            match self
                .ask(ChoiceQuestion {
                    title: title.to_owned(),
                    detail: String::new(),
                    options,
                })
                .await
            {
                Some(ChoiceAnswer::Chose(choice)) => {
                    return Ok(offered.get(choice).map(|(index, _)| *index));
                }
                Some(ChoiceAnswer::Said(words)) => {
                    offered
                        .retain(|(_, label)| label.to_lowercase().contains(&words.to_lowercase()));
                    if offered.is_empty() {
                        bail!("none of them has `{words}` in it");
                    }
                }
                _ => return Ok(None),
            }
        }
    }

    /// A new conversation made of those records of this one that `keep` accepts, as it leaves them.
    fn branch(&self, keep: impl FnMut(&mut Record) -> bool) -> Result<Transcript> {
        let (dirs, secrets) = (&self.host.dirs, self.host.secrets.clone());
        Transcript::branch(
            self.transcript.dir(),
            &sessions::home(dirs),
            &dirs.cwd,
            secrets,
            keep,
        )
    }

    /// Leaves this conversation for the one in `transcript`. `reason` is what hooks are told.
    async fn move_to(
        &mut self,
        transcript: Transcript,
        provider: Provider,
        reason: &str,
    ) -> Result<()> {
        self.close(reason).await?;
        *self = Self::begin(Rc::clone(&self.shared), transcript, provider, reason).await?;
        Ok(())
    }

    async fn same_provider(&self) -> Result<Provider> {
        self.host
            .provider(&self.provider.choice.name, self.provider.effort.clone())
            .await
    }

    fn way_back(&self) -> String {
        let resume = if self.shared.can_ask() {
            "/resume"
        } else {
            "--resume"
        };
        self.resumable_as()
            .map(|id| format!(" `{resume} {id}` returns to the old one."))
            .unwrap_or_default()
    }

    fn records(&self) -> Result<Reader> {
        Reader::open(&self.transcript.path())
    }
}

fn short(id: &str) -> &str {
    id.get(..SHORT_ID).unwrap_or(id)
}
