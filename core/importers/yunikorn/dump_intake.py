"""Taking a state dump into the timeline.

At its stamp, a dump adds what the history lacks. But it is read while scheduling goes on, so it is judged
a settling time later, and only on what nothing touched for that long on either side.

A total that differs from the dump's own lists is proven if a source covers the stamp, or if the previous
dump showed the same. A slot or a node's entry is also proven once its application has been over or empty for
a settling time. A leak that the history has and the dump lacks becomes suspected. If a covered history has
other facts than the dump, they are corrected and a hole is reported; if no source covers the stamp, the
history simply takes the dump's facts.
"""

from functools import partial

from hindcast.core.config import ConfigError, parse_config
from hindcast.core.importers.timeline.disputes import DumpedPods, withdraw
from hindcast.core.importers.timeline.empty_apps import (
    EMPTY_NS,
    suspect_empty_applications,
    suspect_never_asked,
)
from hindcast.core.importers.timeline.feeds import CoverageTracker
from hindcast.core.importers.timeline.memory import NEVER, LogPosition
from hindcast.core.importers.timeline.objects import note_partitions, note_version
from hindcast.core.importers.timeline.pod_check import compare_shim_cache
from hindcast.core.importers.timeline.second_holders import add_second_holder
from hindcast.core.importers.timeline.state import DUMP, SETTLE_NS, ImportState
from hindcast.core.importers.yunikorn.dump_audit import DumpAudit, lists_foreign_pods
from hindcast.core.importers.yunikorn.dump_reconciler import DumpReconciler, nonzero
from hindcast.core.importers.yunikorn.dumps import DumpView, SawDump
from hindcast.core.model.events.observations import Observed


def take_dump(importer: ImportState, coverage: CoverageTracker, seen: SawDump) -> None:
    view = seen.view
    covered = bool(coverage.live)
    if covered and _is_of_next_process(importer, view):
        return
    if covered:
        importer.heard_ns = max(importer.heard_ns, seen.at_ns)
        importer.deadlines.run_until(seen.at_ns)
    else:
        coverage.before_dump(seen, view.started_ns, view.version)
    if view.config and importer.state.config is None and _is_valid(view.config):
        coverage.configure(seen, view.config)
    note_partitions(importer, seen, view.partitions)
    note_version(importer, seen, view.version)
    importer.trust.started_ns = view.started_ns
    _separate_holders(importer, seen)
    busy = importer.recent.names_since(view.stamp_ns) if covered else None
    reconciler = DumpReconciler(importer, seen, busy or set())
    reconciler.describe()
    if not covered:
        reconciler.subtract(refuting=False)
        reconciler.add(overrule=True)
    elif not importer.state.unbroken:
        reconciler.add(overrule=False)
    reconciler.explain_waits()
    importer.deadlines.add(view.read_by_ns + SETTLE_NS, partial(_judge, importer, coverage, seen, covered))


def _is_valid(config: str) -> bool:
    try:
        parse_config(config)
    except ConfigError:
        return False  # a newer version's, perhaps; the dump's queue tree will do
    return True


def _is_of_next_process(importer: ImportState, view: DumpView) -> bool:
    """Whether the scheduler that wrote it started after one that the live sources are still taken for."""
    arrivals = (arrival.at_ns for arrival in importer.trust.whole_nodes.values())
    earliest_ns = min((*arrivals, *(app.added_ns for app in importer.partition.apps.values())), default=NEVER)
    return earliest_ns < view.started_ns - SETTLE_NS


def _separate_holders(importer: ImportState, seen: SawDump) -> None:
    """Give the stand-in key to the second of two applications that hold one key."""
    view, holders = seen.view, importer.second_holders
    first: dict[str, str] = {}
    for app in view.apps.values():
        for key in (held.allocation_key for held in app.allocations or ()):
            if (
                other := first.setdefault(key, app.application_id)
            ) != app.application_id and key not in holders.apps:
                pod = importer.partition.pods.get(key)
                is_first = pod is not None and pod.app.id == app.application_id
                add_second_holder(importer, seen, key, other if is_first else app.application_id)
    if holders.apps:
        groups = [group for app in view.apps.values() for group in (app.allocations, app.requests)]
        for group in (*groups, *(node.allocations for node in view.nodes.values())):
            for held in group or ():
                held.allocation_key = holders.key_in(held.application_id, held.allocation_key)
        view.index_pods()


def _learn_ends(importer: ImportState, view: DumpView) -> None:
    ends = importer.departed.app_ends
    for name in view.finished.keys() - view.apps.keys():
        known, ended_ns = ends.get(name), view.empty_since_ns(name)
        if ended_ns and (known is None or known.at_ns >= view.stamp_ns):
            ends.put(name, LogPosition(known.idx if known else 0, ended_ns))


def _judge(importer: ImportState, coverage: CoverageTracker, seen: SawDump, covered: bool) -> None:
    view = seen.view
    since_ns = view.stamp_ns - SETTLE_NS
    if (busy := importer.recent.names_since(since_ns)) is None:
        return  # too much happened to tell what was left alone
    if covered:
        was_whole = importer.state.unbroken
        reconciler = DumpReconciler(importer, seen, busy)
        reconciler.subtract(refuting=True)
        reconciler.add(overrule=True)
        lost = reconciler.corrections if was_whole else 0
    else:
        busy |= view.changed_since(since_ns)
        lost = 0
    _learn_ends(importer, view)
    audit = DumpAudit(importer, seen, busy, covered)
    lost += audit.refute_orphans()
    if lost and covered:
        reason = f"records were lost: a state dump corrects the history in {lost} places"
        coverage.gap(seen, "hole", reason, since_ns=coverage.first_ns)
        importer.write(seen, Observed(DUMP, lost_after_idx=importer.trust.fresh_idx))
    audit.write()
    importer.trust.dumped_ns = importer.trust.dumped_ns or view.stamp_ns
    memory = importer.part(DumpedPods)
    memory.in_dump = {key: held.allocation_time for key, held in view.allocations.items()}
    if not lists_foreign_pods(importer, view):
        memory.occupied = {name: nonzero(node.occupied) for name, node in view.nodes.items()}
        memory.occupied_ns = view.stamp_ns
    withdraw(importer, seen, "orphan", standing=view.listed)
    withdraw(importer, seen, "unlisted", standing=view.allocations)
    compare_shim_cache(importer, seen, view.pods)
    young = busy | view.changed_since(view.stamp_ns - EMPTY_NS)
    suspect_empty_applications(importer, seen, young)
    suspect_never_asked(importer, seen, sorted(view.apps.keys() - young - view.apps_with_waiting_pods))
