"""The scheduler: it reads state and emits decisions, each folded before the next is made.

Read `plain.py` first, and then `cycle.py`. `driver.Scheduler` is the way in, each policy has a module,
and docs/scheduling.md gives the rules.
"""
