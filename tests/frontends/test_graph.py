"""Random chains of graph ops, converted and evaluated, against the same chain in NumPy."""

import numpy as np
import pytest

from imported import check_meaning
from sortir.dialects import source
from sortir.frontends.convert import convert
from sortir.frontends.graph import arithmetic as a
from sortir.frontends.graph import indexing, reductions, scatters, selection, views
from sortir.frontends.graph.constants import constant
from sortir.frontends.graph.dtypes import F32, I32
from sortir.frontends.graph.nodes import Graph, Input, Order


class Chain:
    """Each step takes a node and its values, and gives both anew. Values stay whole numbers."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.inputs = []
        self.pool = [self.fresh(rng.choice([1, 2, 3, 4, 6], rng.integers(1, 4)).tolist())]
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        for _ in range(rng.integers(1, 7)):
            x, v = self.pool[-1] if rng.random() < 0.8 else self.pick(self.pool)
            x, v = self.pick(steps)(x, v, int(rng.integers(v.ndim)))
            if v.ndim and v.size <= 600 and abs(v).max() < 2000:
                self.pool.append((x, v.astype(np.float32)))

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def fresh(self, shape, low=-3, high=4, dtype=F32):
        values = self.rng.integers(low, high, shape).astype(dtype.numpy)
        if self.inputs and self.rng.random() < 0.3:
            return constant(values, dtype), values
        self.inputs.append((Input("", shape, dtype), values))
        return self.inputs[-1]

    def resized(self, v, axis):
        return (*v.shape[:axis], self.pick([1, 2, 5, 11]), *v.shape[axis + 1 :])

    def step_reshape(self, x, v, axis):
        first = self.pick([n for n in range(1, v.size + 1) if v.size % n == 0])
        second = self.pick([n for n in range(1, v.size + 1) if v.size // first % n == 0])
        shape = self.pick([(-1,), (first, -1), (first, second, -1), (second, 1, first, -1)])
        return views.reshape(x, shape), v.reshape(shape)

    def step_transpose(self, x, v, axis):
        order = self.rng.permutation(v.ndim).tolist()
        return views.transpose(x, order), v.transpose(order)

    def step_slice(self, x, v, axis):
        start, stop = sorted(self.rng.choice(v.shape[axis] + 1, 2, replace=False).tolist())
        places = range(start, stop)[:: self.pick([1, 1, 2, -1, -2])]
        return views.take_range(x, axis, places), v.take(places, axis)

    def step_repeat(self, x, v, axis):
        shape = (*v.shape[:axis], 2, *v.shape[axis:])
        wide = views.broadcast(views.unsqueeze(x, axis), shape)
        return wide, np.broadcast_to(np.expand_dims(v, axis), shape)

    def step_join(self, x, v, axis):
        y, w = self.pick([(x, v), self.fresh(self.resized(v, axis))])
        return views.concatenate([x, y], axis), np.concatenate([v, w], axis)

    def step_add(self, x, v, axis):
        shape = [size if self.rng.random() < 0.6 else 1 for size in v.shape]
        count = a.cast(views.iota(v.shape, axis), F32), np.indices(v.shape)[axis]
        alike = [each for each in self.pool if each[1].shape == v.shape] or [count]
        y, w = self.pick([self.fresh(shape), count, self.pick(alike)])
        return a.add(a.neg(x), y), w - v

    def step_mask(self, x, v, axis):
        mask = a.equal(x, reductions.reduce("max", x, [axis], keep=True))
        return a.where(mask, -9, x), np.where(v == v.max(axis, keepdims=True), -9, v)

    def step_reduce(self, x, v, axis):
        kind, axes = self.pick(["max", "min", "sum"]), {axis, int(self.rng.integers(v.ndim))}
        keep = bool(self.rng.integers(2))
        return reductions.reduce(kind, x, [*axes], keep), getattr(v, kind)((*axes,), keepdims=keep)

    def step_scan(self, x, v, axis):
        return reductions.running_sum(x, axis), v.cumsum(axis)

    def ranked(self, x, v, axis):
        largest, k = bool(self.rng.integers(2)), self.pick([v.shape[axis], -(-v.shape[axis] // 2)])
        order = np.argsort(-v if largest else v, axis, kind="stable").take(range(k), axis)
        return *selection.top_k(x, k, axis, Order(largest, "low")), order

    def step_values(self, x, v, axis):
        values, _, order = self.ranked(x, v, axis)
        return values, np.take_along_axis(v, order, axis)

    def step_indices(self, x, v, axis):
        _, indices, order = self.ranked(x, v, axis)
        return a.cast(indices, F32), order

    def step_argmax(self, x, v, axis):
        if self.rng.integers(2):
            return a.cast(selection.arg_extreme(x, axis, True), F32), v.argmax(axis)
        last = v.shape[axis] - 1 - np.flip(v, axis).argmin(axis)
        return a.cast(selection.arg_extreme(x, axis, False, last=True), F32), last

    def places(self, x, v, axis):
        drawn = self.fresh(self.resized(v, axis), 0, v.shape[axis], I32)
        return self.pick([drawn, self.ranked(x, v, axis)[1:]])

    def step_gather(self, x, v, axis):
        indices, places = self.places(x, v, axis)
        y, w = self.pick([(x, v), self.fresh(v.shape)])
        return indexing.gather(y, indices, axis), np.take_along_axis(w, places, axis)

    def step_take(self, x, v, axis):
        indices, places = self.fresh(self.pick([(3,), (2, 2)]), -v.shape[axis], v.shape[axis], I32)
        if self.rng.integers(2):
            return indexing.take_axis(x, indices, axis), v.take(places, axis)
        return indexing.take(x, indexing.numpy_indices(x, {axis: indices})), v.take(places, axis)

    def step_scatter(self, x, v, axis):
        indices, places = self.places(x, v, axis)
        y, w = self.fresh(self.pick([places.shape, ()]))
        np.put_along_axis(result := v.copy(), places, w, axis)
        return scatters.scatter(x, indices, y, axis), result

    def case(self):
        """The program's text, its inputs, and its results."""
        outputs = [self.pool[-1], self.pick(self.pool)]
        module = convert(Graph([x for x, _ in self.inputs], [x for x, _ in outputs], None))
        return source.print_module(module), [v for _, v in self.inputs], [v for _, v in outputs]


@pytest.mark.parametrize("seeds", range(0, 60, 20))
def test_chains_mean_what_numpy_does(seeds):
    for seed in range(seeds, seeds + 20):
        check_meaning(*Chain(seed).case())
