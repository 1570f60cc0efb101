"""Where a log lives: the path of a SQLite file or a Postgres URL, and how to print either safely."""

import os
import re
from urllib.parse import unquote

from hindcast.core.errors import InputError

Location = str | os.PathLike[str]

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+]+)://")
# Up to the last `@`, so that a password with an unescaped `@` or `/` is hidden whole.
_USER_PASSWORD = re.compile(r"(?<=://)([^:/?]*:)(.*)(?=@)", re.DOTALL)
_OPTION_PASSWORD = re.compile(r"([?&](?:ssl)?password=)([^&]*)", re.IGNORECASE)
_HIDDEN = "***"


def display(location: Location) -> str:
    """The location without its password."""
    text = os.fspath(location)
    if _URL.match(text):
        for pattern in (_OPTION_PASSWORD, _USER_PASSWORD):
            text = pattern.sub(rf"\g<1>{_HIDDEN}", text)
    return text


def hide_passwords(message: str, url: str) -> str:
    """A driver's message, which may quote any part of the URL, without that URL's passwords."""
    for pattern in (_OPTION_PASSWORD, _USER_PASSWORD):
        for _, password in pattern.findall(url):
            for spelling in filter(None, (password, unquote(password))):
                message = message.replace(spelling, _HIDDEN)
    return message


def is_postgres(location: Location) -> bool:
    text = os.fspath(location)
    if not (url := _URL.match(text)):
        return False
    if url[1] not in ("postgresql", "postgres"):
        raise InputError(f"{display(text)}: a log is the path of a SQLite file or a postgresql:// URL.")
    password = _USER_PASSWORD.search(_OPTION_PASSWORD.sub("", text))
    if password and re.search("[@/]", password[2]):
        # libpq would take part of the password for the host, and quote it in its errors.
        raise InputError(f"{display(text)}: write @ as %40 and / as %2F inside a password or an option.")
    return True
