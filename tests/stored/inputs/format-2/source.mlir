func.func @main(%x: tensor<3x100xbf16>) -> (tensor<3x4xf32>, tensor<3x4xi32>) {
  %w, %e = sort.route %x {k = 4, scoring = "sigmoid", scale = 2.5} : tensor<3x100xbf16> -> tensor<3x4xf32>, tensor<3x4xi32>
  func.return %w, %e : tensor<3x4xf32>, tensor<3x4xi32>
}
