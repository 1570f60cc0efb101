"""Applications that have had nothing to run for a while, and that nothing will end."""

from collections.abc import Container, Iterable

from hindcast.core.importers.source_events import SourceEvent
from hindcast.core.importers.timeline.disputes import dispute
from hindcast.core.importers.timeline.state import ImportState
from hindcast.core.model.events.observations import PodDisputed
from hindcast.core.model.resources import SECOND_NS

EMPTY_NS = 60 * SECOND_NS  # any application is empty for a moment
_GANG_TIMEOUT_NS = 900 * SECOND_NS  # by default. No source shows whether that timer is running


def suspect_empty_applications(importer: ImportState, seen: SourceEvent, busy: Container[str]) -> None:
    """The slot comes back only when the application runs or ends, and without a pod it does neither."""
    recent = importer.recent.names_since(importer.heard_ns - EMPTY_NS)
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
            quiet = importer.recent.names_since(importer.heard_ns - _GANG_TIMEOUT_NS)
            old = importer.heard_ns - app.state_since_ns > _GANG_TIMEOUT_NS
            certain = old and quiet is not None and app.id not in quiet
            older = app.added_ns <= importer.trust.late_ns
            dispute(
                importer,
                seen,
                PodDisputed("", problem, app.id, None, certain, None, "empty-holds-slot", older),
            )


def suspect_never_asked(importer: ImportState, seen: SourceEvent, app_ids: Iterable[str]) -> None:
    """For applications that a state dump shows to have long been New, and for which no pod waits."""
    for app in filter(None, map(importer.partition.apps.get, app_ids)):
        if app.state == "New" and not app.pods:
            problem = f"{app.id} has been New for over a minute, and has no pod"
            older = app.added_ns <= importer.trust.late_ns
            dispute(importer, seen, PodDisputed("", problem, app.id, None, False, None, "never-asked", older))
