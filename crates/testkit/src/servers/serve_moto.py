"""Serves moto on a free loopback port, with one bucket, until standard input closes."""

import io
import logging
import os
import sys
import threading
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from moto.moto_server.werkzeug_app import DomainDispatcherApplication, MotoRequestHandler, create_backend_app
from werkzeug.serving import make_server
from werkzeug.test import Client
from werkzeug.wsgi import get_input_stream

host, bucket = sys.argv[1:]
moto = DomainDispatcherApplication(create_backend_app)
turn = threading.Lock()


def serve(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
    """S3 checks a write's condition and stores it in one step. moto takes two, so requests take turns."""
    if request["PATH_INFO"].split("/")[1] != bucket:
        return list(moto(request, respond))
    # Read first, so that a client that stalls while sending holds nobody up.
    request["wsgi.input"] = io.BytesIO(get_input_stream(request).read())
    with turn:
        return list(moto(request, respond))


logging.getLogger("werkzeug").setLevel(logging.CRITICAL)
server = make_server(host, 0, serve, threaded=True, request_handler=MotoRequestHandler)
os.environ["MOTO_PORT"] = str(server.port)
if (status := Client(moto).put(f"/{bucket}").status_code) != 200:
    sys.exit(f"moto answered {status} when asked for a bucket")
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.port, flush=True)
sys.stdin.read()
