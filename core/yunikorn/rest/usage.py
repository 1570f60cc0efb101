"""What each user and group holds, at every level of the queue tree."""

from collections import defaultdict
from typing import Literal

from hindcast.core.model.books import Book, levels
from hindcast.core.model.state import App, Partition
from hindcast.core.rules.limits import limit_for
from hindcast.core.yunikorn.rest.fields import Json, present

Owner = Literal["user", "group"]


def usage(partition: Partition, scope: Owner) -> dict[str, Json]:
    """By name, those that have something on their books."""
    books: dict[str, dict[str, Book]] = defaultdict(dict)
    apps: dict[str, list[App]] = defaultdict(list)
    for book in partition.books.values():
        if book.scope == scope and book.book == "allocated" and book.queue and book.recorded:
            books[book.name][book.queue] = book
    for app in partition.apps.values():
        if app.counted and (name := app.user if scope == "user" else app.group):
            apps[name].append(app)
    return {name: _owner(partition, scope, name, books[name], apps[name]) for name in sorted({*books, *apps})}


def _owner(partition: Partition, scope: Owner, name: str, books: dict[str, Book], apps: list[App]) -> Json:
    running = defaultdict(list)
    for app in apps:
        for path in levels(app.queue):
            running[path].append(app.id)
    trees: dict[str, Json] = {}
    for path in sorted({"root", *running, *(level for held in books for level in levels(held))}):
        queue = partition.queues.get(path)
        limit = queue and limit_for(queue, scope, name)
        trees[path] = {"queuePath": path} | present(
            resourceUsage=path in books and partition.units.unpack(books[path].recorded),
            runningApplications=running[path],
            maxResources=limit and limit.max_resources,
            maxApplications=limit and limit.max_applications,
        )
        if parent := trees.get(path.rpartition(".")[0]):
            parent.setdefault("children", []).append(trees[path])
    if scope == "group":
        return {"groupName": name} | present(applications=[app.id for app in apps], queues=trees["root"])
    groups = {app.id: app.group for app in apps if app.group}
    return {"userName": name} | present(groups=groups, queues=trees["root"])
