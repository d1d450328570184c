"""The sharded sampler on Trainium under PyTorch/XLA, with the packages of `sample.py -o .`.

NOT RUN: neither a device nor AWS's compiler has seen this.
"""

import torch_xla.core.xla_model as xm
from candidates import candidates
from merge import merge


def sample(logits, ids, draws, groups=None):
    """Every rank calls this with its own shard of `logits` and `ids`, and the same `draws`.

    `groups` lists the ranks of each tensor-parallel group, in the order of their shards.
    """
    found = candidates(logits, ids)
    best, best_ids = (xm.all_gather(x, dim=1, groups=groups, pin_layout=False) for x in found)
    return merge(best, best_ids, draws)
