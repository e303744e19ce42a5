# SPDX-License-Identifier: MIT
"""Workers that load weights as a model server does. Run it with build/apps-python.

Importing torch takes long, so one process serves many requests, and forks the workers. It answers
each line of its input with one number.

    save FORMAT BYTES PATH     write a file of weights; answers its length
    start FORMAT COUNT PATH    fork so many workers, which wait; answers their number
    load                       each opens the file and checks every byte; answers all their faults
    stop                       they end; answers their number
"""

import gc
import os
import resource
import sys
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TextIO

import numpy
import pyarrow.ipc
import safetensors.torch
import torch

TENSORS = 64
WORD = 8

Weights = dict[str, torch.Tensor]
Arrays = dict[str, numpy.ndarray]


def save_arrow(weights: Weights, path: str) -> None:
    table = pyarrow.table({name: tensor.numpy() for name, tensor in weights.items()})
    with pyarrow.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table)


def load_arrow(path: str) -> Arrays:
    batch = pyarrow.ipc.open_file(pyarrow.memory_map(path)).get_batch(0)
    return {name: batch[name].to_numpy() for name in batch.schema.names}


def arrays(weights: Weights) -> Arrays:
    return {name: tensor.numpy() for name, tensor in weights.items()}


SAVE: dict[str, Callable[[Weights, str], None]] = {
    "safetensors": safetensors.torch.save_file,
    "torch": torch.save,
    "arrow": save_arrow,
}
LOAD: dict[str, Callable[[str], Arrays]] = {
    "safetensors": lambda path: arrays(safetensors.torch.load_file(path)),
    "torch": lambda path: arrays(torch.load(path, mmap=True)),
    "arrow": load_arrow,
}


def save(kind: str, size: int, path: str) -> None:
    """The tensor with the name N is full of N. Integers keep an emulator from being slow."""
    words = size // TENSORS // WORD
    SAVE[kind]({str(n): torch.full((words,), n) for n in range(1, TENSORS + 1)}, path)


def load_and_check(kind: str, path: str) -> Arrays:
    weights = LOAD[kind](path)
    assert len(weights) == TENSORS
    for name, array in weights.items():
        assert array.sum() == int(name) * len(array) > 0, f"tensor {name} is wrong"
    return weights


def faults() -> int:
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_minflt + usage.ru_majflt


def work(kind: str, path: str, sample: str, orders: TextIO, answers: TextIO) -> None:
    """The small sample takes the faults on the libraries' own code and data out of the count."""
    load_and_check(kind, sample)
    print(0, file=answers, flush=True)
    orders.readline()
    before = faults()
    weights = load_and_check(kind, path)
    print(faults() - before, file=answers, flush=True)
    orders.readline()
    del weights


def spawn(function: Callable[[], None]) -> int:
    if pid := os.fork():
        return pid
    try:
        function()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def join(pid: int) -> None:
    assert os.waitpid(pid, 0)[1] == 0


def pipe() -> tuple[TextIO, TextIO]:
    reading, writing = os.pipe()
    return os.fdopen(reading), os.fdopen(writing, "w")


@dataclass
class Worker:
    pid: int
    orders: TextIO
    answers: TextIO

    @classmethod
    def start(cls, kind: str, path: str, sample: str) -> "Worker":
        (its_orders, orders), (answers, its_answers) = pipe(), pipe()

        def run() -> None:
            orders.close()
            work(kind, path, sample, its_orders, its_answers)

        with its_orders, its_answers:
            worker = cls(spawn(run), orders, answers)
        worker.answer()
        return worker

    def proceed(self) -> None:
        print(file=self.orders, flush=True)

    def answer(self) -> int:
        return int(self.answers.readline())

    def stop(self) -> None:
        self.proceed()
        join(self.pid)


def serve(samples: str) -> None:
    workers: list[Worker] = []
    for line in sys.stdin:
        match line.strip().split(maxsplit=3):
            case ["save", kind, size, path]:
                # This process would keep some of the tensors' memory, and hand it to the workers.
                join(spawn(partial(save, kind, int(size), path)))
                answer = os.stat(path).st_size
            case ["start", kind, count, path]:
                workers = [Worker.start(kind, path, f"{samples}/{kind}") for _ in range(int(count))]
                answer = len(workers)
            case ["load"]:
                for worker in workers:
                    worker.proceed()
                answer = sum(worker.answer() for worker in workers)
            case ["stop"]:
                for worker in workers:
                    worker.stop()
                answer = len(workers)
            case _:
                sys.exit(f"weights.py: no such request: {line}")
        print(answer, flush=True)


def main() -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as samples:
        for kind in SAVE:
            save(kind, TENSORS * 1024, f"{samples}/{kind}")
            load_and_check(kind, f"{samples}/{kind}")
        # A collection in a worker would copy the pages of every object that it has inherited.
        gc.freeze()
        serve(samples)


if __name__ == "__main__":
    main()
