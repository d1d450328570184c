"""AWS Trainium's kernel interface, NKI: one op for each call of `nki.isa` that sortir uses.

A tensor is a `memref` whose first dimension is the partition. Within a core, ops take effect in
program order: NKI's compiler derives the engines' semaphores from the data dependences. The two
cores meet only in shared HBM, at `nisa.core_barrier`.

The tensors of a compute instruction are in SBUF, unless its op says otherwise, and span equally
many partitions. One over more than 64 partitions starts at partition 0, one over more than 32 at 0
or 64, any other at a multiple of 32. Arithmetic and comparisons are done in f32, so −0 equals +0,
and a comparison gives 1 or 0. A cast to an integer rounds to even and saturates.

The examples use these types:

```text
!tile = memref<8x64xf32, #nisa.sbuf>
!mask = memref<8x64xui8, #nisa.sbuf>
!column = memref<8x1xf32, #nisa.sbuf>
!best = memref<8x8xf32, #nisa.sbuf>
!where = memref<8x8xui32, #nisa.sbuf>
!snake = memref<16x63xbf16, #nisa.sbuf>
!values = memref<16x20xbf16, #nisa.sbuf>
!positions = memref<16x20xui32, #nisa.sbuf>
```
"""

from xdsl.ir import Dialect

from .compute import (
    ActivationOp,
    ActivationReduceOp,
    IotaOp,
    MemsetOp,
    ReciprocalOp,
    ScalarTensorTensorOp,
    SelectReduceOp,
    TensorCopyOp,
    TensorCopyPredicatedOp,
    TensorReduceOp,
    TensorScalarOp,
    TensorScalarReduceOp,
    TensorTensorOp,
    TensorTensorScanOp,
)
from .matmul import MatmulOp, TransposeOp
from .memory import ApOp, CoreBarrierOp, DmaCopyOp, LaunchOp, NdarrayOp, ProgramIdOp, RegisterLoadOp
from .selection import FindIndex8Op, GatherOp, MatchReplace8Op, Max8Op, TopkOp
from .tensors import AluAttr, FunctionAttr, PrivateHbmAttr, PsumAttr, SbufAttr

NISA = Dialect(
    "nisa",
    [
        LaunchOp,
        ProgramIdOp,
        NdarrayOp,
        ApOp,
        DmaCopyOp,
        RegisterLoadOp,
        CoreBarrierOp,
        MemsetOp,
        IotaOp,
        TensorCopyOp,
        TensorCopyPredicatedOp,
        TensorScalarOp,
        TensorTensorOp,
        ScalarTensorTensorOp,
        TensorScalarReduceOp,
        SelectReduceOp,
        TensorReduceOp,
        TensorTensorScanOp,
        ActivationOp,
        ActivationReduceOp,
        ReciprocalOp,
        MatmulOp,
        TransposeOp,
        TopkOp,
        Max8Op,
        FindIndex8Op,
        MatchReplace8Op,
        GatherOp,
    ],
    [SbufAttr, PsumAttr, PrivateHbmAttr, AluAttr, FunctionAttr],
)
