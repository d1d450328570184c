// RUN: sortir-opt %s -p sort-normalize-axis | filecheck %s
// Stock xdsl-opt finds the dialects and passes through the plugin entry point.
// RUN: xdsl-opt %s -p sort-normalize-axis | filecheck %s

// CHECK-LABEL: @middle_axis
// CHECK-NEXT: %[[T:.*]] = sort.transpose %x : tensor<3x99x5xf32> -> tensor<3x5x99xf32>
// CHECK-NEXT: %[[R:.*]] = sort.reshape %[[T]] : tensor<3x5x99xf32> -> tensor<15x99xf32>
// CHECK-NEXT: sort.topk %[[R]] {k = 7} : tensor<15x99xf32>
// CHECK-NEXT: sort.reshape %i : tensor<15x7xi32> -> tensor<3x5x7xi32>
// CHECK-NEXT: sort.transpose {{.*}} -> tensor<3x7x5xi32>
// CHECK-NEXT: func.return
func.func @middle_axis(%x: tensor<3x99x5xf32>) -> tensor<3x7x5xi32> {
  %v, %i = sort.topk %x {k = 7, dim = 1} : tensor<3x99x5xf32> -> tensor<3x7x5xf32>, tensor<3x7x5xi32>
  func.return %i : tensor<3x7x5xi32>
}

// CHECK-LABEL: @column
// CHECK-NEXT: sort.reshape %x : tensor<9x1xf32> -> tensor<1x9xf32>
// CHECK-NEXT: sort.argmax {{.*}} : tensor<1x9xf32> -> tensor<1xi32>
// CHECK-NEXT: func.return
func.func @column(%x: tensor<9x1xf32>) -> tensor<1xi32> {
  %i = sort.argmax %x {dim = 0} : tensor<9x1xf32> -> tensor<1xi32>
  func.return %i : tensor<1xi32>
}

// CHECK-LABEL: @draws_follow_their_rows
// CHECK: sort.sample {{.*}} : tensor<6x9xf32>, tensor<6xf32> -> tensor<6xi32>
func.func @draws_follow_their_rows(%x: tensor<2x3x9xf32>, %u: tensor<2x3xf32>) -> tensor<2x3xi32> {
  %t = sort.sample %x, %u {k = 4} : tensor<2x3x9xf32>, tensor<2x3xf32> -> tensor<2x3xi32>
  func.return %t : tensor<2x3xi32>
}
