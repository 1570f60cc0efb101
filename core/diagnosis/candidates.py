"""Holds the catalogue against a finding.

A bug fits if the finding has a symptom that the bug shows, and nothing that the bug rules out. Those
that fit are ranked by their evidence: each fact for one adds a point, and each against it takes one
away. A state dump blames all that it finds on one event, so one finding can hold unrelated leaks.
Each application's violations are therefore judged apart, and each gets its best fit named first.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct, field

from hindcast.core.diagnosis.bugs import Advice, Bug
from hindcast.core.diagnosis.circumstances import CIRCUMSTANCES, Chronicle, Story, describe_circumstance
from hindcast.core.diagnosis.symptoms import describe_symptom, is_checked, symptoms_of
from hindcast.core.forensics.findings import Finding, describe_leak, precedence
from hindcast.core.invariants.violations import Violation

MOST_CANDIDATES = 3
_WAITS = ("idle", "starved")


class SymptomEvidence(Struct, frozen=True):
    """Sentences for a person."""

    for_: list[str] = field(name="for")
    against: list[str]
    unknown: list[str]  # what would tell, if a source showed it


class Candidate(Struct, frozen=True):
    """A known bug whose symptoms fit a finding. No experiment has confirmed it."""

    fault: str
    title: str
    confidence: Literal["likely", "possible"]  # likely: nothing is against it, and no other fits as well
    violation: Violation
    evidence: SymptomEvidence
    affected: str
    fixed: str | None  # None if no release is known to fix it
    leaked: str
    advice: Advice

    @property
    def how_sure(self) -> str:
        fit = (
            "Likely. No other known bug fits as well"
            if self.confidence == "likely"
            else "Possible. Its symptoms fit"
        )
        doubt = "" if self.violation.certainty == "proven" else " The finding itself is only suspected."
        return f"{fit}, but no experiment has confirmed it.{doubt}"


class RuledOut(Struct, frozen=True):
    """A known bug whose symptoms fit a finding, but which the scheduler's version should not have."""

    fault: str
    title: str
    violation: Violation
    reason: str


@dataclass
class _Fit:
    bug: Bug
    violations: Sequence[Violation]
    evidence: SymptomEvidence
    rank: int = 0  # among the fits for these violations
    outstanding: bool = False

    @property
    def score(self) -> int:
        return len(self.evidence.for_) - len(self.evidence.against)


@dataclass(frozen=True)
class SymptomMatcher:
    bugs: Sequence[Bug]
    chronicle: Chronicle
    checked_books: Collection[str]

    def match(
        self, finding: Finding, version: str | None, reproduced_by: Collection[str] = ()
    ) -> tuple[list[Candidate], list[RuledOut]]:
        """The best first. What an experiment has explained needs no candidate."""
        kept: list[_Fit] = []
        ruled_out: dict[str, RuledOut] = {}
        for violations in _by_application(finding):
            fits = self._fits(violations, version)
            if reproduced_by and (
                finding.violation in violations or any(fit.bug.id in reproduced_by for fit in fits)
            ):
                continue
            possible: list[_Fit] = []
            for fit in fits:
                if reason := fit.bug.why_ruled_out(version):
                    ruled_out.setdefault(
                        fit.bug.id, RuledOut(fit.bug.id, fit.bug.title, violations[0], reason)
                    )
                else:
                    fit.rank = len(possible)
                    possible.append(fit)
            if possible:
                possible[0].outstanding = all(fit.score < possible[0].score for fit in possible[1:])
            kept += possible
        kept.sort(key=lambda fit: (fit.rank, -fit.score))
        best: dict[str, list[_Fit]] = {}
        for fit in kept:
            best.setdefault(fit.bug.id, []).append(fit)
        chosen = list(best.values())[:MOST_CANDIDATES]
        return [_candidate(fits, version) for fits in chosen], list(ruled_out.values())[:MOST_CANDIDATES]

    def _fits(self, violations: Sequence[Violation], version: str | None) -> list[_Fit]:
        symptoms, story = symptoms_of(violations), self.chronicle.story(violations)
        fits = [
            _Fit(bug, violations, evidence)
            for bug in self.bugs
            if (evidence := self._evidence(bug, symptoms, story, version))
        ]
        return sorted(fits, key=lambda fit: -fit.score)

    def _evidence(
        self, bug: Bug, symptoms: list[str], story: Story, version: str | None
    ) -> SymptomEvidence | None:
        """None if the bug does not fit."""
        if not set(bug.shows).intersection(symptoms):
            return None

        def weigh(sign: str) -> tuple[bool | None, str]:
            if sign in CIRCUMSTANCES:
                present = CIRCUMSTANCES[sign].holds(story)
                return present, describe_circumstance(sign, present)
            present = sign in symptoms or (False if is_checked(sign, self.checked_books) else None)
            return present, describe_symptom(sign, present)

        evidence = SymptomEvidence([], [], [])
        for symptom in symptoms:
            if symptom in (*bug.shows, *bug.explains):
                evidence.for_.append(describe_symptom(symptom, True))
            elif symptom not in (*bug.needs, *bug.usually):
                evidence.against.append(f"{describe_symptom(symptom, True)} This bug does not explain that.")
        for sign in (*bug.needs, *bug.usually):
            present, text = weigh(sign)
            if present is False and sign in bug.needs:
                return None
            {True: evidence.for_, False: evidence.against, None: evidence.unknown}[present].append(text)
        if any(weigh(sign)[0] for sign in bug.never):
            return None
        if (standing := bug.standing(version)) == "affected":
            evidence.for_.append(f"Version {version} is known to have this bug.")
        elif standing == "probably too old":
            evidence.against.append(
                f"The bug probably came in with {bug.since}, which is later than {version}."
            )
        elif standing == "possibly affected":
            evidence.unknown.append(
                f"Version {version} has no fix for this bug, but may be older than the bug."
            )
        return evidence


def _by_application(finding: Finding) -> Iterator[list[Violation]]:
    """Without the waits of other applications, which a wrong book explains whatever spoiled it."""
    groups = defaultdict[str | None, list[Violation]](list)
    has_books = bool(finding.books)
    for violation in _headline_first(finding, finding.violations):
        if violation is finding.violation or not (has_books and violation.invariant in _WAITS):
            groups[violation.app_id].append(violation)
    return iter(groups.values())


def _headline_first(finding: Finding, violations: Iterable[Violation]) -> list[Violation]:
    return sorted(violations, key=lambda v: (v is not finding.violation, precedence(v)))


def _candidate(fits: list[_Fit], version: str | None) -> Candidate:
    """From one bug's fits to the parts of one finding, the best first."""
    fit, bug = fits[0], fits[0].bug
    enough = len(fit.evidence.for_) >= (3 if fit.evidence.unknown else 2)
    likely = fit.outstanding and enough and not fit.evidence.against
    return Candidate(
        bug.id,
        bug.title,
        "likely" if likely else "possible",
        fit.violations[0],
        fit.evidence,
        bug.affected,
        bug.first_fixed,
        describe_leak(violation for each in fits for violation in each.violations),
        bug.advice(version),
    )
