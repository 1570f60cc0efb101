"""Prometheus metrics: the service's own, the violations, and YuniKorn's gauges of the state."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hindcast.cli.server.capture_metrics import of_capture
from hindcast.cli.server.followers import Followers
from hindcast.cli.server.replies import position, reply
from hindcast.core.errors import LogError
from hindcast.core.invariants.violations import INVARIANTS, Violation
from hindcast.core.model.state import State
from hindcast.core.yunikorn.rest.queues import maximum
from hindcast.store.service.service import Service
from hindcast.store.sources.capture.status import CaptureStatus

_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
Series = Counter[tuple[str, ...]]


class _Collected(Collector):
    def __init__(self, metrics: Iterable[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> Iterable[Metric]:
        return self._metrics


class Metrics:
    def __init__(self, service: Service, followers: Followers, capture: CaptureStatus | None) -> None:
        self._service, self._followers, self._capture = service, followers, capture
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self.request_seconds = Histogram(
            "hindcast_request_seconds",
            "From a batch's arrival to its answer.",
            buckets=_BUCKETS_S,
            registry=self._registry,
        )

    def text(self, at: str | None) -> bytes:
        metrics = [*self._registry.collect(), *self._of_service()]
        if self._capture is not None and at is None:
            # The writer's own history, since a second one would double the memory of a large cluster.
            with self._capture.present() as history:
                metrics += [*_of_violations(history.violations()), *_of_state(history.state)]
            return generate_latest(_Collected([*metrics, *of_capture(self._capture)]))
        try:
            with self._service.states.at(at) as (cached, _):
                metrics += [*_of_violations(cached.history.violations()), *_of_state(cached.state)]
        except LogError:
            # The service's own figures matter most while the log is out of reach.
            metrics.append(GaugeMetricFamily("hindcast_log_readable", "Whether the log answers.", 0))
        else:
            metrics.append(GaugeMetricFamily("hindcast_log_readable", "Whether the log answers.", 1))
        return generate_latest(_Collected(metrics))

    def _of_service(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("hindcast_followers", "Open event streams.", self._followers.count)
        scheduler = self._service.scheduler
        writer = scheduler or self._capture
        writable = writer is not None and writer.outage is None
        yield GaugeMetricFamily("hindcast_log_writable", "Whether the log is being written.", writable)
        if scheduler is not None:
            counts = scheduler.counts
            yield CounterMetricFamily("hindcast_batches", "Batches of requests applied.", counts.batches)
            yield CounterMetricFamily("hindcast_repeats", "Batches answered by their key.", counts.repeats)
            yield CounterMetricFamily("hindcast_commits", "Transactions committed.", counts.commits)
            yield CounterMetricFamily(
                "hindcast_recoveries", "Times that memory was rebuilt.", counts.failures
            )


def _gauge(name: str, about: str, labels: Sequence[str], series: Mapping[tuple[str, ...], int]) -> Metric:
    gauge = GaugeMetricFamily(name, about, labels=labels)
    for values, amount in series.items():
        gauge.add_metric(values, amount)
    return gauge


def _of_violations(violations: list[Violation]) -> Iterator[Metric]:
    # Zeros, so that an alert sees a series rise rather than appear.
    still_open = Series(
        {(name, certainty): 0 for name in INVARIANTS for certainty in ("proven", "suspected")}
    )
    leaked = Series()
    for violation in violations:
        if violation.healed_idx is None:
            still_open[violation.invariant, violation.certainty] += 1
            if violation.certainty == "proven" and violation.book:
                book = (
                    violation.partition,
                    violation.book,
                    violation.book_owner or "",
                    violation.queue or "",
                )
                leaked.update({(*book, name): n for name, n in (violation.excess or {}).items()})
    yield _gauge("hindcast_open_violations", "Violations not healed.", ("invariant", "certainty"), still_open)
    labels = ("partition", "book", "owner", "queue", "resource")
    yield _gauge("hindcast_leaked", "How far a book is above its recount.", labels, leaked)


def _of_state(state: State) -> Iterator[Metric]:
    resources, applications, nodes, unpack = Series(), Series(), Series(), state.units.unpack
    for partition in state.partitions.values():
        for path, queue in partition.queues.items():
            books = (queue.allocated, queue.pending, queue.preempting)
            figures = {"max": maximum(queue), "guaranteed": queue.spec.guaranteed or {}}
            figures |= {book.book: unpack(book.recorded) for book in books}
            for figure, quantities in figures.items():
                resources.update({(path, figure, name): amount for name, amount in quantities.items()})
        applications.update((app.queue, app.state.lower()) for app in partition.apps.values() if app.queue)
        nodes.update(("active" if node.schedulable else "draining",) for node in partition.nodes.values())
    yield GaugeMetricFamily("hindcast_last_index", "The index of the last event.", state.idx)
    yield _gauge("yunikorn_queue_resource", "A queue's totals.", ("queue", "state", "resource"), resources)
    yield _gauge("yunikorn_queue_app", "A queue's applications.", ("queue", "state"), applications)
    yield _gauge("yunikorn_scheduler_node", "Nodes.", ("state",), nodes)


def scrape(request: Request) -> Response:
    return reply(request.app.state.metrics.text(position(request, "at")), CONTENT_TYPE_PLAIN_0_0_4)


ROUTES = [Route("/metrics", scrape), Route("/ws/v1/metrics", scrape)]
