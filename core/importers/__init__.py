"""Other schedulers' output in, events out.

A parser turns one format into *source events* (`source_events.py`), and keeps no model of the cluster.
`builder.Timeline` puts all sources' events in one order, and gives each to the handler for its kind, which
writes the log's own events (`timeline/`). Files go through `Timeline.merge`, and a live source uses `open`,
`add` and `advance` instead.

To add a format, subclass `LogFormat` or `DocumentFormat` in its source's folder, and list it in `formats.py`.

To add a kind of source event, subclass `SourceEvent`, write a function under `@handles(TheKind)`, and list
its module in `builder.py`. Define `identity` if two sources can report it, and `changes` if it changes a
book. A handler that needs memory gets it from `importer.part(ItsClass)`, and a restart forgets it.
"""
