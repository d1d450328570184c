// RUN: sortir-opt %s --split-input-file -p 'convert-sort-to-nisa{target=trn2}' | filecheck %s

// Each core selects from 8 chunks; they meet in shared HBM; one call ranks the candidates.
// CHECK-LABEL: @snake
// CHECK:       nisa.launch @topk[2] ins(%x : memref<1x131072xbf16>)
// CHECK:       %candidates = nisa.ndarray : memref<1x512xbf16>
// CHECK:       nisa.ap %x[{{.*}}] {{\[\[}}512, 128], [1, 512]]
// CHECK:       nisa.topk {{.*}} {n = 8192 : i64}
// CHECK:       nisa.core_barrier %candidates
// CHECK-NEXT:  nisa.core_barrier %candidate_indices
// CHECK:       nisa.topk {{.*}} {n = 512 : i64, sorted = true}
// CHECK:       host.phase "look up indices"
// CHECK:       nisa.dma_copy %found, {{.*}}, %offsets
func.func @snake(%x: tensor<1x131072xbf16>) -> tensor<1x32xi32> {
  %v, %i = sort.topk %x {k = 32, nnan = true, plan = {strategy = "snake", team = 2, chunks = 16, then = "snake"}} : tensor<1x131072xbf16> -> tensor<1x32xbf16>, tensor<1x32xi32>
  func.return %i : tensor<1x32xi32>
}

// -----

// Two DMAs bring four ragged rows to each group, and one staging copy and remap serve the four calls.
// CHECK-LABEL: @batched
// CHECK-COUNT-2: nisa.dma_copy
// CHECK-NOT:   nisa.dma_copy
// CHECK:       scf.for %call
// CHECK:       nisa.topk {{.*}} {n = 1000 : i64}
// CHECK-NEXT:  }
// CHECK:       nisa.dma_copy %where
// CHECK:       nisa.dma_copy
// CHECK-NOT:   nisa.dma_copy
// CHECK:       func.return
func.func @batched(%x: tensor<32x1000xbf16>) -> tensor<32x64xi32> {
  %v, %i = sort.topk %x {k = 64, nnan = true, sorted = false, plan = {strategy = "snake", cores = 1, batch = 4}} : tensor<32x1000xbf16> -> tensor<32x64xbf16>, tensor<32x64xi32>
  func.return %i : tensor<32x64xi32>
}

// -----

// The epilogue works on the tile that max8 wrote.
// CHECK-LABEL: @router
// CHECK-NOT:   hbm
// CHECK:       nisa.max8
// CHECK:       nisa.nc_find_index8
// CHECK-NOT:   hbm
// CHECK:       nisa.activation {{.*}} exp
// CHECK:       nisa.reciprocal
func.func @router(%x: tensor<64x128xbf16>) -> tensor<64x8xf32> {
  %w, %e = sort.route %x {k = 8, nnan = true} : tensor<64x128xbf16> -> tensor<64x8xf32>, tensor<64x8xi32>
  func.return %w : tensor<64x8xf32>
}

// -----

// With positions packed into the keys, a stage is a maximum and a minimum.
// CHECK-LABEL: @packed
// CHECK:       scf.for %stage
// CHECK-NOT:   nisa.tensor_copy_predicated
// CHECK:       nisa.tensor_tensor %larger, {{.*}} maximum
// CHECK-NEXT:  nisa.tensor_tensor {{.*}} minimum
func.func @packed(%x: tensor<256x2048xbf16>) -> tensor<256x2048xi32> {
  %v, %i = sort.sort %x {stable = true, plan = {strategy = "bitonic"}} : tensor<256x2048xbf16> -> tensor<256x2048xbf16>, tensor<256x2048xi32>
  func.return %i : tensor<256x2048xi32>
}

// -----

// A dispatch is one counting sort.
// CHECK-LABEL: @grouped
// CHECK:       nisa.launch @counting_sort
// CHECK-NOT:   nisa.launch
// CHECK:       nisa.nc_matmul
func.func @grouped(%e: tensor<64x8xi32>) -> tensor<512xi32> {
  %o, %i, %c = sort.dispatch %e {experts = 16} : tensor<64x8xi32> -> tensor<512xi32>, tensor<512xi32>, tensor<16xi32>
  func.return %o : tensor<512xi32>
}
