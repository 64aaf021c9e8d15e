"""Rondel in somebody else's process: its settings, its CPUs, its forks and its exit."""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
import threading
import time
import traceback
import unittest
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import rondel as rd
from testsuite.guest import host_state

_DEFAULT_MODE = 0x1F80
_FLUSH_AND_ROUND_DOWN = 0x8040 | 0x2000 | _DEFAULT_MODE


def python(code: str) -> subprocess.CompletedProcess[str]:
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=120, check=False
    )


def status_of_child(work: Callable[[], object]) -> int:
    """A child that hangs ends by a signal."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child == 0:
        signal.alarm(60)
        try:
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    return os.waitpid(child, 0)[1]


@contextlib.contextmanager
def meanwhile(*jobs: Callable[[], object]) -> Iterator[None]:
    """Repeats each job on a thread of its own, and cancels them at the end."""
    canceller, is_over = rd.Canceller(), threading.Event()

    def repeat(job: Callable[[], object]) -> None:
        with contextlib.suppress(rd.CancelledError), canceller:
            while not is_over.is_set():
                job()

    threads = [threading.Thread(target=repeat, args=(job,)) for job in jobs]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        is_over.set()
        canceller.cancel()
        for thread in threads:
            thread.join()


def workers() -> list[Path]:
    tasks = Path("/proc/self/task").iterdir()
    return [task for task in tasks if (task / "comm").read_text() == "rondel-worker\n"]


def use_the_pool() -> None:
    x = rd.ones((512, 512))
    x.realize()
    assert (x @ x).sum().item() == 512**3


def spin(start: rd.Tensor) -> rd.Tensor:
    return rd.while_loop(lambda i: i != 5, lambda i: i + 1, start)


class SettingsTest(unittest.TestCase):
    def test_loading_compiling_and_running_change_no_setting(self) -> None:
        child = python(
            "import numpy\n"
            "from testsuite.guest import host_state\n"
            "before = host_state.read()\n"
            "from testsuite.guest.process_test import rd, spin, use_the_pool\n"
            "rd.set_threads(3)\n"
            "use_the_pool()\n"
            "spin(rd.asarray(0))\n"
            "assert host_state.read() == before\n"
        )
        self.assertEqual((child.returncode, child.stderr), (0, ""))

    def test_the_hosts_float_mode_neither_changes_nor_matters(self) -> None:
        x = np.array([1e-39, 1 / 3], np.float32)
        expected = (x * np.float32(0.1) + np.float32(1e-40)) * np.float32(0.3)

        def in_odd_mode() -> None:
            host_state.set_mxcsr(_FLUSH_AND_ROUND_DOWN)
            spec = rd.Spec((2,), rd.float32)
            program = rd.compile(
                lambda x, scale: ((x * 0.1).realize() + 1e-40) * scale, spec, float
            )
            result = program(x, 0.3).numpy()
            self.assertEqual(host_state.read().float_mode[1], _FLUSH_AND_ROUND_DOWN)
            self.assertEqual(result.tobytes(), expected.tobytes())

        self.assertEqual(status_of_child(in_odd_mode), 0)


class CpuTest(unittest.TestCase):
    def test_one_cpu_means_no_worker(self) -> None:
        def pinned() -> None:
            os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
            use_the_pool()
            self.assertEqual(workers(), [])

        self.assertEqual(status_of_child(pinned), 0)

    def test_workers_have_the_processs_cpus_whoever_starts_them_and_then_sleep(self) -> None:
        cpus = os.sched_getaffinity(0)

        def pinned_caller() -> None:
            os.sched_setaffinity(0, {min(cpus)})
            use_the_pool()

        def activity() -> list[str]:
            lines = (
                line for task in workers() for line in (task / "status").read_text().splitlines()
            )
            return [line for line in lines if line.startswith("State") or "ctxt_switches" in line]

        def start() -> None:
            rd.set_threads(3)
            caller = threading.Thread(target=pinned_caller)
            caller.start()
            caller.join()
            self.assertEqual(
                [os.sched_getaffinity(int(task.name)) for task in workers()], [cpus] * 2
            )
            for _ in range(200):
                before = activity()
                time.sleep(0.1)
                if activity() == before and "running" not in "".join(before):
                    return
            self.fail("the workers never rest")

        self.assertEqual(status_of_child(start), 0)


class ForkTest(unittest.TestCase):
    def test_a_child_works_whatever_other_threads_were_doing(self) -> None:
        total, sizes = rd.zeros(2), iter(range(3, 1 << 30))
        add = rd.compile(lambda x: total.assign(total + x), rd.ones(2))
        jitted = rd.jit(lambda x: total.assign(total + x))

        def compile_anew() -> None:
            size = next(sizes)
            self.assertEqual(rd.ones(size).sum().item(), size)

        def plain() -> None:
            total.assign(total + rd.rand(()) * 0)
            total.realize()

        jobs = (
            compile_anew,
            plain,
            use_the_pool,
            lambda: add(rd.ones(2)),
            lambda: jitted(rd.ones(2)),
        )

        def in_child() -> None:
            before = total.numpy().copy()
            for job in jobs:
                job()
            np.testing.assert_array_equal(total, before + 2)

        with meanwhile(*jobs):
            for _ in range(10):
                self.assertEqual(status_of_child(in_child), 0)

    def test_a_child_gets_the_state_that_a_lost_call_was_holding(self) -> None:
        parent, entered, released = os.getpid(), threading.Semaphore(0), threading.Event()

        def wait(x: np.ndarray) -> None:
            if os.getpid() == parent and x[0] < 0:
                entered.release()
                released.wait()

        op, count = rd.register_op("fork.wait", "u", wait), rd.zeros(1)

        def body(x: rd.Tensor) -> None:
            y = x.clone()
            op(y)
            count.assign(count + y)

        program, jitted = rd.compile(body, rd.ones(1)), rd.jit(body)
        for function in (program, jitted):

            def in_child(function: Callable[[rd.Tensor], object] = function) -> None:
                count.assign(0)
                function(rd.ones(1))
                self.assertEqual(count.item(), 1)

            for _ in range(3):
                function(rd.ones(1))
            released.clear()
            with meanwhile(lambda f=function: f(-rd.ones(1))):  # type: ignore[misc]
                entered.acquire()
                status = status_of_child(in_child)
                released.set()
            self.assertEqual(status, 0)
            while entered.acquire(blocking=False):
                pass

    def test_an_endless_loop_lets_a_fork_pass(self) -> None:
        trips = rd.zeros((), dtype=rd.int64)
        program = rd.compile(lambda start: trips.assign(spin(start)), rd.asarray(0))
        kernels = rd.counters().kernels

        def in_child() -> None:
            program(rd.asarray(1))
            self.assertEqual(trips.item(), 5)

        with meanwhile(lambda: program(rd.asarray(6)), lambda: program(rd.asarray(6))):
            while rd.counters().kernels < kernels + 1000:
                time.sleep(0.001)
            self.assertEqual(status_of_child(in_child), 0)

    def test_a_custom_op_may_fork(self) -> None:
        op = rd.register_op("fork.status", "w", lambda out: out.fill(status_of_child(use_the_pool)))
        status = rd.ones(1)
        op(status)
        self.assertEqual(status.item(), 0)

    def test_each_child_has_its_own_fresh_seed(self) -> None:
        path = Path(os.environ["TEST_TMPDIR"], "draw.rondel")
        rd.compile(lambda: rd.rand((4,))).save(path)
        for fresh_seed, is_jitted in itertools.product((False, True), repeat=2):
            program, (source, sink) = rd.load(path, fresh_seed=fresh_seed), os.pipe()
            draw = rd.jit(lambda: program()) if is_jitted else program  # noqa: B023
            for _ in range(3):
                draw()
            for _ in range(2):
                status_of_child(lambda: os.write(sink, draw().numpy().tobytes()))  # noqa: B023
            draws = {os.read(source, 16), os.read(source, 16), draw().numpy().tobytes()}
            self.assertEqual(len(draws), 3 if fresh_seed else 1)

    def test_ctrl_c_reaches_the_child_of_any_thread(self) -> None:
        statuses = []

        def in_child() -> None:
            signal.signal(signal.SIGVTALRM, signal.default_int_handler)
            with self.assertRaises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
                spin(rd.asarray(6))

        thread = threading.Thread(target=lambda: statuses.append(status_of_child(in_child)))
        thread.start()
        thread.join()
        self.assertEqual(statuses, [0])


class ExitTest(unittest.TestCase):
    def test_the_process_exits_while_threads_compile_load_loop_and_run_python(self) -> None:
        child = python(
            "import itertools, os, pickle, threading, time\n"
            "from testsuite.guest.process_test import rd, spin, use_the_pool\n"
            "data = pickle.dumps(rd.compile(lambda x: x + 1, rd.ones(2)))\n"
            "op = rd.register_op('nap', 'u', lambda x: time.sleep(0.001))\n"
            "sizes = itertools.count(2)\n"
            "jobs = (lambda: pickle.loads(data), lambda: rd.ones(next(sizes)).sum().item(),\n"
            "        lambda: op(rd.ones(2)), use_the_pool)\n"
            "ready = threading.Barrier(len(jobs) + 1)\n"
            "def repeat(job):\n"
            "    job(), ready.wait()\n"
            "    while True: job()\n"
            "threading.Thread(target=spin, args=(rd.asarray(6),), daemon=True).start()\n"
            "for job in jobs: threading.Thread(target=repeat, args=(job,), daemon=True).start()\n"
            "ready.wait()\n"
            "time.sleep(0.05)\n"
        )
        self.assertEqual((child.returncode, child.stderr), (0, ""))
