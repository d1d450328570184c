"""Sample next tokens from a model's logits on every target, with the same draws.

    python examples/sample_tokens.py LOGITS.npy

LOGITS.npy holds f32 logits, one row for each position: GPT-2's, say, of 50,257 columns.
"""

import sys

import numpy as np

from sortir import api

if len(sys.argv) != 2:
    sys.exit(__doc__)
logits = np.load(sys.argv[1])
print(f"{'greedy':<10}", api.argmax(logits))
for target in api.TARGETS:
    print(f"{target:<10}", api.sample(logits, k=50, p=0.9, temperature=0.7, seed=0, target=target))
