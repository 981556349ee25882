"""An HTTP server on loopback, in a thread, for a service that cannot run here."""

import json
import threading
from dataclasses import dataclass
from http.client import HTTPMessage
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Request:
    method: str
    parts: list
    query: dict
    headers: HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)

    def form(self):
        return dict(parse_qsl(self.body.decode()))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
        parts = [unquote(part) for part in url.path.split("/") if part]
        request = Request(self.command, parts, dict(parse_qsl(url.query)), self.headers, body)
        self.server.owner.requests.append(request)
        status, answer, *headers = self.server.owner.answer(request)
        answer = answer.encode() if isinstance(answer, str) else answer
        answer = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        for name, value in ({"content-length": len(answer)} | dict(*headers)).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer * (self.command != "HEAD"))

    do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_GET

    def log_message(self, *_):
        pass


class StandIn:
    """`answer` takes a request, and gives a status, a body and perhaps headers."""

    def __init__(self, answer=None):
        if answer:
            self.answer = answer

    def __enter__(self):
        self.server, self.requests = ThreadingHTTPServer(("127.0.0.1", 0), Handler), []
        self.server.owner, self.port = self, self.server.server_port
        self.origin = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()
