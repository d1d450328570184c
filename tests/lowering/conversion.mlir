// RUN: sortir-opt %s --split-input-file --verify-diagnostics -p 'convert-rows-to-nisa{target=trn2}' | filecheck %s

// CHECK: sortir.format = 2
// CHECK: sortir.plans = ["argmax 4x8xf32 nnan: {{.*}}"]
// CHECK: %table = host.constant [0.5, -inf] : memref<2xf32>
// CHECK: host.assume_nnan %x
// CHECK: host.source
func.func @main(%x: tensor<4x8xf32>) -> (tensor<2xf32>, tensor<4xi32>) {
  %table = rows.constant [0.5, -inf] : tensor<2xf32>
  %i = rows.argmax %x {nnan = true} : tensor<4x8xf32> -> tensor<4xi32>
  func.return %table, %i : tensor<2xf32>, tensor<4xi32>
}

// -----

// CHECK: error: 'func.func' has an argument of tensor<4xi1>, which trn2 cannot hold
func.func @main(%x: tensor<4xi1>) {
  func.return
}

// -----

// CHECK: error: 'func.func' gives tensor<4xi1>, which trn2 cannot hold
func.func @main() -> tensor<4xi1> {
  %y = rows.map () : tensor<4xi1> {
    %true = arith.constant true
    rows.yield %true : i1
  }
  func.return %y : tensor<4xi1>
}

// -----

func.func @main(%x: tensor<4x8xf32>) -> tensor<4xi32> {
  // CHECK: error: 'sort.argmax' must be in the rows dialect; run convert-sort-to-rows
  %i = sort.argmax %x : tensor<4x8xf32> -> tensor<4xi32>
  func.return %i : tensor<4xi32>
}

// -----

func.func @main(%x: tensor<4x8xi32>) -> tensor<4xi32> {
  // CHECK: error: 'rows.argmax' must rank whole rows of floats; run rows-expand-selections
  %i = rows.argmax %x : tensor<4x8xi32> -> tensor<4xi32>
  func.return %i : tensor<4xi32>
}

// -----

func.func @main(%x: tensor<4x8x2xf32>) -> tensor<4x2xi32> {
  // CHECK: error: 'rows.argmax' cannot be built for trn2: it selects along the last axis only
  %i = rows.argmax %x : tensor<4x8x2xf32> -> tensor<4x2xi32>
  func.return %i : tensor<4x2xi32>
}

// -----

func.func @main(%x: tensor<4x8xf32>) -> tensor<4xf32> {
  // CHECK: error: 'rows.reduce' must be in a rows.fused; run rows-fuse
  %y = rows.reduce %x : tensor<4x8xf32> -> tensor<4xf32>
  func.return %y : tensor<4xf32>
}

// -----

func.func @main(%x: tensor<4x8xf32>) -> tensor<4xf32> {
  %y = rows.fused (%a = %x) : tensor<4x8xf32> -> tensor<4xf32> {
    // CHECK: error: 'rows.reduce' is not in the core that targets build; run rows-expand-scalars
    %top = rows.reduce %a {kind = "max"} : tensor<4x8xf32> -> tensor<4xf32>
    rows.yield %top : tensor<4xf32>
  }
  func.return %y : tensor<4xf32>
}
