"""Talks to an adapter's process, and replaces it when it crashes or hangs."""

import contextlib
import os
import subprocess
import threading
from collections.abc import Sequence

from testsuite.runner import forms


class Adapter:
    def __init__(self, command: Sequence[str], timeout_seconds: float) -> None:
        self._command = command
        self._timeout_seconds = timeout_seconds
        self._process: subprocess.Popen[bytes] | None = None

    def run(self, form: forms.Form) -> list[str]:
        """Returns the lines printed before `done`. A crash or a hang adds a `failed` line."""
        process = self._process = self._process or subprocess.Popen(
            self._command,
            bufsize=1 << 20,
            # Cases count compiles, and a program from the disk cache does not count.
            env={**os.environ, "RONDEL_CACHE_MB": "0"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert process.stdin and process.stdout
        hung = threading.Event()

        def give_up() -> None:
            hung.set()
            process.kill()

        watchdog = threading.Timer(self._timeout_seconds, give_up)
        watchdog.start()
        lines: list[str] = []
        try:
            with contextlib.suppress(BrokenPipeError):
                process.stdin.write(forms.render(form).encode() + b"\n")
                process.stdin.flush()
            for line in process.stdout:
                if line == b"done\n":
                    return lines
                lines.append(line.decode(errors="replace").removesuffix("\n"))
        finally:
            watchdog.cancel()
        status = self.close()
        if hung.is_set():
            return [*lines, f"failed adapter no answer in {self._timeout_seconds:g} seconds"]
        return [*lines, f"failed adapter it ended with status {status}"]

    def close(self) -> int:
        """Ends the process, if there is one, and returns its exit status."""
        process, self._process = self._process, None
        if process is None:
            return 0
        with contextlib.suppress(BrokenPipeError), process:
            try:
                process.communicate(timeout=self._timeout_seconds)
            except subprocess.TimeoutExpired:
                process.kill()
        return process.wait()
