"""The shim as its caller sees it: updates and answers go in, and requests and writes come out."""

from collections.abc import Callable, Iterator

from hindcast.core.errors import InputError
from hindcast.core.fold import Touched
from hindcast.core.history import History
from hindcast.core.model.events import Record
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events import requests as r
from hindcast.core.model.events.base import DEFAULT_PARTITION, Request
from hindcast.core.scheduler.driver import Scheduler
from hindcast.core.shim.binding import Binder
from hindcast.core.shim.cache import CONFIG_MAPS, NAMESPACES, ObjectCache, Update
from hindcast.core.shim.configuration import ShimConfig, read_config_maps
from hindcast.core.shim.gangs import Gangs
from hindcast.core.shim.nodes import namespace_requests, node_requests
from hindcast.core.shim.notices import Notices
from hindcast.core.shim.pending_writes import PendingWrites
from hindcast.core.shim.pods import Correction, PodReconciler
from hindcast.core.shim.reminders import Reminders
from hindcast.core.shim.writes import Answer, Bind, CreatePlaceholder, DeleteEndedPod, PodName, Write

_REFUSALS_TO_GIVE_UP = 3  # an API server that has just started refuses everything for a moment


class Shim:
    """It continues the scheduler's history, whatever that holds. Give it a list of every collection first."""

    def __init__(self, scheduler: Scheduler, scheduler_name: str, warn: Callable[[str], None]) -> None:
        self._scheduler, self._warn = scheduler, warn
        self._history: History = scheduler.history
        self._state = state = scheduler.state
        self._cache = cache = ObjectCache(scheduler_name)
        self.writes = PendingWrites()
        self._reminders, self._notices = Reminders(), Notices(self._history, cache)
        self._gangs, self._binder = Gangs(cache, self.writes), Binder(cache, self.writes, self._reminders)
        self._pods = PodReconciler(state, cache, self.writes, self._gangs, self._binder, self._notices)
        self._config: ShimConfig | None = None
        self._sent_queues, self._known_types = state.config, len(state.units.shifts)
        self.config_problem: str | None = None
        self._mark_all_that_the_log_has()
        self._history.listeners.append(self._follow)

    def _mark_all_that_the_log_has(self) -> None:
        stale = self._cache.stale
        stale.pods.update(self._state.cluster.pods)
        if partition := self._state.partitions.get(DEFAULT_PARTITION):
            stale.pods.update(partition.pods, partition.charges)
            stale.apps.update(partition.apps)
            stale.nodes.update(partition.nodes)
            stale.namespaces.update(partition.namespaces)

    @property
    def is_configured(self) -> bool:
        """Without valid queues, from the ConfigMaps or from the log, no quota would hold."""
        return self._config is not None

    def update(self, update: Update) -> None:
        """Give it the ConfigMaps before the pods, whose applications' names they affect."""
        self._cache.apply(update)
        if update.collection is CONFIG_MAPS and self._cache.stale.config:
            self._read_config()
        while self._cache.unreadable:
            self._warn(f"ignoring {self._cache.unreadable.pop()}")

    def _read_config(self) -> None:
        if self._config and not self._config.reloads:
            return
        try:
            self._config, self.config_problem = read_config_maps(self._cache.every(CONFIG_MAPS)), None
        except InputError as error:
            if self._config is None and self._state.config is not None:
                self._config = ShimConfig(self._state.config)
            if str(error) != self.config_problem:
                outcome = (
                    "The queues stay as they were"
                    if self._config
                    else "Nothing is scheduled until it is mended"
                )
                self._warn(f"{str(error).rstrip('.')}. {outcome}.")
            self.config_problem = str(error)
        if self._config:
            self._gangs.config, self._cache.unique_app_ids = self._config, self._config.unique_app_ids

    def answered(self, answer: Answer, now_ns: int) -> None:
        write, attempt = answer.write, self.writes.answered(answer, now_ns)
        if isinstance(write, Bind) and answer.outcome == "done":
            self._notices.tell(
                write.pod, "Normal", "Scheduled", f"Successfully assigned {write.pod} to {write.node}", now_ns
            )
        elif attempt is None:
            return
        elif not isinstance(write, CreatePlaceholder):
            self._binder.answered(answer, attempt.failures, now_ns)
        elif answer.ended_uid:
            self._notices.send(DeleteEndedPod(write.pod._replace(uid=answer.ended_uid), now_ns))
        elif answer.outcome == "refused" and attempt.failures >= _REFUSALS_TO_GIVE_UP:
            self._give_up_gang(write, answer.message, now_ns)

    def _give_up_gang(self, write: CreatePlaceholder, message: str, now_ns: int) -> None:
        if app := self._state.partitions[DEFAULT_PARTITION].apps.get(write.app):
            self._gangs.give_up(app)
            note = f"It runs without a gang, because a placeholder could not be created: {message}"
            for pod in self._cache.in_app.of(write.app).values():
                if not pod.seen.placeholder:
                    return self._notices.warn(pod, "GangScheduling", note, now_ns)

    def schedule(self, tick_ns: Callable[[], int], resumed: bool = False) -> None:
        """Correct the scheduler, and let it decide, until neither has more to say.

        `resumed` says that the cluster has been out of sight, so that nothing is decided before the corrections.
        """
        while True:
            now_ns = tick_ns()
            self._cache.stale.pods.update(self._reminders.take_due(now_ns))
            if resumed or self._cache.stale:
                self._scheduler.submit(now_ns, self._requests(now_ns), resumed=resumed)
            else:
                self._scheduler.advance(now_ns)
            if not self._cache.stale:
                return
            resumed = False

    def take_writes(self, now_ns: int) -> list[Write]:
        """Only when all that has been scheduled is durable."""
        return [*self.writes.take_due(now_ns), *self._notices.take_due(now_ns)]

    def _requests(self, now_ns: int) -> Iterator[Request]:
        self._pods.now_ns = now_ns
        self._pods.rejections.clear()
        while self._cache.stale:
            for correction in self._corrections():
                if isinstance(correction, Request):
                    yield correction
                else:
                    self._history.record(now_ns, correction)
                    self._history.end_step()

    def _corrections(self) -> Iterator[Correction]:
        cache, stale, state = self._cache, self._cache.stale, self._state
        stale.config = False
        if self._config and self._config.queues != self._sent_queues:
            self._sent_queues = self._config.queues
            yield r.Configure(self._sent_queues)
        partition = state.partitions[DEFAULT_PARTITION]
        for name in _taken(stale.namespaces):
            yield from namespace_requests(partition, name, cache.get(NAMESPACES, name))
        for name in _taken(stale.nodes):
            if name not in partition.nodes:
                stale.pods.update(cache.on_node.of(name))
            yield from node_requests(partition, name, cache.nodes.get(name))
        if len(state.units.shifts) > self._known_types:  # a quota, too, may have named one since
            self._known_types = len(state.units.shifts)
            stale.pods.update(cache.pods)
        for name in _taken(stale.apps):
            app = partition.apps.get(name)
            # An application that never ran and has lost its pods would stay for ever, and might hold a slot.
            is_left = app and app.state in ("New", "Accepted") and not (app.pods or cache.in_app.of(name))
            if is_left or (app and self._gangs.must_begin_again(app)):
                yield r.RemoveApp(name)
            self._gangs.review(name, partition.apps.get(name))
        for key in sorted(_taken(stale.pods), key=self._turn_of):
            stale.pods.discard(key)
            yield from self._pods.corrections(key)

    def _turn_of(self, key: str) -> tuple[int, int]:
        """What has gone, then what runs, then what waits; placeholders last, since they need their gang."""
        pod = self._cache.pods.get(key)
        if pod is None:
            return 0, 0
        return 3 if pod.seen.placeholder else 1 if pod.seen.node else 2, pod.arrival

    def _follow(self, records: list[Record], touched: Touched) -> None:
        stale = self._cache.stale
        for record in records:
            event = record.event
            if isinstance(
                event, d.Allocated | d.Releasing | d.Released | d.AskRemoved | d.RolledBack | d.SwapCancelled
            ):
                stale.pods.add(event.key)
                stale.apps.add(event.app)
                if isinstance(event, d.Releasing) and event.reason == "PREEMPTED_BY_SCHEDULER":
                    self._tell_victim(event, record.at_ns)
            elif isinstance(event, d.SwapStarted):
                stale.pods.add(event.placeholder)
            elif isinstance(event, d.AppStateChanged | d.AppRemoved):
                stale.apps.add(event.app)
                if isinstance(event, d.AppStateChanged) and event.state == "Rejected":
                    self._pods.rejections[event.app] = event.reason or ""

    def _tell_victim(self, event: d.Releasing, now_ns: int) -> None:
        if victim := self._cache.pods.get(event.key):
            winner = self._cache.pods.get(event.for_key or "")
            why = (
                f"to make room for {PodName.of(winner.object.metadata)}"
                if winner
                else "because its queue's quota was lowered"
            )
            self._notices.tell(
                PodName.of(victim.object.metadata), "Normal", "Preempted", f"Preempted {why}.", now_ns
            )


def _taken(names: set[str]) -> list[str]:
    taken = sorted(names)
    names.clear()
    return taken
