"""The lowering of `rows.fused`: every lane of the vector unit works along a row of its own.

`regions` is the way in. `graph` turns a region into scalar nodes, and `launches` cuts those into
kernels. `schedule` orders a kernel's nodes into sweeps along the rows, `sweeps` and `arithmetic`
write their vector code, and `kernel` puts the reader, the compute kernel and the writer around it.
`picking` has the code of gathers, and of the `insertion` strategy, whose selection is a sweep too.
"""
