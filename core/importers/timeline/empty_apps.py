"""Applications that hold one of a queue's `maxapplications` slots and have nothing to run."""

from collections.abc import Container

from hindcast.core.importers.source_events import SourceEvent
from hindcast.core.importers.timeline.pod_check import dispute
from hindcast.core.importers.timeline.state import ImportState
from hindcast.core.model.events.observations import PodDisputed
from hindcast.core.model.resources import SECOND_NS

_IDLE_NS = 30 * SECOND_NS
_GANG_TIMEOUT_NS = 900 * SECOND_NS  # by default. No source shows whether that timer is running


def suspect_empty_applications(importer: ImportState, seen: SourceEvent, busy: Container[str]) -> None:
    """The slot comes back only when the application runs or ends, and without a pod it does neither."""
    recent = importer.touched_since(importer.heard_ns - _IDLE_NS)
    for app in (
        list(importer.partition.apps.values())
        if recent is not None and not importer.state.cluster_only
        else ()
    ):
        # Without its queue, its arrival was missed, and its state is a guess.
        if app.state != "Accepted" or not app.holds_slot or app.pods or app.spec.queue is None:
            continue
        followed = app.idx > importer.trust.doubtful_idx or bool(importer.trust.dumped_ns)
        if followed and app.id not in busy and app.id not in (recent or ()):
            problem = f"{app.id} is Accepted with no pod, and holds a maxapplications slot in {app.queue}"
            quiet = importer.touched_since(importer.heard_ns - _GANG_TIMEOUT_NS)
            old = importer.heard_ns - app.state_since_ns > _GANG_TIMEOUT_NS
            certain = old and quiet is not None and app.id not in quiet
            older = app.added_ns <= importer.trust.late_ns
            dispute(
                importer,
                seen,
                PodDisputed("", problem, app.id, None, certain, None, "empty-holds-slot", older),
            )
