"""Places the init and reconfiguration calls of a compute kernel where its state has to change."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from xdsl.dialects import scf
from xdsl.ir import Block, Operation


class State(Enum):
    """The settings of a compute kernel that outlast a call."""

    SOURCE = auto()
    UNPACKING = auto()
    SFPU = auto()
    REPLAY = auto()
    TARGET = auto()


@dataclass(frozen=True)
class Init:
    """A call that sets each of `states` to `key`. Without `make`, they only become unknown."""

    states: tuple[State, ...]
    key: object
    make: Callable[[], Operation] | None


Known = dict[State, object]


def place_inits(block: Block, needs: Mapping[Operation, Sequence[Init]], known: Known) -> Known:
    """Gives each op the inits that it needs and that are not `known`. Returns what then holds."""

    def establish(init: Init, before: Operation) -> None:
        if any(known.get(state) != init.key for state in init.states):
            if init.make:
                block.insert_op_before(init.make(), before)
            known.update(dict.fromkeys(init.states, init.key))

    for op in list(block.ops):
        for init in needs.get(op, ()):
            establish(init, op)
        if isinstance(op, scf.ForOp):
            inner = [init for each in op.walk() for init in needs.get(each, ())]
            keys = {state: {init.key for init in inner if state in init.states} for state in State}
            for init in inner:
                if all(len(keys[state]) == 1 for state in init.states):
                    establish(init, op)
            # An iteration can rely only on what no iteration changes.
            known = {state: key for state, key in known.items() if keys[state] <= {key}}
            place_inits(op.body.block, needs, dict(known))
        elif isinstance(op, scf.IfOp):
            taken, other = (
                place_inits(region.block, needs, dict(known)) if region.blocks else known
                for region in op.regions
            )
            known = {state: key for state, key in taken.items() if other.get(state) == key}
    return known
