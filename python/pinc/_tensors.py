"""PyTorch's tensors. It is never imported here: whoever has a tensor has done that."""

import sys
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array


def is_tensor(values: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(values, torch.Tensor)


def is_sharded(values: object) -> bool:
    """Whether it is a DTensor."""
    module = sys.modules.get("torch.distributed.tensor")
    return module is not None and isinstance(values, getattr(module, "DTensor", ()))


def _is_narrow(dtype: Any) -> bool:
    """NumPy has neither bfloat16 nor floats of 8 bits."""
    return bool(dtype.is_floating_point and dtype.itemsize < 4)


def stored_type(datatype: Any) -> Any:
    """NumPy's type for one of PyTorch's. Any other stays as it is."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(datatype, torch.dtype):
        return datatype
    return "i1" if datatype is torch.bool else source(torch.empty(0, dtype=datatype)).dtype


def source(tensor: Any) -> Array:
    if is_sharded(tensor):
        raise TypeError("a DTensor can only be assigned to a variable, or be read into")
    return np.asarray((tensor.float() if _is_narrow(tensor.dtype) else tensor).numpy(force=True))


def _is_within_reach(tensor: Any) -> bool:
    is_plain = type(tensor) in (sys.modules["torch"].Tensor, sys.modules["torch"].nn.Parameter)
    return bool(is_plain and tensor.is_cpu and not (_is_narrow(tensor.dtype) or tensor.is_neg()))


def destination(tensor: Any) -> Array:
    """The tensor's memory, or a temporary array that `deliver` copies to it."""
    torch = sys.modules["torch"]
    if tensor.is_meta or tensor.layout != torch.strided or tensor.is_complex():
        raise TypeError("cannot read into a tensor that is sparse, complex, or has no memory")
    if any(
        step == 0 and length > 1 for step, length in zip(tensor.stride(), tensor.shape, strict=True)
    ):
        raise ValueError("the values of the tensor to read into share their memory")
    if not _is_within_reach(tensor):
        return np.empty(
            tensor.shape, stored_type(tensor.dtype) if tensor.dtype != torch.bool else bool
        )
    # Autograd must hear of the change, even if the read fails halfway.
    if not tensor.is_inference():
        torch.autograd.graph.increment_version(tensor)
    return source(tensor)


def deliver(values: Array, tensor: Any) -> None:
    """Ends a read into its `destination`."""
    if _is_within_reach(tensor):
        return
    torch = sys.modules["torch"]
    if _is_narrow(tensor.dtype):
        limits, sizes = torch.finfo(tensor.dtype), np.abs(values)
        # Anything below this is rounded to the largest value.
        bound = limits.max + 2.0 ** np.floor(np.log2(limits.max)) * limits.eps / 2
        if ((sizes >= bound) & np.isfinite(sizes)).any():
            raise OverflowError(f"a value does not fit {tensor.dtype}")
    tensor.detach().copy_(torch.from_numpy(values))


class Shard(NamedTuple):
    """This rank's part of a DTensor."""

    local: Any
    box: list[range]
    # Whether no lower rank has the same part.
    is_first: bool


def _is_plain(placement: Any) -> bool:
    return bool(placement.is_replicate() or type(placement).__name__ == "Shard")


def shard(tensor: Any, is_written: bool) -> Shard:
    """To be written, partial sums and strided shards are first replicated, which is collective."""
    mesh, placements = tensor.device_mesh, tensor.placements
    if not all(map(_is_plain, placements)):
        if not is_written:
            raise TypeError(f"cannot read into a DTensor with the placements {placements}")
        whole = sys.modules["torch.distributed.tensor"].Replicate()
        is_strided = any(not (_is_plain(it) or it.is_partial()) for it in placements)
        placements = [it if _is_plain(it) and not is_strided else whole for it in placements]
        tensor = tensor.redistribute(placements=placements)
    local, place = tensor.detach().to_local(), mesh.get_coordinate()
    box, is_first = [range(length) for length in tensor.shape], True
    if place is None:
        return Shard(local, [range(0)] * tensor.ndim, False)
    for placement, part, parts in zip(placements, place, mesh.shape, strict=True):
        if placement.is_replicate():
            is_first &= part == 0
        else:
            # As `torch.chunk` cuts: the last parts may be short, or empty.
            length = -(-len(box[placement.dim]) // parts)
            box[placement.dim] = box[placement.dim][part * length : (part + 1) * length]
    if tuple(local.shape) != tuple(map(len, box)):
        raise ValueError(f"a shard of the shape {tuple(local.shape)} does not suit {placements}")
    return Shard(local, box, is_first)
