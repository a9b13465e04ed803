"""Runs one workload on a GPU, bare or under torch.profiler, and prints what it measured as JSON.

    steps.py WORKLOAD STEPS [cuda | cuda+cpu]

WORKLOAD is `transformer`, `convolution`, `nccl`, or `planted` or `flood` of ./libstreams.so.
"""

import collections
import contextlib
import ctypes
import json
import sys
import time

import torch
from torch.profiler import ProfilerActivity, profile

WARM_UP_STEPS = 5
FLOOD = 1000


def training(model, *shape):
    model, batch = model.cuda(), torch.randn(*shape, device="cuda")
    optimizer = torch.optim.AdamW(model.parameters())

    def step():
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    return step


def workload(name):
    torch.manual_seed(1)
    if name == "transformer":
        layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True)
        return training(torch.nn.TransformerEncoder(layer, 6), 8, 128, 512)
    if name == "convolution":
        parts = (torch.nn.Conv2d(64, 64, 3), torch.nn.BatchNorm2d(64), torch.nn.ReLU())
        return training(torch.nn.Sequential(*parts * 8), 32, 64, 64, 64)
    values = torch.ones(1000, device="cuda")
    if name == "nccl":
        store = torch.distributed.HashStore()
        torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
        return lambda: torch.distributed.all_reduce(values, torch.distributed.ReduceOp.AVG)
    library = ctypes.CDLL("./libstreams.so")
    library.prepare()
    return library.planted if name == "planted" else lambda: library.flood(FLOOD)


def main(name, steps, activities=None):
    step = workload(name)
    wanted = [getattr(ProfilerActivity, kind.upper()) for kind in (activities or "cuda").split("+")]
    # The profiler's first start loads CUPTI, which is not part of what a step costs.
    with profile(activities=wanted) if activities else contextlib.nullcontext():
        for _ in range(WARM_UP_STEPS):
            step()
        torch.cuda.synchronize()
    torch.cuda.profiler.start()
    with profile(activities=wanted) if activities else contextlib.nullcontext() as profiler:
        start = time.perf_counter()
        with torch.cuda.nvtx.range("measured"):
            for _ in range(int(steps)):
                step()
            torch.cuda.synchronize()
        running = time.perf_counter() - start
    # By now the profiler has gathered its events, which parlens does as the program runs.
    gathered = time.perf_counter() - start
    kernels = collections.defaultdict(lambda: [0, 0.0])
    for event in profiler.profiler.kineto_results.events() if profiler else []:
        if event.device_type() == torch.autograd.DeviceType.CUDA and not event.is_user_annotation():
            kernels[event.name()][0] += 1
            kernels[event.name()][1] += event.duration_ns() / 1e9
    print(json.dumps({"running_s": running, "gathered_s": gathered, "kernels": kernels}))
    if name == "nccl":
        torch.distributed.destroy_process_group()


main(*sys.argv[1:])
