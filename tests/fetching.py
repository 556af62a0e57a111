"""Asking a server that the test has started."""

from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener


def fetch(url, method="GET", **headers):
    """The status and the text of the answer."""
    try:
        with build_opener(ProxyHandler({})).open(Request(url, None, headers, method=method)) as ok:
            return ok.status, ok.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()
