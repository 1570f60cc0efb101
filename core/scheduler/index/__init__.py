"""An index that makes the choices of `plain.py` without sorting everything in every cycle.

A cycle places one pod, and that changes very little: one node, one application and the queues above it.
The index rests on three consequences. First, an order can be repaired instead of rebuilt, so the queues
(`queues.py`), the nodes (`nodes.py`) and the asks (`asks.py`) stay sorted, and a step moves only the entries
that it touched. Second, asks of one application that differ only in age succeed or fail alike, so only the
oldest of them is tried (`backlog.py`). Third, an ask that has failed will fail again until whatever blocked
it changes. So it goes on a wait list with all the asks that have the same blocker (`wait_lists.py`), and
the passes skip that list until something that it watches has changed (`conditions.py`).

Waking a list too often only costs time. Waking it too seldom loses a placement, which is the mistake that
the property tests against the plain scheduler look for. Nothing here is a fact: `cycle.py` builds all of
it from the state, at the start and after a reload.
"""
