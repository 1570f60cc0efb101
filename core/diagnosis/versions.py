"""Release numbers. Anything else that a scheduler calls its version is a development build."""

import re
from typing import NamedTuple

_RELEASE = re.compile(r"[vV]?([0-9]{1,4})\.([0-9]{1,4})(?:\.([0-9]{1,4}))?")


class ReleaseNumber(NamedTuple):
    major: int
    minor: int
    patch: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"


def release_of(version: str | None) -> ReleaseNumber | None:
    """None for `latest`, `1.9.0-SNAPSHOT` or a vendor's `1.6.3-4`, which may have any fix or bug."""
    found = _RELEASE.fullmatch((version or "").strip())
    return ReleaseNumber(*(int(number or 0) for number in found.groups())) if found else None


def describe_version(version: str | None) -> str:
    if version is None:
        return "The scheduler's version is unknown. Give --scheduler-version to rule out bugs that it lacks."
    if release_of(version) is None:
        return f"The scheduler's version is {version}. That is no release number, so it rules out no bug."
    return f"The scheduler's version is {version}."
