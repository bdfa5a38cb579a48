"""The middleware, and one model call's way through the engine."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypedDict, Unpack

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.constants import TAG_NOSTREAM

from throughline.driver import Driver, Request
from throughline.errors import ProviderError, UsageError
from throughline.history import History, Options
from throughline.langchain import _messages
from throughline.langchain._stamps import Stamps
from throughline.values import Prices

MOST_CACHED = 16
"""Histories kept in memory between calls. Any other is rebuilt from its messages."""


class MiddlewareOptions(TypedDict, total=False):
    """Those of `throughline.Options` that the agent and its model do not settle."""

    instructions: Mapping[str, str]
    read_file: Callable[[str], str | None] | None
    window: int | None
    prices: Prices | None
    economy: bool
    compact_at: int | None


class ThroughlineMiddleware(AgentMiddleware[Any, Any]):
    """Takes the place of `SummarizationMiddleware`, and of any middleware for prompt caching.

    It decides what each call of the model sees, and leaves the agent's messages whole. Put it last,
    so that no other middleware rewrites what it has laid out.
    """

    def __init__(
        self, *, effect_of: _messages.EffectOf | None = None, **options: Unpack[MiddlewareOptions]
    ) -> None:
        """`effect_of` says whether a call reads or writes a file, or runs a command."""
        super().__init__()
        if unknown := options.keys() - MiddlewareOptions.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        self._effect_of = effect_of
        self._options = options
        self._cache: dict[tuple[str | None, str], History] = {}
        self._cache_lock = threading.Lock()

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        exchange = self._begin(request)
        for outgoing in exchange.requests():
            with _reporting_refusal(outgoing):
                exchange.take(outgoing, handler(exchange.model_request(outgoing)))
        return self._finish(exchange)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        # Rebuilding a long history, and reading files, would hold up the event loop.
        exchange = await asyncio.to_thread(self._begin, request)
        for outgoing in exchange.requests():
            with _reporting_refusal(outgoing):
                exchange.take(outgoing, await handler(exchange.model_request(outgoing)))
        return self._finish(exchange)

    def history(self, model: BaseChatModel, messages: Sequence[BaseMessage]) -> History:
        """A copy of the history behind an agent's messages, for its cost, cuts, misses and pins."""
        return self._open(model, {"records": Stamps(messages).records})

    def _open(self, model: BaseChatModel, options: Options) -> History:
        merged: Options = {**options, **self._options}
        merged["window"] = merged.get("window") or (model.profile or {}).get("max_input_tokens")
        merged["max_output"] = getattr(model, "max_tokens", None)
        return History(_name(model), api="anthropic" if _is_anthropic(model) else "chat", **merged)

    def _begin(self, request: ModelRequest[Any]) -> "_Exchange":
        stamps = Stamps(request.messages)
        # It leaves the cache, so that two branches of a thread never share one history.
        with self._cache_lock:
            history = self._cache.pop((stamps.last_id, _name(request.model)), None)
        if history is None:
            history = self._open(request.model, _start(request, stamps))
        _messages.add_messages(history, stamps.uncovered, self._effect_of)
        return _Exchange(request, history, stamps)

    def _finish(self, exchange: "_Exchange") -> ModelResponse[Any]:
        response, stamp_id = exchange.stamped_response()
        with self._cache_lock:
            self._cache[stamp_id, _name(exchange.original.model)] = exchange.history
            if len(self._cache) > MOST_CACHED:
                del self._cache[next(iter(self._cache))]
        return response


def _start(request: ModelRequest[Any], stamps: Stamps) -> Options:
    if stamps.records:
        return {"records": stamps.records}
    tools = [convert_to_openai_tool(t) if isinstance(t, BaseTool) else t for t in request.tools]
    return {"system": _system_text(request), "tools": tools}


class _Exchange:
    """The requests that stand for one call of the model: a memo perhaps, `Recall`, the reply."""

    def __init__(self, original: ModelRequest[Any], history: History, stamps: Stamps) -> None:
        self.original = original
        self.history = history
        self._stamps = stamps
        self._driver = Driver(history)
        self._response: ModelResponse[Any] | None = None

    def requests(self) -> Iterator[Request]:
        try:
            yield from self._driver
        except ProviderError as error:
            # Middleware for retries and fallbacks knows the model's own exceptions.
            if error.__cause__ is None:
                raise
            raise error.__cause__ from None

    def model_request(self, outgoing: Request) -> ModelRequest[Any]:
        original = self.original
        body = outgoing.body
        recall = next(t for t in body["tools"] if t.get("function", t)["name"] == "Recall")
        changes: dict[str, Any] = {"tools": [*original.tools, recall]}
        settings = dict(original.model_settings)
        if _is_anthropic(original.model):
            changes["messages"] = _messages.from_anthropic_body(body)
            settings["max_tokens"] = min(body["max_tokens"], settings.get("max_tokens", 2**63))
            if "system" in body and _system_text(original):
                # The engine's block has the marker, and the agent may have changed the text.
                block = body["system"][0] | {"text": _system_text(original)}
                changes["system_message"] = SystemMessage([block])
            headers = {"x-agent-purpose": outgoing.purpose}
            settings["extra_headers"] = settings.get("extra_headers", {}) | headers
        else:
            changes["messages"] = _messages.from_chat_body(body)
        if outgoing.purpose != "work":
            # A memo is prose, and not for whoever watches the agent's stream.
            tags = [*(original.model.tags or []), TAG_NOSTREAM]
            changes["model"] = original.model.model_copy(update={"tags": tags})
            changes["response_format"] = None
        return original.override(model_settings=settings, **changes)

    def take(self, outgoing: Request, response: ModelResponse[Any]) -> None:
        self._response = response
        message = _reply_in(response)
        if _is_anthropic(self.original.model):
            outgoing.respond(200, _messages.to_anthropic_response(message))
        else:
            outgoing.respond(200, _messages.to_chat_response(message))

    def stamped_response(self) -> tuple[ModelResponse[Any], str]:
        reply = self._driver.reply
        assert self._response is not None, "a reply comes from a response"
        message = _reply_in(self._response)
        _messages.keep_only_calls(message, reply.calls)
        records = self.history.export(len(self._stamps.records))
        return self._response, self._stamps.add(message, records)


@contextmanager
def _reporting_refusal(outgoing: Request) -> Iterator[None]:
    """Hands the engine an exception that stands for an HTTP error, which it may be able to mend."""
    try:
        yield
    except Exception as error:
        status = getattr(error, "status_code", None)
        if isinstance(status, int) and status >= 400:
            body = getattr(error, "body", None)
            outgoing.respond(status, body if isinstance(body, dict) else str(error))
        elif isinstance(error, ContextOverflowError):
            outgoing.respond(400, f"context_length_exceeded: {error}")
        else:
            raise
        outgoing.error = error


def _reply_in(response: ModelResponse[Any]) -> AIMessage:
    message = response.result[0] if response.result else None
    if not isinstance(message, AIMessage):
        raise UsageError("the model's response does not start with an AIMessage")
    return message


def _system_text(request: ModelRequest[Any]) -> str:
    return str(request.system_message.text) if request.system_message else ""


def _is_anthropic(model: BaseChatModel) -> bool:
    return model._llm_type == "anthropic-chat"


def _name(model: BaseChatModel) -> str:
    for attribute in ("model_name", "model", "model_id"):
        name = getattr(model, attribute, None)
        if name and isinstance(name, str):
            return name
    return type(model).__name__
