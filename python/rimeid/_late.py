"""The modules that are slow to load, and so are imported only when they are needed."""

import os


def _load_all() -> None:
    """If another thread were loading one at a fork, the child would wait for ever."""
    for name in "datetime", "signal", "rimeid._status":
        __import__(name)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_load_all)
