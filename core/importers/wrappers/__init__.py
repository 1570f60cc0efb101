"""Evidence as people save it, turned back into what was written. Nothing here knows any one format.

`unwrap` takes a log's lines out of exports and prefixes, `order` cuts each file into pieces that run
forward in time, and `stitch` joins the pieces of all files without their overlap. `documents` streams
JSON and YAML.
"""
