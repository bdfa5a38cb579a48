from collections.abc import Callable, Iterator
from functools import partial

import anthropic
import openai
import pytest
import throughline as tl
from provider import MODEL, Provider


@pytest.fixture
def provider(monkeypatch: pytest.MonkeyPatch) -> Iterator[Provider]:
    monkeypatch.setattr("throughline.driver.FIRST_DELAY", 0.001)
    server = Provider()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def start(provider: Provider) -> Callable[..., tl.Conversation]:
    """Starts a conversation in Anthropic's format."""
    client = anthropic.Anthropic(api_key="test", base_url=provider.url, max_retries=1)
    return partial(tl.Conversation, client, MODEL, tools=[tl.Tool("Run")])


@pytest.fixture(params=["anthropic", "responses", "chat"])
def start_any(
    request: pytest.FixtureRequest, provider: Provider, start: Callable[..., tl.Conversation]
) -> Callable[..., tl.Conversation]:
    """Starts a conversation in each format."""
    if request.param == "anthropic":
        return start
    client = openai.OpenAI(api_key="test", base_url=provider.url, max_retries=1)
    return partial(tl.Conversation, client, "gpt-5.5", api=request.param, tools=[tl.Tool("Run")])
