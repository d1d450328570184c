"""Sample from a vocabulary that is sharded over several chips, and compare with a single chip.

Each chip keeps its best K logits with their token ids. An all-gather gives every chip all these
candidates, and a second program samples from them. Here the interpreter runs both programs, and
NumPy stands in for the all-gather. The `on_*` files beside this one show the vendors' own.
"""

import argparse
import sys

import ml_dtypes
import numpy as np

from sortir import api

K = 64  # A multiple of 32, so that ttnn gathers whole tiles.
SETTINGS = {"k": 50, "p": 0.9, "temperature": 0.7}
ATTRIBUTES = ", ".join(f"{name} = {value}" for name, value in SETTINGS.items())


def candidates_program(rows, width):
    """Ties go to the lower position, here and in the merge, just as in the unsharded row."""
    logits, ids = f"tensor<{rows}x{width}xbf16>", f"tensor<{rows}x{width}xi32>"
    results = f"tensor<{rows}x{K}xbf16>, tensor<{rows}x{K}xi32>"
    return f"""
    func.func @main(%logits: {logits}, %ids: {ids}) -> ({results}) {{
      %best, %best_ids = sort.topk %logits, ids = %ids {{k = {K}, stable = true}}
        : {logits}, {ids} -> {results}
      func.return %best, %best_ids : {results}
    }}"""


def merge_program(rows, chips):
    """It takes the candidates of all chips side by side, as ttnn and XLA gather them."""
    best, ids = f"tensor<{rows}x{chips * K}xbf16>", f"tensor<{rows}x{chips * K}xi32>"
    draws, tokens = f"tensor<{rows}xf32>", f"tensor<{rows}xi32>"
    return f"""
    func.func @main(%best: {best}, %best_ids: {ids}, %draws: {draws}) -> {tokens} {{
      %tokens = sort.sample %best, %draws, ids = %best_ids {{{ATTRIBUTES}}}
        : {best}, {draws}, {ids} -> {tokens}
      func.return %tokens : {tokens}
    }}"""


def hccl_merge_program(rows, chips):
    """HCCL puts one chip's whole tensor after another's, so this first gathers each row's part."""
    places = np.hstack(np.arange(chips * rows * K).reshape(chips, rows, K))
    all_best, all_ids = f"tensor<1x{places.size}xbf16>", f"tensor<1x{places.size}xi32>"
    best, ids = f"tensor<{rows}x{chips * K}xbf16>", f"tensor<{rows}x{chips * K}xi32>"
    draws, tokens = f"tensor<{rows}xf32>", f"tensor<{rows}xi32>"
    return f"""
    func.func @main(%all: {all_best}, %all_ids: {all_ids}, %draws: {draws}) -> {tokens} {{
      %places = rows.constant {places.ravel().tolist()} : {ids}
      %best = rows.gather %all, %places : {all_best}, {ids} -> {best}
      %best_ids = rows.gather %all_ids, %places : {all_ids}, {ids} -> {ids}
      %tokens = sort.sample %best, %draws, ids = %best_ids {{{ATTRIBUTES}}}
        : {best}, {draws}, {ids} -> {tokens}
      func.return %tokens : {tokens}
    }}"""


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("logits", metavar="LOGITS.npy", help="one row for each position")
    parser.add_argument("--chips", type=int, default=4, choices=range(1, 65), metavar="N")
    parser.add_argument("--target", default="a5", choices=api.TARGETS)
    parser.add_argument("-o", "--output", metavar="DIR", help="emit `candidates` and `merge` here")
    options = parser.parse_args()
    chips, target, is_ascend = options.chips, options.target, options.target in ("a2a3", "a5")

    logits = np.atleast_2d(np.load(options.logits)).astype(ml_dtypes.bfloat16)
    logits = logits.reshape(-1, logits.shape[-1])
    rows, vocabulary = logits.shape
    draws = np.random.default_rng(0).random(rows, np.float32)

    # All chips run one program, so the last shards are filled up with logits that are never drawn.
    width = max(-(-vocabulary // chips), K)
    padded = np.pad(logits, [(0, 0), (0, chips * width - vocabulary)], constant_values=-np.inf)
    ids = np.broadcast_to(np.arange(chips * width, dtype=np.int32), padded.shape)

    candidates = api.compile(candidates_program(rows, width), target)
    merge = api.compile((hccl_merge_program if is_ascend else merge_program)(rows, chips), target)
    found = map(candidates, np.hsplit(padded, chips), np.hsplit(ids, chips))
    gathered = [
        np.stack(x).reshape(1, -1) if is_ascend else np.hstack(x) for x in zip(*found, strict=True)
    ]
    (tokens,) = merge(*gathered, draws)
    unsharded = api.sample(logits, **SETTINGS, draws=draws, target=target)

    print(f"{f'{chips} chips':<10}", tokens)
    print(f"{'unsharded':<10}", unsharded)
    for name, kernel in {"candidates": candidates, "merge": merge}.items():
        print(f"{name:<10} {kernel.cost().microseconds:.1f} microseconds, modelled")
        if options.output:
            kernel.emit(options.output, name)
    return int((tokens != unsharded).any())


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, ValueError, api.SortirError) as error:
        sys.exit(str(error))
