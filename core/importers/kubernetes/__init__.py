"""Kubernetes' own objects, as evidence of what really runs."""
