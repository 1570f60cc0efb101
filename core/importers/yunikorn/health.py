"""YuniKorn's own health check, from its lines in the console log or from `/ws/v1/scheduler/healthcheck`.

It names orphans however old they are, which makes it the only witness of a leak from before the log.
But it reads the books one after another while they change, and also names a gang member whose swap is
in flight. So a name counts only if the history cannot account for it, and is proven only once it has
been repeated for minutes.
"""

import re
from functools import partial

from hindcast.core.importers.source_events import SawReply, SourceEvent
from hindcast.core.importers.timeline.disputes import POD_SETTLE_NS, WORTH_A_MENTION_NS, dispute, withdraw
from hindcast.core.importers.timeline.memory import Latest
from hindcast.core.importers.timeline.state import REPLY_NS, SETTLE_NS, ImportState, handles
from hindcast.core.model.events.notes import Topic
from hindcast.core.model.events.observations import DisputeRule, Noted, PodDisputed
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.yunikorn.wire import HealthCheck

_RULES: dict[str, DisputeRule] = {
    "Orphan allocation on node check": "orphan",
    "Orphan allocation on app check": "unlisted",
}
_KEY, _APP, _NODE = (
    re.compile(rf"(?i)\b{name}[= ]([^,\]]+)") for name in ("allocationKey", "applicationID", "Node")
)
_NODE_SUM = "node total resource = allocated resource + occupied resource + available resource"
_QUOTED = re.compile(r'"([^"]+)"')
_STALE_NS = 60 * SECOND_NS  # a reply repeats the last periodic check


class SawFailedCheck(SourceEvent):
    check: HealthCheck


class SawHealthReply(SawReply):
    checks: list[HealthCheck]


class _Complaints:
    def __init__(self) -> None:
        self.first_ns = Latest[int]()  # by key or node
        self.noted: dict[str, str] = {}  # the last message of each other check


@handles(SawFailedCheck)
def check_failed(importer: ImportState, seen: SawFailedCheck) -> None:
    importer.deadlines.add(seen.at_ns + SETTLE_NS, partial(_weigh, importer, seen, seen.check))


@handles(SawHealthReply)
def health_replied(importer: ImportState, seen: SawHealthReply) -> None:
    for check in seen.checks:
        # After the dump that it is dated by has been judged, since that knows each orphan's node.
        importer.deadlines.add(seen.at_ns + REPLY_NS, partial(_weigh, importer, seen, check))


def _weigh(importer: ImportState, seen: SourceEvent, check: HealthCheck) -> None:
    if rule := _RULES.get(check.name):
        keys, apps, nodes = (pattern.findall(check.diagnosis_message) for pattern in (_KEY, _APP, _NODE))
        for number, key in enumerate(keys):
            app, node = (names[number] if len(names) == len(keys) else None for names in (apps, nodes))
            _weigh_orphan(importer, seen, rule, key, app, node)
        withdraw(importer, seen, rule, standing=set(keys))
    elif _NODE_SUM in check.description:
        _weigh_node_sums(importer, seen, _QUOTED.findall(check.diagnosis_message))
    elif not check.succeeded:
        noted, about = importer.part(_Complaints).noted, f"{check.name}: {check.description}"
        if noted.get(about) != check.diagnosis_message:
            noted[about] = check.diagnosis_message
            importer.write(seen, Noted(Topic.HEALTH_CHECK.value, f"{check.name}: {check.diagnosis_message}"))


def _weigh_node_sums(importer: ImportState, seen: SourceEvent, nodes: list[str]) -> None:
    """No other source shows this. One mention may be a node that was read while it changed."""
    first_ns = importer.part(_Complaints).first_ns
    for node in nodes:
        if node not in first_ns:
            first_ns.put(node, seen.at_ns)
        elif seen.at_ns - first_ns[node] >= WORTH_A_MENTION_NS:
            problem = (
                f"YuniKorn's health check says that the totals of node {node} do not add up to its capacity"
            )
            dispute(importer, seen, PodDisputed("", problem, None, node, certain=False, rule="node-sum"))
    withdraw(importer, seen, "node-sum", standing=nodes)


def _weigh_orphan(
    importer: ImportState,
    seen: SourceEvent,
    rule: DisputeRule,
    key: str,
    app_id: str | None,
    node: str | None,
) -> None:
    partition, trust = importer.partition, importer.trust
    pod, departure = partition.pods.get(key), importer.departed.pods.get(key)
    changed_ns = departure.at_ns if departure else pod.placed_ns if pod else 0
    if key in importer.orphans.on_nodes or key in partition.charges or key in importer.second_holders.apps:
        return
    if pod and (rule == "orphan" or pod.phase != "allocated"):
        return
    first_ns = importer.part(_Complaints).first_ns
    if key not in first_ns:
        first_ns.put(key, seen.at_ns)
    is_repeated = seen.at_ns > first_ns[key] + SETTLE_NS
    if trust.late_ns < changed_ns > seen.at_ns - _STALE_NS and not is_repeated:
        return  # it may have been read halfway through that change
    app = partition.apps.get(app_id or "")
    may_be_swap = app is not None and bool(app.placeholder.recorded)
    node = node or (pod.node if pod else departure.node if departure else None)
    problem = (
        f"{node or 'a node'} lists {key}, but {app_id or 'its application'} does not hold it"
        if rule == "orphan"
        else f"{app_id or 'an application'} holds {key}, but {node or 'its node'} does not list it"
    )
    certain = seen.at_ns - first_ns[key] >= POD_SETTLE_NS and not may_be_swap
    cause_idx = departure.idx if departure else None
    older = bool(trust.late_ns) and changed_ns <= trust.late_ns
    problem = f"YuniKorn's health check says that {problem}"
    dispute(importer, seen, PodDisputed(key, problem, app_id, node, certain, cause_idx, rule, older))
