"""A stand-in for `ttnn`, on which emitted Python runs. It records launches, and compiles none."""

import itertools
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import MagicMock

import numpy as np

_ADDRESSES = itertools.count(1 << 20, 1 << 20)


class CoreCoord(NamedTuple):
    x: int
    y: int


class Device:
    def __init__(self):
        self.chip, self.grid, self.number = "wormhole", (8, 8), next(_ADDRESSES)
        self.host_writes = 0

    def id(self):
        return self.number

    def arch(self):
        return self.chip

    def compute_with_storage_grid_size(self):
        return CoreCoord(*self.grid)


class Tensor:
    def __init__(self, data, dtype, device, layout, where="dram", written=True, pad_value=0):
        self.data, self.shape, self.dtype, self.layout = data, data.shape, dtype, layout
        self.home, self.where, self.address, self.allocated = device, where, next(_ADDRESSES), True
        device.host_writes += written

    def device(self):
        return self.home

    def memory_config(self):
        return SimpleNamespace(buffer_type=self.where)

    def buffer_address(self):
        return self.address

    def is_allocated(self):
        return self.allocated

    def cpu(self):
        return SimpleNamespace(to=lambda layout: SimpleNamespace(to_list=self.data.tolist))


def module():
    ttnn = MagicMock(Tensor=Tensor, Shape=tuple, CoreCoord=CoreCoord, CoreRangeSet=list)
    ttnn.DRAM_MEMORY_CONFIG, ttnn.L1_MEMORY_CONFIG = "dram", "l1"
    ttnn.Arch = SimpleNamespace(WORMHOLE_B0="wormhole", BLACKHOLE="blackhole")
    for name in ("bfloat16", "float32", "int32", "uint32", "uint16"):
        setattr(ttnn, name, name)
    ttnn.device = ttnn.open_device.return_value = Device()
    ttnn.CoreRange = lambda *corners: corners
    for name in ("Kernel", "CB", "CBFormat", "Program", "ComputeConfig"):
        getattr(ttnn, f"{name}Descriptor").side_effect = SimpleNamespace
    ttnn.TensorAccessorArgs().get_compile_time_args.return_value = ["layout"]
    ttnn.allocate_tensor_on_device = lambda shape, dtype, layout, device, where: Tensor(
        np.empty(shape), dtype, device, layout, where, written=False
    )
    return ttnn
