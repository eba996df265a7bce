"""`comm=` with mpi4py and torch.distributed, under their own launchers."""

import os
import sys
import time

import numpy as np
import pinc
import pytest
from numpy.testing import assert_array_equal
from support import TORCH, launch, peer, pinc_run, torchrun
from test_ranks import create, interrupt_in, write_and_read


def use(comm, part, twin):
    """`comm` and `twin` have all 3 ranks. It ends with rank 0 gone while the others wait."""
    group = pinc.Group(comm)
    group.check()
    write_and_read(group, comm=comm)
    write_and_read(group, comm=comm, background="8M", hints={"strategy": "two_phase"})
    write_and_read(pinc.Group(part), f"part{group.rank % 2}.nc", comm=part)
    with pytest.raises(RuntimeError, match="not initialised"):
        pinc.rank()

    kind, message = (RuntimeError, "rank 0 left") if group.rank else (KeyboardInterrupt, None)
    with pytest.raises(kind, match=message), create(comm=twin) as ds:
        ds.sync()
        if group.rank == 0:
            interrupt_in("receive")
        while group.rank and not os.path.exists("interrupted"):
            time.sleep(0.01)
        ds["v"][0] = 1
    open("interrupted", "w").close()

    group.barrier()
    if group.rank:
        with pytest.raises(RuntimeError, match="rank 0 has left"):
            create(comm=comm)


def over_mpi():
    from mpi4py import MPI

    comm = MPI.COMM_WORLD
    assert comm.size == 3 and pinc.Group(comm).backend == "mpi4py"
    use(comm, comm.Split(comm.rank % 2), comm.Dup())


@pytest.mark.parametrize("name", ["openmpi", "mpich"])
def test_conda_mpi4py(tmp_path, name):
    options = {
        "openmpi": "--allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,tcp"
        " --mca btl_tcp_if_include lo",
        "mpich": "-iface lo",
    }
    launcher = [peer(name) / "bin/mpiexec", *options[name].split(), "-n", 3, sys.executable]
    library = peer(name) / "lib/libmpi.so"
    output = launch(launcher, over_mpi, tmp_path, MPI4PY_LIBMPI=library, FI_TCP_IFACE="lo")
    assert output.count("done\n") == 3


def tensors():
    import torch

    values = torch.arange(12.0, requires_grad=True).reshape(4, 3)
    with pinc.Dataset("tensors.nc", "w") as ds:
        v = ds.createVariable("v", "f4", (ds.createDimension("y", 3), ds.createDimension("x", 4)))
        v[:] = values.T
        v[torch.tensor([2])] = values[:, 2].to(torch.bfloat16)
        out = torch.zeros(4, 3, dtype=torch.float64)
        v.read_into(out.T)
        assert_array_equal(out.numpy(), np.arange(12).reshape(4, 3))
        for dtype in torch.float16, torch.bfloat16:
            v.read_into(out := torch.zeros(4, dtype=dtype), torch.tensor(1))
            assert out.tolist() == [1, 4, 7, 10]


def over_torch():
    import torch.distributed as dist

    dist.init_process_group("gloo")
    rank = dist.get_rank()
    if rank == 0:
        tensors()
    parts = [dist.new_group([0, 2]), dist.new_group([1])]
    with pytest.raises(TypeError, match="that this rank is in"):
        pinc.Group(parts[1 - rank % 2])
    use(dist.group.WORLD, parts[rank % 2], dist.new_group())
    dist.destroy_process_group()


def test_conda_torch_distributed(tmp_path):
    assert launch(torchrun(3), over_torch, tmp_path).count("done\n") == 3


def lose_a_rank():
    import torch.distributed as dist

    dist.init_process_group("gloo", f"file://{os.getcwd()}/store", None, 2, int(os.environ["RANK"]))
    with pytest.raises(RuntimeError, match="rank 1 has died"), create(comm=dist.group.WORLD) as ds:
        ds.sync()
        if dist.get_rank() == 1:
            os._exit(0)
        ds["v"][0] = 1
    dist.destroy_process_group()


def test_conda_torch_names_a_dead_rank(tmp_path):
    assert launch([*pinc_run(2)[:-1], TORCH], lose_a_rank, tmp_path).count("done\n") == 1
