builtin.module attributes {sortir.target = "trn3"} {
  func.func @main(%x: tensor<3x100xbf16>) -> (tensor<3x4xf32>, tensor<3x4xi32>) {
    %w, %e = sort.route %x {k = 4, scoring = "sigmoid", scale = 2.500000e+00 : f64, plan = {strategy = "scan", cores = 2, team = 1, chunks = 1, block = 1, batch = 1, retry = 0}} : tensor<3x100xbf16> -> tensor<3x4xf32>, tensor<3x4xi32>
    func.return %w, %e : tensor<3x4xf32>, tensor<3x4xi32>
  }
}

