"""Every name that users may depend on, a line each. Running it promises the new ones."""

import inspect
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, get_args, get_origin, get_type_hints

import msgspec
import typer
from support.paths import DATA

import hindcast
from hindcast.cli.main import MODULES, app
from hindcast.cli.server.app import ROUTES
from hindcast.core.model.events import AnyEvent, type_of
from hindcast.store.log.database import connect
from hindcast.store.log.recorder import Recorder

PROMISED = DATA / "surface.txt"
NOT_PROMISED = {
    "Bisected.details",
    *(f"Demo.{name}" for name in ("about", "commands", "imported", "bisected", "leaks")),
}


def promised():
    return set(PROMISED.read_text(encoding="utf-8").splitlines())


def present():
    return {*commands(), *python_api(), *events(), *faults(), *sql_views(), *routes()}


def commands():
    root = typer.main.get_command(app)
    yield from _command("command hindcast", root)
    for name in MODULES:
        yield from _command(f"command {name}", root.get_command(None, name))


def _command(prefix, command):
    yield prefix
    arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    yield from (f"{prefix} argument {number}" for number in range(1, len(arguments) + 1))
    yield from (
        f"{prefix} {flag}" for option in command.params if option not in arguments for flag in option.opts
    )
    for name, inner in getattr(command, "commands", {}).items():
        if name not in MODULES:
            yield from _command(f"{prefix} {name}", inner)


def python_api():
    exported = [getattr(hindcast, name) for name in hindcast.__all__]
    for name, value in zip(hindcast.__all__, exported, strict=True):
        yield f"python {name}"
        if inspect.isfunction(value):
            for number, parameter in enumerate(inspect.signature(value).parameters.values(), 1):
                place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"argument {number}"
                yield f"python {name} {place} {parameter.name}"
            paths = _contents(f"{name} returns", get_type_hints(value)["return"], exported)
        else:
            paths = _fields(name, value, exported) if _is_struct(value) else ()
        yield from (f"python {path}" for path in paths)


def events():
    kinds = get_args(AnyEvent)
    for kind in kinds:
        yield f"event {type_of(kind)} is {kind.kind}"
        base, own = kind.__base__, _fields(type_of(kind), kind, kinds)
        shared = set(_fields(type_of(kind), base, kinds))
        yield from (f"event {path}" for path in own if path not in shared)
        yield from (f"event {path}" for path in _fields(f"any {kind.kind}", base, kinds))


def faults():
    return (f"fault {fault.id}" for fault in hindcast.faults())


def sql_views():
    with TemporaryDirectory() as folder:
        with Recorder(log := Path(folder) / "empty.db"), connect(log) as database:
            views = [name for name, kind in database.relations().items() if kind == "view"]
        for view in views:
            yield from (
                f"sql {view}.{column}" for column in hindcast.sql(log, f"select * from {view}").columns
            )


def routes():
    return (f"http {method} {route.path_format}" for route in ROUTES for method in route.methods - {"HEAD"})


def _is_struct(kind):
    return isinstance(kind, type) and issubclass(kind, msgspec.Struct)


def _fields(prefix, struct, listed_apart, within=()):
    for field in msgspec.structs.fields(struct):
        if (path := f"{prefix}.{field.encode_name}") not in NOT_PROMISED:
            yield path
            yield from _contents(path, field.type, listed_apart, (*within, struct))


def _contents(path, kind, listed_apart, within=()):
    """What a value of this type may be or hold."""
    if get_origin(kind) is Literal:
        yield from (f"{path} = {value}" for value in get_args(kind))
    elif not _is_struct(kind):
        for part in get_args(kind):
            yield from _contents(path, part, listed_apart, within)
    elif kind in listed_apart:
        yield f"{path} {kind.__struct_config__.tag or kind.__name__}"
    elif kind not in within:
        yield from _fields(path, kind, listed_apart, within)


if __name__ == "__main__":
    PROMISED.write_text("".join(f"{line}\n" for line in sorted(promised() | present())), encoding="utf-8")
