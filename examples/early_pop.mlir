// Copies four tiles. The writer pops each page while its NoC write may still be reading it.
//
//   sortir audit examples/early_pop.mlir
builtin.module attributes {sortir.target = "wormhole"} {
  func.func @main(%x: memref<32x128xbf16>) -> memref<32x128xbf16> {
    %y = host.alloc : memref<32x128xbf16>
    ttkernel.generic_op(%x, %y) {cores = 1} {
      %tiles = ttkernel.circular_buffer {data_format = "Float16_b", pages = 2}
      ttkernel.reader @load(%x, %tiles)
      ttkernel.writer @store(%y, %tiles)
    }
    func.return %y : memref<32x128xbf16>
  }

  func.func private @load(%x: memref<32x128xbf16>, %tiles: !ttkernel.cb) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    scf.for %tile = %c0 to %c4 step %c1 {
      ttkernel.cb_reserve_back(%tiles, %c1)
      %to = ttkernel.get_write_ptr(%tiles)
      ttkernel.noc_async_read_page(%tile, %x, %to)
      ttkernel.noc_async_read_barrier()
      ttkernel.cb_push_back(%tiles, %c1)
    }
    func.return
  }

  func.func private @store(%y: memref<32x128xbf16>, %tiles: !ttkernel.cb) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    scf.for %tile = %c0 to %c4 step %c1 {
      ttkernel.cb_wait_front(%tiles, %c1)
      %from = ttkernel.get_read_ptr(%tiles)
      ttkernel.noc_async_write_page(%tile, %y, %from)
      ttkernel.cb_pop_front(%tiles, %c1)
      ttkernel.noc_async_write_barrier()
    }
    func.return
  }
}
