from hindcast.core.faults.fault import Fault, Safeguard
from hindcast.core.model.state import Pod


class ReservationsBlockPreemption(Fault):
    id = "YUNIKORN-3092"
    mechanism = (
        "Preemption passes over every reserved node, however long the reservation has stood and however "
        "low its priority."
    )
    harms = ("starved",)

    def skips(self, safeguard: Safeguard, pod: Pod, now_ns: int) -> bool:
        return safeguard is Safeguard.CANCEL_STALE_RESERVATION
