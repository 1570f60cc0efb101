"""The templates, the style sheet and the wording that every page of Hindcast's shares."""

import os
import re
from collections.abc import Callable, Mapping
from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, Template, pass_context
from jinja2.runtime import Context

from hindcast.core.forensics import findings, narration
from hindcast.core.invariants.evidence import OLDER_THAN_LOG
from hindcast.core.model.resources import Quantities
from hindcast.core.text import book_names, times, wording
from hindcast.core.text.shell import command_line
from hindcast.core.workloads.scenario.writer import request_line
from hindcast.store.log.reader import Log
from hindcast.store.overview.search import pod_names
from hindcast.store.overview.series import resource_order
from hindcast.store.overview.standing import objects_of
from hindcast.store.report import charts, evidence, verdict

MOST_ROWS = 100
_BACKTICKED = re.compile(r"`(\w+)`")
_LONG_HASH = re.compile(r"(?<![0-9a-f])([0-9a-f]{6})[0-9a-f]{14,}")  # as in the names that Spark makes
_SAID_TWICE = re.compile(r"(?<!\S)(\S+) \(\1\)")  # where a message gave both the name and the key


def style_sheet() -> str:
    folder = files(__package__) / "templates"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in ("look.css", "charts.css"))


def short_name(log_name: str) -> str:
    return log_name if "://" in log_name else os.path.basename(log_name)


def signed_quantities(amounts: Quantities) -> str:
    """`+2 vcore, +1 GiB memory`."""
    names = sorted((name for name, amount in amounts.items() if amount), key=resource_order)
    return ", ".join("+" * (amounts[name] > 0) + wording.quantity(name, amounts[name]) for name in names)


def rounded(resource: str, amount: int) -> str:
    """For a glance: `455.9 GiB`, where `figure` has `455.855 GiB`."""
    symbol, size = wording.unit(resource, amount)
    if not (symbol and amount):
        return wording.figure(resource, amount)
    return f"{amount / size:,.1f}".removesuffix(".0") + f" {symbol}"


def shortened(text: str) -> str:
    """For a list of events, where a few such names would fill the line."""
    return _LONG_HASH.sub(r"\1…", text)


@pass_context
def readable(context: Context, text: str) -> str:
    """With each pod's key replaced by its name, or else cut short."""
    names: dict[str, str | None] = context["pod_names"]
    named = narration.UUID.sub(lambda key: names.setdefault(key[0], None) or key[1], text)
    return _BACKTICKED.sub(r"“\1”", _SAID_TWICE.sub(r"\1", named))


def render_with_pod_names(template: Template, log: Log, shown: Mapping[str, object]) -> str:
    """The first pass only finds out which keys the page mentions, so that one query can name them all."""
    names: dict[str, str | None] = {}
    text = template.render(shown, pod_names=names)
    found = pod_names(log, names)
    return template.render(shown, pod_names=found) if found else text


def environment(*packages: str) -> Environment:
    """Finds templates in the `templates` folder of each package, and then among the shared ones."""
    made = Environment(
        loader=ChoiceLoader([PackageLoader(package) for package in (*packages, __package__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        # Escaping leaves control characters alone, and they can reorder what a reader sees.
        finalize=lambda value: wording.printable(value) if type(value) is str else value,
    )
    made.globals |= {
        "most_rows": MOST_ROWS,
        "command_line": command_line,
        "style_sheet": style_sheet,
        "link": None,  # a page that has other views to link to gives its own
    }
    filters: tuple[Callable[..., object], ...] = (
        *(wording.duration, wording.figure, wording.plural, wording.quantities),
        *(times.clock, times.iso_time_ns, narration.abbreviate, narration.narrate),
        *(
            findings.findings,
            findings.what_is_wrong,
            findings.describe_leak,
            findings.book_rows,
        ),
        *(book_names.book_excess, book_names.owner_name, objects_of, shortened),
        *(verdict.caveats, verdict.named_bugs, verdict.unreproduced, charts.percent),
        *(readable, rounded, wording.sentence, signed_quantities, os.path.basename, request_line),
    )
    made.filters |= {function.__name__: function for function in filters}
    made.filters["number"] = "{:,}".format
    made.tests |= {"in_cycle": evidence.in_cycle, "clear_of": charts.clear_of}
    made.tests["older_than_log"] = lambda violation: violation.message.endswith(OLDER_THAN_LOG)
    return made
