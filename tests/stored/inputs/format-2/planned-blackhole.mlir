builtin.module attributes {sortir.target = "blackhole"} {
  func.func @main(%x: tensor<3x100xbf16>) -> (tensor<3x4xf32>, tensor<3x4xi32>) {
    %w, %e = sort.route %x {k = 4, scoring = "sigmoid", scale = 2.500000e+00 : f64, plan = {strategy = "tournament", band = 16, split = 2, lanes = 1}} : tensor<3x100xbf16> -> tensor<3x4xf32>, tensor<3x4xi32>
    func.return %w, %e : tensor<3x4xf32>, tensor<3x4xi32>
  }
}

