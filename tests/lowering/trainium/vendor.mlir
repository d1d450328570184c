// RUN: sortir-opt %s --split-input-file -p 'lower-to-gpsimd{target=trn2 strategy=vendor}' | filecheck %s

// CHECK-LABEL: @two_phases
// CHECK-SAME:  gpsimd_topk cores=2"
// CHECK:       %blocked_values = nisa.ndarray : memref<16x32xbf16, #nisa.private_hbm>
// CHECK:       scf.for %row = %c0 to %c16 step %c8
// CHECK:         nisa.dma_copy %snake
// CHECK:         nisa.topk {{.*}} {n = 16384 : i64}
// CHECK:       scf.for %taken = %c0 to %c16 step %c8
// CHECK:         nisa.max8
// CHECK:         nisa.nc_match_replace8
// CHECK:         nisa.nc_n_gather
// CHECK:       scf.for %stage = %c0 to %c5
// CHECK:         nisa.tensor_tensor %stays, {{.*}} greater_equal
// CHECK:       nisa.tensor_scalar %partition, %positions, bitwise_and %c15
// CHECK:       nisa.tensor_scalar %column, %positions, right_shift %c4
func.func @two_phases(%x: tensor<32x16384xbf16>) -> tensor<32x32xi32> {
  %v, %i = sort.topk %x {k = 32, nnan = true} : tensor<32x16384xbf16> -> tensor<32x32xbf16>, tensor<32x32xi32>
  func.return %i : tensor<32x32xi32>
}

// -----

// CHECK-LABEL: @unsorted
// CHECK:       nisa.topk
// CHECK-NOT:   nisa.max8
// CHECK:       %kept_values = nisa.ndarray
// CHECK-NOT:   nisa.max8
// CHECK:       func.return
func.func @unsorted(%x: tensor<32x16384xbf16>) -> tensor<32x50xi32> {
  %v, %i = sort.topk %x {k = 50, nnan = true, sorted = false} : tensor<32x16384xbf16> -> tensor<32x50xbf16>, tensor<32x50xi32>
  func.return %i : tensor<32x50xi32>
}

// -----

// CHECK-LABEL: @chunked
// CHECK-SAME:  chunked_topk chunks=8"
// CHECK:       nisa.launch @topk[2]
// CHECK:       nisa.ap %x[0] {{\[\[}}1571, 128], [1, 1571]]
// CHECK:       nisa.topk {{.*}} {n = 25136 : i64}
// CHECK:       nisa.topk {{.*}} {n = 2048 : i64, sorted = true}
// CHECK:       nisa.nc_matmul
func.func @chunked(%x: tensor<1x201088xbf16>) -> tensor<1x256xi32> {
  %v, %i = sort.topk %x {k = 256, nnan = true} : tensor<1x201088xbf16> -> tensor<1x256xbf16>, tensor<1x256xi32>
  func.return %i : tensor<1x256xi32>
}

// -----

// CHECK-LABEL: @scanning
// CHECK-SAME:  scanning cores=2"
// CHECK:       %tile = nisa.ndarray : memref<128x256xbf16, #nisa.sbuf>
// CHECK:       scf.for %taken = %c0 to %c24 step %c8
// CHECK:         nisa.max8
// CHECK:         nisa.nc_match_replace8
// CHECK:       nisa.max8
// CHECK:       nisa.nc_find_index8
func.func @scanning(%x: tensor<2048x256xbf16>) -> tensor<2048x32xi32> {
  %v, %i = sort.topk %x {k = 32, nnan = true} : tensor<2048x256xbf16> -> tensor<2048x32xbf16>, tensor<2048x32xi32>
  func.return %i : tensor<2048x32xi32>
}
