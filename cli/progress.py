"""Progress bars on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from hindcast.core.text.wording import printable
from hindcast.store.execution.progress import Progress, silent


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A callback for a job. It draws only on a terminal, and leaves nothing behind."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bars:
        tasks: dict[str, progress.TaskID] = {}

        def show(stage: str, done: int, total: int | None) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(printable(stage), total=total)
            bars.update(tasks[stage], completed=done, total=total)

        yield show
