"""One entry of the catalogue of known bugs, and what it means for someone who runs a given version."""

import re
from typing import Literal

from msgspec import Struct

from hindcast.core.diagnosis.versions import ReleaseNumber, release_of

_TICKET = re.compile(r"[A-Z]+-[0-9]+")
_TRACKER = "https://issues.apache.org/jira/browse/"

Standing = Literal["affected", "possibly affected", "probably too old", "too old", "fixed", "unknown"]


class Advice(Struct, frozen=True):
    """All but `upgrade_to` and `link` are sentences for a person."""

    summary: str  # what the bug is
    fix: str
    upgrade_to: str | None  # the nearest later release that has the fix
    meanwhile: str  # what clears the damage, and how to avoid more
    link: str | None  # None if no ticket is known


class Bug(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    id: str  # the ticket, or a name of ours if it has none
    title: str
    trigger: str
    symptoms: str
    # Versions. Whatever is left out is unknown.
    since: str | None = None  # the first release that has it
    since_inferred: bool = False  # from when the faulty code arrived, and not stated by anyone
    seen_in: tuple[str, ...] = ()  # releases in which it was observed
    fixed: tuple[str, ...] = ()  # the first release of each line that has the fix, oldest first
    commits: tuple[str, ...] = ()  # the fix and its backports
    cleared_by: Literal["restart", "itself", "nothing"] = "restart"
    meanwhile: str = ""
    race_can_be_tested: bool = True  # False if it lies where the core calls no predicate
    # Signs. Each is present, absent or unknown.
    shows: tuple[str, ...] = ()  # one of these must be present
    explains: tuple[str, ...] = ()  # these may come with it
    needs: tuple[str, ...] = ()  # none of these may be absent
    never: tuple[str, ...] = ()  # none of these may be present
    usually: tuple[str, ...] = ()  # an absent one counts against it

    @property
    def link(self) -> str | None:
        return _TRACKER + self.id if _TICKET.fullmatch(self.id) else None

    @property
    def first_fixed(self) -> str | None:
        return self.fixed[0] if self.fixed else None

    @property
    def affected(self) -> str:
        if self.since and self.since == self.first_fixed:
            return f"probably only development builds of {self.since}"
        if self.since:
            span = f"from {self.since}, before {self.fixed[0]}" if self.fixed else f"{self.since} and later"
            return f"probably {span}" if self.since_inferred else span
        parts = [f"before {self.fixed[0]}"] if self.fixed else []
        parts += [f"seen in {', '.join(self.seen_in)}"] if self.seen_in else []
        return "; ".join([*parts, "the first affected release is unknown"])

    def standing(self, version: str | None) -> Standing:
        if (release := release_of(version)) is None:
            return "unknown"
        fixes = _releases(self.fixed)
        on_its_line = any(fix[:2] == release[:2] and fix <= release for fix in fixes)
        if on_its_line or (fixes and release >= fixes[-1]):
            return "fixed"
        if any(seen <= release for seen in _releases(self.seen_in)):
            return "affected"
        if (since := release_of(self.since)) is None:
            return "possibly affected"
        if release < since:
            return "probably too old" if self.since_inferred else "too old"
        return "possibly affected" if self.since_inferred else "affected"

    def why_ruled_out(self, version: str | None) -> str | None:
        match self.standing(version):
            case "fixed":
                return f"It was fixed in {' and '.join(self.fixed)}, so {version} should not have it."
            case "too old":
                return f"It came in with {self.since}, which is later than {version}."
        return None

    def advice(self, version: str | None) -> Advice:
        release = release_of(version)
        later = (str(fix) for fix in _releases(self.fixed) if release is None or fix > release)
        upgrade_to = next(later, None)
        if upgrade_to and release:
            fix = f"Upgrade to {upgrade_to} or later."
        elif upgrade_to:
            fix = f"It is fixed from {upgrade_to} on. Upgrade if your build is older."
        elif self.commits:
            fix = f"No known release has the fix yet. It is commit {self.commits[0]}."
        else:
            fix = "No fix is known." + (" Add what you saw to its ticket." if self.link else "")
        clears = {
            "restart": "Restarting the scheduler clears it, until the bug strikes again.",
            "itself": "It leaves nothing behind, so no restart is needed.",
            "nothing": "Restarting the scheduler does not help.",
        }[self.cleared_by]
        summary, meanwhile = f"{self.trigger} {self.symptoms}", f"{clears} {self.meanwhile}".strip()
        return Advice(summary, fix, upgrade_to, meanwhile, self.link)


def _releases(versions: tuple[str, ...]) -> list[ReleaseNumber]:
    return [release for release in map(release_of, versions) if release]
