from hindcast.cli.options import JsonOption, LogArgument
from hindcast.cli.output import print_json, say
from hindcast.cli.progress import progress_bar
from hindcast.core.text.wording import plural


def command(log: LogArgument, as_json: JsonOption = False) -> None:
    """Check that nothing in a log was lost or changed.

    Recomputes the hash chain and the rows behind the SQL views, and exits 3 at the first damage.

    \b
    Example:
      hindcast verify incident.db
    """
    from hindcast.store.api.verify import verify

    with progress_bar() as progress:
        result = verify(log, progress=progress)
    if as_json:
        print_json(result)
    else:
        say(f"Intact: {plural(result.events, 'event')} in {plural(result.steps, 'step')}.")
        say(f"Head hash: {result.head_hash}")
        if result.base_hash:
            say(
                f"Pruned before event {result.first_idx}. Hash of what was kept from then: {result.base_hash}"
            )
