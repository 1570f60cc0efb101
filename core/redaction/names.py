"""The table of stand-in names.

The scheduler breaks ties by name, so stand-ins must sort as the real names do, and none can be chosen
until all names are known. A log is therefore redacted twice. The first time, each method only notes the
name that it is given, and the results are thrown away.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count, product

from hindcast.core.config.names import NAME, QUEUE_NAME, ROOT
from hindcast.core.redaction.vocabulary import KEPT

# Placement rules turn names of these kinds into queues' names.
_PLACED_BY = ("user", "group", "namespace", "tag-value")
_ORDERED = ("queue", "partition", "resource")  # and have kept names to be sorted among
# In prose these are hidden even where they are common words. Earlier kinds win.
_IDENTITIES = ("app", "pod", "node", "user", "group", "queue", "namespace", "pod-name", "task-group")


class Names:
    def __init__(self) -> None:
        self.are_chosen = False
        self._stand_ins: dict[str, dict[str, str]] = defaultdict(dict)  # by kind

    def hide(self, kind: str, real: str) -> str:
        if not real or real in KEPT.get(kind, ()):
            if kind in _ORDERED:
                self._stand_ins[kind][real] = real
            return real
        table = self._stand_ins[kind]
        if real not in table:
            table[real] = f"{kind}-{len(table) + 1}" if self.are_chosen else real
        return table[real]

    def queue(self, path: str) -> str:
        top, *below = path.split(".")
        parts = (self.hide("queue", part) for part in below)
        return ".".join([top if top == ROOT else self.hide("queue", top), *parts])

    def queue_or(self, kind: str, real: str) -> str:
        """What a placement rule reads: a whole path, or a name that may become one part of a path."""
        return self.queue(real) if real.startswith(f"{ROOT}.") else self.hide(kind, real)

    def of_kind(self, kind: str) -> dict[str, str]:
        """Every name of this kind in the log, with its stand-in."""
        return self._stand_ins[kind] | {name: name for name in KEPT.get(kind, ())}

    def identity(self, real: str) -> str | None:
        """The stand-in, if this names an object or a person."""
        return next((found for kind in _IDENTITIES if (found := self._stand_ins[kind].get(real))), None)

    def any_kind(self, real: str) -> str | None:
        return next((table[real] for table in self._stand_ins.values() if real in table), None)

    def choose(self) -> None:
        """End the first reading."""
        met = {kind: set(table) for kind, table in self._stand_ins.items()}
        self._stand_ins = chosen = defaultdict(dict, {kind: _in_order(kind, met[kind]) for kind in met})
        chosen["number"] = _ranked(met.get("number", ()))
        chosen["tag"] = _spelled(met.get("tag", ()), _in_order("tag", set(map(_folded, met.get("tag", ())))))

        parts = _in_order("queue", set(map(_folded, met.get("queue", ()))))
        placed = {real for kind in _PLACED_BY for real in met.get(kind, ()) if _is_queue_name(real)}
        leading = _spelled(
            met.get("queue", set()) | {real for real in placed if _folded(real) in parts}, parts
        )
        chosen["queue"] = {real: _as_valid(real, leading[real]) for real in met.get("queue", ())}
        for kind in _PLACED_BY:
            for real, stand_in in chosen[kind].items():
                if real in placed and real in leading:
                    chosen[kind][real] = leading[real]
                elif kind == "group":  # a user who sends no groups is in the group of that name
                    chosen[kind][real] = chosen["user"].get(real, stand_in)
                else:
                    malformed = kind == "user" and not NAME[kind].fullmatch(real)
                    chosen[kind][real] = "0-" * malformed + _as_valid(real, stand_in)
        self.are_chosen = True


def _folded(real: str) -> str:
    return real.replace(".", "_dot_").lower()


def _is_queue_name(real: str) -> bool:
    return QUEUE_NAME.fullmatch(_folded(real)) is not None


def _as_valid(real: str, stand_in: str) -> str:
    """A name that cannot be a queue's gets a stand-in that cannot either. A user's may end in `$`."""
    return stand_in if _is_queue_name(real) else f"{stand_in}$"


def _in_order(kind: str, names: set[str]) -> dict[str, str]:
    """Stand-ins that sort as the names do, among themselves and among those that are kept."""
    kept = {name for name in names if not name or name in KEPT.get(kind, ())}
    bounds = sorted(kept | ({"@"} if kind == "queue" else set()))  # below it, a queue is no valid user
    chosen, width = {name: name for name in kept}, len(str(len(names - kept)))
    for number, real in enumerate(sorted(names - kept), 1):
        plain, place = f"{kind}-{number:0{width}}", bisect(bounds, real)
        prefixes = ("", "a-", "z-", "0-", f"{bounds[place - 1]}-" if bounds else "")
        fitting = (prefix + plain for prefix in prefixes if bisect(bounds, prefix + plain) == place)
        chosen[real] = next(fitting, plain)
        # Among paths, `team-a` comes before `team.child`, although it comes after `team`.
        stems = (real[:end] for end in range(len(real) - 1, 0, -1) if real[end] < ".")
        if kind == "queue" and (stem := next(filter(chosen.__contains__, stems), None)):
            chosen[real] = f"{chosen[stem]}-{number:0{width}}"
    return chosen


def _spelled(names: Iterable[str], by_folded: dict[str, str]) -> dict[str, str]:
    """Names that differ only in what a placement rule ignores get stand-ins that differ only in case."""
    chosen, unused = {}, dict[str, Iterator[str]]()
    for real in sorted(names):
        plain = by_folded[_folded(real)]
        chosen[real] = plain if real == _folded(real) else next(unused.setdefault(plain, _spellings(plain)))
    return chosen


def _spellings(plain: str) -> Iterator[str]:
    """Every other spelling in order. After those, names that are at least distinct."""
    cases = map("".join, product(*(sorted({letter.upper(), letter}) for letter in plain)))
    yield from (spelling for spelling in cases if spelling != plain)
    yield from (f"{plain}_{number}" for number in count(1))


def _ranked(numbers: Iterable[str]) -> dict[str, str]:
    """Labels can be compared as numbers, so a number stands for its rank. `7` and `07` stay distinct."""
    chosen, rank, zeros, previous = {}, 0, 0, None
    for real in sorted(numbers, key=lambda real: (int(real), real)):
        rank, zeros = (rank, zeros + 1) if int(real) == previous else (rank + 1, 0)
        chosen[real], previous = "0" * zeros + str(rank), int(real)
    return chosen
