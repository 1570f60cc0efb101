"""Wait lists: where an ask that cannot go on waits, at no cost, until its blocker may have gone.

All asks with the same blocker share one list. The list wakes when something that it watches changes and
its condition no longer holds. It goes back to sleep as soon as one of its asks fails for the same reason
again. So one freed node costs a few visits, however many asks are waiting.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from hindcast.core.model.books import Book
from hindcast.core.model.resources import Amount, Units

MANY_LISTS = 16  # from this many on, asks of similar sizes share one


class Signal(Enum):
    NODE_GAINED = auto()  # some open node has more to offer
    NODE_CHANGED = auto()
    CAPACITY = auto()  # the cluster's size has changed
    RELABELLED = auto()  # labels or taints have changed, or the census has dropped its tallies
    NEIGHBOURS = auto()  # some tally has changed
    CYCLE = auto()  # a cycle begins


def _cannot_tell() -> bool:
    return False


class WaitCondition(NamedTuple):
    """Asks whose conditions have equal `name`s must fail together, for as long as `holds` is true."""

    name: Hashable
    watch: tuple[object, ...] = ()  # signals, nodes, tallies, and books (which count when they fall)
    holds: Callable[[], bool] = _cannot_tell


@dataclass(slots=True, eq=False)
class WaitList:
    """The asks themselves stay in `SortedAsks`, filed under their list."""

    condition: WaitCondition
    users: int = 0  # in how many leaf queues and passes it has asks


class WaitLists:
    def __init__(self, units: Units) -> None:
        self._units = units
        self.ready = WaitList(WaitCondition("ready"))  # of the asks yet to be tried; it never sleeps
        self.awake: set[WaitList] = {self.ready}
        self.watchers: dict[object, set[WaitList]] = {}  # sleeping lists only
        self._by_name: dict[Hashable, WaitList] = {}
        self._levels: dict[Book, Amount] = {}  # of each watched book, when last seen

    @property
    def are_many(self) -> bool:
        return len(self._by_name) >= MANY_LISTS

    def put_to_sleep(self, condition: WaitCondition) -> WaitList:
        wait_list = self._by_name.get(condition.name)
        if wait_list is None:
            wait_list = self._by_name[condition.name] = WaitList(condition)
        elif wait_list not in self.awake:
            return wait_list
        self.awake.discard(wait_list)
        wait_list.condition = condition
        for token in condition.watch:
            self.watchers.setdefault(token, set()).add(wait_list)
            if isinstance(token, Book):
                self._levels[token] = token.recorded
        return wait_list

    def recheck_awake(self) -> None:
        """Put back to sleep the lists whose condition holds again, which is cheaper than a visit to each."""
        for wait_list in [each for each in self.awake if each.condition.holds()]:
            self.put_to_sleep(wait_list.condition)

    def leave(self, wait_list: WaitList) -> None:
        wait_list.users -= 1
        if not wait_list.users and wait_list is not self.ready:
            self._unwatch(wait_list)
            self.awake.discard(wait_list)
            del self._by_name[wait_list.condition.name]

    def signal(self, token: object) -> None:
        if token in self.watchers:
            for wait_list in [each for each in self.watchers[token] if not each.condition.holds()]:
                self._unwatch(wait_list)
                self.awake.add(wait_list)

    def books_changed(self, books: Iterable[Book]) -> None:
        levels, units = self._levels, self._units
        for book in levels.keys() & books if levels else ():
            if book in levels:
                before, levels[book] = levels[book], book.recorded
                if not units.fits(before, book.recorded, units.signs):
                    self.signal(book)

    def _unwatch(self, wait_list: WaitList) -> None:
        for token in wait_list.condition.watch:
            if (others := self.watchers.get(token)) is not None:
                others.discard(wait_list)
                if not others:
                    del self.watchers[token]
                    if isinstance(token, Book):
                        del self._levels[token]
