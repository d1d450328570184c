"""Serve a mixed batch of requests from a model's logits, with one kernel on each target.

    python examples/sample_tokens.py LOGITS.npy [TARGET]...

LOGITS.npy holds f32 logits, one row for each request: GPT-2's, say, of 50,257 columns.
"""

import sys
from pathlib import Path

import numpy as np

from sortir import api

# The rows take these settings in turn: k, p, temperature and min-p.
REQUESTS = [(64, 1.0, 0.0, 0.0), (50, 0.9, 0.7, 0.0), (20, 1.0, 1.0, 0.0), (64, 0.95, 1.3, 0.05)]

if len(sys.argv) < 2:
    sys.exit(__doc__)
logits = np.load(sys.argv[1])
rows, width = logits.shape
template = Path(__file__).with_name("mixed_batch.mlir").read_text()
program = template.replace("<8x", f"<{rows}x").replace("x50257x", f"x{width}x")
k, *others = np.resize(np.float32(REQUESTS), (rows, 4)).T
draws = np.random.default_rng(0).random(rows, np.float32)
for target in sys.argv[2:] or api.TARGETS:
    kernel = api.compile(program, target)
    tokens, logprobs = kernel(logits, draws, k.astype(np.int32), *others)
    pairs = (f"{token} ({logprob:.3f})" for token, logprob in zip(tokens, logprobs, strict=True))
    print(f"{target:<10}", *pairs, f" {kernel.cost().microseconds:.0f} µs modelled")
