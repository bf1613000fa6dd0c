"""A type for Pydantic, and so for FastAPI and Django Ninja."""

import operator
from contextvars import ContextVar
from typing import Annotated, Any

from pydantic_core import (
    CoreSchema,
    PydanticCustomError,
    PydanticSerializationUnexpectedValue,
    core_schema,
)

from ._core import DigitsOr
from ._imports import when_imported

__all__ = ["Id"]

_MOST = 2**63 - 1
_MOST_IN_JAVASCRIPT = 2**53 - 1
_ERROR = "rimeid_id"

# FastAPI and Ninja parse a request's JSON themselves, and give Pydantic the result.
_is_request_body = ContextVar("rimeid_is_request_body", default=False)


def _read_other(value: Any, info: core_schema.ValidationInfo) -> int:
    """The native module has read each string of digits that is not too great."""
    if isinstance(value, str) and value.isascii() and value.isdigit():
        number = -1
    elif isinstance(value, bool) or not hasattr(value, "__index__"):
        raise PydanticCustomError(
            _ERROR, "an ID must be a string of digits or an integer"
        )
    else:
        number = operator.index(value)
        is_json = info.mode == "json" or _is_request_body.get()
        if is_json and number > _MOST_IN_JAVASCRIPT:
            message = "so great a number may have been rounded; send the ID as a string"
            raise PydanticCustomError(_ERROR, message)
    if not 0 <= number <= _MOST:
        raise PydanticCustomError(_ERROR, "an ID must be from 0 to 9223372036854775807")
    return number


def _write(value: Any, info: core_schema.SerializationInfo) -> Any:
    # In a union, this passes the value on to the next type.
    if not isinstance(value, int):
        raise PydanticSerializationUnexpectedValue("an ID must be an int")
    # Ninja asks for a reply as Python's values, and writes the JSON itself.
    is_reply = isinstance(info.context, dict) and "response_status" in info.context
    return str(value) if info.mode_is_json() or is_reply else value


class _Schema:
    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> CoreSchema:
        as_string = core_schema.plain_serializer_function_ser_schema(
            _write, info_arg=True
        )
        return core_schema.with_info_before_validator_function(
            DigitsOr(_read_other).read, handler(source), serialization=as_string
        )

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        return {"type": "string", "pattern": "^[0-9]{1,19}$"}


Id = Annotated[int, _Schema()]
"""An `int` in Python, and a string in JSON."""


@when_imported("fastapi.dependencies.utils")
def _watch_fastapi(utils: Any) -> None:
    original = utils.request_body_to_args

    async def request_body_to_args(*args: Any, **keywords: Any) -> Any:
        token = _is_request_body.set(True)
        try:
            values, errors = await original(*args, **keywords)
        finally:
            _is_request_body.reset(token)
        # The reply repeats the input, and could not be written with a NaN in it.
        for error in errors:
            if error["type"] == _ERROR and not _is_plain(error["input"]):
                error["input"] = ascii(error["input"])
        return values, errors

    utils.request_body_to_args = request_body_to_args


def _is_plain(value: Any) -> bool:
    return isinstance(value, int) or isinstance(value, str) and value.isascii()


@when_imported("ninja.params.models")
def _watch_ninja(models: Any) -> None:
    original = models.BodyModel.resolve.__func__

    def resolve(*args: Any, **keywords: Any) -> Any:
        token = _is_request_body.set(True)
        try:
            return original(*args, **keywords)
        finally:
            _is_request_body.reset(token)

    models.BodyModel.resolve = classmethod(resolve)
