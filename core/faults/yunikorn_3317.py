from hindcast.core.faults.fault import Batch, Fault
from hindcast.core.model.events.requests import Foreign
from hindcast.core.model.state import State


class ForeignPodSeenAsUpdate(Fault):
    id = "YUNIKORN-3317"
    mechanism = (
        "A foreign pod that is created and updated in quick succession reaches the shim as one update. "
        "The shim sees no change of size in it, and so tells the core nothing."
    )
    harms = ("pods",)
    tried_on_imports = False

    def loses(self, state: State, batch: Batch, position: int) -> bool:
        pod = batch.requests[position]
        if not isinstance(pod, Foreign) or (partition := state.partitions.get(pod.partition)) is None:
            return False
        if pod.key in partition.charges or pod.node not in partition.nodes:
            return False
        sizes = [other.resources for other in batch.about(pod.key).values() if isinstance(other, Foreign)]
        return len(sizes) > 1 and all(size == pod.resources for size in sizes)
