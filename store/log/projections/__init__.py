"""Everything that is derived from the events: the tables behind the views, and the snapshots."""

from collections.abc import Iterator

from hindcast.core.fold import Touched
from hindcast.core.history import History
from hindcast.core.model.events import Record
from hindcast.core.model.events.decisions import PartitionRemoved, Started
from hindcast.core.model.events.observations import Covered, Gap, Observed
from hindcast.core.model.events.runs import Acknowledged
from hindcast.core.model.state import State
from hindcast.store.log import snapshots
from hindcast.store.log.database import Database
from hindcast.store.log.database.base import Row
from hindcast.store.log.database.statements import Statements
from hindcast.store.log.log_base import Starts
from hindcast.store.log.projections.books import Books
from hindcast.store.log.projections.facts import Facts
from hindcast.store.log.projections.lookups import Shapes
from hindcast.store.log.projections.violations import Violations

_SWEEPING = frozenset({Covered, Gap, Observed, PartitionRemoved, Started})  # they may change any book


class Projector:
    """Follows a history whose steps so far are in the tables already."""

    def __init__(self, database: Database, history: History) -> None:
        self._database, self._history = database, history
        self._tracker, self._totals = history.checker.tracker, history.checker.totals
        self._shapes = Shapes(database, history.state.units)
        self._facts = Facts(database, history.state, self._shapes)
        self._books = Books(database, history, self._shapes)
        self._violations = Violations(history.checker)
        self._spans = (*self._facts.tables, *self._books.tables)
        self._restarts: list[tuple[int, str | None]] = []
        self._acknowledgements: list[tuple[str, int]] = []
        self._projected_idx = history.state.idx
        self._snapshot_idx = snapshots.latest_idx(database, history.state.idx)

    def project_base(self, starts: Starts) -> None:
        """Begin empty tables with the whole state of the history, which is a pruned log's base."""
        state = self._history.state
        whole = _everything_in(state)
        self._facts.project(state.idx, whole)
        self._books.project_drift(state.idx, whole.books)
        self._books.project_coverage(state.idx)
        self._books.project_observed(state.idx, whole.books)
        for spans in self._spans:
            spans.backdate(starts.get(spans.table, ()))
        self._violations.written_id = 0

    def starts(self, idx: int) -> Iterator[tuple[str, list[Row]]]:
        """The items of `Starts`, a table at a time."""
        return ((spans.table, spans.starts(idx)) for spans in self._spans)

    def prune(self, idx: int, violation_ids: list[int]) -> None:
        """Delete these violations and what had ended by an event, inside the caller's transaction."""
        for spans in self._spans:
            spans.prune(idx)
        self._violations.delete(statements := Statements(), violation_ids)
        for table in ("restart_log", "snapshots"):
            statements.delete(table, f"idx <= {idx}")
        statements.run(self._database)

    def reload_lookups(self) -> None:
        """After unused rows of the small tables were deleted, with nothing waiting to be written."""
        self._facts.reload_lookups()

    def project(self, records: list[Record], touched: Touched) -> None:
        """A history's listener. It only fills buffers."""
        sweeping = False
        for record in records:
            if type(event := record.event) in _SWEEPING:
                sweeping = True
                if type(event) is Started and event.restart:
                    self._restarts.append((record.idx, event.version))
            elif type(event) is Acknowledged:
                self._acknowledgements.append((event.token, record.idx))
        step, self._projected_idx = record.step, record.idx
        if self._tracker.changed:
            self._violations.project(self._tracker.changed)
        if touched.cause is None:
            return
        self._facts.project(step, touched)
        if self._totals.moved:
            self._books.project_drift(step, self._totals.moved)
        if sweeping:
            self._books.project_coverage(step)
        # Otherwise a book stops being observed only when its owner ends.
        if sweeping or (self._books.observed.open and (touched.apps or touched.nodes or touched.queues)):
            self._books.project_observed(step, touched.books)

    def take_statements(self, *, with_snapshot: bool = True) -> Statements:
        """Empty the buffers. The statements must be run, or encoded, before the next step changes their rows."""
        statements = Statements()
        for part in (self._shapes, self._facts, self._books, self._violations):
            part.write(statements)
        statements.insert("restart_log", ("idx", "version"), self._restarts)
        statements.insert("acknowledgement_log", ("token", "idx"), self._acknowledgements)
        self._restarts, self._acknowledgements = [], []
        between_steps = self._history.state.idx == self._projected_idx
        if with_snapshot and between_steps and snapshots.is_due(self._history, self._snapshot_idx):
            snapshots.save(statements, self._history)
            self._snapshot_idx = self._projected_idx
        return statements


def _everything_in(state: State) -> Touched:
    whole = Touched(cluster_pods=list(state.cluster.pods.values()))
    for partition in state.partitions.values():
        whole.nodes += partition.nodes.values()
        whole.queues += partition.queues.values()
        whole.apps += partition.apps.values()
        whole.pods += partition.pods.values()
        whole.charges += partition.charges.values()
        whole.books += partition.books.values()
    whole.entries = [(book, key) for book in whole.books for key in book.entries]
    return whole
