#!/usr/bin/env python3
"""Checks parlens on an NVIDIA GPU, beside torch.profiler. Needs nvcc, and this Python's PyTorch."""

import argparse
import gzip
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

PROGRAMS = Path(__file__).resolve().parent.parent / "crates/cli/tests/programs/cuda"
STEPS = [sys.executable, str(PROGRAMS / "steps.py")]
Json = dict[str, Any]

failures: list[str] = []


def expect(what: str, holds: bool, seen: object) -> None:
    print("ok  " if holds else "FAIL", f"{what}: {seen}", flush=True)
    if not holds:
        failures.append(what)


def output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def record(*arguments: str, status: int = 0) -> str:
    """Records into ./run, and returns what the program printed."""
    shutil.rmtree("run", ignore_errors=True)
    command = ["parlens", "run", "--no-report", "-o", "run", *arguments]
    done = subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True, timeout=300)
    if done.returncode != status:
        sys.exit(f"{command} ended with {done.returncode}")
    return done.stdout


def report(*arguments: str) -> Json:
    whole: Json = json.loads(output("parlens", "report", "run", "--json", *arguments))
    whole["regions"] = defaultdict(dict, {region["name"]: region for region in whole["regions"]})
    return whole


def by_function(kernels: Iterable[tuple[str, int, float]]) -> dict[str, tuple[int, float]]:
    """The two tools spell template arguments differently, so a template's instances are added."""
    totals: dict[str, tuple[int, float]] = defaultdict(lambda: (0, 0.0))
    for name, calls, seconds in kernels:
        name = name.removeprefix("void ").replace("(anonymous namespace)", "")
        is_copy = name.startswith(("[copy", "Memcpy", "[fill", "Memset"))
        key = "copies and fills" if is_copy else re.split(r"[<(]", name)[0]
        totals[key] = (totals[key][0] + calls, totals[key][1] + seconds)
    return totals


def agreement() -> None:
    for workload in ("planted", "transformer", "convolution"):
        printed = json.loads(output(*STEPS, workload, "20", "cuda"))
        theirs = by_function((name, *sums) for name, sums in printed["kernels"].items())
        record("--", *STEPS, workload, "20")
        edges = re.findall(r"(?m)^(\S+) \S+ \w+ measured$", output("parlens", "dump", "run"))
        regions = report("--from", edges[0], "--until", edges[1])["regions"].values()
        work = (region for region in regions if region["kind"] in ("kernel", "copy"))
        ours = by_function((it["name"], it["calls"], it["inclusive_s"]) for it in work)

        counts = [{name: calls for name, (calls, _) in tool.items()} for tool in (ours, theirs)]
        seen = f"{sum(counts[0].values())} of {len(ours)} functions"
        expect(
            f"{workload}: counts",
            counts[0] == counts[1],
            seen if counts[0] == counts[1] else counts,
        )
        total = sum(seconds for _, seconds in theirs.values())
        ratio = sum(seconds for _, seconds in ours.values()) / total
        expect(f"{workload}: total time", abs(ratio - 1) < 0.02, f"{ratio:.4f} × {total:.4f} s")
        heavy = [name for name in theirs if theirs[name][1] > total / 50]
        worst = max(heavy, key=lambda name: abs(ours[name][1] / theirs[name][1] - 1))
        ratio = ours[worst][1] / theirs[worst][1]
        expect(f"{workload}: furthest function", abs(ratio - 1) < 0.05, f"{ratio:.4f} × {worst}")


def cost(repeats: int) -> None:
    for workload, steps in (("flood", 200), ("transformer", 200)):
        command = [*STEPS, workload, str(steps)]
        rounds = [
            [
                record("--", *command),
                *(output(*command, *way) for way in ([], ["cuda"], ["cuda+cpu"])),
            ]
            for _ in range(repeats)
        ]
        for key in ("running_s", "gathered_s"):
            ways = ([json.loads(text)[key] / steps * 1e3 for text in way] for way in zip(*rounds))
            ours, bare, gpu_only, usual = map(statistics.median, ways)
            seen = (
                f"{bare:.3f} ms a step; parlens adds {ours - bare:.3f}, torch.profiler "
                f"{usual - bare:.3f}, or {gpu_only - bare:.3f} with CUDA activities alone"
            )
            expect(f"{workload}: {key}", ours - bare <= (usual - bare) / 2, seen)


def endings() -> None:
    for mode, slow_calls in (("", 5), ("_exit", 5), ("reset", 10)):
        record("--", "./streams", mode)
        whole = report()
        slow = whole["regions"]["slow()"]
        is_right = (
            slow["calls"] == slow_calls and abs(slow["inclusive_s"] / slow_calls - 4e-3) < 4e-5
        )
        expect(
            f"streams {mode}", is_right and whole["complete"], (slow["calls"], slow["inclusive_s"])
        )
    record("--", "./streams", "flood", "1000000")
    whole = report()
    path = ["main", "flood", "cudaLaunchKernel", "empty()"]
    calls = sum(entry["calls"] for entry in whole["call_paths"] if entry["path"] == path)
    expect("a flood keeps its path", calls == 1_000_000 and whole["complete"], calls)
    gpu = whole["gpus"][0]
    expect("sensors", (gpu["mean_power_w"] or 0) > 0 and gpu["max_memory_bytes"] > 0, gpu)
    record("--", "./streams", "killed", status=-9)
    calls = report()["regions"]["slow()"].get("calls", 0)
    expect("a killed job keeps the work that had finished", calls == 5, calls)


def neighbours() -> None:
    record("--", *STEPS, "nccl", "10")
    call = report()["regions"]["ncclAllReduce"]
    expect("NCCL", (call.get("calls"), call.get("bytes")) == (15, 60_000), call)
    calls, seconds = json.loads(record("--", *STEPS, "planted", "2", "cuda"))["kernels"]["slow()"]
    expect("torch.profiler under parlens", calls == 10 and abs(seconds - 0.04) < 4e-4, seconds)


def counters() -> None:
    record(
        "--counters", "sm__warps_launched.sum,dram__bytes_read.sum,none", "--", "./streams", "reset"
    )
    whole = report()
    quick = whole["regions"]["quick()"]
    read = quick["counters"]
    expect("counted times", abs(quick["inclusive_s"] - 0.01) < 1e-3, quick["inclusive_s"])
    expect("counters", read.get("sm__warps_launched.sum") == 20, (read, whole["warnings"]))


def capture(folder: Path) -> None:
    output(
        "nvcc",
        "-shared",
        "-Xcompiler",
        "-fPIC",
        str(PROGRAMS / "capture.cpp"),
        "-lcupti",
        "-o",
        "capture.so",
    )
    environment = os.environ | {
        "CUDA_INJECTION64_PATH": os.path.abspath("capture.so"),
        "CAPTURE": "captured",
    }
    for name, command in (
        ("streams", ["./streams"]),
        ("transformer", [*STEPS, "transformer", "1"]),
    ):
        subprocess.run(command, check=True, env=environment)
        (folder / f"{name}.gz").write_bytes(gzip.compress(Path("captured").read_bytes(), mtime=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help="agreement, cost, endings, neighbours, counters")
    parser.add_argument("--repeats", type=int, default=5, help="of each timed run")
    parser.add_argument("--capture", type=os.path.abspath, help="a folder for new test fixtures")
    options = parser.parse_args()
    checks: dict[str, Callable[[], None]] = {
        "agreement": agreement,
        "endings": endings,
        "neighbours": neighbours,
        "counters": counters,
        "cost": lambda: cost(options.repeats),
    }
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        compiler = ["nvcc", "-O2", "-g", "-arch=native", str(PROGRAMS / "streams.cu")]
        output(*compiler, "-o", "streams")
        output(*compiler, "-shared", "-Xcompiler", "-fPIC", "-o", "libstreams.so")
        if options.capture:
            capture(Path(options.capture))
        for name in options.checks or checks:
            checks[name]()
    sys.exit(f"Failed: {', '.join(failures)}" if failures else None)


main()
