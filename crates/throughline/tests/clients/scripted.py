"""A scratch home, a scratch repository and a scripted provider on loopback."""

from __future__ import annotations

import json
import os
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Block = dict[str, Any]


def say(text: str) -> Block:
    return {"type": "text", "text": text}


def call(name: str, **arguments: Any) -> Block:
    return {"type": "tool_use", "name": name, "input": arguments}


def stream(block: Block, number: int) -> list[dict[str, Any]]:
    """A reply of one block, as the events of Anthropic's Messages API."""
    if block["type"] == "text":
        start = say("")
        delta = {"type": "text_delta", "text": block["text"]}
        stop_reason = "end_turn"
    else:
        start = {**block, "id": f"call_{number}", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        stop_reason = "tool_use"
    return [
        {"type": "message_start", "message": {"usage": {"input_tokens": 2000}}},
        {"type": "content_block_start", "index": 0, "content_block": start},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    ]


class Provider(ThreadingHTTPServer):
    """Gives the replies in `script` in order, and then says "done"."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.script: list[Block] = []
        self.requests: list[dict[str, Any]] = []


class Handler(BaseHTTPRequestHandler):
    server: Provider

    def do_POST(self) -> None:
        self.server.requests.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        block = self.server.script.pop(0) if self.server.script else say("done")
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in stream(block, len(self.server.requests)):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps the tests' output free of one line for each request."""


class World:
    def __init__(self) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        root = Path(self.scratch.name).resolve()
        self.repo = root / "repo"
        (self.repo / ".git").mkdir(parents=True)
        (root / "home").mkdir()
        self.provider = Provider()
        threading.Thread(target=self.provider.serve_forever, args=(0.01,), daemon=True).start()
        # Of this machine's environment only PATH is passed on. The binary is found on it.
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(root / "home"),
            "THROUGHLINE_MANAGED_DIR": str(root / "managed"),
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{self.provider.server_port}",
            "ANTHROPIC_API_KEY": "sk-scripted-0123456789abcdef",
        }

    def script(self, *replies: Block) -> None:
        self.provider.script.extend(replies)

    def last_request(self) -> str:
        return json.dumps(self.provider.requests[-1])

    def close(self) -> None:
        self.provider.shutdown()
        self.provider.server_close()
        self.scratch.cleanup()
