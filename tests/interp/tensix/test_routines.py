"""The meaning of each vector instruction, and what the interpreter refuses of a call."""

import numpy as np
import pytest
from tensix_routines import as_tiles, launch_of, run_routine

from sortir import api
from sortir.dialects.sfpu import address
from sortir.dialects.sfpu import instructions as ops
from sortir.interp.tensix.vector import lanes
from sortir.lowering.tensix.sfpu.builder import RoutineBuilder, bits

INF, NAN, SIGN = 0x7F80_0000, 0x7FC0_0000, 0x8000_0000


def _conditional(r, a, b):
    with r.where(a, "lt0"):
        with r.where(b, "eq0"):
            r.assign(a, r.constant(1))
            r.otherwise()
            r.assign(a, r.constant(2))
        r.otherwise()
        r.assign(a, r.constant(3))
    return a


def _add_and_test(r, a, b):
    with r.narrowing():
        r.emit(ops.IntegerAddOp, "sub_gte0", b, a)
        r.assign(b, r.constant(7))
    return b


def _greater(r, a, b):
    r.order(a, b)
    return a


def _clamped(r, a, _):
    r.order(r.shared(INF), a)
    return a


def _with_halves(r, a, _):
    r.set_half(a, "lower", 0x1234)
    r.set_half(b := r.copy(a), "upper", 0x00FF)
    return r.xor(a, b)


def _scaled(r, a, _):
    r.emit(ops.MultiplyImmediateOp, "", a, imm=0x4000)
    r.emit(ops.AddImmediateOp, "", a, imm=0x3F80)
    return a


def _unary(op, mode="", imm=None):
    return lambda r, a, _: r.unary(op, mode, a, imm)


# Each has the code, and then triples of two operands and the result.
MEANINGS = [
    (lambda r, a, b: r.mad(a, b, a), [(bits(1.5), bits(2), bits(4.5)), (INF, 0, NAN), (5, 5, 0)]),
    # ttsim's result, which a fused multiply-add misses in the last bit.
    (lambda r, a, b: r.mad(a, b, r.constant(0x3FB23201)), [(0xBF2A9365, 0x3FBDB9C1, 0x3ECF1DAA)]),
    (lambda r, a, b: r.sub(a, b), [(bits(1.5), bits(2), bits(-0.5))]),
    (lambda r, a, b: r.mul(r.add(a, b), b), [(bits(1), bits(2), bits(6))]),
    (_scaled, [(bits(3), 0, bits(7))]),
    (lambda r, a, b: r.isub(r.iadd(a, -3), b), [(5, 4, -2)]),
    (lambda r, a, b: r.iadd(r.iadd(a, 1 << 20), b), [(5, -1, (1 << 20) + 4)]),
    (lambda r, a, b: r.shift(a, b), [(3, 4, 48), (SIGN, -31, 1)]),
    (lambda r, a, b: r.or_(r.and_(a, b), r.shift(a, -4)), [(0xF3, 0x30, 0x3F)]),
    (lambda r, a, b: r.with_sign(a, b), [(5, SIGN, SIGN | 5), (SIGN | 5, 1, 5)]),
    (lambda r, a, b: r.negate(r.with_sign(a, 0)), [(SIGN | 5, 0, SIGN | 5), (5, 0, SIGN | 5)]),
    (lambda r, a, b: r.binary(ops.SetExponentOp, "", b, a), [(bits(1.5), 128, bits(3))]),
    (
        lambda r, a, b: r.binary(ops.SetExponentOp, "exponent", b, a),
        [(bits(3), bits(1), bits(1.5))],
    ),
    (lambda r, a, b: r.binary(ops.SetMantissaOp, "", b, a), [(bits(-2), bits(1.5), bits(-3))]),
    (_unary(ops.SetExponentOp, "imm", 127), [(bits(-6), 0, bits(-1.5))]),
    (_unary(ops.AddExponentOp, "add", -1), [(bits(6), 0, bits(3)), (INF, 0, INF)]),
    (_unary(ops.ExponentOp), [(bits(0.25), 0, -2)]),
    (_unary(ops.ExponentOp, "nodebias"), [(bits(0.25), 0, 125)]),
    (_unary(ops.MantissaOp), [(bits(1.5), 0, 0xC0_0000)]),
    (_unary(ops.MantissaOp, "pad9"), [(bits(1.5), 0, 0x40_0000)]),
    (_unary(ops.LeadingZerosOp), [(0, 0, 32), (1, 0, 31), (-1, 0, 0)]),
    (_unary(ops.NotOp), [(5, 0, -6)]),
    (_unary(ops.AbsoluteOp, "int"), [(-5, 0, 5), (SIGN, 0, SIGN)]),
    (_unary(ops.AbsoluteOp, "float"), [(SIGN | INF, 0, INF), (SIGN | NAN, 0, SIGN | NAN)]),
    (_unary(ops.CastOp), [(SIGN | 3, 0, bits(-3)), (2**24 + 1, 0, bits(2**24))]),
    (_unary(ops.RoundOp, "fp32_to_uint16"), [(bits(-2.5), 0, 3), (NAN, 0, 65535)]),
    (_unary(ops.RoundOp, "fp32_to_int16"), [(bits(-2.5), 0, SIGN | 3), (bits(-0.4), 0, 0)]),
    (_unary(ops.RoundOp, "fp32_to_fp16b"), [(0x3F80_8000, 0, 0x3F81_0000), (NAN, 0, INF)]),
    (_with_halves, [(0xAB00_FFFF, 0, 0xABFF_0000)]),
    (_greater, [(SIGN | 1, SIGN | 2, SIGN | 1), (SIGN, 0, 0), (INF, NAN, NAN)]),
    (_clamped, [(NAN, 0, INF), (5, 0, 5)]),
    (_conditional, [(-1, 0, 1), (-1, 1, 2), (0, 0, 3)]),
    (_add_and_test, [(5, 5, 7), (4, 5, -1)]),
]


def meanings():
    """One routine that runs them all, its input, and the vectors that it must leave."""
    r = RoutineBuilder("meanings", "Runs every instruction.")
    given, expected = np.zeros((2, 2 * len(MEANINGS), 32), np.uint32)
    for number, (code, triples) in enumerate(MEANINGS):
        a, b, result = np.resize(np.array(triples), (32, 3)).T.astype(np.uint32)
        given[2 * number : 2 * number + 2] = a, b
        expected[2 * number : 2 * number + 2] = result, b
        first, second = address(0, 2 * number), address(0, 2 * number + 1)
        r.store(code(r, r.load(first), r.load(second)), first)
    return r.finish(), given, expected


def test_each_instruction():
    routine, given, expected = meanings()
    np.testing.assert_array_equal(run_routine(routine, given)[: len(given)], expected)


def test_wormhole_has_no_negative_zero_and_a_hostile_nan():
    r = RoutineBuilder("tidy", "Multiplies by one.")
    r.store(r.mad(r.load(0), r.real(1), r.constant(SIGN)), 0)
    given = np.resize(np.array([SIGN, NAN], np.uint32), (1, 32))
    assert run_routine(r.finish(), given, target="wormhole")[0, :2].tolist() == [0, 0xFF80_0001]
    assert run_routine(r.finish(), given)[0, :2].tolist() == [SIGN, NAN]


def test_moves_between_lanes():
    r = RoutineBuilder("moves", "Transposes four vectors and rotates a fifth.")
    r.transpose(four := [r.load(address(0, n)) for n in range(4)])
    for n, value in enumerate([*four, r.rotate(r.twice_the_lane)]):
        r.store(value, address(0, n))
    given = np.arange(128, dtype=np.uint32).reshape(4, 32)
    found = run_routine(r.finish(), given)
    np.testing.assert_array_equal(found[:4], given.reshape(4, 4, 8).swapaxes(0, 1).reshape(4, 32))
    assert found[4, 6:11].tolist() == [10, 12, 30, 16, 18]


def test_payloads_follow_keys_and_negative_ties_swap():
    r = RoutineBuilder("pairs", "Orders two pairs.", paired=True)
    a, b = r.resident(0, 2), r.resident(4, 6)
    r.settle(a)
    r.order(a, b)
    keys = np.resize(np.array([[1, 2], [2, 1], [1, 1], [SIGN, SIGN]], np.uint32), (32, 2)).T
    given = np.array([keys[0], [10] * 32, keys[1], [20] * 32], np.uint32)
    assert run_routine(r.finish(), given)[1, :4].tolist() == [20, 10, 10, 20]


def _stores_a_parameter():
    r = RoutineBuilder("fill", "Stores a number.")
    at, number = r.parameter("at"), r.parameter("number")
    r.store(r.iadd(r.load(at), r.immediate(number.shifted(1))), 0)
    return r.finish()


def test_parameters():
    given = np.arange(4 * 32, dtype=np.uint32).reshape(4, 32)
    np.testing.assert_array_equal(
        run_routine(_stores_a_parameter(), given, 6, 99)[0], given[3] + 100
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((64, 0), "reads vector 0 of tile 1 of DST, which was not written"),
        ((3, 0), "needs addresses that are even"),
        ((512, 0), "is out of bounds: tile 8 of DST"),
        ((0, 65535), "gives sfploadi 65536"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(api.SortirError, match=message):
        run_routine(_stores_a_parameter(), np.zeros((1, 32), np.uint32), *arguments)


def test_a_call_needs_its_init():
    text = launch_of(_stores_a_parameter(), 0, 0).replace("sfpu.init()", "")
    assert [finding.rule for finding in api.compile(text).audit() if finding.is_error] == [
        "compute-init"
    ]


def test_a_shared_constant_has_equal_lanes():
    r = RoutineBuilder("share", "Shares a constant.")
    r.store(r.shared(5), 0)
    text = launch_of(r.finish()).replace("sfploadi(L0, ushort, 5)", "sfpmov(L15, L0)")
    with pytest.raises(api.SortirError, match="the lanes of L0 differ"):
        api.compile(text)(as_tiles(np.zeros((1, 32), np.uint32)))


def test_code_that_overflows_a_core_is_refused():
    r = RoutineBuilder("long", "Stores a vector many times.")
    for _ in range(4100):
        r.store(r.constant(0), r.parameter("at"))
    with pytest.raises(api.SortirError, match="49200 bytes of code, but a core has room for 49152"):
        api.compile(launch_of(r.finish(), 0))


@pytest.mark.parametrize("chip", ["wormhole", "blackhole"])
def test_the_quick_addition_equals_a_multiply_add_by_one(chip):
    rng = np.random.default_rng(0)
    a, noise = rng.integers(1 << 32, size=(2, 200_000), dtype=np.uint32)
    # Terms of nearby exponents, many with few bits, so that sums tie and cancel.
    b = a ^ noise >> rng.integers(4, 32, a.size, dtype=np.uint32) ^ noise << 31
    b &= np.uint32(0xFFFF_FFFF) << rng.integers(24, size=a.size, dtype=np.uint32)
    edges = np.array([0, 1, 0x80_0000, 0x7F7F_FFFF, 0x7F80_0000, 0x7FC0_0000], np.uint32)
    a[:144], b[:144] = np.reshape(np.meshgrid(*2 * [np.r_[edges, edges | 1 << 31]]), (2, -1))
    with np.errstate(all="ignore"):
        slow = lanes.MULTIPLY_ADD[chip](np.full_like(a, 0x3F80_0000), a, b)
        assert (lanes.ADD[chip](a, b) == slow).all()
