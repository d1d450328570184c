"""The epilogues of routing and sampling, on the top-k logits of each row, best first."""

from collections.abc import Callable

from ....dialects.pto.arithmetic import (
    TAbsOp,
    TAddOp,
    TAddsOp,
    TDivOp,
    TExpOp,
    TMaxsOp,
    TMinsOp,
    TMulOp,
    TMulsOp,
    TRowExpandAddOp,
    TRowExpandDivOp,
    TRowExpandSubOp,
    TRowMaxOp,
    TRowSumOp,
)
from ....dialects.pto.types import Element
from ...builder import Scalar
from ...planning import Problem
from ..builder.ports import Inbox, Outbox
from ..builder.program import Phase, row_phase
from ..builder.storage import Matrix, View
from ..builder.sweep import Sweep, Tiles
from ..builder.tiles import INF, TileBuilder
from ..keys import F32_MAX

_LARGEST_FACTOR = 2.0**100


def _exponentials(b: TileBuilder, logits: View, top: View, temperature: float = 1.0) -> View:
    """exp((logit - top) / temperature), which is 1 where both are +inf and 0 for -inf."""
    result = b.alloc_like("mass", logits)
    if temperature > _LARGEST_FACTOR:  # a difference that overflows would still matter
        logits, top = (b.derive("half", TMulsOp, tile, 0.5) for tile in (logits, top))
        temperature /= 2
    b.broadcast(TRowExpandSubOp, logits, top, result)
    b.keep_if(result, "LE", 0.0, otherwise=0.0)
    scale = 1 / temperature
    for _ in range(2):  # two factors reach every scale that makes a difference in f32
        factor = min(max(scale, 1 / _LARGEST_FACTOR), _LARGEST_FACTOR)
        if factor != 1:
            b.update(TMulsOp, result, factor)
        scale /= factor
    b.update(TExpOp, result)
    return result


def _top(sweep: Sweep, logits: Tiles) -> View:
    """Each row's greatest logit, but finite in a row that is wholly masked."""
    top = sweep.reduce("top", TRowMaxOp, logits)
    sweep.b.update(TMaxsOp, top, -F32_MAX)
    return top


def _sigmoids(b: TileBuilder, logits: View, shift: View) -> View:
    """The sigmoid over exp(shift), as exp(min(x, 0) - shift) / (1 + exp(-|x|))."""
    result = _exponentials(b, b.derive("negative", TMinsOp, logits, 0.0), shift)
    with b.scope():
        divisor = b.derive("divisor", TAbsOp, logits)
        b.update(TMulsOp, divisor, -1.0)
        b.update(TExpOp, divisor)
        b.update(TAddsOp, divisor, 1.0)
        b.update(TDivOp, result, divisor)
    return result


def route_phase(problem: Problem, x: Matrix, chosen: Matrix, weights: Matrix) -> Phase:
    sigmoid = problem.scoring == "sigmoid"
    over_row = not (sigmoid or problem.normalize)

    def body(b: TileBuilder) -> None:
        sweep = Sweep(b, x.rows, x.cols if over_row else chosen.cols)
        inbox, outbox = sweep.inbox(chosen), sweep.outbox(weights)
        whole_rows = sweep.inbox(x) if over_row else None
        with sweep.rows() as row:
            logits = sweep.floats(inbox, row, -INF)
            top = _top(sweep, logits)
            if sigmoid and problem.normalize:
                b.update(TMinsOp, top, 0.0)
            elif sigmoid:
                b.fill(top, 0.0)

            def score(tile: View) -> View:
                return _sigmoids(b, tile, top) if sigmoid else _exponentials(b, tile, top)

            scores, total = sweep.map(logits, score), None
            if whole_rows:
                everything = sweep.map(sweep.floats(whole_rows, row, -INF), score)
                total = sweep.reduce("total", TRowSumOp, everything)
            elif problem.normalize:
                total = sweep.reduce("total", TRowSumOp, scores)
            if total:
                b.update(TMaxsOp, total, 0.25)  # it is at least 1/2, or 0 in a masked row
            with sweep.chunks(chosen.cols) as col:
                tile = scores.at(col)
                with outbox.send(row, col) as (result,):
                    if total:
                        b.broadcast(TRowExpandDivOp, tile, total, result)
                    else:
                        b.copy(result, tile)

    return row_phase("route", x.rows, body)


def expert_weight_phase(weights: Matrix, experts: Matrix, expert: int, result: Matrix) -> Phase:
    """`result` is one row."""

    def body(b: TileBuilder) -> None:
        sweep = Sweep(b, weights.rows, weights.cols)
        inboxes = sweep.inbox(weights), sweep.inbox(experts)
        outbox = Outbox(b, [result], 1, sweep.batch)
        with sweep.rows() as row:

            def masked(col: Scalar) -> View:
                tile, numbers = (inbox.floats(row, col, 0.0) for inbox in inboxes)
                b.keep(b.compare("chosen", numbers, "EQ", float(expert)), tile, 0.0)
                return tile

            outbox.put_column(row, sweep.reduce("weight", TRowSumOp, Tiles(weights.cols, masked)))

    return row_phase("expert_weight", weights.rows, body)


def sample_phase(
    problem: Problem, chosen: Matrix, candidates: Matrix, draws: Matrix, result: Matrix
) -> Phase:
    """`draws` and `result` are one row each."""

    def body(b: TileBuilder) -> None:
        sweep = Sweep(b, chosen.rows, chosen.cols)
        logit_box, token_box = sweep.inbox(chosen), sweep.inbox(candidates)
        draw_box, outbox = Inbox(b, draws, 1, sweep.batch), Outbox(b, [result], 1, sweep.batch)
        lanes = b.ramp("lanes", sweep.batch, logit_box.cols)
        places = b.ramp("places", 1, sweep.batch * logit_box.cols)
        lanes = b.converted("lanes", lanes, Element.F32)
        with sweep.rows() as row:
            logits = sweep.floats(logit_box, row, -INF)
            top = _top(sweep, logits)
            mass = sweep.map(logits, lambda tile: _exponentials(b, tile, top, problem.temperature))
            sums = _running_sums(sweep, mass, lanes, places)
            kept = _nucleus(sweep, sums, problem.p)
            with draw_box.receive(0, row) as tile:
                b.update(TMulOp, kept, tile.valid(sweep.batch))
            # Rounding may not carry the draw past the last token that has any mass.
            passed = _count(sweep, sums, lambda tile: _compare_rows(b, tile, "LE", kept))
            last = _count(sweep, mass, lambda tile: b.compare("possible", tile, "GT", 0.0))
            b.update(TMinsOp, last, float(chosen.cols))
            b.update(TAddsOp, last, -1.0)
            b.keep(b.compare("within", passed, "LE", last), passed, last)
            b.update(TMaxsOp, passed, 0.0)

            def drawn(col: Scalar) -> View:
                tokens = token_box.floats(row, col, 0.0)
                b.keep(_compare_rows(b, lanes, "EQ", passed), tokens, 0.0)
                b.update(TAddsOp, passed, -float(lanes.cols))
                return tokens

            outbox.put_column(row, sweep.reduce("token", TRowSumOp, Tiles(chosen.cols, drawn)))

    return row_phase("sample", chosen.rows, body)


def _running_sums(sweep: Sweep, terms: Tiles, lanes: View, places: View) -> Tiles:
    """Each step adds the tile to itself, moved along by twice as much as before."""
    b, chunked = sweep.b, terms.width > lanes.cols
    carry = b.column("carry", sweep.batch)

    def scan(col: Scalar) -> View:
        sums, distance = b.converted("sums", terms.at(col), Element.F32), 1
        while distance < sums.cols:
            with b.scope():
                origin = b.derive("origin", TAddsOp, places, -distance)
                b.update(TMaxsOp, origin, 0)
                moved = b.alloc_like("moved", sums)
                b.gather(moved, sums, origin)
                b.keep(b.compare("inside", lanes, "GE", float(distance)), moved, 0.0)
                b.update(TAddOp, sums, moved)
            distance *= 2
        if chunked:
            with b.when_less(0, col, share=1.0):
                b.broadcast(TRowExpandAddOp, sums, carry)
            b.copy(carry, b.reduce("carry", TRowMaxOp, sums))
        return sums

    return sweep.tiles(terms.width, scan)


def _nucleus(sweep: Sweep, sums: Tiles, p: float) -> View:
    """The mass of the shortest prefix that reaches `p` of the whole."""
    b, total = sweep.b, sweep.reduce("total", TRowMaxOp, sums)
    if p == 1:
        return total
    b.update(TMulsOp, total, p)

    def reaching(col: Scalar) -> View:
        tile = sums.at(col)
        negated = b.derive("negated", TMulsOp, tile, -1.0)
        b.keep(_compare_rows(b, tile, "GE", total), negated, -INF)
        return negated

    kept = sweep.reduce("kept", TRowMaxOp, Tiles(sums.width, reaching))
    b.update(TMulsOp, kept, -1.0)
    return kept


def _compare_rows(b: TileBuilder, tile: View, predicate: str, column: View) -> View:
    """Compare each row of finite numbers with its value in `column`."""
    excess = b.alloc_like("excess", tile)
    b.broadcast(TRowExpandSubOp, tile, column, excess)
    return b.compare("mask", excess, predicate, 0.0)


def _count(sweep: Sweep, tiles: Tiles, test: Callable[[View], View]) -> View:
    """How many elements of each row have their bit set in the mask that `test` gives."""
    b = sweep.b

    def ones(col: Scalar) -> View:
        tile = tiles.at(col)
        result = b.alloc_like("ones", tile)
        b.fill(result, 1.0)
        b.keep(test(tile), result, 0.0)
        return result

    return sweep.reduce("count", TRowSumOp, Tiles(tiles.width, ones))
