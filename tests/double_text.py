"""The Ascend kernel that doubles rows, at any size and with edits."""

from pathlib import Path

DOUBLE = (Path(__file__).parent / "interp/pto/inputs/double.mlir").read_text()


def double(cores, rows, *edits):
    """Each of `cores` cores takes `rows` rows. An edit is a pair of the old text and the new."""
    text = DOUBLE.replace("8x64", f"{cores * rows}x64").replace("@double[2]", f"@double[{cores}]")
    text = text.replace("constant 8 :", f"constant {cores * rows} :")
    text = text.replace("constant 4 :", f"constant {rows} :")
    for old, new in edits:
        assert old in text
        text = text.replace(old, new, 1)
    return text
