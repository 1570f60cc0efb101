from hindcast.core.faults.fault import Fault, Safeguard
from hindcast.core.model.state import Pod
from hindcast.core.rules.limits import is_winding_down


class TimeoutAgainstPreemption(Fault):
    id = "YUNIKORN-3190"
    mechanism = (
        "Timing out and being preempted are two marks, and neither excludes the other. A timer releases a "
        "placeholder that is preempted already, and a preemption keeps a victim whose gang timed out while "
        "it was choosing. In the model it is choosing whenever both fall on one instant."
    )
    harms = ("lifecycle",)
    tried_on_imports = False

    def skips(self, safeguard: Safeguard, pod: Pod, now_ns: int) -> bool:
        if safeguard is Safeguard.NO_LATE_TIMEOUT:
            return pod.releasing == "PREEMPTED_BY_SCHEDULER"
        if safeguard in (Safeguard.NO_SECOND_QUEUE_PREEMPTION, Safeguard.NO_SECOND_PREEMPTION):
            just_timed_out = is_winding_down(pod.app) and pod.app.state_since_ns == now_ns
            return just_timed_out and pod.releasing == "TIMEOUT"
        return False
