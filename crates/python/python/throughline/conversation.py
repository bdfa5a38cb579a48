"""A history together with the client that sends its requests."""

from typing import Any, Self, Unpack

from throughline._clients import OnText, Sender
from throughline.driver import Driver
from throughline.history import Api, History, Options
from throughline.values import Reply


class Conversation(History):
    """A conversation through your `anthropic.Anthropic` or `openai.OpenAI` client.

    An OpenAI client uses the Responses API, or Chat Completions with `api="chat"`.
    """

    def __init__(
        self, client: Any, model: str, *, api: Api | None = None, **options: Unpack[Options]
    ) -> None:
        self._sender = Sender(client, api, is_async=False)
        super().__init__(model, api=self._sender.api, **options)

    def reply(self, *, on_text: OnText | None = None) -> Reply:
        """Makes room, and gets the model's next reply. `on_text` is given its prose as it comes."""
        driver = Driver(self, retries=self._sender.retries)
        self._send_all(driver, on_text)
        return driver.reply

    def compact(self, focus: str = "") -> None:
        """Replaces the history with a memo now. If no good memo can be had, nothing changes."""
        self._send_all(Driver.compact(self, focus, retries=self._sender.retries))

    def ask(self, question: str) -> str:
        """Asks about the conversation, on its cached prefix, without adding to it."""
        driver = Driver.ask(self, question, retries=self._sender.retries)
        self._send_all(driver)
        return driver.answer

    def _send_all(self, driver: Driver, on_text: OnText | None = None) -> None:
        for request in driver:
            self._sender.send(request, on_text)


class AsyncConversation(History):
    """A `Conversation` through your `anthropic.AsyncAnthropic` or `openai.AsyncOpenAI` client."""

    def __init__(
        self, client: Any, model: str, *, api: Api | None = None, **options: Unpack[Options]
    ) -> None:
        self._sender = Sender(client, api, is_async=True)
        super().__init__(model, api=self._sender.api, **options)

    async def reply(self, *, on_text: OnText | None = None) -> Reply:
        """Makes room, and gets the model's next reply. `on_text` is given its prose as it comes."""
        driver = Driver(self, retries=self._sender.retries)
        await self._send_all(driver, on_text)
        return driver.reply

    async def compact(self, focus: str = "") -> None:
        """Replaces the history with a memo now. If no good memo can be had, nothing changes."""
        await self._send_all(Driver.compact(self, focus, retries=self._sender.retries))

    async def ask(self, question: str) -> str:
        """Asks about the conversation, on its cached prefix, without adding to it."""
        driver = Driver.ask(self, question, retries=self._sender.retries)
        await self._send_all(driver)
        return driver.answer

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    async def _send_all(self, driver: Driver, on_text: OnText | None = None) -> None:
        for request in driver:
            await self._sender.send_async(request, on_text)
