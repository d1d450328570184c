// RUN: sortir-opt %s --split-input-file -p 'trainium-plan{target=trn3}' | filecheck %s

// One long row is split over idle groups.
// CHECK: sortir.target = "trn3"
// CHECK: plan = {strategy = "snake", cores = 1, team = 1, chunks = 4, batch = 1, scatter = 0, then = "count"}
func.func @main(%x: tensor<1x50257xbf16>) -> tensor<1x50xi32> {
  %v, %i = sort.topk %x {k = 50, nnan = true} : tensor<1x50257xbf16> -> tensor<1x50xbf16>, tensor<1x50xi32>
  func.return %i : tensor<1x50xi32>
}

// -----

// A longer one is split over both cores.
// CHECK: plan = {strategy = "reduce", cores = 2, team = 2, chunks = {{[0-9]+}}, batch = 1, retry = 1, then = "reduce{{.*}}"}
func.func @main(%x: tensor<1x4000000xf32>) -> tensor<1xi32> {
  %i = sort.argmax %x : tensor<1x4000000xf32> -> tensor<1xi32>
  func.return %i : tensor<1xi32>
}

// -----

// What the user's plan says is kept.
// CHECK: plan = {strategy = "bitonic", cores = 1, team = 1, chunks = 1, block = {{[0-9]+}}}
func.func @main(%x: tensor<8x64xf32>) -> tensor<8x64xi32> {
  %v, %i = sort.sort %x {plan = {strategy = "bitonic", cores = 1}} : tensor<8x64xf32> -> tensor<8x64xf32>, tensor<8x64xi32>
  func.return %i : tensor<8x64xi32>
}
