// RUN: sortir-opt %s -p 'sort-normalize-axis,convert-sort-to-rows,rows-place-layouts{across_rows=true}' | filecheck %s

// CHECK-LABEL: @moves_that_cancel
func.func @moves_that_cancel(%x: tensor<6x4xf32>) -> tensor<6x4xf32> {
  // CHECK-NEXT: func.return %x
  %a = sort.reshape %x : tensor<6x4xf32> -> tensor<2x3x4xf32>
  %b = sort.transpose %a : tensor<2x3x4xf32> -> tensor<2x4x3xf32>
  %c = sort.transpose %b : tensor<2x4x3xf32> -> tensor<2x3x4xf32>
  %d = sort.reshape %c : tensor<2x3x4xf32> -> tensor<6x4xf32>
  func.return %d : tensor<6x4xf32>
}

// CHECK-LABEL: @middle_axis
func.func @middle_axis(%x: tensor<2x99x4xf32>) -> tensor<2x5x4xi32> {
  // CHECK-NEXT: rows.select %x {{.*}} : tensor<2x99x4xf32> -> tensor<2x5x4xf32>, tensor<2x5x4xi32>
  // CHECK-NEXT: func.return
  %v, %i = sort.topk %x {k = 5, dim = 1} : tensor<2x99x4xf32> -> tensor<2x5x4xf32>, tensor<2x5x4xi32>
  func.return %i : tensor<2x5x4xi32>
}
