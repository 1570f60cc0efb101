"""A cluster at a glance, for the web page and the report.

Folding a busy day's state takes seconds, and a cursor must move faster than that. So everything here is
read from the projections, where a moment costs one scan of a table and no memory.
"""
