"""The resource manager for Kubernetes: what stands between its API server and the scheduler.

It does not react to changes one by one, because a watch can skip them and a crash can lose them. It
compares two present states instead: the cluster's, as the watches last showed it (`cache.py`), and the
scheduler's, as the log has it. Where the scheduler is behind, it sends requests (`pods.py`,
`nodes.py`). Where the cluster is behind, it wants a write, such as a bind or a deletion, and repeats
that until a watch shows the result (`pending_writes.py`). A change only says which objects to compare
again. So starting, recovering and listing anew are the ordinary case, with every object marked.

Whatever must outlive a crash is in the log's state. What is kept here, such as back-offs, can be lost
without harm. Like the rest of `core`, this does no I/O: `store/service` feeds it, commits its log, and
only then carries out its writes. Start at `shim.py`.
"""
