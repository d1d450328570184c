// The 32 greatest of 64 values in each column, in order: right under Tenstorrent's emulator, and
// wrong on a device.
//
//   sortir run examples/emulator_only.mlir --emulator
//
// The emulator runs topk_merge as a full sort. On the device it is one layer of comparators, which
// leaves the right values in bitonic order. The missing topk_rebuild is marked below.
builtin.module attributes {sortir.target = "wormhole"} {
  func.func @main(%x: memref<64x32xbf16>) -> memref<32x32xbf16> {
    %best = host.alloc : memref<32x32xbf16>
    ttkernel.generic_op(%x, %best) {cores = 1} {
      %in = ttkernel.circular_buffer {data_format = "Float16_b", pages = 2}
      %out = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      ttkernel.reader @load(%x, %in)
      ttkernel.compute @select(%in, %out)
      ttkernel.writer @store(%best, %out)
    }
    func.return %best : memref<32x32xbf16>
  }

  func.func private @load(%x: memref<64x32xbf16>, %in: !ttkernel.cb) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    scf.for %tile = %c0 to %c2 step %c1 {
      ttkernel.cb_reserve_back(%in, %c1)
      %to = ttkernel.get_write_ptr(%in)
      ttkernel.noc_async_read_page(%tile, %x, %to)
      ttkernel.noc_async_read_barrier()
      ttkernel.cb_push_back(%in, %c1)
    }
    func.return
  }

  func.func private @select(%in: !ttkernel.cb, %out: !ttkernel.cb) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c4 = arith.constant 4 : index
    %c5 = arith.constant 5 : index
    %c32 = arith.constant 32 : index
    ttkernel.compute_kernel_hw_startup(%in, %out)
    ttkernel.copy_init(%in)
    ttkernel.topk_tile_init()
    ttkernel.cb_wait_front(%in, %c2)
    ttkernel.tile_regs_acquire()
    ttkernel.copy_tile(%in, %c0, %c0)
    ttkernel.copy_tile(%in, %c1, %c1)
    ttkernel.topk_local_sort(%c0, %c0, %c4)
    ttkernel.topk_merge(%c0, %c0, %c32)
    // Missing: ttkernel.topk_rebuild(%c0, %c0, %c0, %c32, %c5, %c1)
    ttkernel.tile_regs_commit()
    ttkernel.cb_pop_front(%in, %c2)
    ttkernel.cb_reserve_back(%out, %c1)
    ttkernel.tile_regs_wait()
    ttkernel.pack_tile(%c0, %out)
    ttkernel.tile_regs_release()
    ttkernel.cb_push_back(%out, %c1)
    func.return
  }

  func.func private @store(%best: memref<32x32xbf16>, %out: !ttkernel.cb) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    ttkernel.cb_wait_front(%out, %c1)
    %from = ttkernel.get_read_ptr(%out)
    ttkernel.noc_async_write_page(%c0, %best, %from)
    ttkernel.noc_async_write_barrier()
    ttkernel.cb_pop_front(%out, %c1)
    func.return
  }
}
