//! The library's driver, with the request that it has out. `throughline.Driver` wraps it.

use pyo3::prelude::*;
use serde_json::Value;
use throughline_context::{
    self as engine, Decoder, Delta, Event, Goal, Misuse, Purpose, Refusal, RefusalKind, Reply,
    Request, Step,
};

use crate::errors::{from_driver, from_json, to_json, usage};
use crate::log::Log;
use crate::now;
use crate::sources::{Files, KnownFiles};

#[pyclass(module = "throughline._engine")]
pub struct Driver {
    log: Py<Log>,
    driver: engine::Driver,
    out: Option<Out>,
    /// How many more times a request whose stream broke may be sent again.
    retries: u32,
}

/// A request that the engine's driver has had no response to.
struct Out {
    request: Request<'static>,
    purpose: Purpose,
    attempt: Attempt,
}

enum Attempt {
    /// It is to be handed to the user, after telling them this if there is anything to tell.
    Due(Option<Setback>),
    Streaming(Box<Decoder>),
    /// An event reported an error, so the rest of the stream does not count.
    Failed(Refusal),
}

/// Why a request is sent again.
enum Setback {
    Broke(Refusal),
    /// With the words that complete "trying again …".
    Conceded(Refusal, String),
}

#[pymethods]
impl Driver {
    /// The goal is the next reply, unless there is a `focus` for a summary or a `question`.
    #[new]
    fn new(
        log: Bound<'_, Log>,
        retries: u32,
        focus: Option<String>,
        question: Option<String>,
    ) -> PyResult<Self> {
        let goal = match (focus, question) {
            (Some(focus), _) => Goal::Summary { focus },
            (None, Some(text)) => Goal::Question {
                label: "side-question".to_owned(),
                text,
            },
            (None, None) => Goal::Reply,
        };
        let driver = {
            let settings = &log.try_borrow()?.settings;
            engine::Driver::new(goal)
                .with_policy(settings.policy)
                .with_truncation(settings.truncation)
        };
        Ok(Self {
            log: log.unbind(),
            driver,
            out: None,
            retries,
        })
    }

    /// Records what there is to record, and returns the next step's kind and text: `send` with a
    /// purpose, `cut`, `warn`, `broke` or `answer`. `None` once the goal is reached.
    fn poll(&mut self, read_file: Bound<'_, PyAny>) -> PyResult<Option<(&'static str, String)>> {
        let py = read_file.py();
        let mut files = Files::new(read_file);
        loop {
            let event = {
                let log = self.log.try_borrow(py)?;
                log.check_open()?;
                if let Some(out) = &mut self.out {
                    return out.next_step(&log).map(Some);
                }
                let context = log.conversation.context();
                let mut sources = KnownFiles {
                    files: &mut files,
                    context,
                };
                let step = self.driver.poll(context, now(), &mut sources);
                files.check()?;
                let Some(step) = step.map_err(from_driver)? else {
                    return Ok(None);
                };
                match step {
                    Step::Record(event) => event,
                    Step::Send(request, purpose) => {
                        self.out = Some(Out {
                            request: request.into_owned(),
                            purpose,
                            attempt: Attempt::Due(None),
                        });
                        continue;
                    }
                    Step::Warn(warning) => return Ok(Some(("warn", warning.to_string()))),
                    Step::Answer(text) => return Ok(Some(("answer", text))),
                    _ => continue,
                }
            };
            let mut log = self.log.try_borrow_mut(py)?;
            if let Event::Cut(cut) = &event {
                let account = cut.decision().to_string();
                log.record(event)?;
                return Ok(Some(("cut", account)));
            }
            log.record(event)?;
        }
    }

    fn body(&mut self, py: Python<'_>) -> PyResult<String> {
        let log = self.log.try_borrow(py)?;
        let out = self.out.as_ref().ok_or_else(nothing_sent)?;
        to_json(log.settings.wire.body(&out.request, &log.settings.options))
    }

    /// Takes in one event of the response's stream, and returns the prose that it adds.
    fn event(&mut self, data: &str) -> PyResult<String> {
        let out = self.out.as_mut().ok_or_else(nothing_sent)?;
        let mut prose = String::new();
        let Attempt::Streaming(decoder) = &mut out.attempt else {
            return Ok(prose);
        };
        match decoder.event(data) {
            Ok(deltas) => {
                for delta in deltas {
                    if let Delta::Text(text) = delta {
                        prose += &text;
                    }
                }
            }
            Err(refusal) => out.attempt = Attempt::Failed(refusal),
        }
        Ok(prose)
    }

    /// Ends the stream. `error` is what broke it off: the provider's error object, or a message.
    fn end_stream(&mut self, py: Python<'_>, error: &str) -> PyResult<()> {
        let error: Value = from_json("the error", error)?;
        let out = self.out.as_mut().ok_or_else(nothing_sent)?;
        let attempt = std::mem::replace(&mut out.attempt, Attempt::Due(None));
        let response = match (attempt, error) {
            (Attempt::Failed(refusal), _) => Err(refusal),
            (Attempt::Streaming(decoder), Value::Null) => decoder.finish(),
            (_, Value::Null) => return Err(nothing_sent()),
            (_, Value::String(message)) => Err(Refusal::transient(message)),
            (_, error) => Err(Refusal::in_stream(&error)),
        };
        if let Err(refusal) = &response
            && matches!(refusal.kind, RefusalKind::Transient { .. })
            && self.retries > 0
        {
            self.retries -= 1;
            out.attempt = Attempt::Due(Some(Setback::Broke(refusal.clone())));
            return Ok(());
        }
        self.settle(py, response)
    }

    /// Takes a finished HTTP response of any kind.
    fn respond(&mut self, py: Python<'_>, status: u16, body: &str) -> PyResult<()> {
        let wire = self.log.try_borrow(py)?.settings.wire;
        let out = self.out.as_ref().ok_or_else(nothing_sent)?;
        let response = wire.response(out.request.sent(), status, body);
        self.settle(py, response)
    }

    fn unreachable(&mut self, py: Python<'_>, message: &str) -> PyResult<()> {
        self.settle(py, Err(Refusal::new(RefusalKind::Unreachable, message)))
    }
}

impl Driver {
    /// Gives way on a field that was refused, or else hands the response to the engine.
    fn settle(&mut self, py: Python<'_>, response: Result<Reply, Refusal>) -> PyResult<()> {
        let out = self.out.as_mut().ok_or_else(nothing_sent)?;
        let settings = &mut self.log.try_borrow_mut(py)?.settings;
        if let Err(refusal) = &response
            && let Some(how) = settings
                .options
                .concede(settings.wire, &out.request, refusal)
        {
            out.attempt = Attempt::Due(Some(Setback::Conceded(refusal.clone(), how)));
            return Ok(());
        }
        self.out = None;
        self.driver.handle(response).map_err(usage)
    }
}

impl Out {
    fn next_step(&mut self, log: &Log) -> PyResult<(&'static str, String)> {
        let Attempt::Due(setback) = &mut self.attempt else {
            return Err(usage(Misuse::ResponseMissing));
        };
        match setback.take() {
            Some(Setback::Broke(refusal)) => Ok(("broke", format!("{refusal}; trying again"))),
            Some(Setback::Conceded(refusal, how)) => {
                Ok(("warn", format!("{refusal}; trying again {how}")))
            }
            None => {
                let decoder = log.settings.wire.decoder(self.request.sent());
                self.attempt = Attempt::Streaming(Box::new(decoder));
                Ok(("send", self.purpose.as_str().to_owned()))
            }
        }
    }
}

fn nothing_sent() -> PyErr {
    usage(Misuse::NothingSent)
}
