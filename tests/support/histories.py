"""Arbitrary histories, most of them broken, and plain ways to look at a state."""

from collections import Counter

from hypothesis import strategies as st

from hindcast.core.history import History
from hindcast.core.model.books import KINDS
from hindcast.core.model.config import QueueSpec
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events import observations as o
from hindcast.core.model.events.base import Posting
from hindcast.core.model.events.cluster import PodDeleted, PodSeen

NODES, APPS, KEYS = ["n1", "n2"], ["a1", "a2"], ["k1", "k2", "k3", "k4"]
QUEUES = ["root", "root.p", "root.p.x", "root.y"]
SCOPES = ["node", "queue", "app", "user", "group", "partition"]
REASONS = ["STOPPED_BY_RM", "TIMEOUT", "PREEMPTED_BY_SCHEDULER", "PLACEHOLDER_REPLACED"]
STATES = ["Accepted", "Running", "Running", "Completing", "Completed", "Failing"]


def _size(rng):
    return rng.choice([{"vcore": 1000}, {"vcore": 250, "memory": 2**33}, {"gpu": 1, "vcore": 500}])


def _posting(rng):
    sign, key, app = rng.choice([1, 1, -1]), rng.choice(KEYS), rng.choice(APPS)
    amount = {name: sign * value for name, value in _size(rng).items()}
    return rng.choice(
        [
            Posting("node", rng.choice(NODES), "allocated", amount, key=key, app=app),
            Posting("queue", rng.choice(QUEUES), "allocated", amount),
            Posting("queue", rng.choice(QUEUES), "slots", {"count": sign}, app=app),
            Posting("user", "ana", "allocated", amount, queue=rng.choice(QUEUES)),
            Posting("partition", "default", "allocations", {"count": sign}),
        ]
    )


def random_event(rng, broken=True):
    node, key, leaf = rng.choice(NODES), rng.choice(KEYS), rng.choice(QUEUES[2:])
    app = APPS[KEYS.index(key) % 2]
    wrong = {}
    if broken and rng.random() < 0.15:
        wrong["postings"] = (*rng.sample(SCOPES, rng.randrange(6)), *[_posting(rng)][: rng.randrange(2)])
    placeholder = rng.random() < 0.3
    weighted = [
        (6, d.AskAdded(key, app, _size(rng), placeholder=placeholder, task_group="g", **wrong)),
        (8, d.Allocated(key, app, rng.choice([node, node, node, None]), "recovered", **wrong)),
        (3, d.Released(key, app, node, rng.choice(REASONS), **wrong)),
        (1, d.AskRemoved(key, app, **wrong)),
        (2, d.Releasing(key, app, node, rng.choice(REASONS), **wrong)),
        (1, d.RolledBack(key, app, node, **wrong)),
        (1, d.PodChanged(key, app, resources=_size(rng), node=rng.choice([node, None]), **wrong)),
        (2, d.SwapStarted(key, app, node, KEYS[KEYS.index(key) - 2], **wrong)),
        (1, d.SwapCancelled(key, app)),
        (2, d.Reserved(key, app, node, **wrong)),
        (1, d.Unreserved(key, app, node, **wrong)),
        (2, d.NodeAdded(node, {"vcore": 4000, "memory": 2**35})),
        (1, d.NodeChanged(node, _size(rng), rng.random() < 0.5)),
        (0.5, d.NodeRemoved(node)),
        (0.3, d.NodeRemoving(node)),
        (2, d.NodeCharged(key, node, _size(rng), app, foreign=rng.random() < 0.3, **wrong)),
        (1, d.NodeRefunded(key, node, **wrong)),
        (3, d.AppAdded(app, leaf, rng.choice(["ana", "bo", None]))),
        (1, d.AppChanged(app, rng.choice([leaf, None]), "ana", rng.choice(["dev", "", None]), **wrong)),
        (3, d.AppStateChanged(app, rng.choice(STATES), **wrong)),
        (1, d.SlotTaken(app, **wrong)),
        (0.5, d.AppRemoved(app, **wrong)),
        (1, d.QueueSet(rng.choice(QUEUES), QueueSpec(max_applications=rng.randrange(3)))),
        (0.2, d.QueueRemoved(leaf)),
        (0.2, d.Started("yunikorn", "1.8.0", restart=True)),
        (0.3, d.CommitFailed("over its maximum", "root")),
        (1, PodSeen(key, "shop", f"pod-{key}", resources=_size(rng), node=rng.choice([node, None]))),
        (0.5, PodSeen(key, phase=rng.choice(["Running", "Failed"]), hold=rng.choice(["", "volume"]))),
        (0.5, PodDeleted(key)),
    ]
    if broken:
        reading = o.Reading("queue", rng.choice(QUEUES), "allocated", _size(rng))
        weighted += [
            (1, o.Posted((_posting(rng),), key=key)),
            (0.5, o.Observed("dump", (reading,), (_posting(rng),)[: rng.randrange(2)])),
            (0.5, o.Covered(tuple(rng.sample(KINDS, 12)))),
            (0.3, o.Gap("hole", forget=rng.random() < 0.3)),
        ]
    return rng.choices([event for _, event in weighted], [weight for weight, _ in weighted])[0]


def random_steps(rng, length, broken=True):
    """A list of (at_ns, events), after a first step that sets up queues, nodes and applications."""
    setup = [d.QueueSet(queue, QueueSpec(leaf=queue in QUEUES[2:])) for queue in QUEUES]
    setup += [d.NodeAdded(node, {"vcore": 4000}) for node in NODES]
    setup += [d.AppAdded(app, queue, "ana") for app, queue in zip(APPS, QUEUES[2:], strict=True)]
    steps, at_ns = [(0, setup)], 0
    for _ in range(length):
        at_ns += rng.choice([0, 1_000_000, 400_000_000, 2_000_000_000])
        events = [random_event(rng, broken) for _ in range(rng.choice([1, 1, 1, 3]))]
        alone = [event for event in events if event.kind == "observation" or type(event) is d.Started]
        steps.append((at_ns, alone[:1] or events))
    return steps


def histories(broken=True, most_steps=80):
    return st.builds(
        random_steps, st.randoms(use_true_random=True), st.integers(0, most_steps), st.just(broken)
    )


def play(steps, history=None):
    history = history or History()
    for at_ns, events in steps:
        for event in events:
            history.record(at_ns, event)
        history.end_step()
    return history


def books_of(state, column):
    """{(scope, name, book, queue, resource): amount} for the non-zero amounts of one column."""
    return {
        (*book.key, resource): amount
        for partition in state.partitions.values()
        for book in partition.books.values()
        for resource, amount in state.units.unpack(getattr(book, column)).items()
    }


def full_recount(state):
    """What `books_of(state, "recounted")` should be, counted from scratch in plain dictionaries."""
    totals = Counter()

    def add(scope, name, book, amount, queue=None):
        totals.update({(scope, name, book, queue, resource): n for resource, n in amount.items()})

    def along(app, book, amount, queues=True, owners=False):
        parts = app.queue.split(".") if app.queue else []
        for path in (".".join(parts[: depth + 1]) for depth in range(len(parts))):
            if queues:
                add("queue", path, book, amount)
            for scope, name in (("user", app.user), ("group", app.group)):
                if owners and name:
                    add(scope, name, book, amount, path)

    one = {"count": 1}
    for partition in state.partitions.values():
        for charge in partition.charges.values():
            add(
                "node",
                charge.spec.node,
                "occupied" if charge.spec.foreign else "allocated",
                charge.spec.resources,
            )
        for app in partition.apps.values():
            along(app, "slots", one if app.holds_slot else {})
            along(app, "running", one if app.state in ("Running", "Starting") else {})
            along(app, "running", one if app.counted else {}, queues=False, owners=True)
        for pod in partition.pods.values():
            size, app = pod.spec.resources, pod.app
            add("app", app.id, "unreplaced", one if pod.spec.placeholder and pod.phase != "replacing" else {})
            if pod.phase == "pending":
                add("app", app.id, "pending", size)
                along(app, "pending", size)
                add("partition", partition.name, "reservations", one if pod.reserved_node else {})
            if pod.phase == "allocated":
                add("app", app.id, "placeholder" if pod.spec.placeholder else "allocated", size)
                along(app, "allocated", size, owners=True)
                along(app, "preempting", size if pod.releasing == "PREEMPTED_BY_SCHEDULER" else {})
                add("node", pod.node, "allocated", size if pod.node in partition.nodes else {})
                add("partition", partition.name, "allocations", one)
                add("partition", partition.name, "placeholders", one if pod.spec.placeholder else {})
    return {key: amount for key, amount in totals.items() if amount}
