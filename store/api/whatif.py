"""A log's workload under other queue configurations, on other nodes, or at another load."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from hindcast.core.config import parse_config
from hindcast.core.errors import InputError
from hindcast.core.replay.derivation.queue_files import as_placed
from hindcast.core.text.wording import plural
from hindcast.core.whatif.experiments import Experiment, rerun
from hindcast.core.whatif.measures import Fidelity, Forecast, Run
from hindcast.core.whatif.nodes import node_counts
from hindcast.core.whatif.ranges import with_ranges
from hindcast.core.whatif.variants import Variant, with_load, with_nodes
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.execution.workers import Executor, open_executor
from hindcast.store.files.inputs import read_config
from hindcast.store.files.outputs import require_writable, write_bytes
from hindcast.store.files.reading import FilePath, display_name, one_or_more
from hindcast.store.forensics.recorded_work import RecordedWork
from hindcast.store.log.reader import At, LogOrLocation, open_log
from hindcast.store.log.recorder import Recorder
from hindcast.store.report.forecast import forecast_page

_MOST_REPEATS = 1000
_MOST_NAMED = 10
_LONGEST_FILE_NAME = 100

_Result = tuple[Run, Fidelity]


def whatif(
    log: LogOrLocation,
    configs: FilePath | Iterable[FilePath] = (),
    *,
    nodes: str | Iterable[str] = (),
    load: str | Iterable[str] = (),
    repeats: int = 5,
    start: At | None = None,
    save: FilePath | None = None,
    out: FilePath | None = None,
    workers: int | None = None,
    dask: str | None = None,
    progress: Progress = silent,
) -> Forecast:
    """Re-run the log's workload unchanged, and once for each of `configs`, `nodes` and `load`.

    The last two are written as `80%`. Each change takes effect after `start`. `save` is a folder for
    the runs' logs, and `out` a web page.
    """
    variants = [
        Variant("unchanged"),
        *(Variant(display_name(path), read_config(path)) for path in one_or_more(configs)),
        *map(with_nodes, _listed(nodes)),
        *map(with_load, _listed(load)),
    ]
    if not variants[1:]:
        raise InputError("give at least one --config, --nodes or --load to compare with the log as it is")
    if not 1 <= repeats <= _MOST_REPEATS:
        raise InputError(f"--repeats must be from 1 to {_MOST_REPEATS:,}, not {repeats}")
    if out is not None:
        require_writable(out, "web page")
    files = [] if save is None else _log_files(Path(save), variants)
    with open_executor(workers, dask) as execute:
        with open_log(log) as opened:
            work, name = RecordedWork(opened, start, progress), opened.name
        missing = [_missing_queues(work, variant) for variant in variants]
        sizes = [_cluster_size(work, variant) for variant in variants if variant.node_share != 1]
        if not work.can_be_placed_anew:
            variants = [
                each if each.config is None else replace(each, config=as_placed(each.config))
                for each in variants
            ]
        experiments = [
            Experiment(work.workload, each, repeat) for repeat in range(repeats) for each in variants
        ]
        results: list[_Result] = []
        progress("Re-running", 0, len(experiments))
        for result in _run_all(execute, experiments, files):
            results.append(result)
            progress("Re-running", len(results), len(experiments))
    by_variant = [[run for run, _ in results[n :: len(variants)]] for n in range(len(variants))]
    ranged = with_ranges(by_variant, [each.load for each in variants], work.run if work.imported else None)
    runs = [replace(run, missing_queues=queues) for run, queues in zip(ranged, missing, strict=True)]
    assumptions = [*_fate_of_missing_queues(runs), *sizes, *work.assumptions]
    forecast = Forecast(
        runs, work.run, results[0][1], work.imported, work.workload.start.idx, assumptions, repeats
    )
    if out is not None:
        write_bytes(out, forecast_page(forecast, name).encode())
    return forecast


def _listed(values: str | Iterable[str]) -> list[str]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def _run_all(
    execute: Executor, experiments: Sequence[Experiment], files: Sequence[Path]
) -> Iterator[_Result]:
    """The first few are saved to `files`. They run in this process, since a worker may be on another machine."""
    others = execute(rerun, experiments[len(files) :]) if experiments[len(files) :] else ()
    for experiment, file in zip(experiments, files, strict=False):
        with Recorder(file) as recorder:
            run, fidelity = rerun(experiment, recorder.history)
        yield replace(run, log=display_name(file)), fidelity
    yield from others


def _log_files(folder: Path, variants: Sequence[Variant]) -> list[Path]:
    """One for each variant, and none that exists."""
    stems: list[str] = []
    for variant in variants:
        name = Path(variant.name).stem if variant.config is not None else variant.name
        stem = re.sub(r"[^\w.]+", "-", name.lower()).strip("-.")[:_LONGEST_FILE_NAME] or "run"
        while stem in stems:
            stem += f"-{len(stems)}"
        stems.append(stem)
    files = [folder / f"{stem}.db" for stem in stems]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"--save {display_name(folder)}: cannot be made a folder: {error.strerror}."
        ) from error
    if taken := next((file for file in files if file.exists()), None):
        raise InputError(f"{display_name(taken)}: exists; remove it, or give --save another folder.")
    return files


def _cluster_size(work: RecordedWork, variant: Variant) -> str:
    counts = node_counts(work.workload, variant, repeat=0)
    recorded = plural(len(counts), "such node" if variant.node_label else "node")
    return f"The log's {recorded} became {sum(counts.values()):,} in the run with {variant.name}."


def _missing_queues(work: RecordedWork, variant: Variant) -> list[str]:
    """Work whose partition is missing would only vanish, and a misspelt queue would only seem idle."""
    if variant.config is None:
        return []
    config = parse_config(variant.config)
    if absent := sorted({partition for partition, _ in work.workload.recorded} - config.keys()):
        raise InputError(f"{variant.name}: has no partition {absent[0]!r}, which the log's pods run in")
    used = {(pod.partition, pod.queue) for pod in work.workload.recorded.values()}
    return sorted({q for partition, q in used if q.startswith("root.") and q not in config[partition].queues})


def _fate_of_missing_queues(runs: Sequence[Run]) -> Iterator[str]:
    for run in runs:
        rejected = {row.queue for row in run.queues if row.rejections and not row.pods}
        created = {row.queue for row in run.queues if row.pods}
        by_fate: dict[str, list[str]] = {}
        for queue in run.missing_queues:
            if queue in created:
                fate = "were created on demand"
            else:
                fate = "had their applications " + ("rejected" if queue in rejected else "placed elsewhere")
            by_fate.setdefault(fate, []).append(queue)
        for fate, queues in by_fate.items():
            more = f" and {len(queues) - _MOST_NAMED:,} more" if queues[_MOST_NAMED:] else ""
            yield f"Queues that {run.config} lacks {fate}: {', '.join(queues[:_MOST_NAMED])}{more}."
