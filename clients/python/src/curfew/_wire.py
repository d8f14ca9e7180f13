"""How keys, parameters and values are written in requests and read from answers."""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta, timezone
from typing import Any
from urllib.parse import quote

from ._errors import CurfewError
from ._types import Fields

JSON = "application/json"
_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
_from_json = json.JSONDecoder().decode
_is_plain = re.compile(r"[A-Za-z0-9_.:~-]*").fullmatch


def check_key(key: str) -> str:
    # These three cannot be a URL's last segment: proxies would turn the call into another one.
    if key in ("", ".", ".."):
        raise CurfewError("a key may not be empty, `.` or `..`")
    return key


def escape(text: str) -> str:
    if _is_plain(text):
        return text
    try:
        return quote(text, safe=":")
    except UnicodeEncodeError:
        raise CurfewError("half of a surrogate pair is not Unicode text") from None


def path(route: str, key: str) -> str:
    return route + escape(check_key(key))


def fields(params: Mapping[str, object]) -> Fields:
    """The parameters that are set, as a batch's JSON holds them."""
    return {name.rstrip("_"): _field(name, value) for name, value in params.items() if value is not None}


def _field(name: str, value: Any) -> object:
    if name == "groups":
        return [value] if isinstance(value, str) else list(value)
    if isinstance(value, str | int):
        return value
    if isinstance(value, timedelta | float):
        return f"{value.total_seconds() if isinstance(value, timedelta) else value:.6f}"
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timezone):
        # It prints as "UTC+08:00", whose sign means the opposite in POSIX, so Curfew refuses that.
        return datetime.min.replace(tzinfo=value).strftime("%z")
    return str(value)


def query(params: Mapping[str, object]) -> str:
    pairs = [f"{name}={escape(_text(value))}" for name, value in fields(params).items() if value != []]
    return "?" + "&".join(pairs) if pairs else ""


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return ",".join(value) if isinstance(value, list) else str(value)


def dump(value: object) -> bytes:
    # A lone surrogate has no UTF-8, and its backslash form is its JSON escape.
    return _to_json(value).encode(errors="backslashreplace")


def encode(value: object) -> tuple[bytes, str]:
    """A value's bytes and content type."""
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value), "application/octet-stream"
    return dump(value), JSON


def decode(body: bytes, content_type: str) -> Any:
    """JSON is parsed and text is decoded. Anything else stays bytes, as does what is not what it claims."""
    media_type = JSON if content_type == JSON else content_type.partition(";")[0].strip().lower()
    try:
        if media_type == JSON or media_type.endswith("+json"):
            return _from_json(body.decode())
        return body.decode() if media_type.startswith("text/") else body
    except ValueError:
        return body


def encode_fields(value: object) -> Fields:
    body, content_type = encode(value)
    return {"base64": b64encode(body).decode(), "content_type": content_type}


def decode_fields(result: Fields) -> Any:
    """The value inside a batch's result or an event."""
    if "base64" in result:
        return decode(b64decode(result["base64"]), result["content_type"])
    if "text" in result:
        return decode(result["text"].encode(), result["content_type"])
    return result.get("json")
