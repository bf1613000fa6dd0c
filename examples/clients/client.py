"""Takes IDs from `rimeid serve`."""

import json
import os
import time
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def take(path: str, count: int = 1) -> list[int]:
    url = f"{os.environ['IDS_URL']}{path}?count={count}"
    token = os.environ.get("IDS_TOKEN", "")
    request = Request(url, headers={"Authorization": f"Bearer {token}"})
    tries_left = 5
    while True:
        tries_left -= 1
        try:
            with urlopen(request, timeout=15) as reply:
                return [int(text) for text in json.load(reply)["ids"]]
        except HTTPError as error:
            if error.code != 503 or tries_left == 0:
                raise RuntimeError(error.read().decode()) from error
            time.sleep(int(error.headers.get("Retry-After", "1")))
        except OSError:
            if tries_left == 0:
                raise
            time.sleep(1)


if __name__ == "__main__":
    print(*take("/v1/ids", 3), *take("/v1/segments/orders"))
