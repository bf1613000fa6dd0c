"""The exceptions, the log, and the check of a number that a caller gives."""

import operator
import sys


class Error(Exception):
    """The base of rimeid's exceptions. Its message never has a password."""

    __module__ = "rimeid"


class ConfigError(Error, ValueError):
    """A setting is wrong, or is at odds with what the store holds."""

    __module__ = "rimeid"


class InputError(Error, ValueError):
    """An ID, a text, a time or a count is out of range or malformed."""

    __module__ = "rimeid"


class UnavailableError(Error):
    """The store, the clock or a lack of free nodes prevents IDs for now."""

    __module__ = "rimeid"


class ForkError(Error):
    """A child process tried to use its parent's fixed node."""

    __module__ = "rimeid"


# The names are those of the Rust library's ErrorKind.
_KINDS: dict[type[Error], str] = {
    ConfigError: "InvalidConfig InvalidLayout NamespaceMismatch UnknownKey",
    InputError: "InvalidText InvalidField OutOfRange",
    UnavailableError: "Store LeaseExpired NoFreeNode TimedOut SegmentEmpty "
    "ClockBehind ClockSkew ClockOutOfRange",
    ForkError: "Forked",
}
# These are the levels of `logging`, which is slow to import.
_INFO, _WARNING, _ERROR, _CRITICAL = 20, 30, 40, 50
_LEVELS = {
    "claimed": _INFO,
    "recovered": _INFO,
    "lost": _ERROR,
    "lost_write": _CRITICAL,
}


def from_kind(kind: str, message: str) -> Error:
    classes = (error for error, kinds in _KINDS.items() if kind in kinds.split())
    return next(classes, Error)(message)


def log(event: str, message: str) -> None:
    level = _LEVELS.get(event, _WARNING)
    if get_logger := getattr(sys.modules.get("logging"), "getLogger", None):
        get_logger("rimeid").log(level, "%s", message, extra={"event": event})
    elif level >= _WARNING and sys.stderr:
        # Nobody has set a handler yet, so `logging` would do just this.
        print(message, file=sys.stderr, flush=True)


def check_int(what: str, value: int, most: int = 2**64 - 1) -> int:
    """Takes any integer type, such as NumPy's, but not a bool or a float."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{what} must be an int, not {type(value).__name__}")
    number = operator.index(value)
    if not 0 <= number <= most:
        raise InputError(f"{what} must be from 0 to {most}")
    return number
