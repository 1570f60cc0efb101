"""A life story: which events to tell, and each in a few words."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import msgspec

from hindcast.core.explain.answers import Kind
from hindcast.core.explain.lives import Mention
from hindcast.core.explain.phrases import release_reason, spelled
from hindcast.core.forensics.narration import narrate
from hindcast.core.model.config import QueueSpec
from hindcast.core.model.events import Event, encode_event, subjects, type_of
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events.base import Decision
from hindcast.core.model.events.cluster import PodDeleted, PodSeen
from hindcast.core.model.events.observations import Gap, Noted, Posted
from hindcast.core.text.wording import quantities

_UNTOLD = ("app", "node", "key", "partition", "sender")
TOLD_IN_FULL = 30
_AT_EACH_END = {True: 7, False: 4}  # of the object's own events, and of its pods' or applications'


def choose(
    kind: Kind, mentions: Sequence[Mention], blamed: Collection[int]
) -> Iterator[tuple[int, dict[str, int]]]:
    """The events to tell, each with a count of those left out before it."""
    answered = {mention.step for mention in mentions if not mention.is_request}
    worth_telling = [m for m in mentions if m.idx in blamed or not (m.is_request and m.step in answered)]
    kept = {m.idx for m in worth_telling}
    if len(kept) > TOLD_IN_FULL:
        kept = {*sorted(kept.intersection(blamed))[: _AT_EACH_END[True]]}
        for own, count in _AT_EACH_END.items():
            indexes = [m.idx for m in worth_telling if _is_own(kind, m) == own]
            kept.update(indexes[:count], indexes[-count:])
    skipped: Counter[str] = Counter()
    for mention in worth_telling:
        if mention.idx in kept:
            yield mention.idx, dict(skipped.most_common())
            skipped.clear()
        else:
            skipped[mention.type] += 1


def _is_own(kind: Kind, mention: Mention) -> bool:
    if mention.type == "noted":
        return False
    return bool(mention.key) if kind == "pod" else not (mention.app if kind == "queue" else mention.key)


def tell(event: Event, kind: Kind, name: str, blamed: bool) -> str:
    """The subject is named only if it is not the one whose story this is."""
    app, node, key = subjects(event)
    subject: tuple[Kind, str | None] = (
        ("pod", key) if key else ("application", app) if app else ("node", node)
    )
    text = _phrase(event, f" on {node}" if node and (kind, name) != ("node", node) else "")
    if subject[1] and subject != (kind, name):
        owner = f" of {app}" if key and app and kind == "node" else ""
        text = f"{subject[1]}{owner}: {text}"
    if blamed and isinstance(event, Decision) and event.postings is not None:
        text += f" ({narrate({'postings': _body(event)['postings']})})"
    return text


def _phrase(event: Event, on_node: str) -> str:
    match event:
        case d.AskAdded():
            what = "placeholder" if event.placeholder else "arrives placed," if event.recovered else "asks"
            return f"{what} for {quantities(event.resources)}" if event.resources else "asks, size unknown"
        case d.AskRemoved():
            return f"withdrawn before it was placed: {release_reason(event.reason)}"
        case d.Allocated():
            how = {"scheduled": "placed", "recovered": "recovered", "replacement": "replaces its placeholder"}
            return how[event.how] + on_node
        case d.Releasing(reason="TIMEOUT", for_key=str(member)):
            return f"told to go: this placeholder is too small for {member}"
        case d.Releasing():
            for_whom = f", for {event.for_key}" if event.for_key else ""
            return f"told to go: {release_reason(event.reason)}{for_whom}"
        case d.Released():
            return f"released{on_node.replace(' on ', ' from ', 1)}: {release_reason(event.reason)}"
        case d.RolledBack():
            return f"binding failed{on_node}, so it is pending again"
        case d.SwapStarted():
            return f"begins to replace placeholder {event.placeholder}{on_node}"
        case d.Reserved():
            return f"reserves room{on_node}"
        case d.Unreserved():
            return f"loses its reservation{on_node}" + (f": {event.reason}" if event.reason else "")
        case d.PreemptionTried():
            return "preempts" if event.triggered else "tries to preempt, in vain"
        case d.PodChanged(node=str()) if event == d.PodChanged(event.key, event.app, node=event.node):
            return f"turns out to be on {event.node}"
        case d.Proposed():
            return f"a cycle proposes to place it{on_node}"
        case d.ProposalDropped():
            return f"the placement{on_node} is dropped: {event.reason}"
        case d.NodeCharged():
            whose = ", as another scheduler's pod" if event.foreign else ""
            return f"counted as {quantities(event.resources)}{on_node}{whose}"
        case d.AppAdded():
            return (
                "submitted"
                + (f" to {event.queue}" if event.queue else "")
                + (f" by {event.user}" if event.user else "")
            )
        case d.AppStateChanged():
            return f"becomes {event.state}" + (f" ({event.reason})" if event.reason else "")
        case d.SlotTaken():
            return "takes a slot, which counts against maxapplications until it runs"
        case d.AppRemoved() | d.NodeRemoved() | d.QueueRemoved():
            return "removed"
        case d.NodeAdded():
            size = f" with {quantities(event.capacity)}" if event.capacity else ""
            return f"joins{size}{'' if event.schedulable else ', drained'}"
        case d.NodeChanged(capacity=None, attributes=None, schedulable=bool(schedulable)):
            return "schedulable" if schedulable else "drained"
        case d.NodeRemoving():
            return "its removal begins"
        case d.QueueSet():
            return f"{event.state}, {_describe_queue(event.spec)}"
        case d.TimerEnded(fired=True):
            return f"the {event.timer} timer of {event.name} runs out"
        case d.Started():
            return "the scheduler restarts, and forgets everything"
        case PodSeen():
            return f"Kubernetes: {_news(event, on_node)}"
        case PodDeleted():
            return "Kubernetes: deleted"
        case Gap():
            return f"records are missing: {event.reason}"
        case Noted():
            return f"noted, {event.topic}: {' '.join(event.text.split())}"
    untold = (*_UNTOLD, "postings") if isinstance(event, Decision) else _UNTOLD
    details = narrate({field: value for field, value in _body(event).items() if field not in untold})
    if isinstance(event, Posted):
        return details
    verb = "updated" if type_of(event).endswith("_changed") else type_of(event).replace("_", " ")
    return ": ".join(filter(None, (f"request ({verb})" if event.kind == "request" else verb, details)))


def _news(seen: PodSeen, on_node: str) -> str:
    news = (
        seen.pod and f"exists as {seen.namespace}/{seen.pod}",
        seen.node and f"bound{on_node.replace(' on ', ' to ', 1)}",
        seen.phase,
        seen.terminating and "terminating",
        seen.hold and f"held ({seen.hold.replace('_', ' ')})",
        seen.detail and f'"{" ".join(seen.detail.split())}"',
    )
    return ", ".join(part for part in news if isinstance(part, str) and part) or "updated"


def _body(event: Event) -> dict[str, Any]:
    return msgspec.json.decode(encode_event(event), type=dict[str, Any])


def _describe_queue(spec: QueueSpec) -> str:
    parts = [f"{'dynamic ' if spec.dynamic else ''}{'leaf' if spec.leaf else 'parent'}"]
    for setting, amounts in (
        ("resources.max", spec.max_resources),
        ("resources.guaranteed", spec.guaranteed),
    ):
        if amounts:
            parts.append(f"{setting} {spelled(amounts)}")
    if spec.max_applications:
        parts.append(f"maxapplications {spec.max_applications:,}")
    return "; ".join(parts)
