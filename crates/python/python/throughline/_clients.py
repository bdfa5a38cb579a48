"""Sends a request through an official SDK's client. Neither SDK is imported here."""

import asyncio
import inspect
import sys
import time
from collections.abc import Callable
from typing import Any

from throughline.driver import Request
from throughline.errors import UsageError
from throughline.history import Api

OnText = Callable[[str], object]


class Sender:
    """The user's client, and the API of it that a conversation uses."""

    def __init__(self, client: Any, api: Api | None, *, is_async: bool) -> None:
        bases = {base.__name__: base.__module__.split(".")[0] for base in type(client).__mro__}
        sdk = bases.get("BaseClient")
        if sdk not in ("anthropic", "openai"):
            raise UsageError(f"expected an anthropic or openai client, not {type(client).__name__}")
        if ("AsyncAPIClient" in bases) != is_async:
            fitting = "Conversation" if is_async else "AsyncConversation"
            raise UsageError(f"a client of type {type(client).__name__} needs {fitting}")
        apis: list[Api] = ["anthropic"] if sdk == "anthropic" else ["responses", "chat"]
        if api is not None and api not in apis:
            raise UsageError(f"with an {sdk} client, api must be one of {apis}, not {api!r}")
        self.api = api or apis[0]
        self.retries: int = client.max_retries
        self._client = client
        self._sdk: Any = sys.modules[sdk]

    def send(self, request: Request, on_text: OnText | None) -> None:
        if inspect.iscoroutinefunction(on_text):
            raise UsageError("an async on_text needs AsyncConversation")
        if request.delay:
            time.sleep(request.delay)
        try:
            stream = self._create(request)
        except self._sdk.APIError as error:
            return self._refuse(request, error)
        with stream:
            while True:
                try:
                    event = next(stream)
                except StopIteration:
                    return request.end_stream()
                except Exception as error:
                    return _break_off(request, error)
                _feed(request, event, on_text)

    async def send_async(self, request: Request, on_text: OnText | None) -> None:
        await asyncio.sleep(request.delay)
        try:
            stream = await self._create(request)
        except self._sdk.APIError as error:
            return self._refuse(request, error)
        async with stream:
            while True:
                try:
                    event = await anext(stream)
                except StopAsyncIteration:
                    return request.end_stream()
                except Exception as error:
                    return _break_off(request, error)
                shown = _feed(request, event, on_text)
                if inspect.isawaitable(shown):
                    await shown

    def _create(self, request: Request) -> Any:
        # `extra_body` reaches the wire untouched, whatever fields this version of the SDK knows.
        # It replaces the empty lists, which only satisfy the signatures.
        body = dict(request.body)
        arguments = {
            "model": body.pop("model"),
            "stream": body.pop("stream"),
            "extra_body": body,
            "extra_headers": {"x-agent-purpose": request.purpose},
        }
        if self.api == "responses":
            return self._client.responses.create(**arguments)
        if self.api == "chat":
            return self._client.chat.completions.create(messages=[], **arguments)
        return self._client.messages.create(messages=[], max_tokens=body["max_tokens"], **arguments)

    def _refuse(self, request: Request, error: Any) -> None:
        """The SDK has already retried what may pass by itself."""
        request.error = error
        if isinstance(error, self._sdk.APIStatusError):
            request.respond(error.status_code, error.response.text)
        else:
            request.unreachable(f"cannot reach the provider: {error.__cause__ or error}")


def _feed(request: Request, event: Any, on_text: OnText | None) -> object:
    """Returns what `on_text` returned, which may need awaiting."""
    text = request.feed(event.to_dict(warnings=False))
    if text and on_text and request.purpose == "work":
        return on_text(text)
    return None


def _break_off(request: Request, error: Exception) -> None:
    """The SDKs raise their own exception for an error event, and their HTTP client's otherwise."""
    request.error = error
    body = getattr(error, "body", None)
    if isinstance(body, dict):
        request.end_stream(body if "error" in body else {"error": body})
    else:
        request.end_stream(f"the stream broke: {error}")
