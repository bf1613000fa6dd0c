"""Takes IDs from `rimeid serve`, and moves to another instance when one fails."""

import json
import os
import threading
import time
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

ROUNDS = 5
TIMEOUT_S = 15


class Client:
    """Threads and forked processes can share one. Each keeps its own connection."""

    def __init__(self, urls: list[str], token: str = "") -> None:
        self._urls = [urlsplit(url.strip().rstrip("/")) for url in urls]
        self._headers = {"Authorization": f"Bearer {token}"}
        self._current = 0
        self._local = threading.local()

    def take(self, path: str, count: int = 1) -> list[int]:
        """`path` is "/v1/ids" or "/v1/segments/KEY", and may have parameters."""
        target = f"{path}{'&' if '?' in path else '?'}count={count}"
        first, failure = self._current, ""
        for tries in range(ROUNDS * len(self._urls)):
            if tries > 0 and tries % len(self._urls) == 0:
                time.sleep(1)
            instance = (first + tries) % len(self._urls)
            try:
                status, body = self._get(instance, target)
            except (OSError, HTTPException) as error:
                failure = repr(error)
                continue
            if status == 200:
                self._current = instance
                return [int(text) for text in json.loads(body)["ids"]]
            failure = body.decode(errors="replace")
            if status < 500:
                break
        raise RuntimeError(f"no IDs from {path}: {failure}")

    def _get(self, instance: int, target: str) -> tuple[int, bytes]:
        url, local = self._urls[instance], self._local
        if getattr(local, "owner", None) != (os.getpid(), instance):
            kind = HTTPSConnection if url.scheme == "https" else HTTPConnection
            local.connection = kind(url.netloc, timeout=TIMEOUT_S)
            local.owner = (os.getpid(), instance)
        was_open = local.connection.sock is not None
        try:
            local.connection.request("GET", url.path + target, headers=self._headers)
            reply = local.connection.getresponse()
            return reply.status, reply.read()
        except BaseException as error:
            local.connection.close()
            # The service closes a connection that is idle, which is no failure.
            if was_open and isinstance(error, ConnectionError):
                return self._get(instance, target)
            raise


if __name__ == "__main__":
    client = Client(os.environ["IDS_URL"].split(","), os.environ.get("IDS_TOKEN", ""))
    print(*client.take("/v1/ids", 3), *client.take("/v1/segments/orders"))
