"""A YARN ResourceManager's log, Hadoop 2 and 3, as source events.

A container is an allocation, and its ID names its application. Hadoop 2.8 and earlier log the node's
side of a placement and of a release. From 2.9 on the release is at DEBUG, and with the FairScheduler
so is the placement.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, tzinfo
from typing import NamedTuple

from hindcast.core.importers.source_events import (
    NODE_BOOK,
    STOPPED,
    TIMEOUT,
    Place,
    SawAlive,
    SawAppAdded,
    SawAppRemoved,
    SawAppState,
    SawAsk,
    SawAskRemoved,
    SawLost,
    SawNodeAdded,
    SawNodeRemoved,
    SawNodeResized,
    SawNote,
    SawReporting,
    SawReserved,
    SawStart,
    SawUnreserved,
    SourceEvent,
    Tally,
)
from hindcast.core.importers.yarn.container_events import (
    NodeTotals,
    SawContainerEnded,
    SawContainerFreed,
    SawContainerGranted,
    SawContainerPlaced,
    SawContainerResized,
)
from hindcast.core.importers.yarn.layouts import LINE, line_time
from hindcast.core.model.events.notes import Topic
from hindcast.core.model.events.observations import YARN_SOURCE
from hindcast.core.model.resources import MAX_QUANTITY, Quantities
from hindcast.core.model.state import FINISHED
from hindcast.core.text.input_limits import MIB


class _Line(NamedTuple):
    """A line that matched a message's pattern, with what the usual groups hold."""

    at: Place
    found: re.Match[str]
    key: str
    app: str
    node: str
    size: Quantities | None


Handler = Callable[["YarnParser", _Line], Iterator[SourceEvent]]

_CONTAINER = r"(?P<key>container_(?:e\d+_)?(?P<app>\d+_\d+)_\d+_\d+)"
_APP = r"application_(?P<app>\d+_\d+)"
_APP_NUMBER = re.compile(r"_\d{13}_\d{4}")
_HOST = r"host: (?P<node>\S+) #"
_NODE_TOTALS = (
    rf"{_CONTAINER} of capacity <(?P<size>[^>]*)> on host (?P<node>\S+), "
    r"which (?:currently )?has (?P<count>-?\d{1,9}) containers, <(?P<used>[^>]*)> used"
    r" and <(?P<available>[^>]*)> available"
)
_VERSION = re.compile(r"STARTUP_MSG: +version = ((\d{1,4})\.(\d{1,4})\S*)")
_FRAGMENT = re.compile(r"(?:^|[\s.])(?:INFO|RMContainerImpl:|SchedulerNode:) |^\?$")
_APP_STATES = {
    "ACCEPTED": "Accepted",
    "RUNNING": "Running",
    "FINISHED": "Completed",
    "FAILED": "Failed",
    "KILLED": "Failed",
}
_ENDINGS = {"COMPLETED": STOPPED, "RELEASED": STOPPED, "KILLED": STOPPED, "EXPIRED": TIMEOUT}
_ENDED = "|".join(_ENDINGS)
_UNITS = {"memory": ("memory", MIB), "vCores": ("vcore", 1000)}
_MESSAGES: dict[str, list[tuple[re.Pattern[str], Handler]]] = {}  # by their first letters
_INITIALS = 5


def _message(pattern: str, initials: str = "") -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        _MESSAGES.setdefault((initials or pattern)[:_INITIALS], []).append((re.compile(pattern), handler))
        return handler

    return register


def _quantities(text: str) -> Quantities:
    """Read `memory:1024, vCores:1, yarn.io/gpu: 2` into bytes, thousandths of a core and counts."""
    size = {}
    for part in text.split(","):
        written, _, digits = part.strip().rpartition(":")
        if written.startswith("max ") or "." in digits:
            continue  # EMR adds the node's limits, and MapR fractions of a disk
        name, unit = _UNITS.get(written, (written, 1))
        size[name] = int(digits.strip().rstrip("kKMGTPi")) * unit
        if abs(size[name]) > MAX_QUANTITY:
            raise ValueError(text)
    return {name: amount for name, amount in size.items() if amount}


class YarnParser:
    """Reads one ResourceManager's log, which may come in several files."""

    def __init__(self, zone: tzinfo = UTC) -> None:
        self._zone = zone
        self._starting: Place | None = None  # held back until the banner has given the version
        self._fresh = False  # the process has started and has not been active yet
        self._logs_releases: bool | None = None  # None until the source has named itself
        self._capacities: dict[str, Quantities] = {}
        self._unsized: set[str] = set()  # nodes added before their registration was logged
        self._reservations: dict[str, _Line] = {}  # by node
        self._version = ""
        self._logs_placements = False
        # A search for one node finds no transitions, and one for an application no line without its ID.
        self._has_transitions = self._has_general_lines = False
        self._at_info = True  # the current line's level; DEBUG may be switched off again at any time
        self._damaged: SawAlive | None = None  # no hole if the log ends there
        self._granted: set[str] = set()  # live containers whose application was seen to get them
        self._holdings: dict[str, set[str]] = {}  # containers, by application
        self._outcomes: dict[str, str] = {}  # of applications that have ended, but hold containers
        self._parents: tuple[str, list[str]] = "", []  # the latest application's, innermost first

    def read(self, path: str, lines: Iterable[tuple[int, str]], tally: Tally) -> Iterator[SourceEvent]:
        quiet: tuple[int, str] | None = None
        first = True
        for number, line in lines:
            parts = LINE.match(line)
            if self._starting and (parts or _VERSION.match(line)):
                yield from self._started(self._starting, _VERSION.match(line))
            if parts is None:
                if _FRAGMENT.search(line):
                    tally.not_understood += 1
                else:
                    tally.ignored += 1  # stack traces, banners and the other lines of long messages
                continue
            if self._logs_releases is None and (at_ns := line_time(line, self._zone)):
                yield from self._report((at_ns, f"{path}:{number}", ""), False)
            self._has_general_lines = self._has_general_lines or not _APP_NUMBER.search(line)
            try:
                seen = self._events(parts, f"{path}:{number}")
            except ValueError:
                tally.not_understood += 1
                self._damaged = next(self._alive(path, number, line), self._damaged)
                continue
            if damaged := self._damaged:
                self._damaged = None
                yield damaged
                yield SawLost(*damaged.place, f"{damaged.origin} is damaged")
            if seen is None:
                tally.ignored += 1
                quiet = number, line
                if first:
                    yield from self._alive(path, *quiet)
            else:
                tally.used += 1
                if quiet and self._starting:
                    for last in self._alive(path, *quiet):
                        yield SawNote(
                            *last.place, "", topic=Topic.STOPPED, says="the last line before a restart"
                        )
                quiet = None
                yield from seen
            first = False
        if quiet:
            yield from self._alive(path, *quiet)

    def _alive(self, path: str, number: int, line: str) -> Iterator[SawAlive]:
        if at_ns := line_time(line, self._zone):
            yield SawAlive(at_ns, f"{path}:{number}", "")

    def _events(self, parts: re.Match[str], origin: str) -> list[SourceEvent] | None:
        message, self._at_info = parts["message"], parts["level"] == "INFO"
        for pattern, handler in _MESSAGES.get(message[:_INITIALS], ()):
            if found := pattern.match(message):
                if (at_ns := line_time(parts.string, self._zone)) is None:
                    raise ValueError(parts[1])
                named = found.groupdict()
                line = _Line(
                    (at_ns, origin, parts.string),
                    found,
                    key=named.get("key") or "",
                    app=f"application_{named['app']}" if "app" in named else "",
                    node=named.get("node", ""),
                    size=_quantities(named["size"]) if named.get("size") else None,
                )
                return list(handler(self, line))
        if message.startswith(("Assigned container container_", "Released container container_")):
            raise ValueError(message)
        return None

    def _started(self, at: Place, version: re.Match[str] | None) -> Iterator[SourceEvent]:
        self._starting = None
        self._capacities, self._unsized, self._reservations = {}, set(), {}
        self._granted, self._holdings, self._outcomes = set(), {}, {}
        yield SawStart(*at, "yarn", f"Hadoop {version[1]}" if version else None)
        if version:
            self._logs_placements &= version[1] == self._version
            self._version = version[1]
            yield from self._report(at, (int(version[2]), int(version[3])) < (2, 9))

    def _report(self, at: Place, logs_releases: bool) -> Iterator[SourceEvent]:
        if logs_releases != self._logs_releases:
            self._logs_releases = logs_releases
            books = (NODE_BOOK,) if logs_releases else ()
            yield SawReporting(at[0], at[1], "", YARN_SOURCE, books)

    @_message("STARTUP_MSG:")
    def _startup(self, line: _Line) -> Iterator[SourceEvent]:
        self._starting, self._fresh = line.at, True
        yield SawAlive(*line.at)

    @_message("Transitioning to active state")
    def _active(self, line: _Line) -> Iterator[SourceEvent]:
        # A ResourceManager that takes over from another begins with empty books too.
        yield from [SawAlive(*line.at)] if self._fresh else self._started(line.at, None)
        self._fresh = False

    @_message(r"NodeManager from node .* capability: <(?P<size>[^>]*)>, assigned nodeId (?P<node>[^\s,]+)")
    def _registered(self, line: _Line) -> Iterator[SourceEvent]:
        self._capacities[line.node] = line.size or {}
        if line.node in self._unsized:
            self._unsized.remove(line.node)
            yield SawNodeResized(*line.at, line.node, line.size)
        else:
            yield SawAlive(*line.at)

    @_message(r"Added node (?P<node>\S+) cluster")
    def _node_added(self, line: _Line) -> Iterator[SourceEvent]:
        if line.node not in self._capacities:
            self._unsized.add(line.node)
        yield SawNodeAdded(*line.at, line.node, self._capacities.get(line.node))

    @_message(r"Removed node (?P<node>\S+) cluster")
    def _node_removed(self, line: _Line) -> Iterator[SourceEvent]:
        yield from self._unreserved(line)
        yield SawNodeRemoved(*line.at, line.node)

    @_message(rf"Application added - appId: {_APP} user: .* leaf-queue of parent: (?P<parent>\S+) #")
    def _parent_named(self, line: _Line) -> Iterator[SourceEvent]:
        if self._parents[0] != line.app:
            self._parents = line.app, []
        self._parents[1].append(line.found["parent"].rpartition(".")[2])
        yield SawAlive(*line.at)

    @_message(rf"Accepted application {_APP} from user: (?P<user>.+?), in queue: (?P<queue>[^\s,]+)")
    def _accepted(self, line: _Line) -> Iterator[SourceEvent]:
        queue = line.found["queue"]
        if self._parents[0] == line.app and not queue.startswith("root."):
            queue = ".".join([*reversed(self._parents[1]), queue])
        yield SawAppAdded(*line.at, line.app, queue, line.found["user"])

    @_message(rf"{_APP} State change from \w+ to (?P<state>{'|'.join(_APP_STATES)})\b")
    def _app_state(self, line: _Line) -> Iterator[SourceEvent]:
        state = _APP_STATES[line.found["state"]]
        if state in FINISHED and self._holdings.get(line.app):
            # The scheduler hears of it through a queue, and frees the containers only then.
            self._outcomes[line.app] = state
            yield SawAlive(*line.at)
        else:
            yield SawAppState(*line.at, line.app, state)

    @_message(rf"Application removed - appId: {_APP} user: .* leaf-queue of parent: root #")
    def _app_removed(self, line: _Line) -> Iterator[SourceEvent]:
        if outcome := self._outcomes.pop(line.app, ""):
            yield SawAppState(*line.at, line.app, outcome)  # it stays, with what it should not hold
        else:
            yield from self._app_expired(line)

    @_message(rf"Application should be expired.* Removing app {_APP} from memory")
    def _app_expired(self, line: _Line) -> Iterator[SourceEvent]:
        self._holdings.pop(line.app, None)
        self._outcomes.pop(line.app, None)
        yield SawAppRemoved(*line.at, line.app)

    @_message(rf"{_CONTAINER} Container Transitioned from (?:NEW|RESERVED) to (?:ALLOCATED|RUNNING)", "conta")
    def _container_moved(self, line: _Line) -> Iterator[SourceEvent]:
        self._granted.add(line.key)
        self._has_transitions = True
        yield SawAlive(*line.at)

    @_message(
        rf"USER=.*OPERATION=AM Allocated Container\s.*CONTAINERID={_CONTAINER}\s+RESOURCE=<(?P<size>[^>]*)>"
    )
    def _container_granted(self, line: _Line) -> Iterator[SourceEvent]:
        self._holdings.setdefault(line.app, set()).add(line.key)
        yield SawContainerGranted(
            *line.at, line.key, line.app, size=line.size, node_will_say=self._logs_placements
        )

    @_message(f"Assigned container {_NODE_TOTALS}")
    def _assigned(self, line: _Line) -> Iterator[SourceEvent]:
        if line.node in self._reservations and self._reservations[line.node].key == line.key:
            yield from self._unreserved(line)
        self._logs_placements = self._at_info
        self._holdings.setdefault(line.app, set()).add(line.key)
        granted, totals = line.key in self._granted, self._totals(line)
        yield SawContainerPlaced(
            *line.at, line.key, line.app, line.node, size=line.size, totals=totals, granted=granted
        )

    @_message(f"Increased container {_NODE_TOTALS}")
    @_message(f"Decreased container {_NODE_TOTALS}")
    def _resized(self, line: _Line) -> Iterator[SourceEvent]:
        sign = 1 if line.found[0].startswith("Increased") else -1
        change = {name: sign * amount for name, amount in (line.size or {}).items()}
        yield SawContainerResized(
            *line.at, line.key, line.app, line.node, size=change, totals=self._totals(line)
        )

    @_message(f"Released container {_NODE_TOTALS}")
    def _released(self, line: _Line) -> Iterator[SourceEvent]:
        yield from self._report(line.at, self._at_info)
        yield SawContainerFreed(
            *line.at, line.key, line.app, line.node, size=line.size, totals=self._totals(line)
        )
        yield from self._let_go(line)

    @_message(rf"{_CONTAINER} Container Transitioned from (?P<from>\w+) to (?P<to>{_ENDED})", "conta")
    def _container_ended(self, line: _Line) -> Iterator[SourceEvent]:
        if line.found["from"] == "RESERVED":
            for node in [node for node, held in self._reservations.items() if held.key == line.key]:
                yield from self._unreserved(line._replace(node=node))
        else:
            yield SawContainerEnded(*line.at, line.key, line.app, termination=_ENDINGS[line.found["to"]])
            yield from self._let_go(line)

    @_message(rf"Invalid event (?:FINISHED|RELEASED|KILL) on container {_CONTAINER}")
    def _container_dropped(self, line: _Line) -> Iterator[SourceEvent]:
        # Its state does not change, but the scheduler frees it all the same.
        yield SawContainerEnded(*line.at, line.key, line.app, termination=STOPPED)
        yield from self._let_go(line)

    def _totals(self, line: _Line) -> NodeTotals:
        used, available = _quantities(line.found["used"]), _quantities(line.found["available"])
        return NodeTotals(
            int(line.found["count"]), used, available, self._has_transitions and self._has_general_lines
        )

    def _let_go(self, line: _Line) -> Iterator[SourceEvent]:
        self._granted.discard(line.key)
        held = self._holdings.get(line.app, set())
        held.discard(line.key)
        if not held:
            self._holdings.pop(line.app, None)
            if outcome := self._outcomes.pop(line.app, ""):
                yield SawAppState(*line.at, line.app, outcome)

    @_message(
        rf"Reserved container[= ]{_CONTAINER},? on node[= ]{_HOST}(?:.* with resource=<(?P<size>[^>]*)>)?"
    )
    @_message(rf"Application .* reserved container {_CONTAINER} on node {_HOST}")
    def _reserved(self, line: _Line) -> Iterator[SourceEvent]:
        held = self._reservations.get(line.node)
        if held is None or held.key != line.key:
            yield from self._unreserved(line)
            self._reservations[line.node] = line
            # Requests are not logged, so the reserved container stands in for the one it is for.
            yield SawAsk(*line.at, line.key, line.app, line.node, line.size)
            yield SawReserved(*line.at, line.key, line.app, line.node)

    @_message(rf"Application \S+ unreserved +on node {_HOST}")
    def _unreserved(self, line: _Line) -> Iterator[SourceEvent]:
        if held := self._reservations.pop(line.node, None):
            yield SawUnreserved(*line.at, held.key, held.app, line.node)
            yield SawAskRemoved(*line.at, held.key, held.app, line.node, STOPPED)
