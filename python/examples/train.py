"""Each rank writes its tile of a field, and then a DataLoader with workers reads samples back.

torchrun --nproc-per-node 4 train.py field.nc
"""

import sys

import pinc
import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler

STEPS, NY, NX = 32, 96, 128


def wave(step: int, columns: slice) -> torch.Tensor:
    """Stands for a model."""
    y, x = torch.arange(NY), torch.arange(NX)[columns]
    return torch.sin((x + step) / 8) * torch.cos(y[:, None] / 8)


def write(path: str) -> None:
    rank, size = dist.get_rank(), dist.get_world_size()
    columns = slice(NX * rank // size, NX * (rank + 1) // size)
    with pinc.Dataset(path, "w", parallel=True, atomic=True) as ds:
        ds.set_fill_off()
        for name, length in [("time", None), ("y", NY), ("x", NX)]:
            ds.createDimension(name, length)
        time = ds.createVariable("time", "i4", "time")
        height = ds.createVariable("height", "f4", ("time", "y", "x"))
        height.units = "m"
        for step in range(STEPS):
            with ds.batch():
                time[step] = step
                height[step, :, columns] = wave(step, columns)


class Samples:
    """Workers get the open file, whether they are forked or spawned."""

    def __init__(self, ds: pinc.Dataset) -> None:
        ds.set_auto_mask(False)
        self.time, self.height = ds["time"], ds["height"]

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, index: int) -> tuple[int, torch.Tensor]:
        return int(self.time[index]), torch.from_numpy(self.height[index])


def read(path: str) -> None:
    with pinc.Dataset(path) as ds:
        samples, count = Samples(ds), 0
        loader = DataLoader(samples, 4, sampler=DistributedSampler(samples), num_workers=2)
        for steps, heights in loader:
            expected = torch.stack([wave(step, slice(None)) for step in steps])
            torch.testing.assert_close(heights, expected)
            count += len(steps)
    sys.stdout.write(f"rank {dist.get_rank()} read {count} samples, all right\n")


if __name__ == "__main__":
    dist.init_process_group("gloo")
    write(sys.argv[1])
    read(sys.argv[1])
    dist.destroy_process_group()
