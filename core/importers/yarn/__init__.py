"""A YARN ResourceManager's log."""
