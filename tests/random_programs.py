"""Random programs: chains of `sort` and `rows` ops over drawn shapes, types and operands."""

import math
import random

from xdsl.builder import Builder
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, TensorType, UnknownLoc, bf16, f16, f32, i32
from xdsl.ir import Block, Region
from xdsl.rewriter import InsertPoint

from sortir.api.frontends import read_module
from sortir.api.judging import judge_run, program_of
from sortir.api.kernel import compile_module
from sortir.dialects import sort, source
from sortir.interp.judge import drawing
from sortir.interp.memory import DTYPES
from sortir.passes.builder import INF, RowsBuilder

ELEMENTS = {"f32": f32, "bf16": bf16, "f16": f16, "i32": i32}


def random_program(seed, types=tuple(ELEMENTS), most_elements=2000):
    """The text of a program of one to four ops, whose input has at most about `most_elements`."""
    return _Program(random.Random(seed), [ELEMENTS[each] for each in types], most_elements).text()


def types_of(target):
    return [each for each in ELEMENTS if each != "f16" or target not in ("wormhole", "blackhole")]


def check_random_program(text, target, seed, count):
    """Lowers and audits `text`, and judges it on `count` drawn inputs. Gives the verdicts."""
    module = read_module(text, f"<seed {seed}>")
    kernel, program, verdicts = compile_module(module, target), program_of(module), []
    errors = [finding for finding in kernel.audit() if finding.is_error]
    assert not errors, f"{errors[0].message} ({kernel.plans})"
    types = [DTYPES[program["values"][each]["type"]] for each in program["arguments"]]
    for number in range(seed, seed + count):
        kind = drawing.KINDS[number % len(drawing.KINDS)]
        drawn = drawing.draw(program, number, kind)
        inputs = [x.astype(type) for x, type in zip(drawn, types, strict=True)]
        verdicts.append(judge_run(module, target, inputs, kernel(*inputs, seed=number)))
        assert not verdicts[-1].mismatch, f"{kind}: {verdicts[-1].mismatch} ({kernel.plans})"
    return verdicts


class _Program:
    def __init__(self, rng, elements, most_elements):
        self.rng, self.elements, self.most = rng, elements, most_elements
        self.block = Block()
        self.b = RowsBuilder(Builder(InsertPoint.at_end(self.block)), UnknownLoc())

    def text(self):
        rng, shown = self.rng, []
        x = self.argument(TensorType(rng.choice([f32, *self.elements]), self.shape()))
        for _ in range(rng.choice([1, 1, 1, 2, 2, 3, 4])):
            if not x.shape:
                break
            results = rng.choice(self.steps(x))(x)
            x = rng.choice(results)
            shown += [each for each in results if each is not x and rng.random() < 0.7]
            shown += [x] * (rng.random() < 0.2)
        results = list(dict.fromkeys(each.ssa for each in (*shown, x)))
        self.block.add_op(func.ReturnOp(*results))
        signature = self.block.arg_types, [each.type for each in results]
        return source.print_module(ModuleOp([func.FuncOp("main", signature, Region(self.block))]))

    def argument(self, type):
        return self.b.wrap(self.block.insert_arg(type, len(self.block.args)))

    def size(self, most):
        """Small, or next to a power of two, or spread evenly in the logarithm."""
        rng = self.rng
        edge = 2 ** rng.randint(0, most.bit_length() - 1) + rng.randint(-1, 1)
        return min(max(rng.choice([rng.randint(1, 9), edge, int(most ** rng.random())]), 1), most)

    def shape(self):
        width = self.size(self.most)
        rows = self.size(max(self.most // width, 1))
        outer = self.rng.choice([n for n in (1, 2, 3) if rows % n == 0])
        shapes = [
            (width,),
            (width, rows),
            (outer, rows // outer, width),
            (outer, width, 1, rows // outer),
        ]
        return self.rng.choice([(rows, width)] * 6 + shapes)

    def steps(self, x):
        found = [self.topk] * 4 + [self.sort, self.sort, self.arg_extreme, self.move]
        if x.element != i32:
            found += [self.route, self.route, self.sample, self.sample, self.sample]
        else:
            found += [self.dispatch] * (math.prod(x.shape) <= 1 << 16)
        if len(x.shape) == 2:
            found += [self.arithmetic, self.arithmetic, self.along_rows, self.along_rows]
        return found

    def flags(self, *names):
        return {name: self.rng.random() < 0.5 for name in names}

    def add(self, kind, x, *others, optional=(), **settings):
        """The op's results. Some of its `optional` operands are new arguments."""
        if x.ssa is self.block.args[0] and x.element != i32 and kind is not sort.ExpertWeightOp:
            settings["nnan"] = self.rng.random() < 0.3
        for name in optional:
            if self.rng.random() < 0.3:
                settings[name] = self.argument(sort.operand_type(name, x.shape)).ssa
        op = self.b.add(kind.of(x.ssa, *(each.ssa for each in others), **settings))
        return [self.b.wrap(result) for result in op.results]

    def ordering(self, x):
        """The settings that all ordering ops have."""
        rank, settings = len(x.shape), {}
        if x.ssa is self.block.args[0] and x.element == i32 and self.rng.random() < 0.6:
            settings["key_bits"] = self.rng.choice([1, 8, 9, 16, 24, 25, 30, 31])
        return {**settings, "dim": self.rng.choice([-1, -1, self.rng.randrange(-rank, rank)])}

    def topk(self, x):
        settings = self.ordering(x) | self.flags("largest", "sorted", "stable")
        optional = ("lengths", "ids") if settings["dim"] == -1 else ()
        k = self.size(x.shape[settings["dim"]])
        return self.add(sort.TopKOp, x, optional=optional, k=k, **settings)

    def sort(self, x):
        return self.add(sort.SortOp, x, **self.ordering(x), **self.flags("descending", "stable"))

    def arg_extreme(self, x):
        return self.add(self.rng.choice([sort.ArgMaxOp, sort.ArgMinOp]), x, **self.ordering(x))

    def route(self, x):
        rng, width = self.rng, x.shape[-1]
        groups = rng.choice([1, *(n for n in range(1, 17) if width % n == 0)])
        kept = rng.randint(1, groups)
        weights, experts = self.add(
            sort.RouteOp,
            x,
            optional=["bias"],
            k=self.size(kept * width // groups),
            scoring=rng.choice(["softmax", "sigmoid"]),
            groups=groups,
            kept_groups=kept,
            scale=rng.choice([1.0, 2.5]),
            **self.flags("normalize"),
        )
        if rng.random() < 0.2:
            return self.add(sort.ExpertWeightOp, weights, experts, expert=rng.randrange(width))
        return [weights, experts]

    def sample(self, x):
        rng, draws = self.rng, self.argument(TensorType(f32, x.shape[:-1]))
        k = rng.choice([None, self.size(x.shape[-1]), self.size(x.shape[-1])])
        return self.add(
            sort.SampleOp,
            x,
            draws,
            optional=[name for name in sort.SampleOp.OPTIONAL if k or name != "row_k"],
            k=k,
            p=rng.choice([1.0, 1.0, 0.9, 0.3]),
            min_p=rng.choice([0.0, 0.0, 0.1, 1.0]),
            temperature=rng.choice([1.0, 1.0, 0.7, 0.7, 0.0, 1e-6, 50.0, 1e39]),
        )

    def dispatch(self, x):
        return self.add(sort.DispatchOp, x, experts=self.size(64))

    def move(self, x):
        count = math.prod(x.shape)
        first = self.rng.choice([n for n in range(1, 70) if count % n == 0])
        if self.rng.random() < 0.5:
            return [x.reshape(first, count // first)]
        planes = x if len(x.shape) == 3 else x.reshape(1, first, count // first)
        return [self.b.wrap(self.b.add(sort.TransposeOp.of(planes.ssa)).result)]

    def arithmetic(self, x):
        rng, (rows, width) = self.rng, x.shape
        shape = rng.choice([(rows,), (1, width), (rows, width)])
        y = self.argument(TensorType(i32 if x.element == i32 else f32, shape))
        if x.element == i32:
            choices = [
                lambda: x + y,
                lambda: x * 40503 - y,
                lambda: (x >> 3) ^ (y << 5),
                lambda: (x < y).select(x, x.columns(i32)),
                lambda: x.maximum(y).to(f32),
            ]
            return [rng.choice(choices)()]
        a = x.to(f32)
        choices = [
            lambda: a / y,
            lambda: (a * y + 0.5).to(rng.choice([each for each in self.elements if each != i32])),
            lambda: (a > y).select(a, -INF),
            lambda: abs(a).log().minimum(y),
            lambda: (a - a.max()).exp(),
            lambda: (a.is_nan() | (x.columns() < 2.0)).to(i32),
            lambda: (a.maximum(-1e9).minimum(1e9) * 2.0).to(i32),
        ]
        return [rng.choice(choices)()]

    def along_rows(self, x):
        rng, (rows, width) = self.rng, x.shape
        segments = rng.choice([None, *(n for n in range(1, 17) if width % n == 0)])
        start = rng.randrange(width)
        choices = [
            lambda: x.to(f32).reduce(rng.choice(["sum", "max", "min"]), segments),
            lambda: x.to(f32) - x.to(f32).max(segments),
            lambda: x.to(f32).cumsum(),
            lambda: x.slice(start, rng.choice([None, self.size(width - start)])),
            lambda: x.gather(self.argument(TensorType(i32, (rows, self.size(width))))),
        ]
        return [rng.choice(choices)()]
