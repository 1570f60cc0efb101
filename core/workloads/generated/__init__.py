"""Random workloads, each fixed by a seed.

A seed draws a few nodes, a queue tree and a few dozen moves. The cluster is small so that pods compete, and
requests often land at the very instant of a deadline. About one seed in seven instead has two queues contend
for a full cluster (`contention.py`), so that preemptions meet each other, gangs' timeouts and old reservations.

The whole scenario is drawn before any of it runs, so the generator cannot know which fault is on. A seed gives
the same requests on any machine and any version of Python.
"""
