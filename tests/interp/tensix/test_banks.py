import numpy as np
import pytest
from tensix_text import loads, program, stores

from sortir import api
from sortir.api import registry
from sortir.api.frontends import read_module
from sortir.dialects import source
from sortir.interp.memory import DTYPES
from sortir.lowering.llk.convert_ttkernel_to_llk import ConvertTTKernelToLLKPass
from support import data

FILL = 'llk.unpacr(%in, 0, 0) {src = "A", flip = true}'
ZEROS = 'llk.zerosrc() {src = "A", wait_like_unpacr = true}; llk.set_dvalid() {src = "A"}'
READ = "llk.mova2d(0, 0)"
RETURN = 'llk.setrwc() {clear = "A"}'
FACE = f"{FILL}; {READ}; {RETURN}"
REUSE = f"llk.movd2a(0, 0); llk.mova2d(0, 1); {RETURN}"
EXPLICIT = 'llk.disable_implied_format() {src = "A"}'


def stall(wait, block="STALL_MATH"):
    return f'llk.stallwait() {{block = "{block}", wait = "{wait}"}}'


def visit(body, after="", target="wormhole", arch=None):
    """Two visits to DST, each of which runs `body` on one tile."""
    return program(
        {"in": 2, "out": 2},
        inputs={"x": "32x64xbf16"},
        outputs={"y": "32x64xbf16"},
        target=target,
        arch=arch,
        reader=loads("x", "in", 2),
        compute=f"""
            compute_kernel_hw_startup(%in, %out)
            for %i in 2 {{
              cb_wait_front(%in, 1); cb_reserve_back(%out, 1); tile_regs_acquire()
              {body}
              tile_regs_commit(); tile_regs_wait()
              {after}
              pack_tile(0, %out); tile_regs_release(); cb_pop_front(%in, 1); cb_push_back(%out, 1)
            }}""",
        writer=stores("y", "out", 2),
    )


def findings(text):
    return {finding.rule: finding for finding in api.compile(text).audit()}


GATED = f"{FACE}; {ZEROS}; {stall('MATH|SRCA_VLD')}; {REUSE}"
BLACKHOLE = {"target": "blackhole"}
CORRUPTIONS = [
    ("BANK_FLIP_LOCKSTEP", f"{FILL}; {READ}", {}),
    (
        "DVALID_SET",
        f'{stall("SRCA_CLR", "STALL_UNPACK")}; llk.set_dvalid() {{src = "A"}}; {READ}; {RETURN}',
        {},
    ),
    ("DVALID_CLEAR", f"{FILL}; {RETURN}; {READ}", {}),
    ("DEST2SRC_NO_MATH_DRAIN", f"{FACE}; {ZEROS}; {stall('SRCA_VLD')}; {REUSE}", {}),
    (
        "DEST2SRC_NO_MATH_DRAIN",
        f"{FACE}; {ZEROS}; {stall('MATH|SRCA_VLD', 'STALL_SFPU')}; {REUSE}",
        {},
    ),
    ("DEST2SRC_WAIT_UNSEEN", f"{FACE}; {ZEROS}; {REUSE}", {}),
    ("DEST2SRC_WAIT_UNRELATED", f"{FACE}; {ZEROS}; {stall('MATH')}; {REUSE}", {}),
    (
        "DEST2SRC_DRAIN_REARMED",
        f"{FILL}; {READ}; {ZEROS}; {stall('MATH|SRCA_VLD')}; {RETURN}; {REUSE}",
        {},
    ),
    (
        "DEST2SRC_WRONG_SRC_GATE",
        f"{FACE}; {ZEROS.replace('A', 'B')}; {ZEROS}; {stall('MATH|SRCB_VLD')}; "
        + REUSE.replace('"A"', '"AB"'),
        {},
    ),
    (
        "DUMMY_PUBLISH_SETDVALID_UNSEQUENCED",
        f"{FACE}; " + GATED.replace(ZEROS, 'llk.set_dvalid() {src = "A"}'),
        {},
    ),
    (
        "DUMMY_PUBLISH_BOTH_BANKS_WAITLIKE",
        GATED.replace("unpacr = true", "unpacr = true, both_banks = true"),
        {},
    ),
    (
        "DUMMY_PUBLISH_PACKED_WAIT_WRONG_ARCH",
        f"{EXPLICIT}; " + GATED.replace("unpacr = true", "unpacr = true, packed = true"),
        BLACKHOLE,
    ),
    (
        "RAW_SETDVALID_BH",
        f'llk.unpacr(%in, 0, 0) {{src = "B"}}; llk.set_dvalid() {{src = "B", raw = true}}; '
        f"llk.movb2d(0, 0); {RETURN.replace('A', 'B')}",
        BLACKHOLE,
    ),
    ("DEST2SRC_IMPLIED_FORMAT_BH", GATED, BLACKHOLE),
]


@pytest.mark.parametrize(("rule", "body", "chip"), CORRUPTIONS, ids=[c[0] for c in CORRUPTIONS])
def test_the_model_shows_the_wrong_value_of_each_corruption(rule, body, chip):
    text = visit(body, **chip)
    finding = findings(text)[rule]
    assert (finding.verdict, finding.is_error) == ("CORRUPTION", True)
    assert " reads " in finding.message.partition("in the bank model")[2]
    with pytest.raises(api.SortirError):
        api.compile(text)(data((32, 64), "bf16"))


@pytest.mark.parametrize(("body", "chip"), [(GATED, {}), (f"{EXPLICIT}; {GATED}", BLACKHOLE)])
def test_a_gated_move_is_safe_on_both_sides_and_moves_its_data(body, chip):
    kernel, x = api.compile(visit(body, **chip)), data((32, 64), "bf16")
    audit = kernel.audit()
    assert audit == []
    (both,) = (text for name, text in audit.safe if name.startswith("the move to SrcA"))
    assert "math side at" in both and "SAFE, pipelined" in both
    assert np.array_equal(kernel(x)[0][:16, 16:32], x[:16, :16])


def test_a_late_clear_erases_the_rows_and_both_halves_are_reported():
    serializing = ZEROS.replace(", wait_like_unpacr = true", "")
    found = findings(visit(f"{FACE}; {serializing}; {stall('SRCA_VLD')}; {REUSE}"))
    math, unpack = found["DEST2SRC_NO_MATH_DRAIN"], found["DUMMY_PUBLISH_SERIALIZING"]
    assert "reads the zeros of 'llk.zerosrc'" in math.message and "serializing" in math.message
    assert "math side at" in unpack.message
    assert (unpack.verdict, unpack.is_error) == ("THROUGHPUT", False)


def test_a_missing_drain_with_no_flip_before_it_is_latent():
    body = f"fill_tile_init(); %0 = arith.constant 0 : i32; fill_tile_bitcast(0, %0); {ZEROS}"
    found = findings(visit(f"{body}; {stall('SRCA_VLD')}; {REUSE}"))
    assert found["DEST2SRC_NO_MATH_DRAIN"].verdict == "LATENT"


def test_lockstep_is_checked_on_each_branch():
    body = f"{FILL}; {READ}; %first = arith.cmpi eq, %i, 0 : index; if %first {{; {RETURN}; }}"
    assert findings(visit(body))["BANK_FLIP_LOCKSTEP"].iteration == (1,)


def test_lockstep_is_checked_on_each_core():
    assert findings(visit(f"{FILL}; {READ}; on core 0 {{; {RETURN}; }}")) == {}
    assert "BANK_FLIP_LOCKSTEP" in findings(visit(f"{FILL}; {READ}; on core 1 {{; {RETURN}; }}"))


def test_a_hang_is_reported_as_a_lost_step():
    assert {"BANK_FLIP_LOCKSTEP", "deadlock"} <= findings(visit(f"{FACE}; {READ}; {RETURN}")).keys()


def test_two_threads_on_one_unpacker_race():
    second = ZEROS.replace('src = "A"', 'src = "A", thread = "pack"')
    body = f"{FACE}; {second}; {READ}; {RETURN}"
    assert findings(visit(body))["BANK_THREAD_CONTENTION"].verdict == "RACE"


def test_dst_and_lreg_need_the_math_pack_handshake():
    on_pack = 'llk.sfpload(0, 0) {thread = "pack"}; llk.sfpstore(0, 1) {thread = "pack"}'
    assert findings(visit(FACE, after=on_pack)) == {}
    assert "does not hold" in findings(visit(f"{FACE}; {on_pack}"))["DST_LREG_UNORDERED"].message
    shared = findings(visit(f"{FACE}; abs_tile_init(); abs_tile(0)", after=on_pack))
    assert "uses LReg" in shared["DST_LREG_UNORDERED"].message


def test_quasar():
    def quasar(body, after=""):
        return findings(visit(body, after, arch="quasar")).keys()

    produce = f"{FACE}; {stall('SRCS_RDY', 'STALL_UNPACK')}; llk.unpacr2()"
    assert not quasar(produce, f"{stall('SRCS_RDY', 'STALL_PACK')}; llk.pacr1()")
    assert quasar(produce, "llk.pacr1()") == {"SRCS_UNFENCED"}
    assert quasar(produce) == {"SRCS_DVALID_UNPAIRED"}
    undrained = f"{FACE}; {ZEROS}; {stall('SRCA_VLD')}; {REUSE}"
    assert quasar(undrained) == {"DEST2SRC_NO_MATH_DRAIN_UNCONFIRMED"}


def expanded(text):
    module = read_module(text, "<test>")
    ConvertTTKernelToLLKPass().apply(registry.new_context(), module)
    return source.print_module(module)


def reduction(kind, dim):
    settings = f'{{reduce_type = "{kind}", reduce_dim = "{dim}"}}'
    return f"reduce_init(%in, %in, %out) {settings}; " + "; ".join(
        f"reduce_tile(%in, %in, {tile}, 1, 0) {settings}" for tile in (0, 1)
    )


COPY, TRANSPOSE = (f"{verb}_init(%in); {verb}_tile(%in, 0, 0)" for verb in ("copy", "transpose"))
CALLS = [
    (COPY, "bf16", '"Float16_b"', False, lambda x: x[:, :32]),
    (TRANSPOSE, "bf16", '"Float16_b"', True, lambda x: x[:, :32].T),
    (
        f"{COPY}; topk_uint16_move_dest_tile_to_pack_half(0)",
        "ui16",
        '"UInt16"',
        True,
        lambda x: x[:, :32],
    ),
    (TRANSPOSE, "f32", '"Float32", unpack_to_dest = true', True, lambda x: x[:, :32].T),
    (reduction("MAX", "REDUCE_ROW"), "bf16", '"Float16_b"', False, lambda x: x.max(1)[:, None]),
    (reduction("SUM", "REDUCE_ROW"), "f32", '"Float32"', True, lambda x: x.sum(1)[:, None]),
    (
        reduction("MAX", "REDUCE_COL"),
        "f32",
        '"Float32"',
        True,
        lambda x: x.reshape(64, 32).max(0)[None],
    ),
    (
        reduction("SUM", "REDUCE_COL"),
        "f32",
        '"Float32"',
        True,
        lambda x: x.reshape(64, 32).sum(0)[None],
    ),
]


@pytest.mark.parametrize("target", ["wormhole", "blackhole"])
@pytest.mark.parametrize(
    ("calls", "dtype", "format", "wide", "wanted"), CALLS, ids=range(len(CALLS))
)
def test_an_expansion_is_safe_and_computes_what_its_call_does(
    target, calls, dtype, format, wide, wanted
):
    text = program(
        dict.fromkeys(("in", "out"), f"data_format = {format}, pages = 2"),
        inputs={"x": f"32x64x{dtype}"},
        outputs={"y": f"32x32x{dtype}"},
        target=target,
        config=f"fp32_dest_acc_en = {str(wide).lower()}",
        reader=loads("x", "in", 2),
        compute=f"""
            compute_kernel_hw_startup(%in, %out)
            cb_wait_front(%in, 2); cb_reserve_back(%out, 1); tile_regs_acquire()
            {calls}
            tile_regs_commit(); tile_regs_wait(); pack_tile(0, %out); tile_regs_release()
            cb_pop_front(%in, 2); cb_push_back(%out, 1)""",
        writer=stores("y", "out", 1),
    )
    x = np.random.default_rng(0).integers(-200, 200, (32, 64)).astype(DTYPES[dtype])
    if "unpack_to_dest" in format:
        x += np.float32(0.1)
    x[::16, 32::16] = 1  # the second tile is also the scaler
    result = np.zeros((32, 32), x.dtype)
    result[tuple(map(slice, wanted(x).shape))] = wanted(x)
    kernel = api.compile(expanded(text))
    assert "llk." in kernel.ir and kernel.audit().errors == 0
    assert np.array_equal(kernel(x)[0], result)
    assert np.array_equal(api.compile(text)(x)[0], result)
