"""Running rewrite patterns, and the pattern that replaces one op by an expression."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Generic, cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import (
    GreedyRewritePatternApplier,
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
)

from .builder import OpT, RowsBuilder, Value


class Expansion(RewritePattern, Generic[OpT]):
    """Replaces each op of type `matches` by what `expand` builds."""

    matches: ClassVar[type[Operation] | tuple[type[Operation], ...]]

    @abstractmethod
    def expand(self, op: OpT, b: RowsBuilder) -> Sequence[Value] | None:
        """The op's new results, or None, before anything is built, to leave it as it is."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op, self.matches):
            return
        results = self.expand(cast(OpT, op), RowsBuilder(rewriter, op.location))
        if results is None:
            return
        for old, new in zip(op.results, results, strict=True):
            if old.name_hint and isinstance(new.ssa.owner, Operation):
                new.ssa.name_hint = old.name_hint
        rewriter.replace(op, [], [new.ssa for new in results])


def apply_patterns(module: ModuleOp, *patterns: RewritePattern) -> None:
    """Apply `patterns` until none matches, and erase the ops that nothing uses."""
    PatternRewriteWalker(GreedyRewritePatternApplier(list(patterns))).rewrite_module(module)
