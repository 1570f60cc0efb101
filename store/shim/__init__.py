"""The Kubernetes shim's link to the API server. What it decides is in `core/shim`."""
