"""Removes credentials from messages, and also directory names from text that is shared."""

import os
import re
from dataclasses import astuple
from urllib.parse import quote, unquote

from .records import Credit

# `user:password@`, where an unescaped password may contain "/" or "@"; or `token@`.
_USER_INFO = re.compile(r"(?<=://)(?:[^/:@\[]*:(?!:|\d+/).*|[^/]*)@")
_AZURE_CONTAINER = re.compile(r"(?:abfss?|az)://[\w-]+@[^@]*")  # not a credential
_QUERY = re.compile(r"\?.*")
_SECRET_PARAMETER = re.compile(r"[?&][^=&]*(?:token|key|sig|auth|pass|secret|credential)", re.I)
_WEB_LINK = re.compile(r"(https?://\S+)", re.I)
_URL_IN_TEXT = re.compile(r"[a-z][a-z0-9+]*://\S*[^\s'\".,;:)>]", re.I)
_PATH_START = r"(?:~[\w.-]*[/\\]|\.\.[/\\]|[A-Za-z]:[/\\]|\\\\|/)"
_QUOTED_PATH = re.compile(rf"(?<=(['\"`])){_PATH_START}[^\n]+?(?=\1)")
# A directory name may contain spaces, so a path extends to the last separator of its clause.
_UNQUOTED_PATH = re.compile(
    rf"(?<![\w./\\<>)\]*])(?!(?<=:)//){_PATH_START}(?=\S)"
    r"(?:(?:(?![:;] | [/\\]|\.\w{1,5},? )[^\n])*[/\\])?(?=[^\s/\\])"
)


def redact_location(location: str | os.PathLike[str]) -> str:
    """Return `location` for a message: a URL loses its user name, password and query."""
    location = os.fspath(location)
    if "://" not in location:
        return location
    if not _AZURE_CONTAINER.fullmatch(location):
        location = _USER_INFO.sub("", location)
    return _QUERY.sub("", location)


def redact_credit(credit: Credit) -> Credit:
    return Credit(*map(redact_credit_text, astuple(credit)))


def redact_credit_text(text: str) -> str:
    """Like `redact_shared_text`, but a web link stays usable: it loses only its credentials."""
    parts = _WEB_LINK.split(text)
    parts[::2] = map(redact_shared_text, parts[::2])
    parts[1::2] = (
        redact_location(url) if _SECRET_PARAMETER.search(url) else _USER_INFO.sub("", url)
        for url in parts[1::2]
    )
    return "".join(parts)


def describe_location(location: str | os.PathLike[str]) -> str:
    """Return the last component of a path or URL, for anything that is stored or shared."""
    location = redact_location(location)
    if "://" not in location:
        location = os.path.abspath(location)  # noqa: PTH100 (`resolve` would follow links)
    return location.replace("\\", "/").rstrip("/").rpartition("/")[2]


def redact_message(message: str, location: str = "") -> str:
    """Redact each URL in `message`, and the password of `location` wherever it appears."""
    message = message.replace(location, redact_location(location))
    message = _URL_IN_TEXT.sub(lambda match: redact_location(match[0]), message)
    user_info = _USER_INFO.search(location)
    if password := user_info and user_info[0][:-1].partition(":")[2]:
        for spelling in (password, unquote(password), quote(password, safe="")):
            message = re.sub(rf"(?<![^\W_]){re.escape(spelling)}(?![^\W_])", "***", message)
    return message


def redact_shared_text(text: str) -> str:
    """Shorten each URL and absolute path in `text` to its last component."""
    text = _URL_IN_TEXT.sub(lambda match: describe_location(match[0]), text)
    text = _QUOTED_PATH.sub(lambda match: describe_location(match[0]), text)
    return _UNQUOTED_PATH.sub("", text)
