"""Walks an exported graph, and records each op as a step of a model."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from xdsl.utils.lexer import Location

from ..graph.model import Model, Results, Type, unsupported
from ..graph.nodes import Input, Origin, Refusal, Tensor
from .aliases import VIEWS, Lens, can_view, refusing, reshape
from .handlers import OPS, SELECTIONS
from .program import Json, dtype_of, layout_of, line_of, tagged, tensor_names, type_of

_WRAPPERS = ("wrap_with_set_grad_enabled", "wrap_with_autocast")
_WITHOUT_EFFECT = ("aten._assert", "aten.sym_", "aten.item", "aten._local_scalar", "aten._print")
_RESHAPES = ("reshape", "reshape_as", "flatten")
_CONVERSIONS = ("to", "type_as", "contiguous", "dropout")
"""Ops that give their operand itself if they have nothing to do."""
_KEYWORD = 2
_DESTINATIONS = ("out", "values", "indices", "max", "max_values", "min", "min_indices")


def read_program(
    program: Json, stored: Callable[[str], Tensor], where: Location | str | None
) -> Model:
    """`stored` gives a parameter, a buffer or a constant by its name."""
    reader = _Reader(program["graph_module"], stored, where, ())
    if changed := reader.changed_state():
        reader = _Reader(program["graph_module"], stored, where, changed)
    return reader.model


@dataclass(eq=False)
class _Variable:
    """One of PyTorch's tensors: its latest value and, for a view, the way to that."""

    value: Tensor
    origin: Origin
    layout: Sequence[int]
    base: _Variable | None = None
    lens: Lens | None = None
    seen: Tensor | None = None
    """The value of `base` that `value` was read from."""


Scope = dict[str, _Variable]


class _Reader:
    def __init__(
        self,
        module: Json,
        stored: Callable[[str], Tensor],
        where: Location | str | None,
        changing: Collection[str],
    ) -> None:
        def state(key: str) -> Tensor:
            if key in changing:
                raise Refusal("is state that the model itself changes; pass it as an argument")
            return stored(key)

        self.model, self.where = Model(where), where
        self.state: dict[str, tuple[_Variable, Tensor]] = {}
        graph, scope = module["graph"], Scope()
        for kind, spec in map(tagged, module["signature"]["input_specs"]):
            if kind == "user_input":
                for name in tensor_names(spec["arg"]):
                    meta = graph["tensor_values"][name]
                    self.model.inputs.append(x := Input(name, *type_of(meta)))
                    scope[name] = _Variable(x, x.origin, layout_of(meta))
            elif kind in ("parameter", "buffer", "tensor_constant"):
                name, key = spec["arg"]["name"], str(spec[f"{kind}_name"])
                meta, origin = graph["tensor_values"][name], Origin(key, where)
                (x,) = self.model.add(origin, [], [type_of(meta)], partial(state, key))
                scope[name] = _Variable(x, origin, layout_of(meta))
                self.state[key] = scope[name], x
        self.follow(graph, scope)
        self.results = [*map(tagged, module["signature"]["output_specs"])]
        for kind, spec in self.results:
            if kind == "user_output":
                if tagged(spec["arg"])[0].startswith("sym_"):
                    raise Refusal("gives a number that depends on the data; return a tensor")
                self.model.outputs += [self.read(scope[x]) for x in tensor_names(spec["arg"])]

    def changed_state(self) -> set[str]:
        written = {key for key, (now, first) in self.state.items() if now.value is not first}
        return written | {x["buffer_name"] for kind, x in self.results if kind == "buffer_mutation"}

    def read(self, variable: _Variable) -> Tensor:
        if variable.base and variable.lens:
            base, old = self.read(variable.base), variable.value
            if base is not variable.seen:
                build, types = partial(variable.lens.read, base), [Type(old.shape, old.dtype)]
                (variable.value,) = self.model.add(variable.origin, [base], types, build)
                variable.seen = base
        return variable.value

    def write(self, variable: _Variable, value: Tensor, origin: Origin) -> None:
        while variable.base and variable.lens:
            base = self.read(variable.base)
            build, types = partial(variable.lens.write, base, value), [Type(base.shape, base.dtype)]
            (variable.seen,) = self.model.add(origin, [base, value], types, build)
            variable.value, value, variable = value, variable.seen, variable.base
        variable.value = value

    def follow(self, graph: Json, scope: Scope) -> None:
        for node in graph["nodes"]:
            # Other targets are Python's own arithmetic, on sizes that are not static.
            _, is_op, target = node["target"].partition("torch.ops.")
            if target.removeprefix("higher_order.") in _WRAPPERS:
                self.inline(node, scope)
            elif is_op and not target.startswith(_WITHOUT_EFFECT):
                self.node(node, ".".join(target.split(".")[:2]), graph["tensor_values"], scope)

    def inline(self, node: Json, scope: Scope) -> None:
        arguments = [x["arg"] for x in node["inputs"]]
        graph = next(x for x in arguments if "as_graph" in x)["as_graph"]["graph"]
        pairs = zip(tensor_names(*graph["inputs"]), tensor_names(*arguments), strict=True)
        inner = {name: scope[outer] for name, outer in pairs}
        self.follow(graph, inner)
        pairs = zip(tensor_names(*node["outputs"]), tensor_names(*graph["outputs"]), strict=False)
        scope |= {name: inner[result] for name, result in pairs}

    def node(self, node: Json, qualified: str, metas: Mapping[str, Json], scope: Scope) -> None:
        origin = Origin(qualified, line_of(node) or self.where)
        name, in_place = _plain_name(qualified)
        given: Json = {x["name"] or str(n): x["arg"] for n, x in enumerate(node["inputs"])}
        variables = [scope[x] for x in tensor_names(*given.values())]
        operands = [*map(self.read, variables)]
        names = tensor_names(*node["outputs"])
        types, layouts = [type_of(metas[x]) for x in names], [layout_of(metas[x]) for x in names]
        lenses: list[Lens] = []

        def build() -> Results:
            arguments = {key: _decoded(x, scope) for key, x in given.items()}
            if name not in VIEWS.handlers:
                return OPS.call(name, arguments, types)
            found = VIEWS.call(name, arguments, types)
            lenses.extend([found] if isinstance(found, Lens) else found)
            return [lens.read(operands[0]) for lens in lenses]

        if not types:  # The op exists for its effect, which may be to change any operand.
            for variable, x in zip(variables, operands, strict=True):
                changed = self.model.add(origin, operands, [Type(x.shape, x.dtype)], unsupported)
                self.write(variable, changed[0], origin)
            return
        results = self.model.add(origin, operands, types, build, name in SELECTIONS)
        made = [_Variable(x, origin, layout) for x, layout in zip(results, layouts, strict=True)]
        written = variables[:1] if in_place else _destinations(node, scope)
        if written and name not in VIEWS.handlers:
            for variable, value in zip(written, results, strict=False):
                self.write(variable, value, origin)
            made[: len(written)] = written
        elif variables and _is_alias(name, given, variables[0], made[0]):
            if name in _CONVERSIONS:
                lenses = [reshape(operands[0], types[0])]
            lenses = lenses or [refusing(str(self.model.steps[-1].refusal))] * len(made)
            for variable, lens in zip(made, lenses, strict=True):
                variable.base, variable.lens, variable.seen = variables[0], lens, operands[0]
        scope |= zip(names, made, strict=True)


def _plain_name(qualified: str) -> tuple[str, bool]:
    """For example `div` and True for `aten.div_`, which works in place."""
    name = qualified.removeprefix("aten.")
    if name.startswith("__"):
        in_place = name in ("__iand__", "__ior__", "__ixor__", "__ilshift__", "__irshift__")
        return f"__{name[2 + in_place :]}", in_place
    return name.removesuffix("_"), name.endswith("_")


def _destinations(node: Json, scope: Scope) -> list[_Variable]:
    """The tensors that an op was given as `out=`."""
    given = [x for x in node["inputs"] if x.get("kind") == _KEYWORD and x["name"] in _DESTINATIONS]
    return [scope[name] for name in tensor_names(*(x["arg"] for x in given))]


def _is_alias(name: str, given: Json, source: _Variable, result: _Variable) -> bool:
    """Whether the result shares its memory with the first operand."""
    if name in _RESHAPES and min((*source.value.shape, *result.value.shape, 1)) > 0:
        return can_view(source.value.shape, source.layout, result.value.shape)
    if name in _CONVERSIONS:
        is_same = (source.value.dtype, source.layout) == (result.value.dtype, result.layout)
        return is_same and not any(given.get(key, {}).get("as_bool") for key in ("copy", "train"))
    return name in VIEWS.handlers


def _decoded(argument: Json, scope: Scope) -> object:
    tag, value = tagged(argument)
    match tag:
        case "none":
            return None
        case "tensor":
            return scope[value["name"]].value
        case "tensors":
            return [scope[x["name"]].value for x in value]
        case "optional_tensor" | "sym_int" | "sym_bool" | "sym_float":
            return _decoded(value, scope)
        case "optional_tensors" | "sym_ints" | "sym_bools" | "sym_floats":
            return [_decoded(x, scope) for x in value]
        case "name":
            raise Refusal("takes a number that is known only at run time; it must be a constant")
        case "float":
            return float(value)  # Infinities and NaN are strings.
        case "scalar_type":
            return dtype_of(value)
        case _:
            return value
