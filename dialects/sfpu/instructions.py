"""The instructions of the vector unit, as Wormhole and Blackhole both have them.

An instruction writes only the lanes that are enabled. The modes are those that ttsim 1.10.0 runs.
"""

from typing import ClassVar

from xdsl.irdl import irdl_op_definition

from .base import (
    DST_TILES,
    LANE_CONFIG,
    MINUS_ONE,
    ONE,
    PAIRED_SWAPS,
    PAYLOAD,
    REGISTERS,
    SHARED,
    TILE_ROWS,
    ZERO,
    Instruction,
    InstructionOp,
    Mode,
)

_ADDRESSES = range(0, DST_TILES * TILE_ROWS, 2)
_HALF = range(1 << 16)
_SIGNED_12 = range(-(1 << 11), 1 << 11)
_UNARY = "imm vc vd mode"


@irdl_op_definition
class LoadOp(InstructionOp):
    """Loads the vector at an address of a 32-bit DST, bit for bit.

    1. The address is even. A parameter of the routine may be added to it.

    ```mlir
    sfpu.sfpload(L0, int32, 66)
    ```
    """

    name = "sfpu.sfpload"
    MACRO: ClassVar = "vd mode addr_mod imm"
    MODES: ClassVar = {"int32": Mode(4, "vd imm", immediates=_ADDRESSES)}
    TAKES_PARAMETER: ClassVar = True


@irdl_op_definition
class StoreOp(InstructionOp):
    """Stores a vector at an address of a 32-bit DST.

    `int32` stores every bit. After `lo16` or `hi16`, packing the tile as `UInt16` gives the low or
    the high half of each word.

    1. The address is even. A parameter of the routine may be added to it.
    2. The register is not above `L11`.

    ```mlir
    sfpu.sfpstore(L0, int32, 66)
    ```
    """

    name = "sfpu.sfpstore"
    MACRO: ClassVar = "vd mode addr_mod imm"
    MODES: ClassVar = {
        mode: Mode(value, "vd imm", updates=True, immediates=_ADDRESSES)
        for mode, value in (("int32", 4), ("hi16", 7), ("lo16", 9))
    }
    WRITES: ClassVar = ()
    TAKES_PARAMETER: ClassVar = True

    def complaint(self, instruction: Instruction) -> str | None:
        return None if instruction.vd in range(MINUS_ONE + 1) else "can store only L0 to L11"


@irdl_op_definition
class LoadImmediateOp(InstructionOp):
    """Writes 16 bits to every lane.

    `floatb` writes them above a low half of zeros. `ushort` and `short` extend them with zeros or
    with their sign. `upper` and `lower` write one half and keep the other.

    1. A parameter of the routine may be added to the immediate.

    ```mlir
    sfpu.sfploadi(L0, floatb, 16256)
    ```
    """

    name = "sfpu.sfploadi"
    MACRO: ClassVar = "vd mode imm"
    MODES: ClassVar = {
        "floatb": Mode(0, "vd imm", immediates=_HALF),
        "ushort": Mode(2, "vd imm", immediates=_HALF),
        "short": Mode(4, "vd imm", immediates=_HALF),
        "upper": Mode(8, "vd imm", updates=True, immediates=_HALF),
        "lower": Mode(10, "vd imm", updates=True, immediates=_HALF),
    }
    TAKES_PARAMETER: ClassVar = True


@irdl_op_definition
class SwapOp(InstructionOp):
    """Exchanges two vectors or, with `vec_min_max`, leaves the greater of each lane in the first.

    Words compare by sign and magnitude, so −NaN < −∞ < −0 < +0 < +∞ < +NaN. Equal words change
    places if they are negative. The `subvec` modes do the opposite in rows 2 and 3, or 1 and 3, of
    the four rows of 8 lanes. It takes two cycles.

    1. The first register may be a constant, which stays as it is; the second then gets the minimum.
    2. The second may be `L9` to `L11`, and the first then gets the maximum.

    ```mlir
    sfpu.sfpswap(L0, L1, vec_min_max)
    ```
    """

    name = "sfpu.sfpswap"
    MACRO: ClassVar = _UNARY
    MODES: ClassVar = {
        "swap": Mode(0, "vc vd", updates=True),
        "vec_min_max": Mode(1, "vc vd", updates=True),
        "subvec_min01_max23": Mode(2, "vc vd", updates=True),
        "subvec_min02_max13": Mode(3, "vc vd", updates=True),
    }
    WRITES: ClassVar = ("vc", "vd")
    CYCLES: ClassVar = 2

    def complaint(self, instruction: Instruction) -> str | None:
        return (
            None
            if instruction.vd in range(MINUS_ONE + 1)
            else "its second register must be L0 to L11"
        )


@irdl_op_definition
class TransposeOp(InstructionOp):
    """Exchanges row j of `Li` with row i of `Lj`, among `L0` to `L3` and among `L4` to `L7`.

    A row of a vector is 8 lanes.

    ```mlir
    sfpu.sfptransp()
    ```
    """

    name = "sfpu.sfptransp"
    MACRO: ClassVar = _UNARY
    MODES: ClassVar = {"": Mode(0, "")}


@irdl_op_definition
class MoveOp(InstructionOp):
    """Copies a vector. `negate` flips its sign bits.

    ```mlir
    sfpu.sfpmov(L1, L0, negate)
    ```
    """

    name = "sfpu.sfpmov"
    MACRO: ClassVar = _UNARY
    MODES: ClassVar = {"": Mode(0, "vc vd"), "negate": Mode(1, "vc vd")}


@irdl_op_definition
class MultiplyAddOp(InstructionOp):
    """Computes `va * vb + vc` in f32, rounded once.

    Subnormal inputs and results are zeros. Blackhole's NaN is `0x7FC00000`. Wormhole has no −0, and
    promises only the lowest bit of a NaN, so the interpreter gives `0xFF800001`. The product keeps
    only three bits more than an f32, so a last bit may differ from that of a fused multiply-add.

    1. The next instruction does not read the result. Blackhole would stall for most instructions,
       but not for all.

    ```mlir
    sfpu.sfpmad(L0, L1, L2, L3)
    ```
    """

    name = "sfpu.sfpmad"
    MACRO: ClassVar = "va vb vc vd mode"
    MODES: ClassVar = {"": Mode(0, "va vb vc vd")}
    LATE: ClassVar = True


@irdl_op_definition
class AddOp(InstructionOp):
    """As `sfpmad`, where the first register is `L10`, which holds 1.0.

    ```mlir
    sfpu.sfpadd(L10, L1, L2, L3)
    ```
    """

    name = "sfpu.sfpadd"
    MACRO: ClassVar = "va vb vc vd mode"
    MODES: ClassVar = {"": Mode(0, "va vb vc vd")}
    LATE: ClassVar = True

    def complaint(self, instruction: Instruction) -> str | None:
        return super().complaint(instruction) if instruction.va == ONE else "va must be L10"


@irdl_op_definition
class MultiplyOp(InstructionOp):
    """As `sfpmad`, where the third register is `L9`, which holds 0.

    ```mlir
    sfpu.sfpmul(L0, L1, L9, L3)
    ```
    """

    name = "sfpu.sfpmul"
    MACRO: ClassVar = "va vb vc vd mode"
    MODES: ClassVar = {"": Mode(0, "va vb vc vd")}
    LATE: ClassVar = True

    def complaint(self, instruction: Instruction) -> str | None:
        return super().complaint(instruction) if instruction.vc == ZERO else "vc must be L9"


@irdl_op_definition
class AddImmediateOp(InstructionOp):
    """Adds the bf16 that has the given bits, as `sfpmad` would.

    ```mlir
    sfpu.sfpaddi(16256, L0)
    ```
    """

    name = "sfpu.sfpaddi"
    MACRO: ClassVar = "imm vd mode"
    MODES: ClassVar = {"": Mode(0, "imm vd", updates=True, immediates=_HALF)}
    LATE: ClassVar = True


@irdl_op_definition
class MultiplyImmediateOp(InstructionOp):
    """Multiplies by the bf16 that has the given bits, as `sfpmad` would.

    ```mlir
    sfpu.sfpmuli(16384, L0)
    ```
    """

    name = "sfpu.sfpmuli"
    MACRO: ClassVar = "imm vd mode"
    MODES: ClassVar = {"": Mode(0, "imm vd", updates=True, immediates=_HALF)}
    LATE: ClassVar = True


@irdl_op_definition
class IntegerAddOp(InstructionOp):
    """Adds integers, modulo 2³²: `add` is `vc + vd`, `sub` is `vc − vd`, and `imm` is `vc + imm`.

    With `_lt0` or `_gte0` after the mode, the lanes whose sum fails that test become disabled.

    ```mlir
    sfpu.sfpiadd(-1, L1, L0, imm)
    ```
    """

    name = "sfpu.sfpiadd"
    MACRO: ClassVar = _UNARY
    MODES: ClassVar = {
        name + test: Mode(value | flags, fields, name != "imm", _SIGNED_12, sets_flags=bool(test))
        for name, value, fields in (
            ("add", 0, "vc vd"),
            ("imm", 1, "imm vc vd"),
            ("sub", 2, "vc vd"),
        )
        for test, flags in (("", 4), ("_lt0", 0), ("_gte0", 8))
    }


@irdl_op_definition
class AbsoluteOp(InstructionOp):
    """The absolute value of a two's complement `int`, or of a `float`. A NaN keeps its sign.

    ```mlir
    sfpu.sfpabs(L1, L0, float)
    ```
    """

    name = "sfpu.sfpabs"
    MACRO: ClassVar = _UNARY
    MODES: ClassVar = {"int": Mode(0, "vc vd"), "float": Mode(1, "vc vd")}


@irdl_op_definition
class AndOp(InstructionOp):
    """Makes `vd` the bitwise and of `vc` and `vd`.

    ```mlir
    sfpu.sfpand(L1, L0)
    ```
    """

    name = "sfpu.sfpand"
    MACRO: ClassVar = _UNARY
    MODES: ClassVar = {"": Mode(0, "vc vd", updates=True)}


@irdl_op_definition
class OrOp(InstructionOp):
    """Makes `vd` the bitwise or of `vc` and `vd`.

    ```mlir
    sfpu.sfpor(L1, L0)
    ```
    """

    name = "sfpu.sfpor"
    MACRO: ClassVar = _UNARY
    MODES: ClassVar = {"": Mode(0, "vc vd", updates=True)}


@irdl_op_definition
class XorOp(InstructionOp):
    """Makes `vd` the bitwise exclusive or of `vc` and `vd`.

    ```mlir
    sfpu.sfpxor(L1, L0)
    ```
    """

    name = "sfpu.sfpxor"
    MACRO: ClassVar = _UNARY
    MODES: ClassVar = {"": Mode(0, "vc vd", updates=True)}


@irdl_op_definition
class NotOp(InstructionOp):
    """Makes `vd` the complement of `vc`.

    ```mlir
    sfpu.sfpnot(L1, L0)
    ```
    """

    name = "sfpu.sfpnot"
    MACRO: ClassVar = _UNARY
    MODES: ClassVar = {"": Mode(0, "vc vd")}


@irdl_op_definition
class ShiftOp(InstructionOp):
    """Shifts `vd` left by `vc` or by `imm`, modulo 32. A negative count shifts right, with zeros.

    ```mlir
    sfpu.sfpshft(16, L0, imm)
    ```
    """

    name = "sfpu.sfpshft"
    MACRO: ClassVar = _UNARY
    MODES: ClassVar = {
        "": Mode(0, "vc vd", updates=True),
        "imm": Mode(1, "imm vd", updates=True, immediates=range(-31, 32)),
    }


@irdl_op_definition
class RotateOp(InstructionOp):
    """Moves each lane of `vc` to the next lane of `vd`, around each row of 8 lanes.

    1. The next instruction is `sfpnop`, which is the simple way to meet the page's rules.

    ```mlir
    sfpu.sfpshft2(L1, L0, subvec_shflror1)
    ```
    """

    name = "sfpu.sfpshft2"
    MACRO: ClassVar = _UNARY
    MODES: ClassVar = {"subvec_shflror1": Mode(3, "vc vd")}
    LATE: ClassVar = True


@irdl_op_definition
class LeadingZerosOp(InstructionOp):
    """Counts the leading zeros of `vc`. A word of 0 has 32.

    ```mlir
    sfpu.sfplz(L1, L0)
    ```
    """

    name = "sfpu.sfplz"
    MACRO: ClassVar = _UNARY
    MODES: ClassVar = {"": Mode(0, "vc vd")}


@irdl_op_definition
class ExponentOp(InstructionOp):
    """The exponent field of `vc`, less 127 unless the mode is `nodebias`.

    ```mlir
    sfpu.sfpexexp(L1, L0, nodebias)
    ```
    """

    name = "sfpu.sfpexexp"
    MACRO: ClassVar = _UNARY
    MODES: ClassVar = {"": Mode(0, "vc vd"), "nodebias": Mode(1, "vc vd")}


@irdl_op_definition
class MantissaOp(InstructionOp):
    """The 23 mantissa bits of `vc`, below a bit of 1 unless the mode is `pad9`.

    ```mlir
    sfpu.sfpexman(L1, L0, pad9)
    ```
    """

    name = "sfpu.sfpexman"
    MACRO: ClassVar = _UNARY
    MODES: ClassVar = {"": Mode(0, "vc vd"), "pad9": Mode(1, "vc vd")}


@irdl_op_definition
class SetExponentOp(InstructionOp):
    """`vc` with another exponent field: the low 8 bits of `vd`, `imm`, or the `exponent` of `vd`.

    ```mlir
    sfpu.sfpsetexp(127, L1, L0, imm)
    ```
    """

    name = "sfpu.sfpsetexp"
    MACRO: ClassVar = _UNARY
    MODES: ClassVar = {
        "": Mode(0, "vc vd", updates=True),
        "imm": Mode(1, "imm vc vd", immediates=range(256)),
        "exponent": Mode(2, "vc vd", updates=True),
    }


@irdl_op_definition
class SetMantissaOp(InstructionOp):
    """`vc` with the 23 low bits of `vd`.

    ```mlir
    sfpu.sfpsetman(L1, L0)
    ```
    """

    name = "sfpu.sfpsetman"
    MACRO: ClassVar = _UNARY
    MODES: ClassVar = {"": Mode(0, "vc vd", updates=True)}


@irdl_op_definition
class SetSignOp(InstructionOp):
    """`vc` with the sign bit of `vd`, or with `imm` for its sign bit.

    ```mlir
    sfpu.sfpsetsgn(0, L1, L0, imm)
    ```
    """

    name = "sfpu.sfpsetsgn"
    MACRO: ClassVar = _UNARY
    MODES: ClassVar = {
        "": Mode(0, "vc vd", updates=True),
        "imm": Mode(1, "imm vc vd", immediates=range(2)),
    }


@irdl_op_definition
class AddExponentOp(InstructionOp):
    """Adds `imm` to the exponent field of `vc`, modulo 256. Infinities and NaN stay as they are.

    ```mlir
    sfpu.sfpdivp2(-1, L1, L0, add)
    ```
    """

    name = "sfpu.sfpdivp2"
    MACRO: ClassVar = _UNARY
    MODES: ClassVar = {"add": Mode(1, "imm vc vd", immediates=range(-128, 128))}


@irdl_op_definition
class CastOp(InstructionOp):
    """Converts an integer in sign and magnitude to f32, with ties to even.

    ```mlir
    sfpu.sfpcast(L1, L0)
    ```
    """

    name = "sfpu.sfpcast"
    MACRO: ClassVar = "vc vd mode"
    MODES: ClassVar = {"": Mode(0, "vc vd")}


@irdl_op_definition
class RoundOp(InstructionOp):
    """Rounds an f32, with ties away from zero.

    `fp32_to_fp16b` gives a bf16 in the high half: NaN becomes the infinity of its sign, and −0 and
    subnormals +0. `fp32_to_uint16` gives the magnitude, at most 65,535, and `fp32_to_int16` the
    sign and the magnitude, at most 32,767.

    ```mlir
    sfpu.sfp_stoch_rnd(L1, L0, fp32_to_uint16)
    ```
    """

    name = "sfpu.sfp_stoch_rnd"
    MACRO: ClassVar = "0 0 0 vc vd mode"
    MODES: ClassVar = {
        "fp32_to_fp16b": Mode(1, "vc vd"),
        "fp32_to_uint16": Mode(6, "vc vd"),
        "fp32_to_int16": Mode(7, "vc vd"),
    }


@irdl_op_definition
class SetFlagsOp(InstructionOp):
    """Disables the lanes in which `vc`, as a two's complement integer, fails the mode's test.

    ```mlir
    sfpu.sfpsetcc(L0, lt0)
    ```
    """

    name = "sfpu.sfpsetcc"
    MACRO: ClassVar = _UNARY
    MODES: ClassVar = {
        test: Mode(value, "vc", sets_flags=True)
        for test, value in (("lt0", 0), ("ne0", 2), ("gte0", 4), ("eq0", 6))
    }


@irdl_op_definition
class EnableLanesOp(InstructionOp):
    """Enables every lane.

    ```mlir
    sfpu.sfpencc()
    ```
    """

    name = "sfpu.sfpencc"
    MACRO: ClassVar = _UNARY
    MODES: ClassVar = {"": Mode(0, "", sets_flags=True)}


@irdl_op_definition
class ComplementFlagsOp(InstructionOp):
    """Turns to the other lanes, of those that the last `sfppushc` saved or else of all.

    ```mlir
    sfpu.sfpcompc()
    ```
    """

    name = "sfpu.sfpcompc"
    MACRO: ClassVar = _UNARY
    MODES: ClassVar = {"": Mode(0, "", sets_flags=True)}


@irdl_op_definition
class PushFlagsOp(InstructionOp):
    """Saves which lanes are enabled, on a stack of 8.

    ```mlir
    sfpu.sfppushc()
    ```
    """

    name = "sfpu.sfppushc"
    MACRO: ClassVar = _UNARY
    MODES: ClassVar = {"": Mode(0, "", sets_flags=True)}


@irdl_op_definition
class PopFlagsOp(InstructionOp):
    """Enables the lanes that the last `sfppushc` saved, and no others.

    ```mlir
    sfpu.sfppopc()
    ```
    """

    name = "sfpu.sfppopc"
    MACRO: ClassVar = _UNARY
    MODES: ClassVar = {"": Mode(0, "", sets_flags=True)}


@irdl_op_definition
class ConfigureOp(InstructionOp):
    """Copies `L0` to `L12`, `L13` or `L14`. With `imm16_is_value`, it configures the lanes.

    The configuration, written as `L15`, is 0 or 4. With 4, a swap of `Li` and `Lj` takes `Li+4` and
    `Lj+4` along, so that an index follows its key.

    1. Every lane is enabled, and all lanes of `L0` are equal.
    2. While swaps are paired, only loads, swaps and `sfptransp` write `L4` to `L7`.

    ```mlir
    sfpu.sfpconfig(4, L15, imm16_is_value)
    ```
    """

    name = "sfpu.sfpconfig"
    MACRO: ClassVar = "imm vd mode"
    MODES: ClassVar = {
        "": Mode(0, "vd"),
        "imm16_is_value": Mode(1, "imm vd", immediates=range(0, PAIRED_SWAPS + 1, PAIRED_SWAPS)),
    }

    def complaint(self, instruction: Instruction) -> str | None:
        if instruction.mode:
            return None if instruction.vd == LANE_CONFIG else "sets only L15 from an immediate"
        return None if instruction.vd in SHARED else "copies L0 only to L12, L13 or L14"


@irdl_op_definition
class NopOp(InstructionOp):
    """Does nothing for one cycle.

    ```mlir
    sfpu.sfpnop()
    ```
    """

    name = "sfpu.sfpnop"
    MACRO: ClassVar = ""
    MODES: ClassVar = {"": Mode(0, "")}


def registers_read(instruction: Instruction) -> list[int]:
    """The registers that an instruction reads, whether it names them or not."""
    if instruction.op is TransposeOp:
        return list(range(REGISTERS))
    return [0] if instruction.op is ConfigureOp and not instruction.mode else instruction.reads


def fails_while_paired(instruction: Instruction) -> bool:
    """Whether it computes into `L4` to `L7`, which erratum TEN-2932 then corrupts (per ttsim)."""
    is_safe = instruction.op in (LoadOp, LoadImmediateOp, SwapOp)
    return not is_safe and any(PAYLOAD <= each < REGISTERS for each in instruction.writes)


def is_hazard(first: Instruction, second: Instruction) -> bool:
    """Whether `second` must not directly follow `first`."""
    if first.op is RotateOp:
        return second.op is not NopOp
    return first.op.LATE and first.vd in registers_read(second)
