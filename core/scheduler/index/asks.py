"""The asks that one pass may try, in the order in which YuniKorn would come to them.

They are kept sorted in groups, one for each leaf queue and wait list. Every queue knows which wait lists
have asks under it, so the search for the first ask goes straight down the tree, past all that are asleep.
"""

from bisect import bisect_left, insort
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter

from hindcast.core.model.state import Pod
from hindcast.core.scheduler.index.queues import QueueEntry
from hindcast.core.scheduler.index.wait_lists import WaitCondition, WaitList, WaitLists
from hindcast.core.scheduler.ordering import Key


@dataclass(slots=True, eq=False)
class AskEntry:
    owner: "SortedAsks"
    pod: Pod
    leaf: QueueEntry
    rank: Key  # within its application
    app_key: Key
    wait_list: WaitList


class SortedAsks:
    def __init__(self, wait_lists: WaitLists) -> None:
        self._wait_lists = wait_lists
        self._groups: dict[QueueEntry, dict[WaitList, list[tuple[Key, Key, AskEntry]]]] = {}  # by leaf
        # For each queue and wait list, the children that have asks on it. A leaf stands for itself.
        self._under: dict[QueueEntry, dict[WaitList, set[QueueEntry]]] = {}

    def first(self, root: QueueEntry) -> AskEntry | None:
        """The first ask whose wait list is awake."""
        under, awake, queue = self._under, self._wait_lists.awake, root
        if not under or under[root].keys().isdisjoint(awake):
            return None
        while queue not in self._groups:
            children = queue.children_in_order()
            child = children[0][1] if children else None
            if child not in under or under[child].keys().isdisjoint(awake):
                child = self._first_awake(queue)
            if child is None:
                return None
            queue = child
        groups = self._groups[queue]
        if len(groups) == 1:
            return next(iter(groups.values()))[0][2]
        return min(groups[wait_list][0] for wait_list in groups.keys() & awake)[2]

    def _first_awake(self, parent: QueueEntry) -> QueueEntry | None:
        """Go down the order for only as long as comparing all that have an ask awake would take."""
        lists = self._under[parent]
        awake = [lists[wait_list] for wait_list in lists.keys() & self._wait_lists.awake]
        for _, child in islice(parent.waiting, sum(map(len, awake))):
            for children in awake:
                if child in children:
                    return child
        places = ((child.key, child) for children in awake for child in children if child.key is not None)
        return min(places, key=itemgetter(0), default=((), None))[1]

    def add(self, pod: Pod, leaf: QueueEntry, app_key: Key, rank: Key) -> AskEntry:
        entry = AskEntry(self, pod, leaf, rank, app_key, self._wait_lists.ready)
        self._join(entry, entry.wait_list, app_key)
        return entry

    def remove(self, entry: AskEntry) -> None:
        self._quit(entry, entry.wait_list, entry.app_key)

    def hand_over(self, entry: AskEntry, pod: Pod, rank: Key) -> bool:
        """Give an entry to a later ask of its application, if that would stand in the same place."""
        group = self._groups[entry.leaf][entry.wait_list]
        row = (entry.app_key, rank, entry)
        if (
            entry.wait_list is not self._wait_lists.ready
            or group[0][2] is not entry
            or (len(group) > 1 and group[1] < row)
        ):
            return False
        entry.pod, entry.rank, group[0] = pod, rank, row
        return True

    def wait(self, entry: AskEntry, condition: WaitCondition) -> None:
        self.move(entry, self._wait_lists.put_to_sleep(condition), entry.app_key)

    def move(self, entry: AskEntry, wait_list: WaitList, app_key: Key) -> None:
        old_list, old_key = entry.wait_list, entry.app_key
        if wait_list is not old_list or app_key != old_key:
            entry.wait_list, entry.app_key = wait_list, app_key
            self._join(entry, wait_list, app_key)  # first, so that a list that it stays on is not dropped
            self._quit(entry, old_list, old_key)

    def _join(self, entry: AskEntry, wait_list: WaitList, app_key: Key) -> None:
        groups = self._groups.setdefault(entry.leaf, {})
        if wait_list in groups:
            return insort(groups[wait_list], (app_key, entry.rank, entry))
        groups[wait_list] = [(app_key, entry.rank, entry)]
        wait_list.users += 1
        child = entry.leaf
        queue: QueueEntry | None = child
        while queue is not None:
            lists = self._under.setdefault(queue, {})
            if wait_list in lists:
                return lists[wait_list].add(child)
            lists[wait_list] = {child}
            child, queue = queue, queue.parent

    def _quit(self, entry: AskEntry, wait_list: WaitList, app_key: Key) -> None:
        groups = self._groups[entry.leaf]
        group = groups[wait_list]
        del group[bisect_left(group, (app_key, entry.rank))]
        if group:
            return
        del groups[wait_list]
        if not groups:
            del self._groups[entry.leaf]
        self._wait_lists.leave(wait_list)
        child = entry.leaf
        queue: QueueEntry | None = child
        while queue is not None:
            lists = self._under[queue]
            lists[wait_list].remove(child)
            if lists[wait_list]:
                return
            del lists[wait_list]
            if not lists:
                del self._under[queue]
            child, queue = queue, queue.parent
