// RUN: sortir-opt %s --split-input-file --verify-diagnostics -p rows-expand-selections,rows-fuse-maps | filecheck %s

// CHECK-LABEL: @lengths
func.func @lengths(%x: tensor<8x99xf32>, %n: tensor<8xi32>) -> tensor<8x5xi32> {
  // CHECK: %keys = rows.map
  // CHECK:   arith.constant 0xff800000 : f32
  // CHECK: rows.select %keys, horizon = %n {k = 5, stable = true}
  // CHECK:   arith.constant -1 : i32
  %v, %i = rows.select %x, lengths = %n {k = 5} : tensor<8x99xf32>, tensor<8xi32> -> tensor<8x5xf32>, tensor<8x5xi32>
  func.return %i : tensor<8x5xi32>
}

// CHECK-LABEL: @eight_bits
func.func @eight_bits(%x: tensor<8x99xi32>) -> tensor<8xi32> {
  // CHECK:     rows.argmax %keys {nnan = true} : tensor<8x99xbf16>
  // CHECK-NOT: rows.argmax
  %i = rows.argmax %x {key_bits = 8} : tensor<8x99xi32> -> tensor<8xi32>
  func.return %i : tensor<8xi32>
}

// CHECK-LABEL: @whole_range
func.func @whole_range(%x: tensor<8x99xi32>) -> tensor<8x99xi32> {
  // CHECK: %by_low = rows.select {{.*}} : tensor<8x99xbf16>
  // CHECK: %by_high = rows.select %high {{.*}}stable = true{{.*}} : tensor<8x99xf32>
  // CHECK: %i = rows.gather %by_low, %by_high
  %v, %i = rows.select %x : tensor<8x99xi32> -> tensor<8x99xi32>, tensor<8x99xi32>
  func.return %i : tensor<8x99xi32>
}

// CHECK-LABEL: @ranks
func.func @ranks(%x: tensor<8x6xf32>) -> (tensor<8xf32>, tensor<8x2xf32>) {
  // CHECK-NOT: rank =
  // CHECK:     rows.slice %x
  // CHECK:     %runner_up = rows.reduce
  // CHECK-NOT: rank =
  %third = rows.reduce %x {kind = "max", rank = 3, nnan = true} : tensor<8x6xf32> -> tensor<8xf32>
  %second = rows.reduce %x {kind = "max", rank = 2, segments = 2, nnan = true} : tensor<8x6xf32> -> tensor<8x2xf32>
  func.return %third, %second : tensor<8xf32>, tensor<8x2xf32>
}

// -----

func.func @middle_axis(%x: tensor<2x99x4xi32>) -> tensor<2x4xi32> {
  // CHECK: error: 'rows.argmax' takes integer keys in a matrix only; transpose them first
  %i = rows.argmax %x : tensor<2x99x4xi32> -> tensor<2x4xi32>
  func.return %i : tensor<2x4xi32>
}
