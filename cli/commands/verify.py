from hindcast.cli.options import JsonOption, LogArgument
from hindcast.cli.output import print_json, say, suggest
from hindcast.cli.progress import progress_bar
from hindcast.core.text.wording import plural


def command(log: LogArgument, as_json: JsonOption = False) -> None:
    """Check that nothing in a log was lost or changed.

    It checks the file itself, and exits 3 at the first damage. To check the scheduler, use bisect.

    \b
    Example:
      hindcast verify incident.db
    """
    from hindcast.cli.display.next_steps import to_check
    from hindcast.store.api.verify import verify
    from hindcast.store.log.location import display

    with progress_bar() as progress:
        result = verify(log, progress=progress)
    if as_json:
        print_json(result)
    else:
        say(f"Intact: {plural(result.events, 'event')}, none lost or changed since they were written.")
        say(f"Checksum of them all, to compare with a copy's: {result.head_hash}")
        if result.base_hash:
            say(
                f"Pruned before event {result.first_idx}. Checksum of what was kept from then: {result.base_hash}"
            )
        suggest(to_check(display(log)))
