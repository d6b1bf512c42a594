"""A workbench on a free port of this machine, and the browser that drives it."""

import json
import shutil
from contextlib import contextmanager
from http.client import HTTPConnection
from threading import Thread
from urllib.parse import urlsplit

from causalkit.workbench.server import Server, Workbench, address, listen

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def serving(files, workers):
    """The address of a running workbench."""
    listener, workbench = listen("127.0.0.1", 0), Workbench(files, workers)
    server = Server(workbench)
    thread = Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield address(listener, "127.0.0.1", workbench.token)
    finally:
        server.should_exit = True
        thread.join(10)


def send(url, body=None, **headers):
    """The response, still open. With a body it is to a POST."""
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=120)
    headers = {key.replace("_", "-"): value for key, value in headers.items()} | {"Connection": "close"}
    connection.request("GET" if body is None else "POST", parts.path, body, headers)
    return connection.getresponse()


def job(url, name, **given):
    """The messages of a job, merged."""
    with send(f"{url}job/{name}", json.dumps(given)) as response:
        assert response.status == 200
        return {key: value for line in response for key, value in json.loads(line).items()}
