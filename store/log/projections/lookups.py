"""The small tables that let views sum resources and climb the queue tree with plain joins."""

import msgspec

from hindcast.core.model.books import levels
from hindcast.core.model.resources import MAX_QUANTITY, Amount, Quantities, Units
from hindcast.store.log.database import Database
from hindcast.store.log.database.statements import Statements
from hindcast.store.log.database.text import storable

# Forgetting bounds memory. A forgotten shape that returns only gets a second number.
_MOST_REMEMBERED = 100_000


class Shapes(dict[Amount, int]):
    """Numbers each distinct set of quantities. Index it with a packed amount."""

    def __init__(self, database: Database, units: Units) -> None:
        self._database, self._units = database, units
        self._new: list[tuple[int, Quantities]] = []
        self.reload()

    def reload(self) -> None:
        """Know only the shapes that are in the table."""
        database = self._database
        self.clear()
        latest = database.rows(
            "select shape_id, cast(resources as text) from shapes order by 1 desc limit ?", _MOST_REMEMBERED
        )
        self._ids: dict[tuple[tuple[str, int], ...], int] = {
            tuple(sorted(_decode(database, text).items())): shape_id for shape_id, text in latest
        }
        self._last_id: int = latest[0][0] if latest else 0

    def __missing__(self, amount: Amount) -> int:
        self[amount] = shape_id = self._number(self._units.unpack(amount))
        return shape_id

    def named(self, quantities: Quantities | None) -> int | None:
        """For limits and capacities, where a zero is not the same as no entry."""
        return None if quantities is None else self._number(quantities)

    def _number(self, quantities: Quantities) -> int:
        if (known := self._ids.get(tuple(quantities.items()))) is not None:  # most are in order already
            return known
        items = tuple(sorted((storable(name), amount) for name, amount in quantities.items()))
        if items not in self._ids:
            self._ids[items] = self._last_id = self._last_id + 1
            self._new.append((self._last_id, dict(items)))
        return self._ids[items]

    def write(self, statements: Statements) -> None:
        if not self._new:
            return
        documents = [(shape_id, msgspec.json.encode(shape).decode()) for shape_id, shape in self._new]
        amounts = [
            (shape_id, resource, max(-MAX_QUANTITY, min(amount, MAX_QUANTITY)))
            for shape_id, shape in self._new
            for resource, amount in shape.items()
        ]
        statements.insert("shapes", ("shape_id", "resources"), documents)
        statements.insert("shape_amounts", ("shape_id", "resource", "amount"), amounts)
        self._new = []
        if len(self._ids) > _MOST_REMEMBERED:
            self._ids.clear()
            self.clear()


def _decode(database: Database, text: str) -> Quantities:
    try:
        return msgspec.json.decode(text, type=Quantities)
    except msgspec.DecodeError as error:
        raise database.damaged(
            f"a set of quantities cannot be read ({error}); run `hindcast rebuild`"
        ) from None


class Ancestors:
    """Each queue that an application was ever in, beside itself and every queue above it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._known: set[str] = set()  # some of those that are in the table
        self._noted: dict[str, None] = {}

    def reload(self) -> None:
        self._known.clear()

    def note(self, queue: str) -> None:
        if queue not in self._known:
            self._noted[queue] = None

    def write(self, statements: Statements) -> None:
        if not self._noted:
            return
        rows = [
            (queue, level)
            for queue in dict.fromkeys(map(storable, self._noted))
            if not self._database.scalar("select count(*) from queue_ancestors where queue = ?", queue)
            for level in levels(queue)
        ]
        statements.insert("queue_ancestors", ("queue", "ancestor"), rows)
        self._known.update(self._noted)
        self._noted = {}
        if len(self._known) > _MOST_REMEMBERED:
            self._known.clear()
