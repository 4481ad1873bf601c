"""The workloads that the engines run, through their drivers."""

import argparse
import statistics
import time

from .rig import CAP_S, Figures, Rig
from .tassel import SETUPS

# name: (flow, n, in flight)
WORKLOADS = {
    "steps": ("chain", 10, 256),
    "signal": ("signal", 1, 256),
    "latency": ("chain", 3, 1),
    "fanout": ("fanout", 1_000, 1),
    "long": ("chain", 10_000, 1),
    "parked": ("park", 1, 256),
    "records": ("edit", 5, 256),
    "slow": ("edit", 5, 8_192),
    "agent": ("agent", 200, 16),
}
PAYLOAD_WORKLOADS = ("records", "slow", "agent")
# The default size of the order, and the duration of each step that edits it.
ORDER_OPTIONS = {"records": {"bytes": 4_000, "step_ms": 0}, "slow": {"bytes": 1_000, "step_ms": 200}}


def supports_workload(engine: str, workload: str) -> bool:
    return workload not in PAYLOAD_WORKLOADS or engine in (*SETUPS, "restate")


def parse_order_bytes(text: str) -> int:
    """Parses `--bytes`, with the range of `tassel bench`."""
    if not text.isdecimal() or not 1 <= int(text) <= 10_000_000:
        raise argparse.ArgumentTypeError(f"expected an integer from 1 to 10000000, got {text!r}")
    return int(text)


def phase(rig: Rig, prefix: str, flow: str, n: int, in_flight: int, **plan: float) -> Figures:
    """Runs workflows for the plan's `seconds` or up to its `count`, within its `timeout`.

    The flow `edit` also reads the plan's `bytes` and `step_ms`.
    """
    expect = {"fanout": n * (n + 1) // 2, "signal": n + 7, "wake": n + 7, "park": None}.get(flow, n)
    seconds, count = plan.get("seconds", CAP_S), plan.get("count", 10**9)
    order = {"flow": flow, "n": n, "expect": expect, "prefix": prefix, "in_flight": in_flight}
    order.update(bytes=plan.get("bytes", 0), step_ms=plan.get("step_ms", 0))
    return rig.ask({**order, "seconds": seconds, "count": count}, plan.get("timeout", seconds + CAP_S))


def measure(rig: Rig, workload: str, seconds: float | None, in_flight: int | None, order_bytes: int | None) -> Figures:
    flow, n, default_in_flight = WORKLOADS[workload]
    in_flight = in_flight or default_in_flight
    phase(rig, "first", "chain", 1, 1, count=1)
    result: Figures = {"in_flight": in_flight, "ready_s": round(time.monotonic() - rig.begun, 2)}
    order_options = ORDER_OPTIONS.get(workload, {})
    if order_options:
        order_options = {**order_options, "bytes": order_bytes or order_options["bytes"]}
        result["bytes"] = order_options["bytes"]
    # Disk use counts from before the warm-up, after which an unknown part of the data is only in logs.
    measures_disk = workload in ("parked", *PAYLOAD_WORKLOADS)
    initial_disk_bytes = rig.disk_bytes() if measures_disk else 0
    warm_up_count = 0

    if workload == "parked":
        result["idle_rss_mb"] = rig.memory_mb()
        plan = {"seconds": seconds or 60, "count": 20_000}
    elif workload in ("fanout", "long"):
        phase(rig, "warm", flow, 100, 1, count=3)
        plan = {"seconds": seconds or CAP_S, "timeout": seconds or CAP_S, "count": 3 if flow == "fanout" else 1}
    else:
        warm_up_count = len(phase(rig, "warm", flow, n, min(in_flight, 64), seconds=2, **order_options)["ms"])
        plan = {"seconds": seconds or 10, **order_options}

    before = rig.cpu_seconds()
    reply = phase(rig, "run", flow, n, in_flight, **plan)
    cpu = {role: used - before[role] for role, used in rig.cpu_seconds().items()}
    ms, wall = sorted(reply["ms"]), reply["wall_s"]
    result.update(workflows=len(ms), wall_s=round(wall, 3), cpu_s={role: round(s, 2) for role, s in cpu.items()})
    result["rss_mb"] = rig.peak_memory_mb()

    if workload in ("fanout", "long"):
        return {**result, "wall_s": round(statistics.median(ms) / 1e3, 3)}
    result["per_second"] = round(len(ms) / wall, 1)
    result.update(p50_ms=round(ms[len(ms) // 2], 2), p99_ms=round(ms[len(ms) * 99 // 100], 2))
    if workload == "steps":
        result["steps_per_second"] = round(n * len(ms) / wall)
    if workload in ("steps", *PAYLOAD_WORKLOADS):
        result["cpu_s_per_1000"] = {role: round(s * 1000 / len(ms), 3) for role, s in cpu.items()}
    if workload == "parked":
        result["parked_cores"] = rig.settle()
        result["rss_mb"] = rig.memory_mb()
        phase(rig, "run", "wake", n, 20, count=min(20, len(ms)))  # They must really be waiting.
    if measures_disk:
        rig.stop()  # A clean stop flushes what is still in memory.
        result["disk_bytes_per_instance"] = round((rig.disk_bytes() - initial_disk_bytes) / (warm_up_count + len(ms)))
    return result
