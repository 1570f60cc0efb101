"""The patterns that queue, user and group names must match. ACLs allow less than limits and filters."""

import re
from collections.abc import Callable
from functools import lru_cache

ROOT = "root"
ANYONE = "*"

QUEUE_NAME = re.compile(r"[A-Za-z0-9_:#/@-]{1,64}")
QUEUE_NAME_RULE = "a queue name is 1 to 64 letters, digits or _ : # / @ -"
NAME = {
    "user": re.compile(r"[A-Za-z_][\w.@:#/-]*\$?", re.ASCII),
    "group": re.compile(r"[A-Za-z_][\w.:-]*", re.ASCII),
}
ACL_NAME = {
    "user": re.compile(r"[A-Za-z_][\w.@-]*\$?", re.ASCII),
    "group": re.compile(r"[A-Za-z_][\w-]*", re.ASCII),
}


def split_acl(acl: str) -> dict[str, list[str]]:
    """The users and the groups that an ACL lists, valid or not."""
    users, _, groups = acl.partition(" ")
    return {"user": users.split(","), "group": groups.split(",")}


def is_expression(entries: tuple[str, ...]) -> bool:
    """Whether a filter's list is a regular expression rather than names."""
    return len(entries) == 1 and any(character in entries[0] for character in "^$*+?()[{}|")


@lru_cache(maxsize=256)
def expression(pattern: str) -> Callable[[str], object] | None:
    """The search function of a pattern in Go's syntax, which is RE2's; None if it is malformed."""
    import re2  # type: ignore[import-untyped]  # few configurations need it

    options = re2.Options()
    options.log_errors = False
    try:
        search: Callable[[str], object] = re2.compile(pattern, options).search
    except re2.error:
        return None
    return search
