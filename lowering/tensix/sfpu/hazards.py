"""Adds what the hardware needs between the instructions of allocated vector code."""

from collections import deque
from collections.abc import MutableSequence, Sequence
from itertools import islice

from ....dialects.sfpu import Instruction
from ....dialects.sfpu import instructions as ops
from ....dialects.sfpu.base import LANE_CONFIG, PAIRED_SWAPS
from .allocation import stretches

_LOOK_AHEAD = 12


def pair_swaps(body: Sequence[Instruction | str]) -> list[Instruction | str]:
    """Makes every swap a paired one, and lifts that mode for the instructions that it corrupts."""
    ends, done = stretches(body), list[Instruction | str]()
    paired = False

    def switch(to: bool) -> Instruction:
        return Instruction(ops.ConfigureOp, "imm16_is_value", LANE_CONFIG, imm=PAIRED_SWAPS * to)

    for position, each in enumerate(body):
        # The mode can change only while every lane is enabled.
        ahead = body[position : ends.get(position, position) + 1]
        instructions = [x for x in ahead if not isinstance(x, str)]
        if paired and any(map(ops.fails_while_paired, instructions)):
            done.append(switch(paired := False))
        elif not paired and any(x.op is ops.SwapOp for x in instructions):
            done.append(switch(paired := True))
        done.append(each)
    return [*done, switch(False)] if paired else done


def separate_hazards(body: Sequence[Instruction | str]) -> list[Instruction | str]:
    """Fills each gap that an instruction needs after it: with another one if possible, or a NOP."""
    waiting, done = deque(body), list[Instruction | str]()
    before = nop = Instruction(ops.NopOp)
    while waiting:
        if isinstance(waiting[0], str):
            done.append(waiting.popleft())
            continue
        position = _first_that_may_follow(before, waiting)
        if position is not None:
            done.append(before := _take(waiting, position))
        elif _may_change_places(done[-3:]):
            done.append(before := _take(done, -2))
        else:
            done.append(before := nop)
    return [*done, nop] if before.op is ops.RotateOp else done


def _take(waiting: MutableSequence[Instruction | str], position: int) -> Instruction:
    taken = waiting[position]
    assert not isinstance(taken, str)
    del waiting[position]
    return taken


def _may_change_places(last_three: Sequence[Instruction | str]) -> bool:
    """Whether the second instruction, an addition of integers, can fill the gap after the third."""
    match last_three:
        case [
            Instruction() as first,
            Instruction(op=ops.IntegerAddOp) as second,
            Instruction() as third,
        ]:
            return (
                not (second.form.sets_flags or ops.is_hazard(first, third))
                and not ops.is_hazard(third, second)
                and set(second.writes).isdisjoint(third.reads + third.writes)
                and set(second.reads).isdisjoint(third.writes)
            )
        case _:
            return False


def _first_that_may_follow(before: Instruction, waiting: deque[Instruction | str]) -> int | None:
    read, written, stores = set[int](), set[int](), False
    instructions = ((n, x) for n, x in enumerate(waiting) if not isinstance(x, str))
    for position, each in islice(instructions, _LOOK_AHEAD):
        is_fence = each.form.sets_flags or each.op in (ops.SwapOp, ops.TransposeOp, ops.ConfigureOp)
        depends = (
            is_fence
            or each.op is ops.StoreOp
            or (stores and each.op is ops.LoadOp)
            or not written.isdisjoint(each.reads + each.writes)
            or not read.isdisjoint(each.writes)
        )
        if not ops.is_hazard(before, each) and not (position and depends):
            return position
        if is_fence:
            return None
        read.update(each.reads)
        written.update(each.writes)
        stores |= each.op is ops.StoreOp
    return None
