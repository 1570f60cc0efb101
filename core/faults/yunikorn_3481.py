from collections import deque
from collections.abc import Iterator

from hindcast.core.faults.fault import Fault, Window
from hindcast.core.faults.races import Race, RaceFinder
from hindcast.core.model.books import levels
from hindcast.core.model.events import Record
from hindcast.core.model.events.base import Posting
from hindcast.core.model.events.decisions import Allocated, AppRemoved, AskRemoved, ProposalDropped, Released
from hindcast.core.model.events.notes import Topic
from hindcast.core.model.events.observations import Noted, Observed, Posted
from hindcast.core.model.events.requests import Release, RemoveApp
from hindcast.core.model.resources import COUNT, SECOND_NS
from hindcast.core.model.state import Node, Partition, Pod

_COMMIT_NS = SECOND_NS // 100  # unless the process stalls, a commit follows its placement within this
_STALLED_COMMIT_NS = SECOND_NS
_SAME_REQUEST_NS = SECOND_NS // 10  # the records that one request causes lie within this


class OvertakenPlacement(Window):
    description = "an ask or its application went between placement and commit"
    events = (ProposalDropped, AskRemoved, Noted)
    shown_by = "node.allocated"

    def enter(self, partition: Partition, record: Record) -> str | None:
        match record.event:
            case ProposalDropped(key=key) if key not in partition.pods:
                return key
            case AskRemoved(key=key) if key in partition.charges and key in partition.pods:
                return key if partition.pods[key].phase == "pending" else None
            case Noted(topic=Topic.COMMIT_ABANDONED, app=app, node=None):
                return app
        return None


class ReleaseBeforeCommit(RaceFinder):
    """A release that never reaches its node may only have lost a record. It is a race if the scheduler
    warned of one, or if it came so soon after the latest placement that the commit could still be due."""

    events = (Allocated, Released, AppRemoved, Noted, Posted, Observed)

    def __init__(self) -> None:
        self._placed = deque[tuple[str, int]]()  # the keys of recent placements, with their times
        self._released: Record | None = None
        self._warned_ns: dict[tuple[str | None, str | None], int] = {}  # by application and key
        self._missed: dict[str, tuple[Race, str, int]] = {}  # by key, with the application and the time

    def see(self, record: Record) -> Race | None:
        match event := record.event:
            case Allocated(how="scheduled", key=key):
                self._placed.append((key, record.at_ns))
                while record.at_ns - self._placed[0][1] > _STALLED_COMMIT_NS:
                    self._placed.popleft()
            case Released(postings=postings):
                self._released = record
                return self._missed_node(record) if postings is not None and "node" not in postings else None
            case Noted(topic=Topic.RELEASE_BEFORE_COMMIT | Topic.COMMIT_ABANDONED, node=None):
                self._warned_ns[event.app, event.key] = record.at_ns
                for race in self._just_missed(event.app, record.at_ns):
                    race.evident |= event.key in (None, race.key)
            case AppRemoved(app=app):
                for race in self._just_missed(app, record.at_ns):
                    race.request = RemoveApp(app)
            case Posted(postings=made) | Observed(postings=made):
                for posting in (posting for posting in made if posting.scope == "node" and posting.key):
                    if min(posting.amount.values(), default=0) < 0 and posting.key in self._missed:
                        self._missed.pop(posting.key)[0].evident = False  # the node heard after all
                    elif self._released and posting.cause_idx == self._released.idx:
                        return self._missed_node(self._released)
        return None

    def _missed_node(self, record: Record) -> Race | None:
        release, now_ns = record.event, record.at_ns
        if not isinstance(release, Released) or release.reason != "STOPPED_BY_RM":
            return None  # any other reason answers the scheduler, which had therefore committed
        placed_ns = dict(self._placed).get(release.key)
        if placed_ns is None or now_ns - placed_ns > _STALLED_COMMIT_NS:
            return None
        warnings = (self._warned_ns.get((release.app, key)) for key in (release.key, None))
        warned = any(at_ns is not None and now_ns - at_ns <= _SAME_REQUEST_NS for at_ns in warnings)
        prompt = self._placed[-1][0] == release.key and now_ns - placed_ns <= _COMMIT_NS
        race = Race(record.idx, release.key, Release(release.app, release.key), warned or prompt)
        self._missed[release.key] = race, release.app, record.at_ns
        return race

    def _just_missed(self, app: str | None, now_ns: int) -> Iterator[Race]:
        for race, its_app, at_ns in reversed(self._missed.values()):
            if now_ns - at_ns > _SAME_REQUEST_NS:
                return
            if its_app == app:
                yield race


class ReleaseRace(Fault):
    id = "YUNIKORN-3481"
    mechanism = (
        "Placement charges the node, the queues and the application, but records the node on the "
        "allocation only at commit. A release or application removal before then cannot tell which "
        "node to refund."
    )
    harms = ("node.allocated", "queue.allocated")
    window = OvertakenPlacement
    race_finder = ReleaseBeforeCommit

    def left_behind(self, pod: Pod, node: Node) -> tuple[Posting, ...]:
        if not pod.gone or node.gone:
            return ()
        app, size = pod.app, pod.spec.resources
        orphan = Posting("node", node.id, "allocated", size, key=pod.key, app=app.id)
        if app.gone:
            # The removal refunds the queues, and counts down for a commit that never counted up.
            return orphan, Posting("partition", app.partition.name, "allocations", {COUNT: -1})
        return orphan, *(Posting("queue", path, "allocated", size) for path in levels(app.queue))
