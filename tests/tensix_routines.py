"""Runs one `sfpu` routine on tiles of words, in a whole launch."""

import numpy as np
from xdsl.dialects.builtin import MemRefType, ModuleOp, StringAttr, i32

from sortir import api
from sortir.dialects.parts import Part
from sortir.dialects.ttkernel import DataFormat
from sortir.lowering.host import HostBuilder
from sortir.lowering.tensix.builder.kernel import Buffer, Program

# The axes are: face row, group of 4 rows, row; face column, pair of columns, parity.
LANES_OF = np.arange(1024).reshape(2, 4, 4, 2, 8, 2).transpose(0, 3, 1, 5, 2, 4).reshape(32, 32)


def launch_of(routine, *arguments, tiles=1, target="blackhole"):
    """The text of a module that copies `tiles` tiles to DST, calls the routine, and packs them."""
    host = HostBuilder("main", [("x", MemRefType(i32, (32 * tiles, 32)))], Part(target))
    x, y = host.arguments[0], host.alloc("y", i32, (32 * tiles, 32))
    given, results = (Buffer(name, DataFormat.INT32, tiles) for name in ("given", "results"))
    program = Program(host, "one")
    with program.reader() as b, b.filling(given, tiles) as address:
        for tile in range(tiles):
            b.read_tile(x, tile, address + 4096 * tile)
    with program.compute(dst_full_sync_en=True) as b:
        b.start(given, results)
        with b.consuming(given, tiles), b.producing(results, tiles), b.visit():
            for tile in range(tiles):
                b.copy(given, tile, tile)
            b.run(routine, *arguments)
            for tile in range(tiles):
                b.pack(tile, results, tile)
    with program.writer() as b, b.draining(results, tiles) as address:
        for tile in range(tiles):
            b.write_tile(address + 4096 * tile, y, tile)
    program.launch(1)
    return str(ModuleOp([host.finish(y), *host.kernels], {"sortir.target": StringAttr(target)}))


def as_tiles(vectors):
    """The tensor whose tiles hold these vectors of words, and zeros after them."""
    vectors = np.asarray(vectors).view(np.uint32)
    padded = np.pad(vectors, ((0, -len(vectors) % 32), (0, 0))).reshape(-1, 1024)
    return padded[:, np.argsort(LANES_OF.ravel())].reshape(-1, 32).view(np.int32)


def run_routine(routine, vectors, *arguments, target="blackhole"):
    """The vectors of DST after the routine, as `uint32`."""
    x = as_tiles(vectors)
    (y,) = api.compile(launch_of(routine, *arguments, tiles=len(x) // 32, target=target))(x)
    return y.view(np.uint32).reshape(-1, 1024)[:, LANES_OF].reshape(-1, 32)
