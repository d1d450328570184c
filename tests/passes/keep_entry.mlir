// RUN: sortir-opt %s --split-input-file --verify-diagnostics -p keep-entry,record-source | filecheck %s

// CHECK-NOT: @unused
func.func @unused(%x: tensor<9xf32>) -> tensor<i32> {
  %i = sort.argmin %x : tensor<9xf32> -> tensor<i32>
  func.return %i : tensor<i32>
}

// CHECK: @main
// CHECK: host.source "{'arguments':[0],'ops':[{'op':'argmax','operands':[0],'results':[1],
func.func @main(%x: tensor<9xf32>) -> tensor<i32> {
  %i = sort.argmax %x : tensor<9xf32> -> tensor<i32>
  func.return %i : tensor<i32>
}

// -----

func.func private @same(%x: tensor<9xf32>) -> tensor<9xf32>

func.func @main(%x: tensor<9xf32>) -> tensor<9xf32> {
  // CHECK: error: 'func.call' cannot be lowered: write the callee's ops in its place
  %y = func.call @same(%x) : (tensor<9xf32>) -> tensor<9xf32>
  func.return %y : tensor<9xf32>
}

// -----

func.func @main(%x: tensor<9xf32>) -> tensor<9xf32> {
  // CHECK: error: 'arith.addf' cannot be lowered: only ops of sort and rows run on a device
  %y = arith.addf %x, %x : tensor<9xf32>
  func.return %y : tensor<9xf32>
}
