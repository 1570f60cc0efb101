"""A client for Kubernetes' API server. It needs the extra `kubernetes`."""

from importlib.util import find_spec

from hindcast.core.errors import InputError

if not (find_spec("aiohttp") and find_spec("kubernetes")):
    raise InputError("Talking to Kubernetes needs an extra: pip install 'hindcast-scheduler[kubernetes]'.")
