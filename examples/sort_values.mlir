// Nothing reads the indices, so pto-manual takes this as well as the hardware targets do.
//
//   sortir run examples/sort_values.mlir --target pto-manual

func.func @main(%x: tensor<4x1000xf32>) -> (tensor<4x1000xf32>, tensor<4x5xf32>) {
  %sorted, %order = sort.sort %x : tensor<4x1000xf32> -> tensor<4x1000xf32>, tensor<4x1000xi32>
  %best, %where = sort.topk %x {k = 5} : tensor<4x1000xf32> -> tensor<4x5xf32>, tensor<4x5xi32>
  func.return %sorted, %best : tensor<4x1000xf32>, tensor<4x5xf32>
}
