"""The servers that a benchmark starts on loopback, and a slow link to put in front of one."""

import asyncio
import os
import re
import shutil
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from .measure import Failure
from .tools import LOOPBACK, ROOT

BUCKET = "state"
ROUND_TRIP_SECONDS = 0.04
HTTP_REQUEST = re.compile(rb"(?:GET|HEAD|PUT|POST|DELETE) /\S* HTTP/1\.1\r\n")


def aws_variables(port: int) -> dict[str, str]:
    keys = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}
    return keys | {"AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{port}", "AWS_REGION": "us-east-1"}


@contextmanager
def moto(environment: Mapping[str, str]) -> Iterator[int]:
    """Stands in for AWS, with one bucket. Gives its port."""
    command = ["python3", str(ROOT / "crates/testkit/src/servers/serve_moto.py"), LOOPBACK, BUCKET]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (server.stdout and (port := server.stdout.readline().strip()).isdigit()):
                raise Failure("moto did not start: the python3 on PATH must have moto[server]")
            yield int(port)
        finally:
            server.kill()


@contextmanager
def postgres() -> Iterator[int]:
    """A server that asks for no password. Gives its port."""
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as home:
        options: dict[str, Any] = {"cwd": home, "check": True, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(home, "nobody")
            options["user"] = "nobody"
        subprocess.run(["initdb", "-D", "data", "-U", "postgres", "-A", "trust", "--no-sync"], **options)
        subprocess.run(
            ["pg_ctl", "-D", "data", "-o", f"-k '' -h {LOOPBACK} -p {port}", "-l", "log", "start"], **options
        )
        try:
            yield port
        finally:
            subprocess.run(["pg_ctl", "-D", "data", "-m", "immediate", "stop"], **options)


class Link:
    """Passes connections on to a port, late, and counts what goes over all of them."""

    def __init__(self, target: int) -> None:
        self.target, self.port = target, 0
        # An answer to something that was sent since the last answer. Requests that are sent together count once.
        self.round_trips = 0
        self.http_requests = 0

    def take_counts(self) -> dict[str, float]:
        counts = {"round_trips": float(self.round_trips), "requests": float(self.http_requests)}
        self.round_trips = self.http_requests = 0
        return counts

    async def serve(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_server, to_server = await asyncio.open_connection(LOOPBACK, self.target)
        loop, awaits_answer = asyncio.get_running_loop(), False

        async def carry_requests() -> None:
            nonlocal awaits_answer
            while data := await from_client.read(1 << 20):
                awaits_answer = True
                self.http_requests += len(HTTP_REQUEST.findall(data))
                loop.call_later(ROUND_TRIP_SECONDS, to_server.write, data)

        async def carry_answers() -> None:
            nonlocal awaits_answer
            while data := await from_server.read(1 << 20):
                self.round_trips += awaits_answer
                awaits_answer = False
                to_client.write(data)

        directions = [asyncio.create_task(carry_requests()), asyncio.create_task(carry_answers())]
        await asyncio.wait(directions, return_when=asyncio.FIRST_COMPLETED)
        to_client.close()
        await asyncio.sleep(2 * ROUND_TRIP_SECONDS)
        to_server.close()
        with suppress(ConnectionError):
            await asyncio.gather(*directions)


@contextmanager
def link_to(port: int) -> Iterator[Link]:
    link, loop = Link(port), asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(link.serve, LOOPBACK, 0))
    link.port = server.sockets[0].getsockname()[1]
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield link
    finally:
        loop.call_soon_threadsafe(server.close)
