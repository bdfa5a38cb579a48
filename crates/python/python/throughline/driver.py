"""The sans-IO layer: it says what to send, and takes what came back."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, Self

from throughline import _engine
from throughline._json import clean, encode
from throughline.errors import ProviderError, UsageError
from throughline.history import History, logger
from throughline.values import Reply

MOST_UNSEEN_REPLIES = 25
"""Replies in a row that call only `Recall`. The caller never sees those, so cannot stop them."""
FIRST_DELAY = 0.5
"""Seconds before a request whose stream broke is sent again. It doubles each time."""
LONGEST_DELAY = 8.0
MOST_RETRIES = 2**32 - 1
"""The most that the native driver counts. A client may be set to retry without end."""


class Request:
    """One request to send. Give it its response before you ask the driver for the next."""

    def __init__(self, driver: _engine.Driver, purpose: str, delay: float) -> None:
        self._driver = driver
        self.body: dict[str, Any] = json.loads(driver.body())
        """The whole JSON body. It asks for a stream, which you may turn off."""
        self.purpose = purpose
        """`work`, `summary` or `side-question`. Only `work` is worth showing as it streams."""
        self.delay = delay
        """Seconds to wait before sending it."""
        self.error: BaseException | None = None
        """Set this to your client's exception, to have it as the cause of a `ProviderError`."""

    def respond(self, status: int, body: str | bytes | Mapping[str, Any]) -> None:
        """Takes a finished response: an error, a JSON reply, or the whole text of a stream.

        An error status is final, so retry first what may pass by itself.
        """
        if isinstance(body, bytes):
            body = body.decode(errors="replace")
        self._driver.respond(status, _as_text("the response", body))

    def feed(self, event: str | Mapping[str, Any]) -> str:
        """Takes the data of one event of a stream, and returns the prose that it adds."""
        return self._driver.event(_as_text("the event", event))

    def end_stream(self, error: str | Mapping[str, Any] | None = None) -> None:
        """Ends the stream. `error` is what broke it off: a message, or the provider's object."""
        self._driver.end_stream(encode("the error", error))

    def unreachable(self, message: str) -> None:
        """Says that no server answered."""
        self._driver.unreachable(clean(message))


def _as_text(what: str, value: str | Mapping[str, Any]) -> str:
    return clean(value) if isinstance(value, str) else encode(what, value)


class Driver:
    """Yields the requests that it takes to get the next reply, and records all that follows.

    On the way it may ask for a memo, cut, shrink a prompt that was refused, or answer `Recall`. All
    that lasts is in the history, so a driver can be dropped at any point.
    """

    def __init__(self, history: History, *, retries: int = 2) -> None:
        """`retries` is how often a request is repeated after its stream has broken."""
        self._history = history
        self._retries = min(max(retries, 0), MOST_RETRIES)
        self._requests = self._until_reply()
        self._reply: Reply | None = None
        self._answer: str | None = None

    @classmethod
    def compact(cls, history: History, focus: str = "", *, retries: int = 2) -> Self:
        """A driver that replaces the history with a memo, which dwells on `focus`."""
        driver = cls(history, retries=retries)
        driver._requests = driver._run(focus=clean(focus))
        return driver

    @classmethod
    def ask(cls, history: History, question: str, *, retries: int = 2) -> Self:
        """A driver that asks a question on the cached prefix. Only the bill is recorded."""
        driver = cls(history, retries=retries)
        driver._requests = driver._run(question=clean(question))
        return driver

    def __iter__(self) -> Iterator[Request]:
        return self._requests

    @property
    def reply(self) -> Reply:
        """The reply, once there are no more requests."""
        if self._reply is None:
            raise UsageError("the driver has no reply: send all of its requests first")
        return self._reply

    @property
    def answer(self) -> str:
        """The answer to the question of `ask`, once there are no more requests."""
        if self._answer is None:
            raise UsageError("the driver has no answer: send all of its requests first")
        return self._answer

    def _until_reply(self) -> Iterator[Request]:
        history = self._history
        history._prepare_for_reply()
        for _ in range(MOST_UNSEEN_REPLIES):
            yield from self._run()
            has_answered = history._log.answer_own_calls()
            if history.pending_calls or not has_answered:
                self._reply = history.last_reply
                return
        message = f"{MOST_UNSEEN_REPLIES} replies in a row had only Recall or malformed calls"
        raise ProviderError(message, "unusable")

    def _run(self, focus: str | None = None, question: str | None = None) -> Iterator[Request]:
        """Takes one native driver to its goal."""
        driver = _engine.Driver(self._history._log, self._retries, focus, question)
        request: Request | None = None
        delay = 0.0
        while True:
            try:
                step = driver.poll(self._history._read_file)
            except ProviderError as error:
                raise error from (request.error if request else None)
            match step:
                case None:
                    return
                case ("send", purpose):
                    request = Request(driver, purpose, delay)
                    yield request
                case ("answer", text):
                    self._answer = text
                case ("cut", account):
                    logger.info("%s", account)
                case ("broke", warning):
                    delay = min(2 * delay or FIRST_DELAY, LONGEST_DELAY)
                    logger.warning("%s", warning)
                case (_, warning):
                    logger.warning("%s", warning)
