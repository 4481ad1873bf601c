"""`tassel worker`, and the processes that its program starts."""

import os
import signal
import subprocess
import time

import pytest

from conftest import one_task
from rig import TASSEL, Program, until


@pytest.fixture
def serve_script(keep, node, control, tmp_path):
    """Serves the task `t` with a bash script that runs in `tmp_path`, and returns the worker."""
    control.deploy(one_task("t", retry={"attempts": 1}))

    def serve(script, *flags):
        command = ["bash", "-c", f"cd '{tmp_path}'; {script}"]
        return keep(Program([TASSEL, "worker", "t", "--slots=1", *flags, "--", *command], address=node.address))

    return serve


def read_process_id(path):
    return int(until(lambda: path.exists() and path.read_text()))


def is_running(process_id):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(process_id)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@pytest.mark.parametrize(
    ("ending", "expected_output", "expected_message"),
    [("echo 7", "7", ""), ("true", "null", ""), ("printf oops >&2; exit 3", "", "oops (exit status: 3)")],
)
def test_a_background_process_does_not_delay_the_result(
    serve_script, control, tmp_path, ending, expected_output, expected_message
):
    # It holds all three pipes, and the input does not fit in one.
    serve_script(f"sleep 30 <&0 & echo $! >pid; {ending}")
    outcome = control.start("t", "x" * 1_000_000).outcome(timeout=10)
    assert (outcome.output_json, outcome.error.message) == (expected_output, expected_message)
    process_id = read_process_id(tmp_path / "pid")
    assert is_running(process_id)
    os.kill(process_id, signal.SIGKILL)


def test_output_through_a_background_filter_is_complete(serve_script, control):
    serve_script("exec > >(sleep 0.2; cat); echo '[7]'")
    assert control.run("t") == [7]


def test_a_program_that_signals_its_group_does_not_stop_the_worker(serve_script, control):
    worker = serve_script("trap '' TERM; kill -TERM 0; echo 7")
    assert [control.run("t"), control.run("t"), worker.poll()] == [7, 7, None]


def test_a_cancelled_program_and_its_children_can_clean_up(serve_script, control, tmp_path):
    child = "trap 'sleep 1; touch child-cleaned; exit' TERM; touch child-ready; sleep 30 & wait"
    parent = "trap 'echo bye >&2; sleep 0.3; touch cleaned; exit' TERM; touch ready; wait"
    serve_script(f"test -e ready && exit; ({child}) &>/dev/null & {parent}", "--grace-period=1h")
    instance = control.start("t")
    until(lambda: (tmp_path / "ready").exists() and (tmp_path / "child-ready").exists())
    instance.cancel()
    until(lambda: (tmp_path / "cleaned").exists() and (tmp_path / "child-cleaned").exists())
    assert control.run("t", timeout=10) is None, "the slot is free before the grace period ends"


@pytest.mark.parametrize(
    "script",
    [
        "trap '' TERM; echo $$ >pid; sleep 30",
        "(trap '' TERM; exec bash -c 'echo $$ >pid; sleep 30') &>/dev/null & wait",
    ],
)
def test_a_process_that_ignores_sigterm_is_killed_after_the_grace_period(serve_script, control, tmp_path, script):
    serve_script(script, "--grace-period=2s")
    instance = control.start("t")
    process_id = read_process_id(tmp_path / "pid")
    cancel_time = time.monotonic()
    instance.cancel()
    until(lambda: not is_running(process_id))
    assert 2 <= time.monotonic() - cancel_time < 20
