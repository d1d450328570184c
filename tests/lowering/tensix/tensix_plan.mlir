// RUN: sortir-opt %s --split-input-file --verify-diagnostics -p 'tensix-plan{target=wormhole}' | filecheck %s

// One long row lies across all lanes, and is split over cores.
// CHECK: plan = {strategy = "tournament", band = 2, split = {{[2-6][0-9]}}, lanes = 4}
func.func @main(%x: tensor<1x50257xbf16>) -> (tensor<1x50xbf16>, tensor<1x50xi32>) {
  %v, %i = sort.topk %x {k = 50, nnan = true} : tensor<1x50257xbf16> -> tensor<1x50xbf16>, tensor<1x50xi32>
  func.return %v, %i : tensor<1x50xbf16>, tensor<1x50xi32>
}

// -----

// What a plan says is kept.
// CHECK: plan = {strategy = "exchange", split = 4, fold = 1, index_bits = 16, ttsim = 1}
func.func @main(%x: tensor<32x2048xbf16>) -> tensor<32x2048xi32> {
  %v, %i = sort.sort %x {stable = true, plan = {strategy = "exchange", split = 4}} : tensor<32x2048xbf16> -> tensor<32x2048xbf16>, tensor<32x2048xi32>
  func.return %i : tensor<32x2048xi32>
}

// -----

// CHECK: cannot be built for wormhole: stream cannot hold a run of k records in L1
func.func @main(%x: tensor<32x9000xf32>) -> tensor<32x9000xi32> {
  %v, %i = sort.sort %x {plan = {strategy = "stream"}} : tensor<32x9000xf32> -> tensor<32x9000xf32>, tensor<32x9000xi32>
  func.return %i : tensor<32x9000xi32>
}

// -----

// CHECK: exchange needs rows of over 64 elements that fit in the L1 of all cores
func.func @main(%x: tensor<32x64xf32>) -> tensor<32x64xi32> {
  %v, %i = sort.sort %x {plan = {strategy = "exchange"}} : tensor<32x64xf32> -> tensor<32x64xf32>, tensor<32x64xi32>
  func.return %i : tensor<32x64xi32>
}

// -----

// CHECK: staged needs a k of over 32 and rows of over 64 elements
func.func @main(%x: tensor<32x999xf32>) -> tensor<32x8xi32> {
  %v, %i = sort.topk %x {k = 8, plan = {strategy = "staged"}} : tensor<32x999xf32> -> tensor<32x8xf32>, tensor<32x8xi32>
  func.return %i : tensor<32x8xi32>
}

// -----

// CHECK: tournament cannot hold runs of k records in DST
func.func @main(%x: tensor<32x999xbf16>) -> tensor<32x200xi32> {
  %v, %i = sort.topk %x {k = 200, plan = {strategy = "tournament"}} : tensor<32x999xbf16> -> tensor<32x200xbf16>, tensor<32x200xi32>
  func.return %i : tensor<32x200xi32>
}

// -----

// CHECK: bitonic needs k records to fit in one DST, or a row in the DST of all cores
func.func @main(%x: tensor<1x300000xbf16>) -> tensor<1x300000xi32> {
  %v, %i = sort.sort %x {plan = {strategy = "bitonic"}} : tensor<1x300000xbf16> -> tensor<1x300000xbf16>, tensor<1x300000xi32>
  func.return %i : tensor<1x300000xi32>
}

// -----

// CHECK: groups needs rows of 64 k to 2,097,120 elements, and a k that fits in DST
func.func @main(%x: tensor<32x400xbf16>) -> tensor<32x8xi32> {
  %v, %i = sort.topk %x {k = 8, plan = {strategy = "groups"}} : tensor<32x400xbf16> -> tensor<32x8xbf16>, tensor<32x8xi32>
  func.return %i : tensor<32x8xi32>
}

// -----

// CHECK: cannot be built for wormhole: it has no f16
func.func @main(%x: tensor<32x64xf16>) -> tensor<32xi32> {
  %i = sort.argmax %x : tensor<32x64xf16> -> tensor<32xi32>
  func.return %i : tensor<32xi32>
}
