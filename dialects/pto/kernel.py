"""What frames the work of a kernel: its launch, its tiles and its views of global memory."""

from collections.abc import Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import (
    I64,
    IndexType,
    IntegerAttr,
    MemRefType,
    ModuleOp,
    SymbolRefAttr,
    i64,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import Pure, SymbolTable
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from ..host import entry_function
from ..parts import Part
from .chips import BLOCK_BYTES, Chip, chip_of
from .manual import MANUAL, chip_for
from .types import (
    DYNAMIC,
    PartitionType,
    PtrType,
    TensorViewType,
    Tile,
    TileType,
    constant_of,
    require,
)

INDEX = IndexType()


@irdl_op_definition
class LaunchOp(IRDLOperation):
    """Run a kernel on `blocks` vector cores, and wait for all of them: `kernel<<<blocks>>>(...)`.

    Cores share nothing but global memory, and see each other's writes only after a `pto.syncall` or
    in a later launch.

    1. The kernel is a function of this module that returns nothing.
    2. It takes a `!pto.ptr<T, gm>` for each `memref` of `T`, and an `index` for each `index`.
    3. `blocks` is from 1 to the number of vector cores that the module's part has.

    ```mlir
    pto.launch @select[48](%x, %values) : memref<96x128xf32>, memref<96x8xf32>
    ```
    """

    name = "pto.launch"

    kernel = prop_def(SymbolRefAttr)
    blocks = prop_def(IntegerAttr[I64])
    arguments = var_operand_def()

    assembly_format = (
        "$kernel `` `[` $blocks `]` `` `(` $arguments `)` attr-dict (`:` type($arguments)^)?"
    )

    def __init__(self, kernel: str, blocks: int, arguments: Sequence[SSAValue]) -> None:
        properties = {"kernel": SymbolRefAttr(kernel), "blocks": IntegerAttr(blocks, i64)}
        super().__init__(operands=[arguments], properties=properties)

    @property
    def function(self) -> func.FuncOp:
        found = SymbolTable.lookup_symbol(self, self.kernel)
        if not isinstance(found, func.FuncOp) or found.is_declaration:
            raise VerifyException(f"{self.kernel} is not a function of this module")
        return found

    def verify_(self) -> None:
        signature = self.function.function_type
        require(not signature.outputs.data, f"kernel {self.kernel} may not return a value")
        given = [_parameter_type(argument.type) for argument in self.arguments]
        wanted = list(signature.inputs)
        require(
            given == wanted,
            f"{self.kernel} takes ({', '.join(map(str, wanted))}), "
            f"not ({', '.join(map(str, given))})",
        )
        blocks = self.blocks.value.data
        require(blocks >= 1, f"blocks is at least 1, not {blocks}")
        chip = chip_of(self) or MANUAL
        module = self.get_toplevel_object()
        part = Part.of(module, chip.name) if isinstance(module, ModuleOp) else Part(chip.name)
        cores = chip_for(part).cores
        require(blocks <= cores, f"this {chip.name} has {cores} cores, not {blocks}")


def has_host(module: ModuleOp) -> bool:
    """Whether the entry function runs on the host. If not, it is itself a kernel."""
    signature = entry_function(module).function_type
    buffers = any(isa(type, MemRefType) for type in (*signature.inputs, *signature.outputs))
    return buffers or any(isinstance(op, LaunchOp) for op in module.walk())


def _parameter_type(argument: Attribute) -> Attribute:
    if isa(argument, MemRefType):
        return PtrType.of(argument.element_type, "gm")
    require(argument == INDEX, f"an argument is a memref or an index, not {argument}")
    return argument


@irdl_op_definition
class GetBlockIdxOp(IRDLOperation):
    """This core's number within its launch, from 0: `get_block_idx()`.

    ```mlir
    %core = pto.get_block_idx
    ```
    """

    name = "pto.get_block_idx"

    result = result_def(IndexType)
    traits = traits_def(Pure())
    assembly_format = "attr-dict"

    def __init__(self) -> None:
        super().__init__(result_types=[INDEX])


@irdl_op_definition
class AllocTileOp(IRDLOperation):
    """A tile at a byte address of UB: a `Tile` and its `TASSIGN`. Tiles may overlay each other.

    1. The address is a multiple of 32, and the tile ends within the target's UB.
    2. `valid_row` and `valid_col` are given exactly where the type has a `?`, and fit the tile.

    ```mlir
    %t = pto.alloc_tile addr = %a valid_col = %n : !pto.tile_buf<vec, 1x64xf32, valid=1x?>
    ```
    """

    name = "pto.alloc_tile"

    addr = operand_def(IndexType)
    valid_row = opt_operand_def(IndexType)
    valid_col = opt_operand_def(IndexType)
    result = result_def(TileType)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(Pure())
    assembly_format = (
        "`addr` `=` $addr (`valid_row` `=` $valid_row^)? (`valid_col` `=` $valid_col^)? "
        "attr-dict `:` type($result)"
    )

    def __init__(
        self, tile: TileType, addr: SSAValue, valid_row: SSAValue | None, valid_col: SSAValue | None
    ) -> None:
        super().__init__(operands=[addr, valid_row, valid_col], result_types=[tile])

    @staticmethod
    def check(tile: Tile, chip: Chip | None) -> None:
        """The rules for a tile whose address is known."""
        start, end = tile.address, tile.address + tile.bytes
        require(start % BLOCK_BYTES == 0, f"the address is a multiple of 32, not {start}")
        require(start >= 0, f"the address {start} lies before UB")
        if chip is not None:
            require(end <= chip.ub_bytes, f"the tile ends at {end}; UB has {chip.ub_bytes} bytes")

    def verify_(self) -> None:
        tile = self.result.type.tile
        for name, size, given in (
            ("valid_row", tile.valid_rows, self.valid_row),
            ("valid_col", tile.valid_cols, self.valid_col),
        ):
            matches = (size == DYNAMIC) == (given is not None)
            require(matches, f"{name} is given exactly when the type has a ? for it")
        self.check(tile._replace(address=constant_of(self.addr) or 0), chip_of(self))


@irdl_op_definition
class MakeTensorViewOp(IRDLOperation):
    """See global memory as a matrix. Its elements are `strides` apart, and the second stride is 1.

    1. The pointer is into `gm`, and has the view's element type.
    2. Rows do not overlap, and the matrix ends within the buffer.

    ```mlir
    %v = pto.make_tensor_view %p, shape = [%r, %c], strides = [%c, %one]
      : !pto.ptr<f32, gm> -> !pto.tensor_view<?x?xf32>
    ```
    """

    name = "pto.make_tensor_view"

    ptr = operand_def(PtrType)
    rows = operand_def(IndexType)
    cols = operand_def(IndexType)
    row_stride = operand_def(IndexType)
    col_stride = operand_def(IndexType)
    result = result_def(TensorViewType)

    traits = traits_def(Pure())
    assembly_format = (
        "$ptr `,` `shape` `=` ` ` `[` $rows `,` $cols `]` `,` "
        "`strides` `=` ` ` `[` $row_stride `,` $col_stride `]` "
        "attr-dict `:` type($ptr) `->` type($result)"
    )

    def __init__(self, element_type: Attribute, ptr: SSAValue, *sizes: SSAValue) -> None:
        super().__init__(operands=[ptr, *sizes], result_types=[TensorViewType(element_type)])

    def verify_(self) -> None:
        wanted = PtrType.of(self.result.type.element_type, "gm")
        require(self.ptr.type == wanted, f"the pointer is a {wanted}, not a {self.ptr.type}")
        require(constant_of(self.col_stride) == 1, "the second stride is the constant 1")


@irdl_op_definition
class PartitionViewOp(IRDLOperation):
    """A rectangle of a matrix in global memory, for `pto.tload` or `pto.tstore`: a `GlobalTensor`.

    1. The view comes from `pto.make_tensor_view`, and has the same element type.
    2. The rectangle is not empty, and lies within the view.

    ```mlir
    %w = pto.partition_view %v, offsets = [%i, %j], sizes = [%a, %b]
      : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<?x?xf32>
    ```
    """

    name = "pto.partition_view"

    view = operand_def(TensorViewType)
    row = operand_def(IndexType)
    col = operand_def(IndexType)
    rows = operand_def(IndexType)
    cols = operand_def(IndexType)
    result = result_def(PartitionType)

    traits = traits_def(Pure())
    assembly_format = (
        "$view `,` `offsets` `=` ` ` `[` $row `,` $col `]` `,` "
        "`sizes` `=` ` ` `[` $rows `,` $cols `]` attr-dict `:` type($view) `->` type($result)"
    )

    def __init__(self, element_type: Attribute, view: SSAValue, *place: SSAValue) -> None:
        super().__init__(operands=[view, *place], result_types=[PartitionType(element_type)])

    @property
    def matrix(self) -> MakeTensorViewOp:
        if not isinstance(owner := self.view.owner, MakeTensorViewOp):
            raise VerifyException("the view must come straight from pto.make_tensor_view")
        return owner

    def verify_(self) -> None:
        whole, part = self.matrix.result.type.element, self.result.type.element
        require(whole == part, f"a view of {whole} has no partition of {part}")
