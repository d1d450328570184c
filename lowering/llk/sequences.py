"""The instruction sequences of the vendor's LLK library, for Wormhole and Blackhole.

Sources: llk_unpack_A.h, llk_unpack_common.h, llk_unpack_AB_reduce.h, llk_math_reduce.h,
llk_math_eltwise_unary_datacopy.h and llk_math_transpose_dest.h.
"""

from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass

from xdsl.builder import Builder
from xdsl.dialects import arith, scf
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ...dialects import llk
from ...dialects import ttkernel as tt


@dataclass(frozen=True)
class Route:
    """How the tiles of a buffer reach DST."""

    direct: bool
    """Straight from the unpacker, and not through SrcA."""
    is_float: bool
    wide: bool
    """Whether DST has 32 bits."""


class Sequences:
    """Builds the sequence of one call, in front of it and at its location."""

    def __init__(self, call: Operation, arch: str) -> None:
        self._builder = Builder(InsertPoint.before(call))
        self._location = call.location
        self._wormhole = arch == "wormhole"

    def _add(self, *ops: Operation) -> None:
        for op in ops:
            op.location = self._location
            self._builder.insert(op)

    def _value(self, op: Operation) -> SSAValue:
        self._add(op)
        return op.results[0]

    def _index(self, value: int) -> SSAValue:
        return self._value(arith.ConstantOp.from_int_and_width(value, tt.INDEX))

    @contextmanager
    def _faces(self, step: int = 1) -> Generator[SSAValue]:
        body = Block([scf.YieldOp()], arg_types=[tt.INDEX])
        body.args[0].name_hint = "face"
        self._add(scf.ForOp(self._index(0), self._index(4), self._index(step), [], body))
        outer, self._builder = self._builder, Builder(InsertPoint.at_start(body))
        yield body.args[0]
        self._builder = outer

    def _publish_zeros(self, src: str) -> None:
        if self._wormhole:
            self._add(llk.ZerosrcOp(src=src), llk.SetDvalidOp(src=src))
        else:
            self._add(llk.ZerosrcOp(src=src, wait_like_unpacr=True, set_dvalid=True))

    @contextmanager
    def _explicit_formats(self, registers: str) -> Generator[None]:
        """Around moves from DST, whose banks come with no format."""
        for src in "" if self._wormhole else registers:
            self._add(llk.DisableImpliedFormatOp(src=src))
        yield
        for src in "" if self._wormhole else registers:
            self._add(llk.DisableImpliedFormatOp(src=src, undo=True))

    def _src_to_dest(self, route: Route, idst: SSAValue, face: SSAValue) -> None:
        if route.wide and route.is_float:
            self._add(llk.ElwaddOp(idst, face))
        else:
            self._add(llk.MovA2DOp(idst, face, half="low" if route.wide else "both"))
        self._add(llk.SetrwcOp(clear="AB"))

    def copy(self, route: Route, cb: SSAValue, tile: SSAValue, idst: SSAValue) -> None:
        if route.direct:
            self._add(llk.UnpackToDestOp(cb, tile, idst))
            return
        with self._faces() as face:
            self._add(llk.UnpacrOp(cb, tile, face, src="A", flip=True))
            self._publish_zeros("B")
            self._src_to_dest(route, idst, face)

    def transpose(self, route: Route, cb: SSAValue, tile: SSAValue, idst: SSAValue) -> None:
        if route.direct:
            self._add(llk.UnpackToDestOp(cb, tile, idst, transpose_faces=True))
            self._transpose_dest(idst)
            return
        with self._faces() as face:
            # Faces are read in the order 0, 2, 1, 3, which is the face's number with its two bits
            # exchanged.
            two = self._index(2)
            column = self._value(arith.MuliOp(self._value(arith.RemUIOp(face, two)), two))
            source = self._value(arith.AddiOp(column, self._value(arith.DivUIOp(face, two))))
            self._publish_zeros("B")
            self._add(llk.UnpacrOp(cb, tile, source, src="A", flip=True, transpose=True))
            self._src_to_dest(route, idst, face)

    def _transpose_dest(self, idst: SSAValue) -> None:
        """Transposes each face of a 32-bit tile in SrcB, half a word at a time."""
        if self._wormhole:
            self._add(llk.StallwaitOp(block="STALL_UNPACK", wait="UNPACK|SRCA_CLR|SRCB_CLR"))
            self._add(llk.SetDvalidOp(src="B"), llk.SetDvalidOp(src="A"))
        else:
            self._add(llk.StallwaitOp(block="STALL_UNPACK", wait="UNPACK"))
            self._publish_zeros("B")
            self._publish_zeros("A")
        self._add(llk.StallwaitOp(block="STALL_MATH", wait="WAIT_SFPU|MATH|SRCA_VLD|SRCB_VLD"))
        with self._explicit_formats("AB"), self._faces() as face:
            self._add(llk.MovD2BOp(idst, face, half="low"), llk.TrnspSrcBOp(), llk.MovB2AOp())
            self._add(llk.MovD2BOp(idst, face, half="high"), llk.TrnspSrcBOp())
            self._add(llk.MovB2DOp(idst, face, half="high"), llk.MovA2DOp(idst, face, half="low"))
        self._add(llk.SetrwcOp(clear="AB"))

    def reduce(self, op: tt.ReduceTileOp) -> None:
        def unpack(face: SSAValue, data: str, scaler: str, transpose: bool = False) -> None:
            self._add(llk.UnpacrOp(op.icb, op.tile, face, src=data, flip=True, transpose=transpose))
            self._add(llk.UnpacrOp(op.scaler, op.scaler_tile, face, src=scaler, flip=True))

        maximum = op.reduce_type.data == "MAX"
        if op.reduce_dim.data == "REDUCE_COL":
            with self._faces() as face:
                unpack(face, data="A", scaler="B")
                top = self._value(arith.RemUIOp(face, self._index(2)))
                self._add((llk.GmpoolOp if maximum else llk.GapoolOp)(op.idst, top, clear="AB"))
            return
        with self._faces(step=2) as left:
            right = self._value(arith.AddiOp(left, self._index(1)))
            if not maximum:
                for face in (left, right):
                    unpack(face, data="B", scaler="A")
                    self._add(llk.MvmulOp(op.idst, left, clear="AB"))
                return
            unpack(left, data="A", scaler="B", transpose=True)
            self._add(llk.GmpoolOp(op.idst, left, clear="AB"))
            unpack(right, data="A", scaler="B", transpose=True)
            self._add(llk.GmpoolOp(op.idst, left))
            # The maxima lie in row 0 and belong in column 0. No stall is needed, as the last GMPOOL
            # waited for the bank and kept it.
            with self._explicit_formats("B"):
                row = llk.MovD2BOp(op.idst, left, one_row=True)
                self._add(row, llk.TrnspSrcBOp(), row.clone(), llk.MovB2DOp(op.idst, left))
            self._add(llk.SetrwcOp(clear="AB"))
