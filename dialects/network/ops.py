"""The ops of the `network` dialect."""

from __future__ import annotations

from collections.abc import Iterable

from xdsl.dialects.builtin import (
    I64,
    DenseArrayBase,
    IntegerAttr,
    StringAttr,
    SymbolNameConstraint,
    i64,
)
from xdsl.ir import Block, Region
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
)
from xdsl.traits import IsolatedFromAbove, NoTerminator, SymbolOpInterface
from xdsl.utils.exceptions import VerifyException

from ..diagnostics import op_error
from .networks import REVERSALS, ROWS, Compare, Network, Step, Transpose

MAX_WIRES = 1 << 16


def _array(numbers: Iterable[int]) -> DenseArrayBase[I64]:
    return DenseArrayBase.from_list(i64, list(numbers))


def _numbers(array: DenseArrayBase[I64] | None) -> tuple[int, ...]:
    return () if array is None else array.get_values()


@irdl_op_definition
class CompareOp(IRDLOperation):
    """Leaves the greater of two keys on the first wire and the lesser on the second, in each row.

    In the `reversed_rows` it does the opposite.

    1. The wires differ.
    2. The reversed rows are none, 1 and 3, or 2 and 3.

    ```mlir
    network.compare 0, 1
    network.compare 2, 3 {reversed_rows = array<i64: 1, 3>}
    ```
    """

    name = "network.compare"
    greater = prop_def(IntegerAttr[I64])
    lesser = prop_def(IntegerAttr[I64])
    reversed_rows = opt_prop_def(DenseArrayBase[I64])
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$greater `,` $lesser attr-dict"

    def __init__(self, step: Compare) -> None:
        super().__init__(
            properties={
                "greater": IntegerAttr(step.greater, i64),
                "lesser": IntegerAttr(step.lesser, i64),
                "reversed_rows": _array(step.reversed_rows) if step.reversed_rows else None,
            }
        )

    @property
    def step(self) -> Compare:
        return Compare(
            self.greater.value.data, self.lesser.value.data, _numbers(self.reversed_rows)
        )

    def verify_(self) -> None:
        if (step := self.step).greater == step.lesser:
            raise VerifyException(f"compares wire {step.greater} with itself")
        if step.reversed_rows not in REVERSALS:
            raise VerifyException(f"can reverse rows 1 and 3, or 2 and 3, not {step.reversed_rows}")


@irdl_op_definition
class TransposeOp(IRDLOperation):
    """Exchanges row j of the ith wire with row i of the jth, in each group of four wires.

    1. There are four or eight wires, all different.

    ```mlir
    network.transpose [0, 2, 4, 6]
    ```
    """

    name = "network.transpose"
    wires = prop_def(DenseArrayBase[I64])
    assembly_format = "$wires attr-dict"

    def __init__(self, step: Transpose) -> None:
        super().__init__(properties={"wires": _array(step.wires)})

    @property
    def step(self) -> Transpose:
        return Transpose(_numbers(self.wires))

    def verify_(self) -> None:
        if len(wires := self.step.wires) not in (ROWS, 2 * ROWS) or len(set(wires)) < len(wires):
            raise VerifyException(f"needs four or eight different wires, not {list(wires)}")


@irdl_op_definition
class NetworkOp(IRDLOperation):
    """A comparator network: steps on numbered wires, each of which carries four rows of keys.

    Result n ends on wire `outputs[n]`. The wires in `padding` start with a key that is less than
    any other.

    1. There are from 1 to 65,536 wires, and every number names one of them.
    2. No wire is an output twice.
    3. The body has only `network.compare` and `network.transpose`.

    ```mlir
    network.network @best attributes {wires = 4, outputs = array<i64: 0>, padding = array<i64: 3>} {
      network.compare 0, 1
      network.compare 2, 3
      network.compare 0, 2
    }
    ```
    """

    name = "network.network"
    sym_name = prop_def(SymbolNameConstraint())
    wires = prop_def(IntegerAttr[I64])
    outputs = prop_def(DenseArrayBase[I64])
    padding = opt_prop_def(DenseArrayBase[I64])
    body = region_def("single_block")
    traits = traits_def(SymbolOpInterface(), IsolatedFromAbove(), NoTerminator())
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$sym_name attr-dict-with-keyword $body"

    def __init__(self, name: str, network: Network) -> None:
        steps = (CompareOp(x) if isinstance(x, Compare) else TransposeOp(x) for x in network.steps)
        super().__init__(
            properties={
                "sym_name": StringAttr(name),
                "wires": IntegerAttr(network.wires, i64),
                "outputs": _array(network.outputs),
                "padding": _array(sorted(network.padding)) if network.padding else None,
            },
            regions=[Region(Block(steps))],
        )

    @property
    def network(self) -> Network:
        steps: list[Step] = [
            x.step for x in self.body.ops if isinstance(x, CompareOp | TransposeOp)
        ]
        network = Network.of(self.wires.value.data, steps, _numbers(self.outputs))
        return network.padded(_numbers(self.padding))

    def verify_(self) -> None:
        network = self.network
        if not 1 <= network.wires <= MAX_WIRES:
            raise VerifyException(f"wires must be from 1 to {MAX_WIRES}, not {network.wires}")
        if len(set(network.outputs)) < len(network.outputs):
            raise VerifyException("has a wire twice among its outputs")
        for op in (self, *self.body.ops):
            if op is not self and not isinstance(op, CompareOp | TransposeOp):
                raise VerifyException(f"'{op.name}' is not a step of a network")
            is_step = isinstance(op, CompareOp | TransposeOp)
            for wire in op.step.wires if is_step else (*network.outputs, *network.padding):
                if not 0 <= wire < network.wires:
                    raise op_error(op, f"names wire {wire}, but there are {network.wires}")
