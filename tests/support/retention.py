"""Finding out what an object keeps alive."""

import gc
from types import BuiltinFunctionType, FunctionType, ModuleType

from msgspec import Struct
from msgspec.structs import astuple


def retained_names(*roots):
    """Every string that can be reached from the roots, with the types of the objects on the way to it."""
    names, seen, unvisited = {}, set(), [(root, ()) for root in roots]
    while unvisited:
        holder, path = unvisited.pop()
        if isinstance(holder, str):
            names[holder] = " > ".join(path)
        elif id(holder) not in seen:
            seen.add(id(holder))
            unvisited += [(held, (*path[-5:], type(holder).__name__)) for held in _held_by(holder)]
    return names


def _held_by(holder):
    if isinstance(holder, type | ModuleType | BuiltinFunctionType):
        return ()
    if isinstance(holder, FunctionType):
        return holder.__closure__ or ()
    if isinstance(holder, Struct):
        return astuple(holder)
    keys = holder if isinstance(holder, dict) else ()  # the collector skips keys that are all strings
    return [*keys, *gc.get_referents(holder)]
