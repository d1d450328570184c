"""AWS Trainium's kernel interface, NKI: one op for each call of `nki.isa` that sortir uses.

A tensor is a `memref` whose first dimension is the partition. Within a core, ops take effect in
program order: NKI's compiler derives the engines' semaphores from the data dependences. The two
cores meet only in shared HBM, at `nisa.core_barrier`. PSUM and the Tensor engine are left out.
"""

from xdsl.ir import Dialect

from .compute import (
    ActivationOp,
    IotaOp,
    MemsetOp,
    ReciprocalOp,
    TensorCopyOp,
    TensorCopyPredicatedOp,
    TensorReduceOp,
    TensorScalarOp,
    TensorTensorOp,
    TensorTensorScanOp,
)
from .memory import ApOp, CoreBarrierOp, DmaCopyOp, LaunchOp, NdarrayOp, ProgramIdOp
from .selection import FindIndex8Op, GatherOp, MatchReplace8Op, Max8Op, TopkOp
from .tensors import AluAttr, FunctionAttr, PrivateHbmAttr, SbufAttr

NISA = Dialect(
    "nisa",
    [
        LaunchOp,
        ProgramIdOp,
        NdarrayOp,
        ApOp,
        DmaCopyOp,
        CoreBarrierOp,
        MemsetOp,
        IotaOp,
        TensorCopyOp,
        TensorCopyPredicatedOp,
        TensorScalarOp,
        TensorTensorOp,
        TensorReduceOp,
        TensorTensorScanOp,
        ActivationOp,
        ReciprocalOp,
        TopkOp,
        Max8Op,
        FindIndex8Op,
        MatchReplace8Op,
        GatherOp,
    ],
    [SbufAttr, PrivateHbmAttr, AluAttr, FunctionAttr],
)
