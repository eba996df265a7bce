"""A sharded model is saved, and loaded on any number of ranks. No rank holds a whole tensor.

torchrun --nproc-per-node 4 checkpoint.py save model.nc
torchrun --nproc-per-node 3 checkpoint.py load model.nc
"""

import sys

import pinc
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Replicate, Shard, distribute_tensor


def model(seed: int) -> dict[str, torch.Tensor]:
    """Stands for the `state_dict` of a model under FSDP or tensor parallelism."""
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    torch.manual_seed(seed)
    return {
        "embedding.weight": distribute_tensor(torch.randn(1000, 64), mesh, [Shard(0)]),
        "output.weight": distribute_tensor(torch.randn(10, 64).bfloat16(), mesh, [Shard(1)]),
        "output.bias": distribute_tensor(torch.randn(10), mesh, [Replicate()]),
    }


def save(state: dict[str, torch.Tensor], path: str) -> None:
    with pinc.Dataset(path, "w", parallel=True, atomic=True) as ds:
        for name, tensor in state.items():
            axes = [ds.createDimension(f"{name}.{i}", n) for i, n in enumerate(tensor.shape)]
            ds.createVariable(name, tensor.dtype, axes)
        with ds.batch():
            for name, tensor in state.items():
                ds[name][...] = tensor


def load(state: dict[str, torch.Tensor], path: str) -> None:
    with pinc.Dataset(path, parallel=True) as ds:
        for name, tensor in state.items():
            ds[name].read_into(tensor)


if __name__ == "__main__":
    dist.init_process_group("gloo")
    if sys.argv[1] == "save":
        save(model(seed=1), sys.argv[2])
    else:
        load(loaded := model(seed=2), sys.argv[2])
        for name, saved in model(seed=1).items():
            assert torch.equal(loaded[name].to_local(), saved.to_local())
        sys.stdout.write(f"rank {dist.get_rank()} has loaded its shards, all right\n")
    dist.destroy_process_group()
