"""Python tasks that exit, fork and signal. Each worker is a process of its own, so that it handles signals."""

import sys
import textwrap

import pytest

from conftest import one_task
from rig import Program

PRELUDE = """
import asyncio, multiprocessing, os, signal, subprocess, sys, time
from tassel import Client, Worker

worker = Worker(slots=1)
"""
USER_SIGNAL_HANDLER = """
async def main():
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, worker.stop)
    await worker.serve()
asyncio.run(main())
"""


@pytest.fixture(params=["def", "async def"])
def serve_body(request, keep, node, control):
    """Serves the task `t` with a function of `input`. Afterwards, SIGTERM must stop the worker."""
    control.deploy(one_task("t", retry={"attempts": 1}))
    workers = []

    def serve(body, main="worker.run()"):
        function = f"@worker.task\n{request.param} t(input):\n{textwrap.indent(textwrap.dedent(body), '    ')}\n"
        workers.append(keep(Program([sys.executable, "-c", PRELUDE + function + main], address=node.address)))

    yield serve
    for worker in workers:
        assert worker.poll() is None
        worker.terminate()
        assert worker.wait(30) == 0


def test_any_exception_fails_the_attempt_and_frees_the_slot(serve_body, control):
    serve_body("raise eval(input)")
    for source, expected_message in [
        ("SystemExit(3)", "SystemExit: 3"),
        ("KeyboardInterrupt()", "KeyboardInterrupt"),
        ("GeneratorExit()", "GeneratorExit"),
        ("StopAsyncIteration()", "StopAsyncIteration"),
        ("asyncio.CancelledError()", "CancelledError"),
        ("BaseException('base')", "BaseException: base"),
        ("BaseExceptionGroup('group', [KeyboardInterrupt('inner')])", "caused by KeyboardInterrupt: inner"),
        ("type('Odd', (Exception,), {'__str__': lambda _: sys.exit()})()", "Odd: (its __str__ raised an exception)"),
    ]:
        fault = control.start("t", source).outcome(timeout=30).error
        assert fault.type == "tassel.task" and fault.message.endswith(expected_message)


@pytest.mark.parametrize("serve_body", ["async def"], indirect=True)
def test_an_exit_in_a_nested_asyncio_task_fails_the_attempt(serve_body, control):
    serve_body("""
        async def exit_now():
            sys.exit(3)
        await asyncio.create_task(exit_now())
    """)
    assert control.start("t").outcome(timeout=30).error.message == "SystemExit: 3"


@pytest.mark.parametrize("main", ["worker.run()", USER_SIGNAL_HANDLER], ids=["run", "serve"])
def test_terminating_a_child_ends_only_the_child(serve_body, control, main):
    body = """
        child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(20,))
        child.start()
        time.sleep(input)
        child.terminate()
        child.join()
        return child.exitcode
    """
    serve_body(body, main)
    for delay in [0.2, *[0] * 10]:
        assert control.run("t", delay, timeout=15) == -15


def test_children_end_normally_and_delay_no_result(serve_body, control):
    serve_body("""
        context = multiprocessing.get_context("fork")
        with context.Pool(2) as pool:
            values = pool.map(abs, [-1, -2])
        child = context.Process(target=int)
        child.start()
        child.join()
        if (child_id := os.fork()) == 0:
            sys.exit(4)
        fork_status = os.waitstatus_to_exitcode(os.waitpid(child_id, 0)[1])
        program = subprocess.Popen(["sleep", "20"])
        program.terminate()
        context.Process(target=time.sleep, args=(20,), daemon=True).start()
        return [values, child.exitcode, fork_status, program.wait()]
    """)
    assert control.run("t", timeout=15) == [[1, 2], 0, 4, -15]


@pytest.mark.parametrize("serve_body", ["def"], indirect=True)
def test_children_forked_between_heartbeats_do_not_crash(serve_body, control):
    serve_body("""
        children = [multiprocessing.get_context("fork").Process(target=time.sleep, args=(2,)) for _ in range(80)]
        for child in children:
            child.start()
            time.sleep(0.03)
        return [child.join() or child.exitcode for child in children]
    """)
    assert control.run("t") == [0] * 80


@pytest.mark.parametrize("serve_body", ["def"], indirect=True)
def test_a_forked_child_needs_a_client_of_its_own(serve_body, control):
    serve_body("""
        client, context = Client(), multiprocessing.get_context("fork")
        client.cluster()
        results = context.SimpleQueue()
        def use_clients():
            try:
                client.cluster()
            except RuntimeError as error:
                client.close()
                results.put([str(error), Client().cluster().partitions])
        context.Process(target=use_clients).start()
        return [*results.get(), client.cluster().partitions]
    """)
    message, *partition_counts = control.run("t", timeout=30)
    assert "cannot be used after a fork" in message and partition_counts == [256, 256]
