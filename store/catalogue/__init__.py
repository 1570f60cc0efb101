"""The catalogue of known bugs. Each TOML file here lists some, in the shape of `core.diagnosis.bugs.Bug`."""

from functools import cache
from importlib.resources import files

import msgspec

from hindcast.core.diagnosis.bugs import Bug
from hindcast.core.diagnosis.versions import release_of


@cache
def known_bugs() -> dict[str, Bug]:
    """Those with no fix first, then the most recently fixed: that order settles ties between candidates."""
    bugs = [
        bug
        for file in sorted(files(__name__).iterdir(), key=lambda file: file.name)
        if file.name.endswith(".toml")
        for bug in msgspec.toml.decode(file.read_bytes(), type=dict[str, list[Bug]])["bug"]
    ]
    bugs.sort(
        key=lambda bug: (not bug.fixed, not (bug.fixed or bug.commits), release_of(bug.first_fixed) or ()),
        reverse=True,
    )
    return {bug.id: bug for bug in bugs}
