"""Small Tensix programs, written without their boilerplate.

In a kernel, the `ttkernel.` prefix may be left out, an integer may stand for its constant, `;`
separates ops, and `for %i in 4 {`, `if %c {` and `on core 1 {` open regions.
"""

import re

from sortir import api

BF16 = 'data_format = "Float16_b"'


def _kernel(text):
    lines, numbers = [], {0, 1}

    def constant(match):
        numbers.add(int(match[0]))
        return f"%c{match[0]}"

    for n, line in enumerate(filter(None, map(str.strip, re.split(r"[;\n]", text)))):
        if match := re.fullmatch(r"on core (\d+) \{", line):
            lines.append(f"%here{n} = ttkernel.get_absolute_logical_x()")
            line = f"%is{n} = arith.cmpi eq, %here{n}, {match[1]} : index"
            lines.append(re.sub(r"(?<= )\d+\b", constant, line))
            line = f"if %is{n} {{"
        line = re.sub(r"^for (%\w+) in (\S+) \{", r"scf.for \1 = 0 to \2 step 1 {", line)
        line = re.sub(r"^if ", "scf.if ", line)
        line = re.sub(r"^(%\w+ = )?(?=\w+\()", r"\1ttkernel.", line)
        if "arith.constant" not in line:
            head, brace, tail = line.partition("{")
            line = re.sub(r"(?<=[ (])\d+\b", constant, head) + brace + tail
        lines.append(line)
    return [f"%c{n} = arith.constant {n} : index" for n in sorted(numbers)] + lines


def program(
    buffers,
    *,
    inputs=None,
    outputs=None,
    semaphores=(),
    cores=1,
    target="wormhole",
    config="",
    arch=None,
    **kernels,
):
    """`buffers` maps each name to its pages of bf16, or to all its settings."""
    inputs = {"x": "32x128xbf16"} if inputs is None else inputs
    outputs = {"y": "32x128xbf16"} if outputs is None else outputs
    types = {name: f"memref<{type}>" for name, type in (inputs | outputs).items()}
    tensors = ", ".join(f"%{name}" for name in types)
    types |= dict.fromkeys(buffers, "!ttkernel.cb")
    types |= dict.fromkeys(semaphores, "!ttkernel.semaphore")

    def declare(names):
        return ", ".join(f"%{name}: {types[name]}" for name in names)

    results = ", ".join(types[name] for name in outputs)
    named_arch = f', llk.arch = "{arch}"' if arch else ""
    lines = [
        f'builtin.module attributes {{sortir.target = "{target}"{named_arch}}} {{',
        f"func.func @main({declare(inputs)}) -> ({results}) {{",
        *(f"%{name} = host.alloc : {types[name]}" for name in outputs),
        f"ttkernel.generic_op({tensors}) {{cores = {cores}}} {{",
    ]
    for name, pages in buffers.items():
        settings = f"{BF16}, pages = {pages}" if isinstance(pages, int) else pages
        lines.append(f"%{name} = ttkernel.circular_buffer {{{settings}}}")
    lines += (f"%{name} = ttkernel.semaphore" for name in semaphores)
    for kind in kernels:
        settings = f" {{{config}}}" if kind == "compute" and config else ""
        lines.append(f"ttkernel.{kind} @{kind}({', '.join(f'%{n}' for n in types)}){settings}")
    returned = f" {', '.join(f'%{name}' for name in outputs)} : {results}" if outputs else ""
    lines += ["}", f"func.return{returned}", "}"]
    for kind, text in kernels.items():
        lines += [f"func.func private @{kind}({declare(types)}) {{", *_kernel(text)]
        lines += ["func.return", "}"]
    return "\n".join([*lines, "}", ""])


def loads(tensor, buffer, count):
    """A reader's loop over the first tiles of a tensor."""
    return f"""
        for %tile in {count} {{
          cb_reserve_back(%{buffer}, 1)
          %to = get_write_ptr(%{buffer})
          noc_async_read_page(%tile, %{tensor}, %to)
          noc_async_read_barrier()
          cb_push_back(%{buffer}, 1)
        }}"""


def stores(tensor, buffer, count):
    """A writer's loop over the first tiles of a tensor."""
    return f"""
        for %tile in {count} {{
          cb_wait_front(%{buffer}, 1)
          %from = get_read_ptr(%{buffer})
          noc_async_write_page(%tile, %{tensor}, %from)
          noc_async_write_barrier()
          cb_pop_front(%{buffer}, 1)
        }}"""


def errors(text):
    """The rules that the audit finds broken."""
    return {finding.rule for finding in api.compile(text).audit() if finding.is_error}


def exchange(old="", new=""):
    """Core 1 sends four tiles to core 0, which stores them. The sender has `new` for `old`."""
    sender = """
        %may_send = get_semaphore(%free); %counter = get_semaphore(%sent)
        %full = get_noc_addr(0, 0, %counter)
        %inbox_at = get_write_ptr(%inbox); %there = get_noc_addr(0, 0, %inbox_at)
        for %tile in 4 {
          %round = arith.addi %tile, 1 : index
          cb_wait_front(%in, 1); noc_semaphore_wait_min(%may_send, %round)
          %from = get_read_ptr(%in); noc_async_write(%from, %there, 2048)
          noc_async_write_barrier(); cb_pop_front(%in, 1)
          noc_semaphore_inc(%full, 1); noc_async_atomic_barrier()
        }"""
    receiver = """
        %arrived = get_semaphore(%sent); %counter = get_semaphore(%free)
        %room = get_noc_addr(1, 0, %counter)
        for %tile in 4 {
          cb_reserve_back(%inbox, 1); noc_semaphore_inc(%room, 1); noc_async_atomic_barrier()
          %round = arith.addi %tile, 1 : index
          noc_semaphore_wait_min(%arrived, %round); cb_push_back(%inbox, 1)
        }"""
    assert old in sender
    sender = sender.replace(old, new)
    return program(
        {"in": 2, "inbox": 1},
        semaphores=("free", "sent"),
        cores=2,
        reader=f"on core 0 {{; {receiver}; }} else {{; {loads('x', 'in', 4)}; }}",
        writer=f"on core 0 {{; {stores('y', 'inbox', 4)}; }} else {{; {sender}; }}",
    )
