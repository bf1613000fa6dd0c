"""A generator's state. `dataclasses` is slow to import, so this is loaded late."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Status:
    node: int | None
    """None until one has been leased."""
    ready: bool
    """The answer for a readiness probe. In an outage it turns false before IDs fail."""
    error: str | None = None
    """Why the last try for a lease failed, if there is no node."""
