"""A scripted provider on loopback, which speaks all three formats."""

import json
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
MODEL = "claude-sonnet-4-6"
MEMO = "The build was run many times, and it still fails in the linker. " * 12


@dataclass
class Say:
    text: str = "Done."
    calls: list[tuple[str, Any]] = field(default_factory=list)
    thinking: str = ""
    break_after: int | None = None
    """Events to send before the connection is dropped."""
    error_event: bool = False


@dataclass
class Refuse:
    status: int
    message: str


def call(name: str, **arguments: Any) -> Say:
    return Say("Working.", [(name, arguments)])


class Provider(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.script: list[Say | Refuse] = []
        self.bodies: list[Json] = []
        self.memo_requests = 0
        self.limit = 10**9
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def last(self) -> str:
        return json.dumps(self.bodies[-1], ensure_ascii=False)

    def answer(self, body: Json, purpose: str | None) -> Say | Refuse:
        self.bodies.append(body)
        if size(body) > self.limit:
            return Refuse(400, f"prompt is too long: {size(body)} tokens > {self.limit} maximum")
        if purpose == "summary":
            self.memo_requests += 1
            return Say(MEMO)
        return self.script.pop(0) if self.script else Say()


def size(body: Json) -> int:
    return len(json.dumps(body)) // 4


def as_text(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def anthropic_message(say: Say, tokens: int, serial: int) -> Json:
    content: list[Json] = []
    if say.thinking:
        content.append({"type": "thinking", "thinking": say.thinking, "signature": "signed"})
    content.append({"type": "text", "text": say.text})
    for index, (name, arguments) in enumerate(say.calls):
        content.append(
            {"type": "tool_use", "id": f"c{serial}_{index}", "name": name, "input": arguments}
        )
    usage = {"input_tokens": tokens, "cache_read_input_tokens": 0, "output_tokens": 10}
    return {
        "id": f"m{serial}",
        "type": "message",
        "role": "assistant",
        "model": MODEL,
        "content": content,
        "stop_reason": "tool_use" if say.calls else "end_turn",
        "usage": usage,
    }


def anthropic_events(say: Say, tokens: int, serial: int) -> Iterator[Json]:
    message = anthropic_message(say, tokens, serial)
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            start, deltas = {"text": ""}, [{"type": "text_delta", "text": block["text"]}]
        elif block["type"] == "thinking":
            start = {"thinking": "", "signature": ""}
            deltas = [
                {"type": "thinking_delta", "thinking": block["thinking"]},
                {"type": "signature_delta", "signature": block["signature"]},
            ]
        else:
            start = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": as_text(block["input"])}]
        yield {"type": "content_block_start", "index": index, "content_block": block | start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"]}
    yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
    yield {"type": "message_stop"}


def responses_events(say: Say, tokens: int, serial: int) -> Iterator[Json]:
    content = [{"type": "output_text", "text": say.text}]
    output: list[Json] = [{"type": "message", "role": "assistant", "content": content}]
    for index, (name, arguments) in enumerate(say.calls):
        fields = {"call_id": f"c{serial}_{index}", "name": name, "arguments": as_text(arguments)}
        output.append({"type": "function_call"} | fields)
    yield {"type": "response.output_text.delta", "delta": say.text}
    for index, item in enumerate(output):
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    usage = {"input_tokens": tokens, "output_tokens": 10}
    response = {"status": "completed", "output": output, "usage": usage}
    yield {"type": "response.completed", "response": response}


def chat_message(say: Say, tokens: int, serial: int, key: str = "message") -> Json:
    calls = []
    for index, (name, arguments) in enumerate(say.calls):
        function = {"name": name, "arguments": as_text(arguments)}
        calls.append(
            {"index": index, "id": f"c{serial}_{index}", "type": "function", "function": function}
        )
    message = {"role": "assistant", "content": say.text, "tool_calls": calls}
    usage = {"prompt_tokens": tokens, "completion_tokens": 10, "total_tokens": tokens + 10}
    return {"choices": [{"index": 0, key: message, "finish_reason": "stop"}], "usage": usage}


def chat_events(say: Say, tokens: int, serial: int) -> Iterator[Json]:
    yield {"choices": [{"index": 0, "delta": {"role": "assistant"}}]}
    yield chat_message(say, tokens, serial, "delta")


STREAMS: dict[str, Callable[[Say, int, int], Iterator[Json]]] = {
    "messages": anthropic_events,
    "responses": responses_events,
    "completions": chat_events,
}
WHOLE: dict[str, Callable[[Say, int, int], Json]] = {
    "messages": anthropic_message,
    "completions": chat_message,
}


class Handler(BaseHTTPRequestHandler):
    server: Provider

    def log_message(self, *_: Any) -> None:
        pass

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        answer = self.server.answer(body, self.headers.get("x-agent-purpose"))
        route = self.path.split("?")[0].rsplit("/", 1)[1]
        serial = len(self.server.bodies)
        if isinstance(answer, Refuse):
            self.send(answer.status, json.dumps({"error": {"message": answer.message}}))
        elif body.get("stream"):
            self.stream(answer, list(STREAMS[route](answer, size(body), serial)))
        else:
            self.send(200, json.dumps(WHOLE[route](answer, size(body), serial)))

    def stream(self, say: Say, events: list[Json]) -> None:
        if say.error_event:
            error = {"type": "overloaded_error", "message": "Overloaded"}
            events[1:] = [{"type": "error", "error": error}]
        text = ""
        for event in events[: say.break_after]:
            text += f"event: {event['type']}\n" if "type" in event else ""
            text += f"data: {json.dumps(event)}\n\n"
        self.send(200, text, "text/event-stream", missing=100 if say.break_after else 0)

    def send(
        self, status: int, text: str, kind: str = "application/json", missing: int = 0
    ) -> None:
        data = text.encode()
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(data) + missing))
        self.end_headers()
        self.wfile.write(data)
