"""Where a new ask stands among those that it ties with.

YuniKorn keeps an application's asks in a sorted list, placed or not. It appends an ask that ties with the
end of the list, but inserts one before its equals anywhere else. So only the end of the list matters.
"""

from collections.abc import Iterable

from hindcast.core.model.heap import PrunedHeap
from hindcast.core.model.state import App, Pod

_Row = tuple[int, int, int, Pod]  # ordered from the end of the list


class AskLists(dict[App, PrunedHeap[_Row]]):
    """Only creation times can tie, so an application has a list from its first ask that states one."""

    def goes_before_the_end(self, app: App, priority: int, created_ns: int) -> bool:
        if app not in self:
            self[app] = PrunedHeap(lambda row: not row[3].gone)
            for pod in app.pods.values():
                self.add(pod)
        last = self[app].first()
        return last is not None and last[:2] < (priority, -created_ns)

    def add(self, pod: Pod) -> None:
        if not pod.spec.recovered:
            self[pod.app].push((pod.spec.priority, -pod.created_ns, pod.idx, pod))

    def forget_ended(self, apps: Iterable[App]) -> None:
        for app in apps if self else ():
            if app.gone:
                self.pop(app, None)
