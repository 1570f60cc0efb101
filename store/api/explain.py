"""Why work waits, and the life story of any object."""

from typing import get_args

from msgspec import Struct

from hindcast.core.errors import InputError
from hindcast.core.explain import imports, status, story
from hindcast.core.explain.answers import Chapter, Explanation, Kind, OtherLife, Remark, Spell
from hindcast.core.explain.blocked import is_waiting
from hindcast.core.explain.context import ExplainContext
from hindcast.core.explain.endings import describe_ended, outside_ending, own_ending, rejected_application
from hindcast.core.explain.lives import Life, Mention
from hindcast.core.explain.spells import PodName, follow
from hindcast.core.model.events.notes import Topic
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.model.state import Partition
from hindcast.core.text.suggest import quoted, unknown
from hindcast.store.forensics.mentions import (
    application_verdicts,
    find_lives,
    mentions_at,
    names_near,
    pods_called,
    surroundings,
)
from hindcast.store.forensics.rows import as_record
from hindcast.store.forensics.waiting import context_at
from hindcast.store.log.reader import At, Log, LogOrLocation, open_log

# "Since when" takes a replay, so it looks back only this far.
MOST_FOLLOWED = 50_000


class Explained(Struct, frozen=True):
    idx: int
    at_ns: int
    objects: list[Explanation]  # several if the name is shared


def explain(
    log: LogOrLocation,
    name: str,
    *,
    at: At | None = None,
    kind: str | None = None,
    partition: str | None = None,
) -> Explained:
    """Explain every pod, application, node or queue of that name, as it stood after event `at`.

    A pod's name is its key, `namespace/pod`, or the bare name if nothing else has it.
    Of a name that was used again, the latest use by then is
    explained. A name that nothing has is an `InputError`, which lists the nearest.
    """
    if kind is not None and kind not in get_args(Kind):
        raise InputError(unknown("kind", kind, get_args(Kind)))
    with open_log(log) as opened:
        last = opened.resolve(at)
        uses: dict[tuple[str, str], list[Life]] = {}
        for life in _lives(opened, name, last, kind):
            uses.setdefault((life.kind, life.partition), []).append(life)
        wanted = [lives for (k, p), lives in uses.items() if kind in (None, k) and partition in (None, p)]
        if not wanted:
            found = ", ".join(f"{k} in partition {p}" for k, p in uses)
            raise InputError(
                f"{opened.name}: {quoted(name)} names nothing of that kind and partition, only: {found}"
            )
        context = context_at(opened, last)
        return Explained(last, context.state.now_ns, [_explain(opened, context, lives) for lives in wanted])


def _lives(log: Log, name: str, last: int, kind: str | None) -> list[Life]:
    if not name.strip("."):
        raise InputError(f"{log.name}: {quoted(name)} is not a name; give a pod, application, node or queue")
    keys = [name, *log.keys_of(name)]
    lives = find_lives(log.database, name, keys, 1, last)
    if not any(kind in (None, life.kind) for life in lives) and kind in (None, "pod"):
        if len(called := pods_called(log.database, name)) > 1:
            raise InputError(f"{log.name}: {quoted(name)} may mean {' or '.join(map(quoted, called))}")
        if called:
            return _lives(log, called[0], last, None)
    if lives:
        return lives
    if later := find_lives(log.database, name, keys, last + 1, log.last_idx):
        first = later[0].first_idx
        raise InputError(
            f"{log.name}: {quoted(name)} does not exist at event {last}; it first appears at {first}"
        )
    near = names_near(log.database, name)
    advice = f"; did you mean {' or '.join(map(quoted, near))}?" if near else ""
    left = f" since event {log.first_idx}, where the log was pruned" if log.first_idx > 1 else ""
    raise InputError(f"{log.name}: no pod, application, node or queue is named {quoted(name)}{left}{advice}")


def _explain(log: Log, context: ExplainContext, lives: list[Life]) -> Explanation:
    *earlier, life = lives
    told = Explanation(kind=life.kind, name=life.name, partition=life.partition, status="", summary="")
    told.earlier_lives = [OtherLife(other.name, other.first_idx, other.last_idx) for other in earlier]
    # What an earlier use of the name left behind still bears on this one.
    told.violations = [
        v
        for v in context.violations
        if status.concerns(v, told) and (v.healed_idx is None or v.healed_idx >= life.first_idx)
    ]
    partition = context.state.partitions.get(life.partition)
    living = status.find(context, partition, life.kind, life.name)
    ending = None if living else own_ending(life)
    around = list(
        surroundings(log.database, life, _step_end(log, life.last_idx) if ending else context.state.idx)
    )
    if living:
        status.describe(context, living, told)
    else:
        around += (verdicts := application_verdicts(log.database, life, context.state.idx))
        ending = rejected_application(life, verdicts) or ending or outside_ending(life, around)
        until = _step_end(log, max(ending.idx if ending else 0, life.last_idx))
        around = [mention for mention in around if mention.idx <= until]
        describe_ended(context, life, ending and as_record(log.event(ending.idx)), told)
        if life.kind == "node" and ending and (why := _why_lost(log, life)):
            told.summary += f", because {why}"
    if partition and told.waits:
        _trace_waits(log, context, partition, told)
    elif life.kind == "pod":
        told.waited = _past_wait(log, life)
    causes = mentions_at(log.database, {violation.idx for violation in told.violations})
    told.story = _story(log, life, around + causes, told)
    told.cannot_know = list(imports.blind_spots(context, partition, bool(told.waits)))
    if life.first_idx < log.first_idx:
        told.cannot_know.append(
            f"The log was pruned, so most of what happened before event {log.first_idx} is gone."
        )
    return told


def _why_lost(log: Log, node: Life) -> str | None:
    """Another thread says so, just before the node's removal or just after it."""
    notes = (log.event(mention.idx).body for mention in reversed(node.mentions) if mention.type == "noted")
    return next((note["text"] for note in notes if note["topic"] == Topic.NODE_LOST), None)


def _step_end(log: Log, idx: int) -> int:
    return log.resolve(idx) if idx >= log.first_idx else idx


def _spells(log: Log, pods: list[PodName], first: int, last: int) -> dict[PodName, list[Spell]]:
    start = max(first, last - MOST_FOLLOWED)
    history = log.history_at(log.step_bounds(start)[0] - 1 if start >= log.first_idx else log.first_idx - 1)
    return follow(history, log.records(history.state.idx + 1, log.resolve(last), sources=False), pods)


def _trace_waits(log: Log, context: ExplainContext, partition: Partition, told: Explanation) -> None:
    asks = [(wait, pod) for wait in told.waits if (pod := partition.pods.get(wait.key)) and is_waiting(pod)]
    if not asks:
        return
    names = [(partition.name, pod.key) for _, pod in asks]
    spells = _spells(log, names, min(pod.idx for _, pod in asks), context.state.idx)
    for wait, pod in asks:
        wait.spells = spells[partition.name, pod.key]
        if context.state.imported:
            imports.add_remarks(context, pod, wait)
        if not wait.source_said and (remark := _said_to_kubernetes(log, context, pod.key)):
            wait.source_said = [remark]


def _said_to_kubernetes(log: Log, context: ExplainContext, key: str) -> Remark | None:
    """In the pod's events or its status."""
    real = context.state.cluster.pods.get(key)
    if real is None or not (words := real.seen.detail) or not context.state.imported:
        return None
    sightings = log.events(real.idx, context.state.idx, key=key, types=["pod_seen"], newest_first=True)
    return next(
        (Remark(row.idx, row.at_ns, row.origin, words) for row in sightings if "detail" in row.body), None
    )


def _past_wait(log: Log, life: Life) -> list[Spell]:
    """What a pod waited for, if it had to, before it was first placed or withdrawn."""
    asked = next((m for m in life.mentions if m.type == "ask_added"), None)
    ended = next((m for m in life.mentions if m.type in ("allocated", "ask_removed")), None)
    if not asked or not ended or ended.idx < log.first_idx:
        return []
    if log.event(ended.idx).at_ns - log.event(asked.idx).at_ns < SECOND_NS:
        return []
    name = (life.partition, life.name)
    return [spell for spell in _spells(log, [name], asked.idx, ended.idx)[name] if spell.lasted_ns]


def _story(log: Log, life: Life, around: list[Mention], told: Explanation) -> list[Chapter]:
    blamed = {violation.idx for violation in told.violations}
    chapters = []
    for idx, left_out in story.choose(life.kind, sorted({*life.mentions, *around}), blamed):
        row = log.event(idx)
        text = story.tell(as_record(row).event, life.kind, life.name, idx in blamed)
        chapters.append(
            Chapter(idx, row.at_ns, row.type, text, row.origin, row.source, idx in blamed, left_out)
        )
    return chapters
