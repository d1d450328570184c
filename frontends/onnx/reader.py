"""Walks an ONNX graph, and records each node as a step of a model."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.utils.lexer import Location

from ...dialects.diagnostics import SortirError
from ..frameworks import calling_line, first_line, framework, line_in_trace
from ..graph.constants import check_table, constant, values_of
from ..graph.model import UNKNOWN, Model, Results, Type, unsupported
from ..graph.nodes import Input, Origin, Refusal, Tensor
from .handlers import HANDLERS, SELECTIONS
from .node import NUMBERS, Node, dtype_of

_SHAPE_SIZE = 64
"""Constants of at most this many elements are shown to ONNX's shape inference."""
_FIX_SHAPES = "fix it with `python -m onnxruntime.tools.make_dynamic_shape_fixed`"
Scope = dict[str, Tensor]


def read_file(path: Path) -> Model:
    onnx = framework("onnx", "reading ONNX", str(path))
    try:
        proto = onnx.load_model_from_string(path.read_bytes())
    except framework("google.protobuf.message", "reading ONNX").DecodeError:
        raise SortirError("this is no ONNX model, or only a part of one", str(path)) from None
    return read_proto(proto, str(path), path.parent)


def read_proto(
    proto: Any, where: Location | str | None = None, folder: Path | None = None
) -> Model:
    """`folder` holds the tensors that the model stores outside its own file."""
    where = where or calling_line()
    onnx = framework("onnx", "from_onnx", where)
    if not isinstance(proto, onnx.ModelProto):
        raise SortirError(f"from_onnx takes a model or a path, not {type(proto).__name__}", where)
    if not proto.graph.output:
        raise SortirError("this is no ONNX model, or one without outputs", where)
    if any(isinstance(text, bytes) for text in _texts(proto)):
        raise SortirError("this ONNX model is damaged: it has a name that is not UTF-8", where)
    if proto.functions:
        try:
            proto = framework("onnx.inliner", "from_onnx").inline_local_functions(proto)
        except (RuntimeError, onnx.checker.ValidationError) as error:
            raise SortirError(f"cannot inline its functions: {first_line(error)}", where) from None
    return _Reader(onnx, proto, where, folder).run()


def _texts(message: Any) -> Iterator[str | bytes]:
    """Every string within a message. Protobuf gives bytes for one that it cannot decode."""
    for field in message.DESCRIPTOR.fields:
        if field.type not in (field.TYPE_STRING, field.TYPE_MESSAGE):
            continue
        value = getattr(message, field.name)
        is_list = hasattr(value, "extend")
        for each in value if is_list else [value] * message.HasField(field.name):
            yield from [each] if field.type == field.TYPE_STRING else _texts(each)


def _type(proto: Any) -> Type | None:
    if not proto.tensor_type.HasField("shape"):
        return None
    sizes = proto.tensor_type.shape.dim
    shape = tuple(x.dim_value if x.HasField("dim_value") else -1 for x in sizes)
    return Type(shape, dtype_of(proto.tensor_type.elem_type))


class _Reader:
    def __init__(
        self, onnx: Any, proto: Any, where: Location | str | None, folder: Path | None
    ) -> None:
        self.onnx, self.proto, self.where, self.folder = onnx, proto, where, folder
        self.model = Model(where)
        self.opsets = {_domain(x): x.version for x in proto.opset_import}

    def run(self) -> Model:
        graph, scope = self.proto.graph, Scope()
        stored = {x.name for x in graph.initializer}
        for each in graph.input:
            if each.name not in stored:
                if (type := _type(each.type)) is None or min(type.shape, default=0) < 0:
                    cause = f"the input {each.name!r} has no static shape"
                    raise SortirError(f"{cause}; {_FIX_SHAPES}", self.where)
                self.model.inputs.append(scope.setdefault(each.name, Input(each.name, *type)))
        self.model.outputs += self.follow(graph, scope)
        return self.model

    def follow(self, graph: Any, scope: Scope) -> list[Tensor]:
        for each in graph.initializer:
            origin, type = (
                Origin(each.name, self.where),
                Type((*each.dims,), dtype_of(each.data_type)),
            )
            (scope[each.name],) = self.model.add(origin, [], [type], partial(self.tensor, each))
        stated = {x.name: _type(x.type) for x in (*graph.value_info, *graph.output)}
        for node in graph.node:
            self.node(node, scope, [stated.get(name) for name in node.output])
        return _values([x.name for x in graph.output], scope, Origin("output", self.where))

    def tensor(self, proto: Any) -> Tensor:
        check_table(math.prod(proto.dims))
        if (dtype := dtype_of(proto.data_type)).kind == "other":
            raise Refusal(f"is a constant of {dtype}, which no target has")
        if self.folder is None and proto.data_location == proto.EXTERNAL:
            raise Refusal("is stored outside the model; give from_onnx the path of the model")
        try:
            return constant(self.onnx.numpy_helper.to_array(proto, str(self.folder)), dtype)
        except (OSError, self.onnx.checker.ValidationError) as error:
            raise Refusal(f"cannot be read: {first_line(error)}") from None

    def node(self, node: Any, scope: Scope, stated: Sequence[Type | None]) -> None:
        origin, name = self.origin(node), f"{_domain(node)}{node.op_type}"
        operands = _values([each for each in node.input if each], scope, origin)

        def build() -> Results:
            if name not in HANDLERS:
                return unsupported()
            attributes = {x.name: self.attribute(x) for x in node.attribute}
            given = Node(attributes, self.opsets.get("", 1), stated)
            return HANDLERS[name](given, *(scope.get(each) for each in node.input))

        for graph in (x.g for x in node.attribute if x.HasField("g")):
            operands += self.subgraph(graph, scope, origin)
        types = [*self.inferred(node, scope, stated)]
        results = self.model.add(origin, operands, types, build, name in SELECTIONS)
        scope |= {each: x for each, x in zip(node.output, results, strict=True) if each}

    def subgraph(self, graph: Any, scope: Scope, origin: Origin) -> list[Tensor]:
        """What a loop's body or a branch yields. It is read so that `extract` sees inside."""
        carried = self.model.add(origin, [], [_type(x.type) for x in graph.input], unsupported)
        names = [x.name for x in graph.input]
        return self.follow(graph, scope | dict(zip(names, carried, strict=True)))

    def origin(self, node: Any) -> Origin:
        traces = [x.value for x in node.metadata_props if x.key.endswith("stack_trace")]
        if line := line_in_trace("".join(traces)):
            return Origin(node.op_type, line)
        return Origin(node.op_type, self.where, node.name or next(iter(node.output), ""))

    def attribute(self, proto: Any) -> object:
        value = self.onnx.helper.get_attribute_value(proto)
        if isinstance(value, self.onnx.TensorProto):
            return self.tensor(value)
        return value.decode() if isinstance(value, bytes) else value

    def inferred(
        self, node: Any, scope: Scope, stated: Sequence[Type | None]
    ) -> Iterator[Type | None]:
        """The types of a node's results, by ONNX's inference from all that is known here."""
        onnx, found = self.onnx, dict[str, Any]()
        types: dict[str, Any] = {}
        data: dict[str, Any] = {}
        inference = onnx.shape_inference
        # If the op is unknown to ONNX or malformed, what the file states must do.
        with suppress(
            onnx.defs.SchemaError,
            onnx.checker.ValidationError,
            inference.InferenceError,
            ValueError,
        ):
            for name in filter(None, node.input):
                x = scope[name]
                sizes = [size if size >= 0 else None for size in x.shape]
                element, shape = NUMBERS.get(x.dtype.name, 0), None if x.dtype == UNKNOWN else sizes
                types[name] = onnx.helper.make_tensor_type_proto(element, shape)
                if 0 <= x.size <= _SHAPE_SIZE and (values := values_of(x)) is not None:
                    values = np.broadcast_to(x.dtype.holding(values), x.shape)
                    data[name] = onnx.numpy_helper.from_array(values)
            domain, opsets = _domain(node), self.proto.opset_import
            schema = onnx.defs.get_schema(node.op_type, self.opsets.get(domain, 1), domain)
            found = inference.infer_node_outputs(schema, node, types, data, opset_imports=opsets)
        for name, written in zip(node.output, stated, strict=True):
            known = [x for x in (_type(found[name]) if name in found else None, written) if x]
            yield min(known, key=lambda type: type.shape.count(-1), default=None)


def _domain(proto: Any) -> str:
    return "" if proto.domain == "ai.onnx" else proto.domain


def _values(names: Sequence[str], scope: Scope, origin: Origin) -> list[Tensor]:
    for name in names:
        if name not in scope:
            raise origin.error(f"uses {name!r}, which nothing before it gives")
    return [scope[name] for name in names]
