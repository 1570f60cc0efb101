"""Hiding a cluster's names, so that its log can go on a public ticket.

Redaction keeps only what it knows to be harmless: numbers, flags, words from closed lists and common
words. Every other text gets a stand-in or is dropped, so a field or a message that it has never met is
hidden too. Stand-ins keep all that a decision reads from a name: which names are equal, their order,
and which queue a name leads to. So the copy folds to the same violations and re-runs alike.
"""

from hindcast.core.redaction.records import Redactor

__all__ = ["Redactor"]
