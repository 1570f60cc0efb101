"""The metrics of a running capture: whether it hears each source, and what it has missed."""

from collections.abc import Callable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from hindcast.store.sources.capture.status import CaptureStatus, SourceHealth

_OF_SOURCES: list[
    tuple[type[GaugeMetricFamily | CounterMetricFamily], str, str, Callable[[SourceHealth], float]]
] = [
    (
        GaugeMetricFamily,
        "hindcast_source_last_heard_timestamp_seconds",
        "When the source last answered, if only that nothing had happened; 0 if it never has.",
        lambda source: source.heard_at_s,
    ),
    (
        GaugeMetricFamily,
        "hindcast_source_longest_silence_seconds",
        "How long the source may be silent while all is well.",
        lambda source: source.longest_silence_s,
    ),
    (CounterMetricFamily, "hindcast_source_records", "Records received.", lambda source: source.records),
    (
        CounterMetricFamily,
        "hindcast_source_not_understood",
        "Records that could not be read.",
        lambda source: source.tally.not_understood,
    ),
    (
        CounterMetricFamily,
        "hindcast_source_failures",
        "Requests that failed.",
        lambda source: source.failures,
    ),
]


def of_capture(status: CaptureStatus) -> Iterator[Metric]:
    sources = status.sources.copy()
    for family, name, about, figure in _OF_SOURCES:
        metric = family(name, about, labels=["source"])
        for label, source in sources.items():
            metric.add_metric([label], figure(source))
        yield metric
    gaps = CounterMetricFamily("hindcast_gaps", "Places where records are missing.", labels=["of"])
    for label, count in status.gaps.items():
        gaps.add_metric([label], count)
    yield gaps
    yield CounterMetricFamily("hindcast_scheduler_restarts", "Restarts seen.", status.scheduler_restarts)
