"""As much of S3 as a run uses, in memory and with a delay before each answer.

A real server on the same machine would take the cores that are being measured.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

DATE = "Wed, 01 Jan 2020 00:00:00 GMT"
LISTED = "<Contents><Key>{}</Key><Size>{}</Size><LastModified>2020-01-01T00:00:00Z</LastModified></Contents>"


@contextmanager
def slow_store(objects: dict[str, bytes], latency: float) -> Iterator[dict[str, str]]:
    """Serves these objects as the bucket `data`, on loopback. Gives the environment that reaches it."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def answer(self, status: int, body: bytes = b"", headers: dict[str, str] | None = None) -> None:
            time.sleep(latency)
            self.send_response(status)
            usual = {"Content-Length": str(len(body)), "ETag": '"1"', "Last-Modified": DATE}
            for name, value in (usual | (headers or {})).items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        def do_GET(self) -> None:
            if prefix := parse_qs(urlsplit(self.path).query).get("prefix"):
                keys = sorted(key for key in list(objects) if key.startswith(prefix[0]))
                listing = "".join(LISTED.format(key, len(objects[key])) for key in keys)
                self.answer(200, f"<ListBucketResult>{listing}</ListBucketResult>".encode())
            elif (body := objects.get(self.path.removeprefix("/data/"))) is None:
                self.answer(404)
            elif wanted := self.headers.get("Range", "").removeprefix("bytes="):
                first, last = map(int, wanted.split("-"))
                self.answer(206, body[first : last + 1], {"Content-Range": f"bytes {wanted}/{len(body)}"})
            else:
                self.answer(200, body)

        do_HEAD = do_GET

        def do_PUT(self) -> None:
            objects[self.path.removeprefix("/data/")] = self.rfile.read(int(self.headers["Content-Length"]))
            self.answer(200)

        def log_message(self, format: str, *arguments: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        yield {"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret"}
        server.shutdown()
