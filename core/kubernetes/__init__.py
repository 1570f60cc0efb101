"""Kubernetes' objects in the scheduler's terms, as YuniKorn's shim reads them.

The importer, the recorder and the real scheduler all translate through this package.
"""
