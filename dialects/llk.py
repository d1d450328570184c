"""The `llk` dialect: the Tensix instructions that hand the SrcA and SrcB banks back and forth.

Each of the two source registers has two banks. A bank belongs to the unpackers or to the matrix
unit; the unpackers point at bank U and the matrix unit at bank M (tt-isa-documentation,
SrcASrcB.md). Filling a bank and publishing it toggles U, and returning it toggles M.

These ops stand in a `ttkernel` compute kernel, where `convert-ttkernel-to-llk` puts them in place
of copies, transposes and reductions. A bank holds one 16 × 16 face here, so an op that moves data
stands for the run of instructions that moves a face. Faces count from the upper left, row by row.
"""

from typing import ClassVar

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Dialect, Operation
from xdsl.irdl import irdl_op_definition, operand_def, opt_prop_def, prop_def
from xdsl.utils.exceptions import VerifyException

from .ttkernel.base import CB, INDEX, CallOp, Setting, Thread, flag_def

ARCH_ATTRIBUTE = "llk.arch"
ARCHITECTURES = ("wormhole", "blackhole", "quasar")

CONDITIONS = (
    *("UNPACK", "PACK", "MATH", "WAIT_SFPU"),
    *("SRCA_CLR", "SRCB_CLR", "SRCA_VLD", "SRCB_VLD", "SRCS_RDY"),
)
"""The members of `p_stall` that can be waited for. Their numbers differ between architectures."""
BLOCKS = ("STALL_UNPACK", "STALL_MATH", "STALL_SFPU", "STALL_PACK")


def arch_of(op: Operation) -> str:
    """The architecture whose rules hold: the module's `llk.arch`, or else its target.

    Quasar is no target; a module that names it here runs on its target's cores and memories.
    """
    module = op.get_toplevel_object()
    attributes = module.attributes if isinstance(module, ModuleOp) else {}
    arch = attributes.get(ARCH_ATTRIBUTE, attributes.get("sortir.target"))
    if not isinstance(arch, StringAttr) or arch.data not in ARCHITECTURES:
        raise VerifyException(
            f"the module's {ARCH_ATTRIBUTE} or target must be one of {', '.join(ARCHITECTURES)}"
        )
    return arch.data


_LIMITS = {
    "thread": ("unpack", "math", "pack"),
    "src": ("A", "B"),
    "face": range(4),
    "half": ("both", "high", "low"),
    "clear": ("A", "B", "AB"),
}


class InstructionOp(CallOp):
    """An instruction, which the thread of its unit issues unless `thread` names another."""

    thread = opt_prop_def(StringAttr)
    THREADS: ClassVar = Thread.COMPUTE
    HEADER: ClassVar = "ckernel_ops.h"
    LIMITS: ClassVar = _LIMITS
    USUAL_THREAD: ClassVar[Thread] = Thread.MATH

    @property
    def issuer(self) -> Thread:
        return self.USUAL_THREAD if self.thread is None else Thread[self.thread.data.upper()]

    def verify_(self) -> None:
        super().verify_()
        arch_of(self)


class UnpackerOp(InstructionOp):
    """An instruction of the unpacker of register `src`."""

    src = prop_def(StringAttr)
    USUAL_THREAD: ClassVar = Thread.UNPACK

    @property
    def settings(self) -> dict[str, Setting]:
        return {"src": self.src.data, **super().settings}

    @property
    def publishes(self) -> bool:
        """Whether it then hands bank U to the matrix unit."""
        return True


class MatrixOp(InstructionOp):
    """An instruction of the matrix unit. They run in order, through one pipeline."""

    READS: ClassVar[str] = ""
    """The registers whose bank M it reads. It waits until the matrix unit owns them."""
    WRITES: ClassVar[str] = ""
    """The register whose bank M it writes, without waiting."""

    @property
    def returns(self) -> str:
        """The registers whose bank M it then hands back to the unpackers."""
        return str(self.settings.get("clear", ""))


class DestOp(MatrixOp):
    """An instruction of the matrix unit that reads or writes a face of tile `idst` of DST."""

    idst = operand_def(INDEX)
    face = operand_def(INDEX)


class MoveOp(DestOp):
    """A move between a bank and DST. In a 32-bit DST, `half` picks 16 bits of each word."""

    half = prop_def(StringAttr, default_value=StringAttr("both"))


class ArithmeticOp(DestOp):
    """An instruction that reads both banks, and then returns those that `clear` names."""

    clear = opt_prop_def(StringAttr)
    READS: ClassVar = "AB"


def _require_arch(op: Operation, what: str, *architectures: str) -> None:
    if (arch := arch_of(op)) not in architectures:
        raise VerifyException(f"{arch} has no {what}")


@irdl_op_definition
class UnpacrOp(UnpackerOp):
    """UNPACR: waits until the unpackers own bank U, and fills it with a face of a tile.

    With `flip` it then publishes the bank. `transpose` exchanges the rows and columns of the face.

    ```mlir
    llk.unpacr(%cb, %tile, %face) {src = "A", flip = true}
    ```
    """

    name = "llk.unpacr"
    cb = operand_def(CB)
    tile = operand_def(INDEX)
    face = operand_def(INDEX)
    flip = flag_def()
    transpose = flag_def()

    @property
    def publishes(self) -> bool:
        return bool(self.flip)


@irdl_op_definition
class UnpackToDestOp(InstructionOp):
    """Four UNPACRs that put a 32-bit tile straight into DST, and the semaphores around them.

    The unpack and math threads each take part, and no bank does. `transpose_faces` exchanges the
    upper right and lower left faces.

    ```mlir
    llk.unpack_to_dest(%cb, %tile, %idst)
    ```
    """

    name = "llk.unpack_to_dest"
    cb = operand_def(CB)
    tile = operand_def(INDEX)
    idst = operand_def(INDEX)
    transpose_faces = flag_def()


@irdl_op_definition
class ZerosrcOp(UnpackerOp):
    """UNPACR_NOP ZEROSRC: waits, and clears bank U, or with `both_banks` both.

    It waits until the unpackers own bank M, which means that no bank is outstanding; with
    `wait_like_unpacr`, only until they own bank U. With `set_dvalid` it then publishes the bank.
    `packed` says that these controls are passed as one of Wormhole's `UNP_ZEROSRC_*` constants.

    1. Wormhole has no `set_dvalid` here.

    ```mlir
    llk.zerosrc() {src = "B"}
    ```
    """

    name = "llk.zerosrc"
    wait_like_unpacr = flag_def()
    both_banks = flag_def()
    set_dvalid = flag_def()
    packed = flag_def()

    @property
    def publishes(self) -> bool:
        return bool(self.set_dvalid)

    def verify_(self) -> None:
        super().verify_()
        if self.set_dvalid:
            _require_arch(self, "ZEROSRC that also publishes", "blackhole", "quasar")


@irdl_op_definition
class SetDvalidOp(UnpackerOp):
    """UNPACR_NOP SET_DVALID: publishes bank U as it is, and waits for nothing.

    With `raw` it is the SETDVALID instruction, which Blackhole does not support.

    ```mlir
    llk.set_dvalid() {src = "B"}
    ```
    """

    name = "llk.set_dvalid"
    raw = flag_def()


@irdl_op_definition
class StallwaitOp(InstructionOp):
    """STALLWAIT: holds back the units in `block` until every condition in `wait` is met.

    `SRCA_CLR` is met when the unpackers own bank U of SrcA, and `SRCA_VLD` when the matrix unit
    owns bank M; `MATH` when the matrix unit's pipeline is empty. The thread is that of the first
    unit blocked, unless `thread` names another.

    1. `block` and `wait` are names from `p_stall`, joined by `|`.
    2. Only Quasar has `SRCS_RDY`.

    ```mlir
    llk.stallwait() {block = "STALL_MATH", wait = "MATH|SRCB_VLD"}
    ```
    """

    name = "llk.stallwait"
    block = prop_def(StringAttr)
    wait = prop_def(StringAttr)

    @property
    def blocked(self) -> list[str]:
        return self.block.data.split("|")

    @property
    def conditions(self) -> list[str]:
        return self.wait.data.split("|")

    @property
    def issuer(self) -> Thread:
        threads = {"STALL_UNPACK": Thread.UNPACK, "STALL_PACK": Thread.PACK}
        return super().issuer if self.thread else threads.get(self.blocked[0], Thread.MATH)

    def verify_(self) -> None:
        super().verify_()
        for names, known in ((self.blocked, BLOCKS), (self.conditions, CONDITIONS)):
            for name in names:
                if name not in known:
                    raise VerifyException(f"'{name}' is not one of {', '.join(known)}")
        if "SRCS_RDY" in self.conditions:
            _require_arch(self, "SrcS", "quasar")


@irdl_op_definition
class DisableImpliedFormatOp(InstructionOp):
    """SETC16 of `DISABLE_IMPLIED_SRC?_FMT_Base`: moves ignore the format that a bank came with.

    Blackhole keeps a format with each bank, which is ill-specified for a bank that DST filled. With
    `undo`, moves use it again.

    1. Wormhole has no such bit.

    ```mlir
    llk.disable_implied_format() {src = "B"}
    ```
    """

    name = "llk.disable_implied_format"
    src = prop_def(StringAttr)
    undo = flag_def()

    def verify_(self) -> None:
        super().verify_()
        _require_arch(self, "implied format", "blackhole", "quasar")


@irdl_op_definition
class MovA2DOp(MoveOp):
    """MOVA2D: copies bank M of SrcA to a face of DST.

    ```mlir
    llk.mova2d(%idst, %face)
    ```
    """

    name = "llk.mova2d"
    READS: ClassVar = "A"


@irdl_op_definition
class MovB2DOp(MoveOp):
    """MOVB2D: copies bank M of SrcB to a face of DST.

    ```mlir
    llk.movb2d(%idst, %face)
    ```
    """

    name = "llk.movb2d"
    READS: ClassVar = "B"


@irdl_op_definition
class MovD2AOp(MoveOp):
    """MOVD2A: copies a face of DST to bank M of SrcA, whoever owns it.

    ```mlir
    llk.movd2a(%idst, %face)
    ```
    """

    name = "llk.movd2a"
    WRITES: ClassVar = "A"


@irdl_op_definition
class MovD2BOp(MoveOp):
    """MOVD2B: copies a face of DST, or its first row, to bank M of SrcB, whoever owns it.

    ```mlir
    llk.movd2b(%idst, %face)
    ```
    """

    name = "llk.movd2b"
    one_row = flag_def()
    WRITES: ClassVar = "B"


@irdl_op_definition
class MovB2AOp(MatrixOp):
    """MOVB2A: copies bank M of SrcB to bank M of SrcA. It waits for the first only.

    ```mlir
    llk.movb2a()
    ```
    """

    name = "llk.movb2a"
    READS: ClassVar = "B"
    WRITES: ClassVar = "A"


@irdl_op_definition
class TrnspSrcBOp(MatrixOp):
    """TRNSPSRCB: transposes bank M of SrcB in place.

    ```mlir
    llk.trnspsrcb()
    ```
    """

    name = "llk.trnspsrcb"
    READS: ClassVar = "B"
    WRITES: ClassVar = "B"


@irdl_op_definition
class ElwaddOp(ArithmeticOp):
    """ELWADD: puts SrcA + SrcB in a face of DST.

    ```mlir
    llk.elwadd(%idst, %face)
    ```
    """

    name = "llk.elwadd"


@irdl_op_definition
class GmpoolOp(ArithmeticOp):
    """GMPOOL: joins the maximum of each column of SrcA, scaled by SrcB, to row 0 of a face.

    ```mlir
    llk.gmpool(%idst, %face) {clear = "AB"}
    ```
    """

    name = "llk.gmpool"


@irdl_op_definition
class GapoolOp(ArithmeticOp):
    """GAPOOL: adds the sum of each column of SrcA, scaled by SrcB, to row 0 of a face.

    ```mlir
    llk.gapool(%idst, %face) {clear = "AB"}
    ```
    """

    name = "llk.gapool"


@irdl_op_definition
class MvmulOp(ArithmeticOp):
    """MVMUL with a scaler in SrcA: adds the scaled sum of each row of SrcB to column 0 of a face.

    ```mlir
    llk.mvmul(%idst, %face) {clear = "AB"}
    ```
    """

    name = "llk.mvmul"


@irdl_op_definition
class SetrwcOp(MatrixOp):
    """SETRWC with CLR_A, CLR_B or CLR_AB: returns bank M to the unpackers, and waits for nothing.

    ```mlir
    llk.setrwc() {clear = "AB"}
    ```
    """

    name = "llk.setrwc"
    clear = prop_def(StringAttr)


@irdl_op_definition
class SfploadOp(InstructionOp):
    """SFPLOAD: copies a face of DST to the SFPU's LReg, which all threads share.

    ```mlir
    llk.sfpload(%idst, %face)
    ```
    """

    name = "llk.sfpload"
    idst = operand_def(INDEX)
    face = operand_def(INDEX)


@irdl_op_definition
class SfpstoreOp(InstructionOp):
    """SFPSTORE: copies LReg to a face of DST.

    ```mlir
    llk.sfpstore(%idst, %face)
    ```
    """

    name = "llk.sfpstore"
    idst = operand_def(INDEX)
    face = operand_def(INDEX)


@irdl_op_definition
class Unpacr2Op(InstructionOp):
    """UNPACR2: Quasar's third unpacker sets the valid bit of SrcS. Its data is not modelled.

    ```mlir
    llk.unpacr2()
    ```
    """

    name = "llk.unpacr2"
    USUAL_THREAD: ClassVar = Thread.UNPACK

    def verify_(self) -> None:
        super().verify_()
        _require_arch(self, "SrcS", "quasar")


@irdl_op_definition
class Pacr1Op(InstructionOp):
    """PACR1: Quasar's second packer consumes SrcS and clears its valid bit.

    ```mlir
    llk.pacr1()
    ```
    """

    name = "llk.pacr1"
    USUAL_THREAD: ClassVar = Thread.PACK

    def verify_(self) -> None:
        super().verify_()
        _require_arch(self, "SrcS", "quasar")


LLK = Dialect(
    "llk",
    [
        UnpacrOp,
        UnpackToDestOp,
        ZerosrcOp,
        SetDvalidOp,
        StallwaitOp,
        DisableImpliedFormatOp,
        MovA2DOp,
        MovB2DOp,
        MovD2AOp,
        MovD2BOp,
        MovB2AOp,
        TrnspSrcBOp,
        ElwaddOp,
        GmpoolOp,
        GapoolOp,
        MvmulOp,
        SetrwcOp,
        SfploadOp,
        SfpstoreOp,
        Unpacr2Op,
        Pacr1Op,
    ],
)
