"""Why work waits, and what became of it.

Every verdict comes from the scheduler's own rules, asked of a folded state. These modules add only
the figures and the words.
"""
