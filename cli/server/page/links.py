"""The page's URLs. They are relative, so the page also works under a proxy's prefix."""

from collections.abc import Mapping
from urllib.parse import urlencode

from hindcast.core.model.events.base import DEFAULT_PARTITION
from hindcast.store.log.database.text import storable

SHARED = ("at", "from", "to", "resource", "follow")  # these go along from one view to the next
_OF_ONE_MOMENT = ("before", "after", "follow")  # these are dropped when the cursor moves


class Links:
    def __init__(self, view: str, parameters: Mapping[str, str], first_idx: int) -> None:
        self._view, self._first_idx = view, first_idx
        self._parameters = {name: value for name, value in parameters.items() if value and name != "end"}

    def __call__(self, view: str, **parameters: object) -> str:
        """Another view, at the same cursor."""
        return _url(view, self.shared() | parameters)

    def here(self, **changes: object) -> str:
        """This view, with some parameters changed. None removes one."""
        return _url(self._view, self._parameters | changes)

    def at(self, idx: int | None) -> str:
        """This view at another event, or at the log's end, wherever that will be."""
        return self.here(**dict.fromkeys(_OF_ONE_MOMENT), at=idx)

    def reaches(self, idx: int) -> bool:
        return idx >= self._first_idx

    def shared(self) -> dict[str, object]:
        return {name: self._parameters[name] for name in SHARED if name in self._parameters}

    def subject(self) -> str:
        """What the view is about, wherever the cursor is."""
        return self.here(**dict.fromkeys(SHARED))

    def kept_by_a_move(self) -> dict[str, object]:
        return {name: v for name, v in self._parameters.items() if name not in ("at", *_OF_ONE_MOMENT)}


def _url(view: str, parameters: Mapping[str, object]) -> str:
    given = {
        name: storable(value)
        for name, value in parameters.items()
        if value not in (None, "") and (name, value) != ("partition", DEFAULT_PARTITION)
    }
    return f"./{view}?{urlencode(given, safe=':/')}" if given else f"./{view}"
