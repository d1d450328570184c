builtin.module attributes {sortir.target = "a2a3"} {
  func.func @main(%x: tensor<3x100xbf16>) -> (tensor<3x5xbf16>, tensor<3x5xi32>, tensor<3xf32>) {
    %v, %i = sort.topk %x {k = 5, largest = false, stable = true, plan = {strategy = "isa_topk", chunk = 128, batch = 1, extended = true}} : tensor<3x100xbf16> -> tensor<3x5xbf16>, tensor<3x5xi32>
    %w, %e = sort.route %x {k = 8, nnan = true, plan = {strategy = "isa_topk", chunk = 128, batch = 1, extended = true}} : tensor<3x100xbf16> -> tensor<3x8xf32>, tensor<3x8xi32>
    %share = sort.expert_weight %w, %e {expert = 0, plan = {strategy = "mask"}} : tensor<3x8xf32>, tensor<3x8xi32> -> tensor<3xf32>
    func.return %v, %i, %share : tensor<3x5xbf16>, tensor<3x5xi32>, tensor<3xf32>
  }
}

