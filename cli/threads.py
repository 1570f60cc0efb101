"""A setting of the whole process, for the commands that write a log beside other busy threads."""

import sys

_SWITCH_INTERVAL_S = 0.0002


def switch_threads_often() -> None:
    """The writer lets go of the interpreter at every row. At Python's 5 ms, a busy thread would hold up each."""
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
