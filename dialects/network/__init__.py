"""The `network` dialect: comparator networks as data, for passes to shrink and to schedule.

Wires are numbers, not values, as in the literature: a network is then a list of pairs that can be
checked against a table, and proved by the 0-1 principle. A wire has four rows, as a Tensix vector
does. Lowerings build the same networks without their ops, from `catalog`.
"""

from xdsl.ir import Dialect

from .networks import Compare, Network, Step, Transpose
from .ops import CompareOp, NetworkOp, TransposeOp

__all__ = ["NETWORK", "Compare", "Network", "NetworkOp", "Step", "Transpose"]

NETWORK = Dialect("network", [NetworkOp, CompareOp, TransposeOp])
