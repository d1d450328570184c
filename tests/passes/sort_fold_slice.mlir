// RUN: sortir-opt %s --split-input-file --verify-diagnostics -p sort-fold-slice | filecheck %s

// CHECK-LABEL: @shared
// CHECK-NEXT: %v, %i = sort.topk %x {{.*}}k = 5{{.*}} -> tensor<8x5xf32>, tensor<8x5xi32>
// CHECK-NEXT: func.return %v, %i
func.func @shared(%x: tensor<8x99xf32>) -> (tensor<8x5xf32>, tensor<8x5xi32>) {
  %v, %i = sort.sort %x {descending = true} : tensor<8x99xf32> -> tensor<8x99xf32>, tensor<8x99xi32>
  %a = tensor.extract_slice %v[0, 0] [8, 5] [1, 1] : tensor<8x99xf32> to tensor<8x5xf32>
  %b = tensor.extract_slice %i[0, 0] [8, 5] [1, 1] : tensor<8x99xi32> to tensor<8x5xi32>
  func.return %a, %b : tensor<8x5xf32>, tensor<8x5xi32>
}

// -----

// The slice and the whole must agree on ties.
// CHECK-LABEL: @whole_is_used_too
// CHECK-NEXT: sort.topk %x {dim = 0, stable = true, largest = false, k = 2}
// CHECK-NEXT: sort.sort %x {dim = 0, stable = true}
func.func @whole_is_used_too(%x: tensor<8x9xf32>) -> (tensor<2x9xi32>, tensor<8x9xi32>) {
  %v, %i = sort.sort %x {dim = 0} : tensor<8x9xf32> -> tensor<8x9xf32>, tensor<8x9xi32>
  %b = tensor.extract_slice %i[0, 0] [2, 9] [1, 1] : tensor<8x9xi32> to tensor<2x9xi32>
  func.return %b, %i : tensor<2x9xi32>, tensor<8x9xi32>
}

// -----

// CHECK: error: 'tensor.extract_slice' is supported only as a leading slice of a sort
func.func @not_leading(%x: tensor<9xf32>) -> tensor<2xf32> {
  %v, %i = sort.sort %x : tensor<9xf32> -> tensor<9xf32>, tensor<9xi32>
  %a = tensor.extract_slice %v[1] [2] [1] : tensor<9xf32> to tensor<2xf32>
  func.return %a : tensor<2xf32>
}
