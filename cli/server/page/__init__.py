"""The web page: a log's views, all at one cursor in time.

The server draws every view, with the report's templates and the commands' jobs, so a URL is the whole of
the page's state. The scripts in `static` only move the cursor, and swap in what the server sends back.
"""
