"""Where the API server is and how to prove who we are, as Kubernetes' own library reads them.

A kubeconfig can name a program to run, so one must never be taken from evidence.
"""

import os
import ssl
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

import yaml
from kubernetes.client import Configuration
from kubernetes.config import ConfigException, load_incluster_config, load_kube_config

from hindcast.core.errors import InputError
from hindcast.store.files.reading import FilePath, display_name, read_text


class Credentials:
    """Those of a kubeconfig's current context or, without one, of the pod that we run in.

    Reading them may run an exec plugin, and so may `authorization`: call both outside the event loop.
    """

    def __init__(self, kubeconfig: FilePath | None) -> None:
        self._where = "--in-cluster" if kubeconfig is None else display_name(kubeconfig)
        self._settings = settings = Configuration()
        try:
            if kubeconfig is None:
                load_incluster_config(settings)
            else:
                read_text(kubeconfig)  # the library would call a missing file an empty one
                load_kube_config(os.fspath(kubeconfig), client_configuration=settings, persist_config=False)
            self.tls = _tls(settings)
            address = urlsplit(settings.host)
        except yaml.MarkedYAMLError as error:  # its own text quotes the line, which may hold a token
            line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
            raise InputError(f"{self._where}{line}: this is not valid YAML: {error.problem}.") from None
        except (ConfigException, yaml.YAMLError, OSError, ValueError) as error:
            cause = str(error).partition(" in ")[0].rstrip(".")  # what follows may quote a user's entry
            hint = " Outside a pod, give --kubeconfig." if kubeconfig is None else ""
            raise InputError(f"{self._where}: {cause}.{hint}") from None
        except (AttributeError, KeyError, TypeError):  # the library does not check the file's shape
            raise InputError(f"{self._where}: this is not a kubeconfig.") from None
        if not _is_http(settings.host):
            raise InputError(f"{self._where}: the server's address must begin with https://.")
        self.server: str = settings.host
        self.server_name: str | None = settings.tls_server_name
        self.proxy: str | None = None if proxy_bypass(address.netloc) else settings.proxy
        if self.proxy and not _is_http(self.proxy):
            raise InputError(
                f"{self._where}: the proxy for {address.hostname} is unusable: give an http:// or https:// "
                "address in proxy-url or HTTPS_PROXY, or name the server in NO_PROXY."
            )

    def authorization(self) -> str | None:
        """The header's value. A pod's token is read again each minute, and a plugin's when it expires."""
        try:
            bearer = self._settings.auth_settings().get("BearerToken")
        except (ConfigException, OSError) as error:
            raise InputError(f"{self._where}: {error}") from None
        return (bearer["value"] or "").strip() if bearer else None


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _tls(settings: Configuration) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=settings.ssl_ca_cert)
    if not settings.verify_ssl:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if settings.cert_file:
        context.load_cert_chain(settings.cert_file, settings.key_file)
    return context
