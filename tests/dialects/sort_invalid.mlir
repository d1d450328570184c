// RUN: DIAGNOSTICS

// CHECK: {{[0-9]+}}:3: error: 'sort.argmax' (C1) takes and gives tensors, not f32
func.func @f(%x: f32) {
  %i = sort.argmax %x : f32 -> tensor<i32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.argmax' (C1) takes f32, bf16, f16 or i32, not i64
func.func @f(%x: tensor<9xi64>) {
  %i = sort.argmax %x : tensor<9xi64> -> tensor<i32>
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

// CHECK: {{[0-9]+}}:3: error: 'sort.sample' (C10) temperature must be finite and not negative, not -1.0
func.func @f(%x: tensor<9xf32>, %u: tensor<f32>) {
  %t = sort.sample %x, %u {k = 2, temperature = -1.0} : tensor<9xf32>, tensor<f32> -> tensor<i32>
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

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.route' (C1) takes f32, bf16 or f16, not i32
func.func @f(%x: tensor<2x8xi32>) {
  %w, %e = sort.route %x {k = 2} : tensor<2x8xi32> -> tensor<2x2xf32>, tensor<2x2xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.topk' (C14) 'lengths' must be tensor<2xi32>, not tensor<2xf32>
func.func @f(%x: tensor<2x8xf32>, %u: tensor<2xf32>) {
  %v, %i = sort.topk %x, lengths = %u {k = 2} : tensor<2x8xf32>, tensor<2xf32> -> tensor<2x2xf32>, tensor<2x2xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.topk' (C14) 'lengths' needs the last axis
func.func @f(%x: tensor<2x8xf32>, %n: tensor<2xi32>) {
  %v, %i = sort.topk %x, lengths = %n {k = 2, dim = 0} : tensor<2x8xf32>, tensor<2xi32> -> tensor<2x2xf32>, tensor<2x2xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.topk' takes the named operands ['lengths', 'ids'], in that order, not ['length']
func.func @f(%x: tensor<2x8xf32>, %u: tensor<2xf32>) {
  %v, %i = sort.topk %x, length = %u {k = 2} : tensor<2x8xf32>, tensor<2xf32> -> tensor<2x2xf32>, tensor<2x2xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.topk' takes 1 operand without a name, not 2
func.func @f(%x: tensor<2x8xf32>, %u: tensor<2xf32>) {
  %v, %i = sort.topk %x, %u {k = 2} : tensor<2x8xf32>, tensor<2xf32> -> tensor<2x2xf32>, tensor<2x2xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.argmax' (C15) key_bits goes with i32 keys, not f32
func.func @f(%x: tensor<2x8xf32>) {
  %i = sort.argmax %x {key_bits = 8} : tensor<2x8xf32> -> tensor<2xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.argmax' (C15) key_bits must be in [1, 31], not 32
func.func @f(%x: tensor<8xi32>) {
  %i = sort.argmax %x {key_bits = 32} : tensor<8xi32> -> tensor<i32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.route' (C16) groups must divide the 8 experts, and 3 does not
func.func @f(%x: tensor<2x8xf32>) {
  %w, %e = sort.route %x {k = 2, groups = 3} : tensor<2x8xf32> -> tensor<2x2xf32>, tensor<2x2xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.route' (C16) kept_groups must be in [1, 2], not 3
func.func @f(%x: tensor<2x8xf32>) {
  %w, %e = sort.route %x {k = 2, groups = 2, kept_groups = 3} : tensor<2x8xf32> -> tensor<2x2xf32>, tensor<2x2xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.route' (C16) the kept groups hold 1 experts, fewer than k = 2
func.func @f(%x: tensor<2x8xf32>) {
  %w, %e = sort.route %x {k = 2, groups = 8, kept_groups = 1} : tensor<2x8xf32> -> tensor<2x2xf32>, tensor<2x2xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.route' (C17) scale must be finite
func.func @f(%x: tensor<2x8xf32>) {
  %w, %e = sort.route %x {k = 2, scale = 1.0e39} : tensor<2x8xf32> -> tensor<2x2xf32>, tensor<2x2xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.sample' (C5) row_k needs the attribute 'k'
func.func @f(%x: tensor<2x8xf32>, %u: tensor<2xf32>, %k: tensor<2xi32>) {
  %t = sort.sample %x, %u, row_k = %k : tensor<2x8xf32>, tensor<2xf32>, tensor<2xi32> -> tensor<2xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.sample' (C9) min_p must be in [0, 1], not 2.0
func.func @f(%x: tensor<2x8xf32>, %u: tensor<2xf32>) {
  %t = sort.sample %x, %u {min_p = 2.0} : tensor<2x8xf32>, tensor<2xf32> -> tensor<2xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.dispatch' (C18) takes i32 expert ids, not f32
func.func @f(%x: tensor<2x8xf32>) {
  %o, %i, %c = sort.dispatch %x {experts = 4} : tensor<2x8xf32> -> tensor<16xi32>, tensor<16xi32>, tensor<4xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.dispatch' (C18) takes at most 2^24 ids
func.func @f(%x: tensor<2x16777216xi32>) {
  %o, %i, %c = sort.dispatch %x {experts = 1} : tensor<2x16777216xi32> -> tensor<8xi32>, tensor<8xi32>, tensor<1xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.dispatch' (C18) experts must be in [1, 2^16], not 0
func.func @f(%x: tensor<8xi32>) {
  %o, %i, %c = sort.dispatch %x {experts = 0} : tensor<8xi32> -> tensor<8xi32>, tensor<8xi32>, tensor<1xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'sort.dispatch' (C18) ids times experts must be at most 2^28
func.func @f(%x: tensor<8192xi32>) {
  %o, %i, %c = sort.dispatch %x {experts = 65536} : tensor<8192xi32> -> tensor<8192xi32>, tensor<8192xi32>, tensor<65536xi32>
  func.return
}

// -----

// CHECK: error: an operand without a name cannot follow one with a name
func.func @f(%x: tensor<2x8xf32>, %u: tensor<2xf32>) {
  %t = sort.sample %x, row_p = %u, %u : tensor<2x8xf32>, tensor<2xf32>, tensor<2xf32> -> tensor<2xi32>
  func.return
}
