"""Token sampling: temperature, top-k, min-p, top-p and the draw, in vLLM's order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import f32, i32

from ...dialects import rows, sort
from ...dialects.elements import F32, FORMATS, FloatFormat
from ..builder import F32_MAX, INF, Operand, RowsBuilder, Value
from ..patterns import Expansion
from .base import SortToRows
from .softmax import anchor, odds_against

_SLACK = 2.0**-20
"""A sum this close to `p` reaches it, and a draw stays this far below 1."""
_TINY = 2.0**-126
"""The least normal f32."""
_HOT = 2.0**100
"""Above this temperature, a gap between logits matters even if it overflows f32."""
_SHRINK = 2.0**-8
_LEAST_ODDS = 2.0**-40
"""A token less likely than this, against the best, is narrower than the rounding of the sums."""
_BLOCK = 256
_LONG_ROW = 16 * _BLOCK
"""A longer row may be drawn from by blocks."""
_WORTH_A_SEARCH = 1 << 17
"""With fewer logits, each lane of a chip has so few that it may as well scan them all."""


@dataclass(frozen=True)
class _Request:
    """A sample's settings, each a number or one value a row, brought into its legal range."""

    draw: Value
    k: Value | None
    """None if every candidate takes part."""
    p: Operand | None
    min_p: Operand | None
    shrink: Operand | None
    """Multiplies the logits, so that their gaps do not overflow."""
    factors: Sequence[Operand]
    """Their product, times `shrink`, is 1 / temperature."""
    clamps: bool
    """As in `odds_against`. The temperature must be known to be neither 0 nor hot."""

    @staticmethod
    def of(op: sort.SampleOp, b: RowsBuilder) -> _Request:
        given, draw = b.named_operands(op), b.wrap(op.draws)
        p, min_p = float(op.setting("p")), float(op.setting("min_p"))
        # The least draw lies past all the tokens that are too unlikely to be drawn.
        least = max(2.0**-22, 2 * _LEAST_ODDS * op.kept)
        draw = (draw > least).select(draw, least)
        if (temperature := given.get("row_temperature")) is None:
            shrink, factors = _constant_factors(float(op.setting("temperature")))
        else:
            # A greedy row gives weight to its maxima alone, and then draws the first of them.
            is_warm = (temperature > 0.0).named("is_warm")
            shrink = (temperature > _HOT).select(_SHRINK, 1.0).named("shrink")
            with b.assuming_nnan():
                coldness = 1.0 / (temperature.maximum(_TINY).minimum(F32_MAX) * shrink)
            draw, factors = (
                is_warm.select(draw, 0.0),
                [is_warm.select(coldness, INF).named("coldness")],
            )
        if (k := given.get("row_k")) is not None:
            k = (k > 0).select(k.to(f32), INF).named("k")
        row_p, row_min_p = given.get("row_p"), given.get("row_min_p")
        if row_p is not None:
            row_p = (row_p < 1.0).select(row_p, 1.0).named("p")
        if row_min_p is not None:
            row_min_p = (row_min_p > 0.0).select(row_min_p, 0.0)
        with b.assuming_nnan():
            return _Request(
                draw.minimum(1 - _SLACK).named("draw"),
                k,
                (p if p < 1 else None) if row_p is None else row_p,
                (min_p or None) if row_min_p is None else row_min_p.minimum(1.0).named("min_p"),
                shrink,
                factors,
                clamps=op.element != f32 and shrink is None,
            )

    def odds(self, logits: Value, top: Value, caps: bool = False) -> Value:
        """Each token's probability over that of the likeliest, or 0 if min-p drops it."""

        def gap(logits: Value, top: Value) -> Value:
            shrink = self.shrink
            result = logits - top if shrink is None else logits * shrink - top * shrink
            for factor in self.factors:
                result = result * factor
            return result

        odds = odds_against(anchor(top), logits, gap, clamps=self.clamps, caps=caps, nnan=True)
        return odds if self.min_p is None else (odds >= self.min_p).select(odds, 0.0).named("odds")

    def goal(self, total: Value) -> Value:
        """The mass that the nucleus must reach. It is positive, so the best token is kept."""
        assert self.p is not None
        return (total * (self.p - _SLACK)).maximum(_TINY).named("goal")

    def drawn(self, odds: Value, sums: Value, total: Value) -> Value:
        """The column of the last likely token whose interval starts at or below the draw."""
        return _last_reached(odds, sums, (self.draw * total).named("mark"), _LEAST_ODDS)


def _last_reached(weights: Value, sums: Value, mark: Value, least: float) -> Value:
    return ((weights >= least) & (sums - weights <= mark)).select(weights.columns(), 0.0).max()


def _constant_factors(temperature: float) -> tuple[float | None, list[float]]:
    """Two factors within the range of f32 reach every scale that makes a difference."""
    shrink = _SHRINK if temperature > _HOT else None
    rest, factors = 1 / temperature / (shrink or 1), list[float]()
    while rest != 1 and len(factors) < 2:
        factors.append(min(max(rest, 1 / _HOT), _HOT))
        rest /= factors[-1]
    return shrink, factors


@dataclass
class SamplePattern(SortToRows[sort.SampleOp]):
    matches = sort.SampleOp

    few_passes: bool
    blocks_from: int | None
    searches: bool

    def build(self, op: sort.SampleOp, x: Value, b: RowsBuilder) -> Sequence[Value]:
        given, nnan = b.named_operands(op), bool(op.setting("nnan"))
        is_greedy = op.setting("temperature") == 0 and "row_temperature" not in given
        is_greedy |= op.kept == 1
        if is_greedy and op.plan is None:
            token = b.wrap(b.add(rows.ArgMaxOp.of(x.ssa, nnan=nnan)).index)
        elif is_greedy:
            token = x.ranked(k=1, stable=True, nnan=nnan)[1].slice(0)
        else:
            request = _Request.of(op, b)
            with b.assuming_nnan():
                if op.k is not None:
                    token = _among_best(request, *x.ranked(k=op.kept, stable=True, nnan=nnan))
                elif self._suits_search(request, *x.shape):
                    token = _by_search(request, x.to(f32))
                elif self._suits_blocks(request, *x.shape):
                    token = _by_blocks(request, x.to(f32), FORMATS[x.element])
                else:
                    token = _among_all(request, x.to(f32), FORMATS[x.element])
        return [given["ids"].gather(token) if "ids" in given else token]

    def _suits_search(self, request: _Request, height: int, width: int) -> bool:
        is_large = width > _LONG_ROW and height * width >= _WORTH_A_SEARCH
        return self.searches and is_large and request.p is None

    def _suits_blocks(self, request: _Request, height: int, width: int) -> bool:
        is_large = self.blocks_from is not None and height * width >= self.blocks_from
        return width > _LONG_ROW and (self.few_passes or (is_large and request.p is None))


class SearchPattern(Expansion[rows.SearchOp]):
    """For a target that has no search of its own."""

    matches = rows.SearchOp

    def expand(self, op: rows.SearchOp, b: RowsBuilder) -> Sequence[Value]:
        weights, least = b.wrap(op.input), float(op.setting("least"))
        with b.assuming_nnan():
            return [_last_reached(weights, weights.cumsum(), b.wrap(op.marks), least)]


def _among_best(request: _Request, values: Value, candidates: Value) -> Value:
    """Draw one of `candidates`, whose logits are in descending order."""
    logits = values.named("logits").to(f32)
    odds, rank = request.odds(logits, logits.slice(0)), logits.columns()
    if request.k is not None:
        odds = (rank < request.k).select(odds, 0.0).named("odds")
    sums = odds.cumsum().named("sums")
    total = sums.slice(sums.shape[1] - 1).named("total")
    if request.p is not None:
        total = (sums >= request.goal(total)).select(sums, total).min().named("nucleus")
    is_drawn = rank.equals(request.drawn(odds, sums, total).named("rank"))
    return is_drawn.select(candidates.named("candidates").to(f32), 0.0).sum().to(i32)


def _among_all(request: _Request, logits: Value, format: FloatFormat) -> Value:
    """Draw from the whole row, in index order."""
    odds = request.odds(logits, logits.max())
    if request.p is not None:
        goal = request.goal(odds.sum().named("total"))
        threshold = _threshold(logits, odds, goal, format, digit=1)
        # Tokens at the threshold are equally likely, and enter in index order up to the goal.
        is_above = (logits > threshold).named("is_above")
        is_tied = logits.equals(threshold).named("is_tied")
        missing = (goal - is_above.select(odds, 0.0).sum()).named("missing")
        each = is_tied.select(odds, 0.0).max().named("tied_odds")
        earlier = is_tied.to(f32).cumsum().named("ties") - 1.0
        odds = (is_above | (is_tied & (earlier * each < missing))).select(odds, 0.0).named("kept")
    return request.drawn(odds, odds.cumsum().named("sums"), odds.sum().named("total")).to(i32)


def _by_search(request: _Request, logits: Value) -> Value:
    """Draw from the whole row, in index order, and leave it to the target how little to scan."""
    odds = request.odds(logits, logits.max(), caps=True)
    mark = (request.draw * odds.sum().named("total")).named("mark")
    return odds.search(mark, _LEAST_ODDS).named("token").to(i32)


def _by_blocks(request: _Request, logits: Value, format: FloatFormat) -> Value:
    """Draw from the whole row, in index order: first a block, and then a token within it."""
    (height, width), top = logits.shape, logits.max()

    def odds_of(logits: Value) -> Value:
        return request.odds(logits, top)

    if request.p is None:
        nucleus, masses = None, _block_sums(logits, odds_of)
    else:
        nucleus = _Nucleus(request, logits, top, format)
        masses = nucleus.masses
    sums, numbers = masses.named("masses").cumsum(), masses.columns()
    starts, mark = (sums - masses).named("starts"), (request.draw * masses.sum()).named("mark")
    # A block of this mass holds a likely token.
    is_reached = (masses >= _BLOCK * _LEAST_ODDS) & (starts <= mark)
    block = is_reached.select(numbers, 0.0).max().named("block")
    rest = (mark - starts.gather(block.to(i32))).named("rest")

    tokens = (logits.builder.iota((height, _BLOCK)) + block * _BLOCK).named("tokens")
    logits = logits.gather(tokens.to(i32)).named("block_logits")
    odds = odds_of(logits)
    # Without the unlikely tokens, the first likely one starts at exactly 0, so one is drawn.
    is_likely = odds >= _LEAST_ODDS
    if width % _BLOCK:
        is_likely &= tokens < width
    if nucleus:
        is_likely &= nucleus.holds(logits, block.to(i32))
    odds = is_likely.named("is_likely").select(odds, 0.0).named("likely_odds")
    return (is_likely & (odds.cumsum() - odds <= rest)).select(tokens, 0.0).max().to(i32)


def _block_sums(logits: Value, weigh: Callable[[Value], Value]) -> Value:
    """The sum of the weights in each block of a row. The last block may be short."""
    height, width = logits.shape
    blocks, short = divmod(width, _BLOCK)
    if not short:
        return weigh(logits).sum(blocks)
    whole = weigh(logits.slice(0, width - short)).sum(blocks)
    last = weigh(logits.slice(width - short, short)).sum().named("last_block")
    numbers = logits.builder.iota((height, blocks + 1))
    return (numbers < blocks).select(whole.gather(numbers.to(i32)), last)


class _Nucleus:
    """The tokens that top-p keeps, block by block.

    Tokens at the threshold are equally likely, and enter in index order up to the goal.
    """

    def __init__(self, request: _Request, logits: Value, top: Value, format: FloatFormat) -> None:
        odds = request.odds(logits, top)
        goal = request.goal(odds.sum().named("total"))
        self._threshold = level = _threshold(logits, odds, goal, format, digit=2)
        above = _block_sums(logits, lambda x: (x > level).select(request.odds(x, top), 0.0))
        ties = _block_sums(logits, lambda x: x.equals(level).to(f32)).named("ties")
        each = request.odds(level, top).named("tied_odds")
        missing = (goal - above.named("above").sum()).named("missing")
        # The ties that enter are the fewest whose odds make up what is missing.
        share = (missing / each.maximum(_TINY)).minimum(logits.shape[1]).maximum(0.0)
        nearly = share.to(i32).to(f32).named("nearly")
        wanted = (nearly * each < missing).select(nearly + 1.0, nearly).named("wanted")
        self._room = (wanted - (ties.cumsum() - ties)).maximum(0.0).named("room")
        self.masses = above + self._room.minimum(ties) * each

    def holds(self, logits: Value, block: Value) -> Value:
        """Which of the logits of a block are kept."""
        is_tied = logits.equals(self._threshold).named("is_tied")
        has_room = is_tied.to(f32).cumsum() <= self._room.gather(block)
        return (logits > self._threshold) | (is_tied & has_room)


def _threshold(logits: Value, odds: Value, goal: Value, format: FloatFormat, digit: int) -> Value:
    """The greatest logit at or above which the odds add up to `goal`.

    The sign is found first, and then `digit` bits of the magnitude, 1 or 2, in each pass over the
    row. A negative number falls as its magnitude grows, so its bits are flipped while they are
    searched. A trial is NaN only if the exponent is already that of an infinity, and then the bits
    that follow do not matter.
    """
    b, each_row = logits.builder, goal.shape
    passes = -(-(31 - F32.fraction_bits + format.fraction_bits) // digit)
    unused = max(0, 31 - passes * digit)

    def reaches(level: Operand) -> Value:
        return (logits >= level).select(odds, 0.0).sum().named("mass") >= goal

    is_positive = reaches(0.0).named("is_positive")
    flip = is_positive.select(0, -1 << unused, i32).named("flip")

    def decode(bits: Value) -> Value:
        return (bits ^ flip).bitcast().named("level")

    def refine(found: Value, bit: Value) -> Sequence[Value]:
        """The trials rise, so the last that reaches the goal is the greatest."""
        steps = [bit] if digit == 1 else [bit >> 1, bit, bit | (bit >> 1)]
        for trial in [found | step for step in steps]:
            found = reaches(decode(trial)).select(trial, found)
        return found, bit >> digit

    start = {"found": b.full(each_row, 0, i32), "bit": b.full(each_row, 1 << 30, i32)}
    level = decode(b.repeat(passes, refine, **start)[0])
    return level.is_nan().select(is_positive.select(INF, -INF), level).named("threshold")
