"""A stand-in for S3 on loopback, which serves a folder's files as the bucket `lake` and delays each request."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit


@contextmanager
def slow_bucket(folder: Path, delay: float) -> Iterator[str]:
    """Gives its host and port."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_GET(self) -> None:
            time.sleep(delay)
            url = urlsplit(self.path)
            if "list-type" in url.query:
                self.list_objects(parse_qs(url.query).get("prefix", [""])[0])
            elif (path := folder / url.path.removeprefix("/lake/")) in folder.iterdir():
                self.send_object(path)
            else:
                self.send_head(404, 0, {})

        do_HEAD = do_GET

        def list_objects(self, prefix: str) -> None:
            entry = "<Contents><Key>{}</Key><Size>{}</Size><ETag>1</ETag><LastModified>{}</LastModified></Contents>"
            files = [path for path in sorted(folder.iterdir()) if path.name.startswith(prefix)]
            entries = "".join(entry.format(path.name, path.stat().st_size, "2026-01-01T00:00:00Z") for path in files)
            body = f"<ListBucketResult>{entries}</ListBucketResult>".encode()
            self.send_head(200, len(body), {})
            self.wfile.write(body)

        def send_object(self, path: Path) -> None:
            size, wanted = path.stat().st_size, self.headers["range"]
            first, last = map(int, wanted.removeprefix("bytes=").split("-")) if wanted else (0, size - 1)
            headers = {"etag": "1", "last-modified": "Thu, 01 Jan 2026 00:00:00 GMT"}
            headers |= {"content-range": f"bytes {first}-{last}/{size}"} if wanted else {}
            self.send_head(206 if wanted else 200, last + 1 - first, headers)
            if self.command == "GET":
                with path.open("rb") as file:
                    self.connection.sendfile(file, first, last + 1 - first)

        def send_head(self, status: int, length: int, headers: dict[str, str]) -> None:
            self.send_response_only(status)
            for name, value in (headers | {"content-length": str(length)}).items():
                self.send_header(name, value)
            self.end_headers()

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()
