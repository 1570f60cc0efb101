"""Redacting a record: its event, its origin and its source text."""

import re
from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, inspect
from msgspec.structs import replace

from hindcast.core.model.config import Config, PartitionConfig
from hindcast.core.model.events import Record
from hindcast.core.redaction.fields import FieldTreatments, Treatment
from hindcast.core.redaction.names import Names
from hindcast.core.redaction.prose import Prose

S = TypeVar("S", bound=Struct)

_ORIGIN = re.compile(r"(.*?)((?::record)?:[0-9]+|)", re.DOTALL)
# Their values are the program's own, or are structs, which are redacted by their own fields.
_WITHOUT_TEXT = (
    *(inspect.NoneType, inspect.BoolType, inspect.IntType, inspect.FloatType),
    *(inspect.LiteralType, inspect.StructType),
)


def may_hold_text(field_type: inspect.Type) -> bool:
    if isinstance(field_type, inspect.UnionType):
        return any(map(may_hold_text, field_type.types))
    if isinstance(field_type, inspect.VarTupleType):
        return may_hold_text(field_type.item_type)
    return not isinstance(field_type, _WITHOUT_TEXT)


class Redactor:
    def __init__(self, log: Iterable[Record]) -> None:
        """`log` is every record that will be redacted."""
        self._names = Names()
        self._prose = Prose(self._names)
        self.fields = FieldTreatments(self._names, self._prose, self._config)
        self._plans: dict[type, list[tuple[str, Treatment]]] = {}
        for record in log:
            self.record(record)
        self._names.choose()

    def record(self, record: Record) -> Record:
        origin = _ORIGIN.fullmatch(record.origin) if record.origin else None
        return replace(
            record,
            event=self._struct(record.event),
            origin=origin and self._names.hide("file", origin[1]) + origin[2],
            source=record.source and self._prose.source(record.source),
        )

    def _struct(self, struct: S) -> S:
        if (plan := self._plans.get(type(struct))) is None:
            plan = self._plans[type(struct)] = self._plan(type(struct))
        values = ((name, treat, getattr(struct, name)) for name, treat in plan)
        return replace(struct, **{name: treat(value, struct) for name, treat, value in values if value})

    def _plan(self, owner: type[Struct]) -> list[tuple[str, Treatment]]:
        return [
            (field.name, self.fields.treatment(owner, field.name) or self._dropping(field))
            if may_hold_text(inspect.type_info(field.type))
            else (field.name, self._inside)
            for field in msgspec.structs.fields(owner)
        ]

    def _dropping(self, field: msgspec.structs.FieldInfo) -> Treatment:
        if field.default is not msgspec.NODEFAULT:
            return lambda value, owner: field.default
        return lambda value, owner: type(value)()

    def _inside(self, value: Any, owner: object) -> Any:
        if isinstance(value, tuple):
            return tuple(self._inside(item, owner) for item in value)
        return self._struct(value) if isinstance(value, Struct) else value

    def _config(self, config: Config) -> Config:
        return {
            self._names.hide("partition", name): PartitionConfig(
                self._struct(partition.spec),
                {self._names.queue(path): self._struct(queue) for path, queue in partition.queues.items()},
            )
            for name, partition in config.items()
        }
