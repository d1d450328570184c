"""The shadow memory against a list of accesses for each byte."""

import numpy as np

from sortir.analysis.shadow import Shadow
from sortir.interp.memory import Memory, Region


def test_it_finds_the_accesses_that_each_byte_has_seen():
    rng, memory, shadow = np.random.default_rng(0), Memory("tile", 600), Shadow()
    writes, reads = {}, {byte: {} for byte in range(memory.size)}
    regions = [Region(memory, n, 1 + n % 2, ((2 + n % 3, 140),)) for n in range(8)]
    for access in range(300):
        region, lane = regions[rng.integers(len(regions))], int(rng.integers(3))
        places = region.select(np.arange(memory.size)).ravel().tolist()
        written = {writes[byte] for byte in places if byte in writes}
        if rng.random() < 0.8:
            assert set(shadow.read(region, lane, access)) == written
            for byte in places:
                reads[byte][lane] = access
        else:
            read = {(x, "read") for byte in places for x in reads[byte].values()}
            assert set(shadow.write(region, access)) == read | {(x, "write") for x in written}
            writes |= dict.fromkeys(places, access)
            reads |= {byte: {} for byte in places}
