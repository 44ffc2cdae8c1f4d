"""A mock of the Messages API on the loopback interface. Its replies are scripted: no model is called."""

import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from gridcore.llm.settings import ModelSettings

API_KEY = "sk-ant-stand-in-0123456789"
DROP_CONNECTION = "drop the connection"
HANG = "never answer"

_ids = itertools.count()


def make_tool_call(tool, /, **arguments):
    return {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": tool, "input": arguments}


def make_reply(*blocks, stop_reason=None, **usage):
    """Return a message of text and tool-call `blocks`. Its default usage is 100 input and 20 output tokens."""
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    has_tool_call = any(block["type"] == "tool_use" for block in content)
    return {
        "id": f"msg_{next(_ids)}",
        "type": "message",
        "role": "assistant",
        "model": "stand-in",
        "content": content,
        "stop_reason": stop_reason or ("tool_use" if has_tool_call else "end_turn"),
        "stop_sequence": None,
        "usage": {"input_tokens": 100, "output_tokens": 20} | usage,
    }


class ErrorReply(NamedTuple):
    """An HTTP error response. The default header makes the SDK retry after 1 ms."""

    status: int
    error_code: str | None = None
    headers: tuple[tuple[str, str], ...] = (("retry-after-ms", "1"),)


class ModelServer(ThreadingHTTPServer):
    """A server that sends `responses` in order, and then repeats the last one.

    A response is a `make_reply(...)`, an HTTP status, an `ErrorReply`, `DROP_CONNECTION`, `HANG`, raw bytes,
    or a function from the request body to one of those. Like the real API, the server rejects an
    invalid key and a malformed conversation.
    """

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, *responses):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.env = {"ANTHROPIC_API_KEY": API_KEY, "ANTHROPIC_BASE_URL": self.url}
        self.shutdown_event, self.lock = threading.Event(), threading.Lock()
        self.set_responses(*responses)

    def set_responses(self, *responses):
        """Replace the responses, and clear the recorded requests."""
        self.responses, self.requests = list(responses), []

    def make_settings(self, **overrides):
        return ModelSettings(**{"key": API_KEY, "base_url": self.url, "retries": 0} | overrides)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown_event.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        with server.lock:
            response = server.responses[min(len(server.requests), len(server.responses) - 1)]
            server.requests.append(body)
        if self.headers["authorization"] != f"Bearer {API_KEY}":
            response = 401
        elif self.path != "/v1/messages":
            response = 404
        elif not _is_well_formed(body["messages"]):
            response = 400
        response = response(body) if callable(response) else response
        response = ErrorReply(response) if isinstance(response, int) else response
        if response == HANG:
            server.shutdown_event.wait()
        elif isinstance(response, ErrorReply):
            # The message echoes the key, as some gateways do, to test redaction.
            error = {"type": "api_error", "message": f"request failed for {self.headers['authorization']}"}
            error |= {"details": {"error_code": response.error_code}} if response.error_code else {}
            content = json.dumps({"type": "error", "error": error}).encode()
            self._send_json(response.status, content, response.headers)
        elif response != DROP_CONNECTION:
            self._send_json(200, response if isinstance(response, bytes) else json.dumps(response).encode())

    def _send_json(self, status, content, headers=()):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(content)))
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def _is_well_formed(messages):
    """Check that no message or text is empty, and that each call's result starts the next message."""
    pending_ids = []
    for message in messages:
        blocks = message["content"]
        if not blocks or any(block["type"] == "text" and not block["text"].strip() for block in blocks):
            return False
        result_ids = [block.get("tool_use_id") for block in blocks]
        if result_ids[: len(pending_ids)] != pending_ids or any(result_ids[len(pending_ids) :]):
            return False
        pending_ids = [block["id"] for block in blocks if block["type"] == "tool_use"]
    return messages[0]["role"] == "user" and not pending_ids
