"""Starts the server on a free port of loopback, and sends it requests."""

import http.client
import json
import subprocess
import urllib.parse
from collections.abc import Sequence
from pathlib import Path

# The path is not resolved, since the program lies beside this file's link.
SERVER = Path(__file__).parent / "server"


class Client:
    def __init__(self, folder: Path) -> None:
        self.process = subprocess.Popen([SERVER, folder, "0"], stdout=subprocess.PIPE, text=True)
        assert self.process.stdout
        with self.process.stdout as output:
            self.address = urllib.parse.urlsplit(output.readline()).netloc
        if not self.address:
            raise RuntimeError(f"the server ended with status {self.process.wait()}")

    def send(self, body: bytes, path: str = "/embed", method: str = "POST") -> tuple[int, str]:
        connection = http.client.HTTPConnection(self.address)
        try:
            connection.request(method, path, body)
            answer = connection.getresponse()
            return answer.status, answer.read().decode()
        finally:
            connection.close()

    def embed(self, sentences: Sequence[str]) -> list[list[float]]:
        status, text = self.send("".join(f"{sentence}\n" for sentence in sentences).encode())
        if status != 200:
            raise RuntimeError(f"{status}: {text}")
        vectors: list[list[float]] = json.loads(text)
        return vectors

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()
