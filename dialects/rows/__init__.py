"""The `rows` dialect: the level at which an op is written once, for every target.

Everything works along the last axis of a matrix, `tensor<RxW>`. A `tensor<R>` holds one value for
each row, and a `tensor<1xW>` is one row that all rows share. `sort.reshape` and `sort.transpose`
bring other shapes into this form. Elements are f32, bf16, f16, i32, or i1 for masks.

Arithmetic is IEEE 754 in f32, infinities and NaN included, with these freedoms:

- A product may be fused into a sum, a result of zero may have either sign, and a NaN may have any
  sign and payload. Tensix may treat subnormals as zero.
- A quotient and `math.exp` are within 4 units in the last place; `exp` may err by as much again for
  each unit of its operand, and `exp(0)` is 1. `math.log`, `math.sqrt` and `math.tanh` are within
  2e-5 of their value, or for `log` of 1 if that is more.
- Sums may be taken in any order, and are within 2e-5 of the sum of the magnitudes. Sums of whole
  numbers are exact while the magnitudes add up to at most 2^24.
- `fastmath<nnan>`, or `nnan = true` on a reduction, means that the result may be any value if an
  operand is NaN. It is never a fault.

These constraints hold for all of the ops:

- (C1) Tensors have static shapes of rank 1 or 2, no empty axis, and one of the elements above.
- (C3) A row has at most 2^24 elements, and a tensor at most 2^28.
- (C4) The result types are those that the op states.
"""

from xdsl.ir import Dialect

from .base import RowsOp, extent_of
from .regions import FusedOp, MapOp, RegionOp, RepeatOp, YieldOp
from .rowwise import AssumeNNaNOp, ConstantOp, GatherOp, IotaOp, ReduceOp, ScanOp, SearchOp, SliceOp
from .selection import ORIGIN, ArgMaxOp, ArgMinOp, SelectionOp, SelectOp

__all__ = [
    "ORIGIN",
    "ArgMaxOp",
    "ArgMinOp",
    "AssumeNNaNOp",
    "ConstantOp",
    "FusedOp",
    "GatherOp",
    "IotaOp",
    "MapOp",
    "ReduceOp",
    "RegionOp",
    "RepeatOp",
    "Rows",
    "RowsOp",
    "ScanOp",
    "SearchOp",
    "SelectOp",
    "SelectionOp",
    "SliceOp",
    "YieldOp",
    "extent_of",
]

Rows = Dialect(
    "rows",
    [
        SelectOp,
        ArgMaxOp,
        ArgMinOp,
        MapOp,
        ReduceOp,
        ScanOp,
        SearchOp,
        GatherOp,
        IotaOp,
        SliceOp,
        ConstantOp,
        RepeatOp,
        FusedOp,
        YieldOp,
        AssumeNNaNOp,
    ],
)
