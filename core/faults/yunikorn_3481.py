from hindcast.core.faults.fault import Fault, Window
from hindcast.core.model.books import levels
from hindcast.core.model.events import Record
from hindcast.core.model.events.base import Posting
from hindcast.core.model.events.decisions import AskRemoved, ProposalDropped
from hindcast.core.model.events.notes import Topic
from hindcast.core.model.events.observations import Noted
from hindcast.core.model.resources import COUNT
from hindcast.core.model.state import Node, Partition, Pod


class OvertakenPlacement(Window):
    description = "an ask or its application went between placement and commit"
    events = (ProposalDropped, AskRemoved, Noted)
    harms = shown_by = "node.allocated"

    def enter(self, partition: Partition, record: Record) -> str | None:
        match record.event:
            case ProposalDropped(key=key) if key not in partition.pods:
                return key
            case AskRemoved(key=key) if key in partition.charges and key in partition.pods:
                return key if partition.pods[key].phase == "pending" else None
            case Noted(topic=Topic.COMMIT_ABANDONED, app=app, node=None):
                return app
        return None


class ReleaseRace(Fault):
    id = "YUNIKORN-3481"
    title = "A release lands between placement and commit"
    mechanism = (
        "Placement charges the node, the queues and the application, but records the node on the "
        "allocation only at commit. A release or application removal before then cannot tell which "
        "node to refund."
    )
    symptoms = "An orphan stays on the node. After a release the queues stay charged too."
    affected = "1.6.0 and later"
    fixed = None
    window = OvertakenPlacement

    def left_behind(self, pod: Pod, node: Node) -> tuple[Posting, ...]:
        if not pod.gone or node.gone:
            return ()
        app, size = pod.app, pod.spec.resources
        orphan = Posting("node", node.id, "allocated", size, key=pod.key, app=app.id)
        if app.gone:
            # The removal refunds the queues, and counts down for a commit that never counted up.
            return orphan, Posting("partition", app.partition.name, "allocations", {COUNT: -1})
        return orphan, *(Posting("queue", path, "allocated", size) for path in levels(app.queue))
