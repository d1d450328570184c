"""The sharded sampler on a mesh of Tenstorrent chips, with the packages of `sample.py -o .`.

NOT RUN on a card.
"""

import ttnn
from candidates import candidates
from merge import merge


def sample(logits, ids, draws):
    """`logits` and `ids` are sharded along their last axis, and every chip has the same `draws`.

    Every chip gets the same tokens. The mesh must have been opened after `ttnn.set_fabric_config`.
    """
    best, best_ids = candidates(logits, ids)
    return merge(ttnn.all_gather(best, dim=-1), ttnn.all_gather(best_ids, dim=-1), draws)
