//! One session of the editor's: the task that stands between its requests and our session.

use std::collections::VecDeque;
use std::pin::pin;
use std::rc::Rc;

use agent_client_protocol_schema::v1::{
    ConfigOptionUpdate, CurrentModeUpdate, Error, NoticeSeverity, PromptResponse, SessionUpdate,
    StopReason,
};
use serde_json::{Value, json};
use throughline_context::{Message, Stop};
use tokio::sync::mpsc::UnboundedReceiver;

use super::editor::Editor;
use super::feed::Feed;
use super::opening::{self, OpenMethod, OpenRequest};
use super::questions::Asker;
use super::rpc::{self, explained, invalid_params};
use super::selectors::{Selection, Selectors};
use crate::frontends::SessionLink;
use crate::session;
use crate::session::protocol::{
    Command, End, Notice, Opened, Question, Report, Source, Status, TrustAnswer, TrustQuestion,
    TurnEnd, Update, UserInput,
};

const HOW_TO_LEAVE: &str = "This conversation is still open. To leave it, close it in the editor; \
    you can come back to it from the history.";

/// What the editor asks of a session. A `Value` is the id of the request to respond to.
pub enum Order {
    Prompt(Value, Message),
    Select(Value, Selection),
    Cancel,
    Close(Option<Value>),
}

pub struct Conversation {
    editor: Editor,
    request: OpenRequest,
    session: SessionLink,
    orders: UnboundedReceiver<Order>,
    /// Orders that came while the session was opening, or the user was being asked about trust.
    held_orders: VecDeque<Order>,
    feed: Feed,
    selectors: Selectors,
    /// An editor takes questions only about a session that it knows. So the session opens without
    /// trust, and this is asked at the first prompt.
    trust_question: Option<TrustQuestion>,
    /// Each prompt has a response of its own, so they are given to the session one at a time.
    waiting_prompts: VecDeque<(Value, Message)>,
    turn: Option<Turn>,
    /// The requests that wait for a change of model or effort, oldest first.
    switches: VecDeque<Value>,
    /// The `session/close` requests to respond to once nothing is running.
    closers: Vec<Value>,
    is_closing: bool,
}

struct Turn {
    request: Value,
    is_cancelled: bool,
    /// Why the model's latest reply ended.
    last_stop: Option<Stop>,
}

/// A session that has just opened, and what it reported on the way.
struct Arrival {
    opened: Box<Opened>,
    notices: Vec<(Source, Notice)>,
}

impl Conversation {
    pub async fn run(editor: Editor, mut request: OpenRequest, orders: UnboundedReceiver<Order>) {
        if editor.capabilities.fs.read_text_file {
            request.options.buffers = Some(Rc::new(editor.clone()));
        }
        let mut conversation = Self {
            session: start_session(&request),
            feed: Feed::new(editor.clone(), request.dirs.clone()),
            editor,
            request,
            orders,
            held_orders: VecDeque::new(),
            selectors: Selectors::default(),
            trust_question: None,
            waiting_prompts: VecDeque::new(),
            turn: None,
            switches: VecDeque::new(),
            closers: Vec::new(),
            is_closing: false,
        };
        let mut reason = super::not_open(&conversation.editor.session);
        if let Err(error) = conversation.open().await {
            rpc::refuse(&conversation.request.id, error);
        } else if let Err(error) = conversation.serve().await {
            reason = error;
        }
        conversation.finish(reason).await;
    }

    async fn open(&mut self) -> Result<(), Error> {
        let arrival = self.wait_until_open(TrustAnswer::No).await?;
        if self.request.method == OpenMethod::Load {
            let past = session::stored::replay(&self.request.dirs, &arrival.opened.id).await;
            let past = past.map_err(|error| explained(Error::internal_error(), error))?;
            self.feed.replay(past);
        }
        self.selectors = Selectors::of(&arrival.opened);
        let mut response = json!({
            "modes": self.selectors.mode_state(),
            "configOptions": self.selectors.config_options(),
        });
        if self.request.method == OpenMethod::New {
            response["sessionId"] = json!(self.editor.session);
        }
        rpc::respond(&self.request.id, response);
        self.announce(arrival);
        Ok(())
    }

    async fn wait_until_open(&mut self, trust: TrustAnswer) -> Result<Arrival, Error> {
        let mut notices = Vec::new();
        loop {
            let update = tokio::select! {
                update = self.session.next_update() => update,
                Some(order) = self.orders.recv() => {
                    if matches!(order, Order::Close(_)) {
                        self.session.send(Command::Close);
                    }
                    self.held_orders.push_back(order);
                    continue;
                }
            };
            match update {
                Some(Update::Opened(opened)) => return Ok(Arrival { opened, notices }),
                Some(Update::Notice(_, Notice::Question(Question::Trust(question, sender)))) => {
                    let _ = sender.send(trust);
                    self.trust_question = (trust == TrustAnswer::No).then_some(question);
                }
                Some(Update::Notice(source, notice)) => notices.push((source, notice)),
                Some(Update::Closed {
                    error: Some(error), ..
                }) => return Err(opening::failure(&error)),
                Some(_) => {}
                None => return Err(Error::request_cancelled()),
            }
        }
    }

    fn announce(&mut self, arrival: Arrival) {
        self.feed.show_commands(&arrival.opened.commands);
        self.feed.show_usage(&arrival.opened.status);
        for (source, notice) in arrival.notices {
            self.take_notice(source, notice);
        }
    }

    /// Runs until the session has closed.
    async fn serve(&mut self) -> Result<(), Error> {
        loop {
            if let Some(order) = self.held_orders.pop_front() {
                self.take_order(order);
            } else if self.turn.is_none() && !self.is_closing && !self.waiting_prompts.is_empty() {
                match self.trust_question.take() {
                    Some(question) => self.settle_trust(question).await?,
                    None => self.start_turn(),
                }
            } else {
                tokio::select! {
                    Some(order) = self.orders.recv() => self.take_order(order),
                    update = self.session.next_update() => match update {
                        Some(update) => self.take_update(update),
                        None => return Ok(()),
                    },
                }
            }
        }
    }

    /// Asks about trust. A yes takes a new start, since a session reads its configuration once.
    async fn settle_trust(&mut self, question: TrustQuestion) -> Result<(), Error> {
        match self.ask_about_trust(&question).await {
            None => self.trust_question = Some(question),
            Some(TrustAnswer::No) => {}
            Some(TrustAnswer::Yes) => {
                self.close_session().await;
                let options = &mut self.request.options;
                options.model = Some(self.selectors.model.clone());
                options.effort = self.selectors.effort.clone();
                options.permission_mode = Some(self.selectors.mode.name().to_owned());
                self.request.resume_if_stored();
                self.session = start_session(&self.request);
                // What it holds are warnings of the session that has gone.
                self.feed = Feed::new(self.editor.clone(), self.request.dirs.clone());
                let arrival = self.wait_until_open(TrustAnswer::Yes).await?;
                self.announce(arrival);
            }
        }
        Ok(())
    }

    /// `None` if the prompt was cancelled instead, in which case the order for that is held.
    async fn ask_about_trust(&mut self, question: &TrustQuestion) -> Option<TrustAnswer> {
        let asker = self.asker();
        let mut asking = pin!(asker.trust(question));
        loop {
            let order = tokio::select! {
                answer = &mut asking => match answer {
                    Some(answer) => return Some(answer),
                    None => Order::Cancel,
                },
                Some(order) = self.orders.recv() => order,
            };
            let is_stop = matches!(order, Order::Cancel | Order::Close(_));
            self.held_orders.push_back(order);
            if is_stop {
                return None;
            }
        }
    }

    fn start_turn(&mut self) {
        let Some((request, message)) = self.waiting_prompts.pop_front() else {
            return;
        };
        self.turn = Some(Turn {
            request,
            is_cancelled: false,
            last_stop: None,
        });
        self.feed.begin_turn();
        // The protocol has no way to tell an editor that a session has ended.
        if session::is_exit(&message.text) {
            return self.end_turn(TurnEnd::Reported(Report::Markdown(HOW_TO_LEAVE.to_owned())));
        }
        self.session
            .send(Command::Submit(UserInput::Prompt(message)));
    }

    fn take_order(&mut self, order: Order) {
        match order {
            Order::Prompt(id, message) => self.waiting_prompts.push_back((id, message)),
            Order::Select(id, selection) => self.select(id, selection),
            Order::Cancel => self.cancel(),
            Order::Close(id) => {
                self.cancel();
                self.closers.extend(id);
                self.is_closing = true;
                self.session.send(Command::Close);
            }
        }
    }

    fn cancel(&mut self) {
        if let Some(turn) = &mut self.turn {
            turn.is_cancelled = true;
            self.session.send(Command::Cancel);
        }
        for (id, _) in self.waiting_prompts.drain(..) {
            rpc::respond(&id, PromptResponse::new(StopReason::Cancelled));
        }
    }

    fn select(&mut self, id: Value, selection: Selection) {
        let command = match selection {
            Selection::Mode(mode) if !self.selectors.modes.contains(&mode) => {
                let problem = format!("the settings do not allow {}", mode.name());
                return rpc::refuse(&id, invalid_params(problem));
            }
            Selection::Mode(mode) => {
                self.session.send(Command::SetMode(mode));
                self.selectors.mode = mode;
                return self.respond_with_options(&id);
            }
            Selection::Model(name) => Command::SetModel {
                name: Some(name),
                effort: None,
            },
            Selection::Effort(effort) => Command::SetModel { name: None, effort },
        };
        self.session.send(command);
        self.switches.push_back(id);
    }

    fn respond_with_options(&self, id: &Value) {
        let options = self.selectors.config_options();
        rpc::respond(id, json!({"configOptions": options}));
    }

    fn take_update(&mut self, update: Update) {
        match update {
            Update::Notice(source, notice) => self.take_notice(source, notice),
            Update::Commands(commands) => self.feed.show_commands(&commands),
            Update::Finished { end, .. } => self.end_turn(end),
            Update::ModelSet(outcome) => self.end_switch(outcome),
            Update::Opened(opened) => {
                self.follow(&opened.status);
                self.feed.show_usage(&opened.status);
                let moved = format!(
                    "This goes on as conversation {}. To come back to it, open it from the history.",
                    opened.id
                );
                self.feed.remark(NoticeSeverity::Info, &moved);
            }
            _ => {}
        }
    }

    fn take_notice(&mut self, source: Source, notice: Notice) {
        let is_main_agent = source.parent_call.is_none();
        match notice {
            Notice::Question(question) => self.asker().ask(source, question),
            Notice::ModeChanged(mode) => {
                self.selectors.mode = mode;
                let changed = CurrentModeUpdate::new(mode.name());
                self.feed.send(SessionUpdate::CurrentModeUpdate(changed));
                self.announce_options();
            }
            Notice::Status(status) if is_main_agent => {
                self.follow(&status);
                self.feed.show_usage(&status);
            }
            Notice::Replied { reply, .. } if is_main_agent => {
                if let Some(turn) = &mut self.turn {
                    turn.last_stop = Some(reply.stop);
                }
            }
            other => self.feed.show(&source, other),
        }
    }

    fn follow(&mut self, status: &Status) {
        if self.selectors.follow(status) {
            self.announce_options();
        }
    }

    fn announce_options(&self) {
        let update = ConfigOptionUpdate::new(self.selectors.config_options());
        self.feed.send(SessionUpdate::ConfigOptionUpdate(update));
    }

    fn end_switch(&mut self, outcome: Result<Status, String>) {
        let Some(id) = self.switches.pop_front() else {
            return;
        };
        match outcome {
            Ok(status) => {
                self.selectors.follow(&status);
                self.respond_with_options(&id);
            }
            Err(problem) => rpc::refuse(&id, invalid_params(problem)),
        }
    }

    fn end_turn(&mut self, end: TurnEnd) {
        let Some(turn) = self.turn.take() else { return };
        let outcome = match end {
            _ if turn.is_cancelled => Ok(StopReason::Cancelled),
            TurnEnd::Cancelled => Ok(StopReason::Cancelled),
            TurnEnd::Answered(_) => Ok(StopReason::EndTurn),
            TurnEnd::Reported(report) => {
                self.feed.show_report(report);
                Ok(StopReason::EndTurn)
            }
            TurnEnd::Stopped(reason) => {
                let words = format!("Stopped: {reason}");
                self.feed.remark(NoticeSeverity::Warning, &words);
                Ok(stop_reason(&reason, turn.last_stop))
            }
            TurnEnd::Failed(error) => Err(explained(Error::internal_error(), error)),
        };
        self.feed.end_turn();
        match outcome {
            Ok(reason) => rpc::respond(&turn.request, PromptResponse::new(reason)),
            Err(error) => rpc::refuse(&turn.request, error),
        }
    }

    fn asker(&self) -> Asker {
        Asker {
            editor: self.editor.clone(),
            session: self.session.handle(),
        }
    }

    async fn close_session(&mut self) {
        self.session.send(Command::Close);
        while let Some(update) = self.session.next_update().await {
            self.take_update(update);
        }
    }

    /// Leaves no request without a response. Those that cannot be met fail for `reason`.
    async fn finish(mut self, reason: Error) {
        self.close_session().await;
        self.end_turn(TurnEnd::Cancelled);
        let mut unmet = Vec::from(self.switches);
        unmet.extend(self.waiting_prompts.into_iter().map(|(id, _)| id));
        self.orders.close();
        while let Ok(order) = self.orders.try_recv() {
            self.held_orders.push_back(order);
        }
        for order in self.held_orders {
            match order {
                Order::Prompt(id, _) | Order::Select(id, _) => unmet.push(id),
                Order::Close(id) => self.closers.extend(id),
                Order::Cancel => {}
            }
        }
        for id in unmet {
            rpc::refuse(&id, reason.clone());
        }
        for id in self.closers {
            rpc::respond(&id, json!({}));
        }
    }
}

fn start_session(request: &OpenRequest) -> SessionLink {
    SessionLink::interactive(
        request.dirs.clone(),
        request.options.clone(),
        request.start(),
    )
}

fn stop_reason(end: &End, last_stop: Option<Stop>) -> StopReason {
    match (end, last_stop) {
        (End::MaxTurns(_) | End::Budget(_), _) => StopReason::MaxTurnRequests,
        (_, Some(Stop::Refused)) => StopReason::Refusal,
        (_, Some(Stop::CutOff)) => StopReason::MaxTokens,
        _ => StopReason::EndTurn,
    }
}
