// RUN: sortir-opt %s --split-input-file -p 'convert-sort-to-ttkernel{target=wormhole}' | filecheck %s

// Our own routines keep the best run in DST, which is not released between tiles.
// CHECK:      ttkernel.generic_op({{.*}}) {cores = 1}
// CHECK:      func.func private @tournament_compute
// CHECK:      ttkernel.tile_regs_acquire
// CHECK:      sfpu.call @clear_run
// CHECK:      scf.for %chunk
// CHECK-NOT:  ttkernel.tile_regs_
// CHECK:      ttkernel.transpose_tile
// CHECK-NOT:  ttkernel.tile_regs_
// CHECK:      sfpu.call @take_unit
// CHECK-NOT:  ttkernel.tile_regs_
// CHECK:      sfpu.call @decode
// CHECK:      ttkernel.tile_regs_commit
func.func @main(%x: tensor<32x256xbf16>) -> (tensor<32x8xbf16>, tensor<32x8xi32>) {
  %v, %i = sort.topk %x {k = 8, plan = {strategy = "tournament", band = 32, split = 1, lanes = 1}} : tensor<32x256xbf16> -> tensor<32x8xbf16>, tensor<32x8xi32>
  func.return %v, %i : tensor<32x8xbf16>, tensor<32x8xi32>
}

// -----

// With the stock calls, for k = 8 the sort stops after phase 2, and merges and rebuilds do the rest.
// CHECK:      ttkernel.generic_op({{.*}}) {cores = 4}
// CHECK:      func.func private @stream_compute
// CHECK:      scf.for %chunk
// CHECK:      ttkernel.topk_local_sort(%c0, %c0, %c2)
// CHECK-NEXT: ttkernel.topk_merge(%c0, %c0, %c8)
// CHECK-NEXT: ttkernel.topk_rebuild(%c0, %c0, %c0, %c8, %c3, %c0)
// CHECK-NOT:  ttkernel.topk_local_sort
// A run has landed before its receiver hears of it.
// CHECK:      func.func private @stream_writer
// CHECK:      ttkernel.noc_semaphore_wait
// CHECK:      ttkernel.noc_async_write(
// CHECK-NEXT: ttkernel.noc_async_write_barrier()
// CHECK:      ttkernel.noc_semaphore_inc
func.func @main(%x: tensor<32x512xbf16>) -> (tensor<32x8xbf16>, tensor<32x8xi32>) {
  %v, %i = sort.topk %x {k = 8, nnan = true, plan = {strategy = "stream", split = 4, index_bits = 18}} : tensor<32x512xbf16> -> tensor<32x8xbf16>, tensor<32x8xi32>
  func.return %v, %i : tensor<32x8xbf16>, tensor<32x8xi32>
}

// -----

// The passes of one kind share their kernels.
// CHECK:     ttkernel.compute @start_compute
// CHECK:     ttkernel.compute @stride_compute
// CHECK:     ttkernel.compute @sort_compute
// CHECK:     ttkernel.compute @halve_compute
// CHECK:     ttkernel.compute @stride_compute
// CHECK:     ttkernel.compute @finish_compute
// CHECK:     func.func private @stride_compute
// CHECK-NOT: func.func private @stride_compute
func.func @main(%x: tensor<32x256xbf16>) -> (tensor<32x128xbf16>, tensor<32x128xi32>) {
  %v, %i = sort.topk %x {k = 128, plan = {strategy = "staged", block = 2}} : tensor<32x256xbf16> -> tensor<32x128xbf16>, tensor<32x128xi32>
  func.return %v, %i : tensor<32x128xbf16>, tensor<32x128xi32>
}
