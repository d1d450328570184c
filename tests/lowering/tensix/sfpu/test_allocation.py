"""Register allocation keeps the meaning of vector code, and wastes little."""

import numpy as np
import pytest
from tensix_routines import run_routine

from sortir.dialects.sfpu import address
from sortir.dialects.sfpu import instructions as ops
from sortir.lowering.planning import Unsupported
from sortir.lowering.tensix.sfpu.builder import RoutineBuilder

SPARE = [address(1, n) for n in range(32)]


@pytest.mark.parametrize("seed", range(2))
def test_random_code_over_many_values(seed):
    rng = np.random.default_rng(seed)
    given = rng.integers(0, 2**32, (20, 32), np.uint32)
    r = RoutineBuilder("random", "Mixes twenty values.", spare=SPARE)
    values, expected = [r.load(address(0, n)) for n in range(20)], given.copy()
    for _ in range(150):
        a, b, c, *rest = chosen = rng.permutation(20)[:8]
        match rng.integers(5):
            case 0:
                values[c], expected[c] = r.isub(values[a], values[b]), expected[a] - expected[b]
            case 1:
                values[a], expected[a] = r.xor(values[a], values[b]), expected[a] ^ expected[b]
            case 2:
                with r.where(values[a], "lt0"):
                    r.assign(values[c], r.iadd(values[b], values[rest[0]]))
                total = expected[b] + expected[rest[0]]
                expected[c] = np.where(expected[a] >> 31, total, expected[c])
            case 3:
                r.order(values[a], values[b])
                ranks = np.where(expected >> 31, ~expected, expected | 1 << 31)
                expected[[a, b]] = np.where(ranks[a] > ranks[b], expected[[a, b]], expected[[b, a]])
            case _:
                chosen = chosen[: rng.choice((4, 8))]
                r.transpose([values[each] for each in chosen])
                expected[chosen] = (
                    expected[chosen].reshape(-1, 4, 4, 8).swapaxes(1, 2).reshape(-1, 32)
                )
    for n, value in enumerate(values):
        r.store(value, address(0, n))
    np.testing.assert_array_equal(run_routine(r.finish(), given)[:20], expected)


def names(r):
    return [each.op.name.removeprefix("sfpu.sfp") for each in r.finish().instructions]


def test_a_copy_of_a_dying_value_is_free():
    r = RoutineBuilder("shift", "")
    r.store(r.shift(r.xor(r.load(0), r.load(2)), 3), 0)
    assert names(r) == ["load", "load", "xor", "shft", "store"]


def test_hazards_are_filled_with_work_before_nops():
    r = RoutineBuilder("square", "")
    x = r.load(0)
    r.store(r.mul(x, x), 0)
    assert names(r) == ["load", "mul", "nop", "store"]
    r = RoutineBuilder("squares", "")
    x, y = r.load(0), r.load(2)
    r.store(r.mul(x, x), 0)
    r.store(r.mul(y, y), 2)
    assert ops.NopOp not in [each.op for each in r.finish().instructions]


def test_an_earlier_addition_fills_a_hazard():
    r = RoutineBuilder("label", "")
    x = r.load(0)
    label = r.iadd(r.twice_the_lane, 5)
    r.store(r.xor(r.mul(x, x), label), 0)
    assert names(r) == ["load", "mul", "iadd", "xor", "store"]


def test_comparators_steer_values_to_the_registers_of_a_transposition():
    r = RoutineBuilder("steered", "")
    values = [r.load(address(0, n)) for n in range(4)]
    r.transpose(values)
    r.order(*values[:2])
    r.transpose(values := [values[1], values[0], *values[2:]])
    for n, value in enumerate(values):
        r.store(value, address(0, n))
    assert names(r)[4:-4] == ["transp", "swap", "transp"]


def test_too_many_values_are_refused():
    r = RoutineBuilder("crowded", "")
    for n, value in enumerate([r.load(address(0, n)) for n in range(9)]):
        r.store(value, address(0, n))
    with pytest.raises(Unsupported, match="more values than DST has room for"):
        r.finish()
