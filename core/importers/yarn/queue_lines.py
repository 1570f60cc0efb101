"""Lines in which the CapacityScheduler's queues print their totals. The FairScheduler's print none.

A parent prints its own with each placement. A leaf's are printed by its parent up to Hadoop 2.8, and
later only when an application is moved.
"""

from collections.abc import Iterator

from hindcast.core.importers.source_events import SourceEvent
from hindcast.core.importers.yarn.messages import SIZE, ManagerMemory, MatchedLine, reads
from hindcast.core.importers.yarn.source_events import SawQueueTotal

_PARENT_TOTAL = rf" queue=(?P<queue>\S+) usedCapacity=\S+ absoluteUsedCapacity=\S+ used={SIZE}"


def queue_total(manager: ManagerMemory, line: MatchedLine) -> SawQueueTotal:
    comparable = manager.habits.is_whole and not (manager.counts_more or manager.unsized_containers)
    return SawQueueTotal(*line.at, line.found["queue"], line.size or {}, comparable)


@reads(f"assignedContainer{_PARENT_TOTAL}")
@reads(f"completedContainer{_PARENT_TOTAL}")
@reads(rf"Re-sorting (?:assigned|completed) queue: (?P<queue>\S+) stats: .*? usedResources={SIZE}")
def _total(manager: ManagerMemory, line: MatchedLine) -> Iterator[SourceEvent]:
    if not manager.is_moving(line):
        yield queue_total(manager, line)


@reads(rf"movedContainer .*queueMove(?:In|Out)=(?P<queue>[^\s:]+).* used={SIZE}")
def _total_in_move(manager: ManagerMemory, line: MatchedLine) -> None:
    """Containers move one at a time, so only each queue's last total can be judged."""
    manager.totals_in_move[line.found["queue"]] = line


@reads(r"assignedContainer application attempt=.* requestedPartition=(?!null\b)\S")
@reads(r"REPLACE labels on nodes")
@reads(r"Add labels: \[[^\]]")
@reads(r"Resource (?:increase|decrease) requests")
@reads(r"Promotion Update requests")
@reads(r"Demotion Update requests")
def _counts_more(manager: ManagerMemory, line: MatchedLine) -> None:
    """A printed total leaves out labelled nodes, and follows changes of size that have no line."""
    manager.counts_more = True
