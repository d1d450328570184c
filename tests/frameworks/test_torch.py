"""PyTorch's functions are imported, and compared with PyTorch's own results."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.utils._pytree import tree_leaves

from imported import FAMILIES, check_kernel, check_meaning, selections
from sortir import api
from sortir.api.arrays import as_array
from sortir.tools.cli import main
from support import data

ROWS = torch.arange(4)[:, None]


def best(x, k=3):
    return x.topk(k).indices


def written_through_views(x):
    y = x.clone()
    row, turned = y[1], y.T
    y[:, 2:9:3] = 0
    turned[5] *= 2
    y.view(2, 140)[1, :4] += 1
    y.split(35, 1)[1].neg_()
    return y, row


def copies_stay_apart(x):
    y = x * 2
    y.T.reshape(-1).zero_()
    y.T.contiguous().zero_()
    y.to(torch.bfloat16).zero_()
    y.to(torch.float32)[0].zero_()
    y.reshape(-1)[-3:].zero_()
    return y


def masked_in_place(x):
    with torch.no_grad():
        y = x.clone()
        y[y < 0] = -torch.inf
    y[ROWS, best(x)] = 7.0
    return y


def vllm_top_k_top_p(x, k, p):
    ordered, order = x.sort(dim=-1)
    least = ordered.gather(1, (ordered.size(1) - k.long()).unsqueeze(1))
    ordered.masked_fill_(ordered < least, -torch.inf)
    odds = ordered.softmax(-1)
    is_dropped = odds.cumsum(-1) <= 1 - p.unsqueeze(1)
    is_dropped[:, -1] = False
    ordered.masked_fill_(is_dropped, -torch.inf)
    return ordered.scatter(-1, order, ordered)


ORDERINGS = {
    "sorts": lambda x: (
        x.sort(stable=True),
        x.sort(dim=0, descending=True, stable=True),
        x.msort(),
    ),
    "argsorts": lambda x: (x.argsort(stable=True)[:, -2:], (-x).argsort(stable=True)[:, :4]),
    "values": lambda x: (x.topk(5)[0], x.topk(2, 0, False)[0], x.kthvalue(3).values),
    "extremes": lambda x: (x.argmax(), x.argmin(1, True), x.max(0), x.min(1), x.max(), x.amin(0)),
    "medians": lambda x: (x.median(0).values, x.median(1).values, x.median(), x.aminmax(dim=1)),
    "special values": lambda x: (x.isneginf(), x.isposinf(), x.round(), x.trunc(), x.nansum(0)),
    "NaN": lambda x: (x.isnan(), x.isinf(), x.nan_to_num(), x.sign(), x.relu(), x.max(-x)),
    "16 bits": lambda x: (x / 0.7, x * 0.3, x + 0.3, x > 0.999, 1 - x, x * torch.tensor(0.3)),
}
ARITHMETIC = {
    "top-k": lambda x: (x.topk(5), x.T.topk(2, largest=False), x.view(4, 7, 10).topk(2, 1)),
    "softmax": lambda x: (x.softmax(0), x.log_softmax(-1), x.logsumexp(1), F.softplus(x)),
    "norms": lambda x: (F.normalize(x), F.normalize(x, 1, 0), x.std(1), x.var(0, correction=0)),
    "activations": lambda x: (F.silu(x), F.logsigmoid(x), x.abs() ** 0.3, 2**x),
    "searches": lambda x: (
        torch.searchsorted(x.sort().values, x[:, :3].clone()),
        torch.searchsorted(x[0].sort().values, x[:, :3].clone(), side="right"),
        torch.bucketize(best(x), torch.tensor([9, 30, 60]), right=True),
        torch.isin(torch.arange(70), best(x), invert=True),
        x.median(1),
    ),
    "triangles": lambda x: (x.tril(50), x.view(2, 14, 10).triu(-2), x.tril().count_nonzero(1)),
    "counts": lambda x: torch.zeros(4, 8).scatter_add(1, best(x, 30) % 8, x),
    "filled": lambda x: x.index_fill(1, best(x)[0], -torch.inf),
    "promotion": lambda x: (best(x) / 2, best(x) * 0.5, (x > 0) + 1, best(x) > 9.5, x * (x > 0)),
    "integers": lambda x: (best(x) // 7, (best(x) - 40) % 7, best(x).int() << 2, ~best(x) & 5),
    "functions": lambda x: (x.abs().rsqrt(), x**2, x.clamp(-1, 1), torch.add(x, x[0], alpha=2)),
    "masks": lambda x: (torch.where(x > 0, x, 0.5), (x > 0) & ~(x > 1), (x > 2).any(1), x.bool()),
    "reductions": lambda x: (x.abs().sum((0, 1)), x.mean(0, True), (x > 0).sum(-1), x.cumsum(0)),
    "gathers": lambda x: (x.gather(1, best(x)[:2]), x.take_along_dim(best(x), 1), x[ROWS, best(x)]),
    "indexing": lambda x: (x.index_select(1, best(x)[0]), x[:, [-1, 3]], x.T[best(x)]),
    "scatters": lambda x: (x.scatter(1, best(x, 20), 0), x.scatter(1, best(x, 20), -x)),
    "sums at places": lambda x: (x.scatter_add(1, best(x) // 9, x), F.one_hot(best(x), 70)),
    "views": lambda x: (x.unflatten(1, (7, 10)).movedim(0, 2), x.chunk(3, 1), x.unbind()[1]),
    "joins": lambda x: (torch.cat([x, x[:1]]), torch.stack([x, -x], 1), x.roll(3, 1), x.flip(1)),
    "repeats": lambda x: (x.repeat(2, 1), x.repeat_interleave(2, 1), F.pad(x, (1, -2), value=3)),
    "factories": lambda x: x * torch.arange(0, 7, 0.1) + torch.full_like(x, 2) + x.new_ones(70),
    "written through views": written_through_views,
    "copies stay apart": copies_stay_apart,
    "masked in place": masked_in_place,
}


def imported(function, *inputs):
    """The text, the inputs, and what PyTorch makes of them."""
    results = [*map(as_array, tree_leaves(function(*inputs)))]
    return api.from_torch(function, *inputs), [*map(as_array, inputs)], results


def logits(kind="normal"):
    return torch.from_numpy(data((4, 70), kind=kind))


@pytest.mark.parametrize("name", ORDERINGS)
def test_orders_as_pytorch_does(name):
    x = torch.where(logits() > 0.5, logits("specials"), logits("ties"))
    x = (x + (name == "16 bits") * logits()).to((torch.float32, torch.bfloat16)[len(name) % 2])
    check_meaning(*imported(ORDERINGS[name], x))


@pytest.mark.parametrize("name", ARITHMETIC)
def test_computes_as_pytorch_does(name):
    check_meaning(*imported(ARITHMETIC[name], logits()))


def test_settings_for_each_row():
    k, p = torch.tensor([3, 70, 9, 1], dtype=torch.int32), torch.tensor([0.9, 0.5, 0.95, 0.3])
    text, inputs, results = imported(vllm_top_k_top_p, logits(), k, p)
    check_kernel(text, "a5", inputs, results)


def test_i64_keys_must_fit_i32():
    ids = torch.tensor([[3, -(2**31)], [2**31 - 1, 3]])
    text, inputs, results = imported(lambda ids: ids.view(-1).sort(stable=True), ids)
    check_kernel(text, "a5", inputs, results)
    with pytest.raises(api.SortirError, match="must fit in i32, and 2147483648 does not"):
        api.compile(text, target="a5")(ids + 1)
    with pytest.raises(api.SortirError, match="may not fit in 32 bits"):
        api.from_torch(lambda ids: (ids + 1).argmax(), ids)
    with pytest.raises(api.SortirError, match="sum could leave the range of i32"):
        api.from_torch(lambda ids: ids.sum(), ids)


def test_a_plain_top_k_is_one_op():
    text = api.from_torch(lambda scores: torch.topk(scores, 5), np.zeros((4, 70), np.float32))
    assert selections(text) == ["topk 4x70xf32 k=5"]
    assert "%scores" in text and "rows." not in text


class Biased(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.linspace(1, 2, 70).bfloat16())
        self.register_buffer("bias", torch.linspace(0, 1, 140).view(70, 2).T[1], persistent=False)

    def forward(self, x):
        return tuple(torch.topk(x * self.scale + self.bias, 4))


@pytest.mark.parametrize("target", FAMILIES)
def test_parameters_and_buffers_come_along(target):
    text, inputs, results = imported(Biased(), logits())
    check_kernel(text, target, inputs, results)


@pytest.mark.parametrize("is_decomposed", [False, True])
def test_files(is_decomposed, tmp_path, capsys):
    program = torch.export.export(Biased(), (logits(),))
    path = tmp_path / "my model.pt2"
    torch.export.save(program.run_decompositions() if is_decomposed else program, path)
    check_meaning(api.from_torch(path), *imported(Biased(), logits())[1:])
    assert main(["run", str(path), "--target", "a5", "--nnan"]) == 0
    assert "nnan" in capsys.readouterr().out


def test_an_exported_program():
    class Best(torch.nn.Module):
        def forward(self, x):
            return x.topk(2)

    assert selections(api.from_torch(torch.export.export(Best(), (logits(),)))) == [
        "topk 4x70xf32 k=2"
    ]


def test_a_pickled_module_is_refused(tmp_path, capsys):
    torch.save(torch.nn.Softmax(), tmp_path / "m.pt2")
    assert main(["cost", str(tmp_path / "m.pt2"), "--target", "a5"]) == 2
    assert "would run pickled code, for 'torch.nn.modules" in capsys.readouterr().err


def zero_diagonal(x):
    x.diagonal().zero_()
    return x


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: (x @ x.T).topk(2), "'aten.matmul' is not supported.*sortir extract"),
        (lambda x: x.double().sort(), "works on f64"),
        (lambda x: x[x > 0].sum(), "indexes by a mask"),
        (lambda x: torch.multinomial(x.softmax(1), 1), "draws random numbers"),
        (lambda x: x.long().topk(2), "may not fit in 32 bits"),
        (lambda x: best(x) * 2**40, "could leave the range of i32"),
        (lambda x: x.norm(3), "the orders 1, 2 and infinity"),
        (lambda x: x.topk(99), "torch.export cannot trace this"),
        (lambda x: x if x.sum() > 0 else -x, "torch.export cannot trace this"),
        (zero_diagonal, "writes through a view that sortir cannot follow"),
    ],
)
def test_refusals_name_the_cause_and_the_line(function, message):
    line = function.__code__.co_firstlineno + (function is zero_diagonal)
    with pytest.raises(api.SortirError, match=rf"test_torch\.py:{line}:.*{message}"):
        api.from_torch(function, logits())


def test_state_that_changes_is_refused():
    class Counting(Biased):
        def forward(self, x):
            self.bias += 1
            return super().forward(x)

    with pytest.raises(api.SortirError, match="bias' is state that the model itself changes"):
        api.from_torch(Counting(), logits())


def test_dynamic_shapes_are_refused():
    shapes = ({0: torch.export.Dim("batch")},)
    program = torch.export.export(Biased(), (logits(),), dynamic_shapes=shapes)
    with pytest.raises(api.SortirError, match=r"input 0 is \?x70xf32, but shapes must be static"):
        api.from_torch(program)


def test_the_example_in_the_docs():
    page = Path(__file__).parents[2] / "docs/frontends.md"
    (example,) = re.findall(r"^```py\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    exec(example, {})
