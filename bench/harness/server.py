"""The HTTP server through which an agent reaches the provider."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from .decode import read_chat, read_messages, read_responses
from .encode import Event, event_stream, whole_message, write_chat, write_messages, write_responses
from .provider import Provider, Refusal
from .request import Malformed, dump

ROUTES = {
    "/v1/messages": (read_messages, write_messages),
    "/v1/chat/completions": (read_chat, write_chat),
    "/v1/responses": (read_responses, write_responses),
}
EVENTS_BEFORE_A_BREAK = 3
# A cut stream promises this many more bytes than it sends, so that the client sees it as broken.
BYTES_MISSING_FROM_A_CUT = 1000


class Server(ThreadingHTTPServer):
    """Serves on a free loopback port from the moment that it is made."""

    def __init__(self, provider: Provider, keep_requests_in: Path | None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.provider = provider
        self.keep_requests_in = keep_requests_in
        if keep_requests_in:
            keep_requests_in.mkdir()
        self.lock = threading.Lock()
        self.received = 0
        self.malformed: list[str] = []
        self.replied_at = time.perf_counter()
        self.arrived_at = self.replied_at
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_address[1]}"


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet: a job makes hundreds of requests."""

    def do_GET(self) -> None:
        self.refuse(Refusal(404, "not_found_error", "Not found"))

    def do_POST(self) -> None:
        server = self.server
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        server.arrived_at = time.perf_counter()
        waited = server.arrived_at - server.replied_at
        path = self.path.split("?")[0]
        route = path.removesuffix("/count_tokens")
        if route not in ROUTES:
            self.refuse(Refusal(404, "not_found_error", "Not found"))
            return
        with server.lock:
            server.received += 1
            if server.keep_requests_in:
                (server.keep_requests_in / f"{server.received:05d}.json").write_bytes(body)
            try:
                self.answer(route, body, waited, only_count=route != path)
            except Malformed as error:
                server.malformed.append(str(error))
                self.refuse(Refusal(400, "invalid_request_error", str(error)))
            except Refusal as refusal:
                self.refuse(refusal)

    def answer(self, route: str, body: bytes, waited: float, only_count: bool) -> None:
        read, write = ROUTES[route]
        request = read(json.loads(body))
        request.declared_purpose = self.headers.get("x-agent-purpose", "")
        if only_count:
            self.send(200, dump({"input_tokens": request.tokens}))
            return
        provider = self.server.provider
        answer = provider.answer(request, self.server.received, waited)
        ident = f"{self.server.received:05d}"
        if request.body.get("stream") or request.wire != "messages":
            self.stream(write(request, answer.reply, answer.usage, ident), answer.outage)
        else:
            # There is no stream to break, so this reply arrives even in an outage.
            provider.undelivered = None
            self.send(200, dump(whole_message(request, answer.reply, answer.usage, ident)))

    def stream(self, events: list[Event], outage: str = "") -> None:
        if outage:
            events = events[:EVENTS_BEFORE_A_BREAK]
        if outage == "error-event":
            error = {"type": "overloaded_error", "message": "Overloaded"}
            events.append(Event({"type": "error", "error": error}, name="error"))
        self.close_connection = outage == "cut"
        missing_bytes = BYTES_MISSING_FROM_A_CUT if outage == "cut" else 0
        self.send(200, event_stream(events), "text/event-stream", missing_bytes)

    def refuse(self, refusal: Refusal) -> None:
        kind = "invalid_request_error" if refusal.status == 400 else refusal.kind
        error = {"type": kind, "message": refusal.message}
        if "/messages" not in self.path:
            error["code"] = refusal.kind
        if refusal.kind == "context_length_exceeded" and "/responses" in self.path:
            # This API reports an overflow inside the stream.
            response = {"id": "resp_0", "status": "failed", "error": error}
            failed = {"type": "response.failed", "response": response}
            self.stream([Event(failed, name="response.failed")])
        else:
            self.send(refusal.status, dump({"type": "error", "error": error}))

    def send(
        self, status: int, text: str, content_type: str = "application/json", missing_bytes: int = 0
    ) -> None:
        data = text.encode()
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(data) + missing_bytes))
        if status == 429:
            self.send_header("retry-after", "1")
        self.end_headers()
        self.server.replied_at = time.perf_counter()
        self.wfile.write(data)
