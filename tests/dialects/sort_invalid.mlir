// RUN: DIAGNOSTICS

// CHECK: {{[0-9]+}}:3: error: 'sort.argmax' (C1) takes and gives tensors, not f32
func.func @f(%x: f32) {
  %i = sort.argmax %x : f32 -> tensor<i32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.argmax' (C1) takes f32, bf16 or f16, not i32; integer keys are not supported
func.func @f(%x: tensor<9xi32>) {
  %i = sort.argmax %x : tensor<9xi32> -> tensor<i32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.argmax' (C1) dynamic shapes are not supported
func.func @f(%x: tensor<?xf32>) {
  %i = sort.argmax %x : tensor<?xf32> -> tensor<i32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.argmax' (C1) takes no empty axis
func.func @f(%x: tensor<2x0xf32>) {
  %i = sort.argmax %x : tensor<2x0xf32> -> tensor<i32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.argmax' (C2) needs an input of rank 1 or more
func.func @f(%x: tensor<f32>) {
  %i = sort.argmax %x : tensor<f32> -> tensor<i32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.argmax' (C2) dim must be in [-1, 0], not 1
func.func @f(%x: tensor<9xf32>) {
  %i = sort.argmax %x {dim = 1} : tensor<9xf32> -> tensor<i32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.argmax' (C3) takes a width of at most 2^24, not 16777217
func.func @f(%x: tensor<16777217xf32>) {
  %i = sort.argmax %x : tensor<16777217xf32> -> tensor<i32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.argmax' (C3) takes at most 2^28 elements, not 285212672
func.func @f(%x: tensor<17x16777216xf32>) {
  %i = sort.argmax %x : tensor<17x16777216xf32> -> tensor<i32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.topk' (C4) gives tensor<3xf32>, tensor<3xi32>, not tensor<2xf32>, tensor<2xi32>
func.func @f(%x: tensor<9xf32>) {
  %v, %i = sort.topk %x {k = 3} : tensor<9xf32> -> tensor<2xf32>, tensor<2xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.topk' (C5) k must be in [1, 9], the width, not 10
func.func @f(%x: tensor<9xf32>) {
  %v, %i = sort.topk %x {k = 10} : tensor<9xf32> -> tensor<2xf32>, tensor<2xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.topk' (C5) k must be in [1, 9], the width, not 0
func.func @f(%x: tensor<9xf32>) {
  %v, %i = sort.topk %x {k = 0} : tensor<9xf32> -> tensor<2xf32>, tensor<2xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.topk' needs the attribute 'k'
func.func @f(%x: tensor<9xf32>) {
  %v, %i = sort.topk %x  : tensor<9xf32> -> tensor<2xf32>, tensor<2xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.topk' 'k' must be an integer
func.func @f(%x: tensor<9xf32>) {
  %v, %i = sort.topk %x {k = 2.0} : tensor<9xf32> -> tensor<2xf32>, tensor<2xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.topk' 'stable' must be true or false
func.func @f(%x: tensor<9xf32>) {
  %v, %i = sort.topk %x {k = 2, stable = 1} : tensor<9xf32> -> tensor<2xf32>, tensor<2xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.topk' has no attribute 'stabel'; did you mean 'stable'?
func.func @f(%x: tensor<9xf32>) {
  %v, %i = sort.topk %x {k = 2, stabel = true} : tensor<9xf32> -> tensor<2xf32>, tensor<2xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.route' (C6) scoring must be "softmax" or "sigmoid", not "relu"
func.func @f(%x: tensor<9xf32>) {
  %v, %i = sort.route %x {k = 2, scoring = "relu"} : tensor<9xf32> -> tensor<2xf32>, tensor<2xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.expert_weight' (C7) takes f32 weights and i32 indices of one shape
func.func @f(%w: tensor<9xf32>, %e: tensor<8xi32>) {
  %r = sort.expert_weight %w, %e {expert = 0} : tensor<9xf32>, tensor<8xi32> -> tensor<f32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.expert_weight' (C8) expert must be in [0, 2^24), not -1
func.func @f(%w: tensor<9xf32>, %e: tensor<9xi32>) {
  %r = sort.expert_weight %w, %e {expert = -1} : tensor<9xf32>, tensor<9xi32> -> tensor<f32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.sample' (C5) k must be in [1, 9]
func.func @f(%x: tensor<9xf32>, %u: tensor<f32>) {
  %t = sort.sample %x, %u {k = 10} : tensor<9xf32>, tensor<f32> -> tensor<i32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.sample' (C9) p must be in (0, 1], not 0.0
func.func @f(%x: tensor<9xf32>, %u: tensor<f32>) {
  %t = sort.sample %x, %u {k = 2, p = 0.0} : tensor<9xf32>, tensor<f32> -> tensor<i32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.sample' (C9) p must be in (0, 1], not 1.5
func.func @f(%x: tensor<9xf32>, %u: tensor<f32>) {
  %t = sort.sample %x, %u {k = 2, p = 1.5} : tensor<9xf32>, tensor<f32> -> tensor<i32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.sample' (C10) temperature must be positive and finite, not 0.0
func.func @f(%x: tensor<9xf32>, %u: tensor<f32>) {
  %t = sort.sample %x, %u {k = 2, temperature = 0.0} : tensor<9xf32>, tensor<f32> -> tensor<i32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.sample' (C11) draws must be tensor<f32>, not tensor<9xf32>
func.func @f(%x: tensor<9xf32>, %u: tensor<9xf32>) {
  %t = sort.sample %x, %u {k = 2} : tensor<9xf32>, tensor<9xf32> -> tensor<i32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.reshape' (C12) cannot give
func.func @f(%x: tensor<9xf32>) {
  %r = sort.reshape %x : tensor<9xf32> -> tensor<2x4xf32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.transpose' (C13) takes rank 3
func.func @f(%x: tensor<9xf32>) {
  %r = sort.transpose %x : tensor<9xf32> -> tensor<9xf32>
  func.return
}
