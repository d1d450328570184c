"""The Ascend kernel that doubles rows, at any size and with edits."""

from pathlib import Path

DOUBLE = (Path(__file__).parent / "interp/pto/inputs/double.mlir").read_text()
LOOP = "scf.for %n = %c0 to %c4 step %c1 {"
CLAMP = "%most = arith.minsi %length, %c4 : index\n%count = arith.maxsi %most, %c1 : index"
LENGTH = """
    %c1024 = arith.constant 1024 : index
    %word = pto.alloc_tile addr = %c1024 : !pto.tile_buf<vec, 1x8xi32>
    %eight = arith.constant 8 : index
    %ns = pto.make_tensor_view %ns_at, shape = [%c1, %eight], strides = [%eight, %c1] : !pto.ptr<i32> -> !pto.tensor_view<?x?xi32>
    %part = pto.partition_view %ns, offsets = [%c0, %c0], sizes = [%c1, %eight] : !pto.tensor_view<?x?xi32> -> !pto.partition_tensor_view<?x?xi32>
    pto.tload ins(%part : !pto.partition_tensor_view<?x?xi32>) outs(%word : !pto.tile_buf<vec, 1x8xi32>)
    pto.set_flag["PIPE_MTE2", "PIPE_S", "EVENT_ID0"]
    pto.wait_flag["PIPE_MTE2", "PIPE_S", "EVENT_ID0"]
    %length = pto.tgetval %word[%c0] : !pto.tile_buf<vec, 1x8xi32>
"""  # noqa: E501


def double(cores, rows, *edits):
    """Each of `cores` cores takes `rows` rows. An edit is a pair of the old text and the new."""
    text = DOUBLE.replace("8x64", f"{cores * rows}x64").replace("@double[2]", f"@double[{cores}]")
    text = text.replace("constant 8 :", f"constant {cores * rows} :")
    text = text.replace("constant 4 :", f"constant {rows} :")
    for old, new in edits:
        assert old in text
        text = text.replace(old, new, 1)
    return text


def by_length(*edits, clamp=CLAMP, gives_rows=False):
    """Doubles as many of 30 rows on each of two cores as a second input says."""
    text = double(
        2,
        30,
        ("xf32>) -> memref", "xf32>, %ns: memref<1x8xi32>) -> memref"),
        ("(%x, %y) : memref<60x64xf32>,", "(%ns, %x, %y) : memref<1x8xi32>, memref<60x64xf32>,"),
        ("@double(%x", "@double(%ns_at: !pto.ptr<i32>, %x"),
        (LOOP, f"{LENGTH}{clamp}\n{LOOP.replace('%c4', '%count')}"),
        *edits,
    )
    return text if gives_rows else text.replace("func.return %y", "func.return %x")
