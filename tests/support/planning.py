"""Small logs to run what-ifs on."""

from support.scheduling import cores

import hindcast
from hindcast.core.model.events import requests as r
from hindcast.core.model.resources import to_ns
from hindcast.store.files.outputs import write_scenario


def ask(key, size=1, app="a", **fields):
    return r.Ask(app, key, cores(size), **fields)


def recorded(folder, *moments, faults=()):
    """Each moment is a time in seconds and its requests."""
    timed = [(to_ns(seconds), request) for seconds, *requests in moments for request in requests]
    write_scenario(folder / "scenario.jsonl", timed)
    hindcast.run(folder / "scenario.jsonl", folder / "log.db", faults=faults)
    return folder / "log.db"
