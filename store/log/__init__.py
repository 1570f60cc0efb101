"""The log: how events are stored, read and written, and the SQL that is derived from them."""
