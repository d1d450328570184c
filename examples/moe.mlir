// Route each token to 8 of 128 experts, then give expert 0's weight for each token, as `ttnn.moe` does.
//
//   sortir run examples/moe.mlir --target all

func.func @main(%logits: tensor<64x128xbf16>) -> tensor<64xf32> {
  %weights, %experts = sort.route %logits {k = 8} : tensor<64x128xbf16> -> tensor<64x8xf32>, tensor<64x8xi32>
  %share = sort.expert_weight %weights, %experts {expert = 0} : tensor<64x8xf32>, tensor<64x8xi32> -> tensor<64xf32>
  func.return %share : tensor<64xf32>
}
