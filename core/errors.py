"""Whose fault it was. Anything else that is raised is a bug of ours."""


class HindcastError(Exception):
    """A failure whose message is written for the user."""

    exit_status = 2


class InputError(HindcastError):
    """Bad usage or input. The message names the place and the cause."""


class LogError(HindcastError):
    """The log is damaged, locked by another writer, too new or unreachable."""

    exit_status = 3


class PrunedError(InputError):
    """What was asked for needs events that have been pruned."""


class LogWarning(UserWarning):
    """The log can be read, but may not hold everything."""
