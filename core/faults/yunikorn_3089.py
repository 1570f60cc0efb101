from hindcast.core.faults.fault import Batch, Fault
from hindcast.core.model.events.requests import AddApp, Ask, Release
from hindcast.core.model.state import State


class DeletedBeforeAcceptance(Fault):
    id = "YUNIKORN-3089"
    mechanism = (
        "The shim holds an application's asks back until the core has accepted it. If its pods are deleted "
        "before then, the shim releases asks that it never sent, and leaves the application in the core."
    )
    harms = ("stuck",)
    tried_on_imports = False

    def loses(self, state: State, batch: Batch, position: int) -> bool:
        ask = batch.requests[position]
        if not isinstance(ask, Ask) or (partition := state.partitions.get(ask.partition)) is None:
            return False
        if (app := partition.apps.get(ask.app)) is None or app.state != "New" or ask.node:
            return False
        own = batch.about(app.id)
        later = [request for place, request in own.items() if place >= position]
        deleted = {request.key for request in later if isinstance(request, Release)}
        asked = {request.key for request in later if isinstance(request, Ask)}
        # The acceptance is on its way for as long as the batch that submitted the application lasts.
        return asked <= deleted and any(isinstance(request, AddApp) for request in own.values())
