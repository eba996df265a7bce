"""Uses libpinc, the first argument, while torch's own process group is alive."""

import ctypes
import sys

import torch
import torch.distributed as dist

pinc = ctypes.CDLL(sys.argv[1])
pinc.pinc_commux_last_error.restype = ctypes.c_char_p

dist.init_process_group("gloo")
assert pinc.pinc_commux_init_env(None) == 0, pinc.pinc_commux_last_error()

rank, total = ctypes.c_int(), ctypes.c_int64()
assert pinc.pinc_commux_rank(ctypes.byref(rank)) == 0
assert rank.value == dist.get_rank()
for step in range(20):
    tensor = torch.tensor([rank.value + step])
    work = dist.all_reduce(tensor, async_op=True)
    own = ctypes.c_int64(rank.value + step)
    assert pinc.pinc_commux_allreduce_int64(own, 0, ctypes.byref(total)) == 0
    work.wait()
    assert tensor.item() == total.value

assert pinc.pinc_comm_check(None) == 0, pinc.pinc_commux_last_error()
assert pinc.pinc_commux_finalize() == 0
dist.barrier()
dist.destroy_process_group()
sys.stdout.write(f"rank {rank.value} has the sum {total.value}\n")
