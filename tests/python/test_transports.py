"""`comm=` with mpi4py and torch.distributed, under their own launchers."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pinc
import pytest
from numpy.testing import assert_array_equal
from support import ROOT, TORCH, launch, peer, pinc_run, run, torchrun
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
    with ThreadPoolExecutor(2) as pool:
        twins = [(group.dup(), f"twin{it}.nc") for it in range(2)][:: -1 if group.rank else 1]
        list(pool.map(lambda it: write_and_read(*it, comm=it[0]), twins))

    ours = [create(f"{it}.nc", comm=comm) for it in range(2)]
    for ds in ours:
        ds.sync()
    with pytest.raises(RuntimeError, match="wait for each other"):
        ours[group.rank == 0].close()
    with pytest.raises(RuntimeError):
        ours[group.rank != 0].close()

    kind, message = (RuntimeError, "rank 0 ") if group.rank else (KeyboardInterrupt, None)
    with pytest.raises(kind, match=message), create(comm=twin) as ds:
        ds.sync()
        if group.rank == 0:
            interrupt_in("call")
        while group.rank and not os.path.exists("interrupted"):
            time.sleep(0.01)
        ds["v"][0] = 1
    open("interrupted", "w").close()

    group.barrier()
    if group.rank:
        with pytest.raises(RuntimeError, match="rank 0 (has )?left"):
            create(comm=comm)


def over_mpi():
    from mpi4py import MPI

    comm = MPI.COMM_WORLD
    assert comm.size == 3 and pinc.Group(comm).backend == "mpi4py"
    alive = []
    key = MPI.Comm.Create_keyval(lambda *_: alive.append(1) or 1, lambda *_: alive.pop())
    (counted := comm.Dup()).Set_attr(key, alive.append(1) or 1)
    for _ in range(12):
        create(comm=(copy := counted.Dup())).close()
        copy.Free()
    assert len(alive) <= 4
    counted.Delete_attr(key)
    use(comm, comm.Split(comm.rank % 2), comm.Dup())


def finalize_early():
    from mpi4py import MPI

    create(comm=MPI.COMM_WORLD).close()
    if MPI.COMM_WORLD.rank:
        with pytest.raises(RuntimeError, match="rank 0 has called MPI.Finalize"):
            create(comm=MPI.COMM_WORLD)
    MPI.Finalize()


@pytest.mark.parametrize("name", ["openmpi", "mpich"])
def test_conda_mpi4py(tmp_path, name):
    options = {
        "openmpi": "--allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,tcp"
        " --mca btl_tcp_if_include lo",
        "mpich": "-iface lo",
    }
    launcher = [peer(name) / "bin/mpiexec", *options[name].split(), "-n", 3, sys.executable]
    library = peer(name) / "lib/libmpi.so"
    for rank in over_mpi, finalize_early:
        output = launch(launcher, rank, tmp_path, MPI4PY_LIBMPI=library, FI_TCP_IFACE="lo")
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

        weights, batch = torch.ones(4, requires_grad=True), torch.ones(4)
        loss = (weights * batch).sum()
        v.read_into(batch, 0)
        with pytest.raises(RuntimeError, match="inplace operation"):
            loss.backward()
        v.read_into(negated := torch.zeros(4, dtype=torch.cfloat).conj().imag, 0)
        assert negated.tolist() == [0, 3, 6, 9]
        with pytest.raises(ValueError, match="share their memory"):
            v.read_into(torch.zeros(1).expand(4), 0)
        v[0] = np.ma.array([65504, 1, 101325, 0], mask=[0, 1, 0, 0])
        v.read_into(out := torch.zeros(2, dtype=torch.float16), (0, slice(2)), missing=np.nan)
        assert out[0] == 65504 and out[1].isnan()
        for dtype in torch.float16, torch.float8_e4m3fn:
            with pytest.raises(OverflowError):
                v.read_into(torch.zeros((), dtype=dtype), (0, 2))
        assert ds.createVariable("half", torch.bfloat16).dtype == "f4"


def sharded():
    import torch
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor

    mesh, whole = init_device_mesh("cpu", (2, 2)), torch.arange(15.0).reshape(3, 5)
    layouts = [Shard(0), Shard(1)], [Shard(0), Shard(0)], [Replicate(), Shard(1)], [Replicate()] * 2
    with pinc.Dataset("sharded.nc", "w", parallel=True) as ds:
        v = ds.createVariable("v", "f4", map(ds.createDimension, "tyx", [None, 3, 5]))
        for step, placements in enumerate(layouts):
            v[step] = distribute_tensor(whole + step, mesh, placements)
            assert_array_equal(v[step], whole + step)
            v.read_into(out := distribute_tensor(whole * 0, mesh, layouts[step - 1]), step)
            assert_array_equal(out.full_tensor(), whole + step)
        v[4] = DTensor.from_local(whole, mesh, [Partial(), Replicate()])
        assert_array_equal(v[4], 2 * whole)
        with pytest.raises(ValueError, match="does not fit"):
            v[0, :2] = out
    with (
        pinc.Dataset(f"own{mesh.get_rank()}.nc", "w") as ds,
        pytest.raises(ValueError, match="parallel"),
    ):
        ds.createVariable("v", "f4", map(ds.createDimension, "yx", [3, 5]))[:] = out
    torch.distributed.destroy_process_group()


def test_conda_dtensors(tmp_path):
    assert launch(torchrun(4), sharded, tmp_path).count("done\n") == 4


def spawned(rank):
    import torch.distributed as dist

    dist.init_process_group("gloo", f"file://{os.getcwd()}/store", None, 2, rank)
    assert (pinc.world().rank, pinc.world().size) == (rank, 2)
    with pinc.Dataset("out.nc", "w", parallel=True) as ds:
        ds.createVariable("v", "i4", ds.createDimension("x", 2))[rank] = rank + 1
    dist.destroy_process_group()


def spawn():
    import torch.multiprocessing

    torch.multiprocessing.spawn(spawned, nprocs=2)
    with pinc.Dataset("out.nc") as ds:
        assert ds["v"][:].tolist() == [1, 2]


def test_conda_torchs_group_is_the_world_of_spawned_ranks(tmp_path):
    assert launch([TORCH], spawn, tmp_path).count("done\n") == 1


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
    with pytest.raises(RuntimeError, match="rank 1 died"), create(comm=dist.group.WORLD) as ds:
        ds.sync()
        if dist.get_rank() == 1:
            os._exit(0)
        ds["v"][0] = 1
    dist.destroy_process_group()


def test_conda_torch_names_a_dead_rank(tmp_path):
    assert launch([*pinc_run(2)[:-1], TORCH], lose_a_rank, tmp_path).count("done\n") == 1


@pytest.mark.parametrize("wire", ["mpi4py", "gloo"])
def test_conda_a_short_soak(wire):
    drill = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug/drill"
    assert "8 jobs: 0 hangs" in run(drill, "soak", wire, 8)
