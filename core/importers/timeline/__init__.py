"""Turning what the sources saw into the events of a log.

A scheduler's own output is no event log. It reports one change in several records, one for each book
that the change touches; it begins after the scheduler did, and has holes; and two sources tell the
same change in different words. The timeline takes all of the sources' records in one order
(`merge.py`) and gives each to the handler for its kind. A handler looks at the state that the log has
reached so far, and writes the event that takes it to what the record shows. So the timeline keeps no
second model of the cluster, only what that state cannot tell it (`state.py`).

Three rules keep it from inventing a leak. When one side of a change is seen, it waits a moment for
the other, and writes a side alone only if it really stands alone (`allocations.py`). When a record
names something unknown, the beginning was missed, so it creates the object (`objects.py`) or drops
the record. And it writes down which books the sources report and where records are missing
(`feeds.py`), so that the checker knows what it may call proven.

`builder.Timeline` drives all this. The handlers for what only one source has are in its folder.
"""
