// The top-k that docs/tutorial.md follows through every level.

func.func @main(%x: tensor<2x3x500xf32>) -> (tensor<2x3x4xf32>, tensor<2x3x4xi32>) {
  %values, %indices = sort.topk %x {k = 4, nnan = true} : tensor<2x3x500xf32> -> tensor<2x3x4xf32>, tensor<2x3x4xi32>
  func.return %values, %indices : tensor<2x3x4xf32>, tensor<2x3x4xi32>
}
