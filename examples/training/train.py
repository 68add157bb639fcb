"""A small training job with four ranks, traced by DFTracer. `record` runs it.

Each rank loads its samples between compute steps and writes a checkpoint after every epoch, in
synchronous writes of the size given as the only argument. Its calls and bytes never vary.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator

from dftracer.python import ai, dftracer

RANKS = 4
EPOCHS = 3
SAMPLES = 12  # For each rank.
SAMPLE_BYTES = 1 << 20
READ_BYTES = 256 << 10
CHECKPOINT_BYTES = 512 << 10
COMPUTE_S = 0.01


def sample_path(rank: int, index: int) -> str:
    return os.path.abspath(f"data/sample_{rank * SAMPLES + index:03}.bin")


def load(rank: int) -> Iterator[bytes]:
    for index in range(SAMPLES):
        with ai.data.item:
            descriptor = os.open(sample_path(rank, index), os.O_RDONLY)
            offsets = range(0, os.fstat(descriptor).st_size, READ_BYTES)
            sample = b"".join(os.pread(descriptor, READ_BYTES, offset) for offset in offsets)
            os.close(descriptor)
        yield sample


def save(rank: int, epoch: int, write_bytes: int) -> None:
    with ai.checkpoint.capture:
        path = os.path.abspath(f"checkpoint/epoch{epoch}_rank{rank}.pt")
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_DSYNC, 0o644)
        for _ in range(CHECKPOINT_BYTES // write_bytes):
            os.write(descriptor, bytes(write_bytes))
        os.close(descriptor)


def train(rank: int, write_bytes: int) -> None:
    log = dftracer.initialize_log(logfile=None, data_dir=None, process_id=-1)
    with ai, ai.pipeline.train:
        for epoch in ai.pipeline.epoch.iter(range(EPOCHS)):
            for _ in ai.dataloader.fetch.iter(load(rank)):
                with ai.compute:
                    time.sleep(COMPUTE_S)
            save(rank, epoch, write_bytes)
    log.finalize()


def launch(write_bytes: str) -> None:
    os.makedirs("data")
    os.makedirs("checkpoint")
    for index in range(RANKS * SAMPLES):
        with open(sample_path(0, index), "wb") as file:
            file.write(bytes(SAMPLE_BYTES))
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    ranks = [
        subprocess.Popen(["python", sys.argv[0], write_bytes], env=os.environ | {"RANK": str(rank)})
        for rank in range(RANKS)
    ]
    sys.exit(max(rank.wait() for rank in ranks))


if __name__ == "__main__":
    if "RANK" in os.environ:
        train(int(os.environ["RANK"]), int(sys.argv[1]))
    else:
        launch(sys.argv[1])
