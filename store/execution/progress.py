"""How a long job tells its caller how far it has come."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Called now and then with the stage's name, the units done, and the total if it is known."""


def silent(stage: str, done: int, total: int | None) -> None:
    """The `Progress` of a caller that is not interested."""
