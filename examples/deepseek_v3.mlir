// DeepSeek-V3's mixture-of-experts front end for 64 tokens. Each token goes to 8 of 256 experts,
// within the best 4 of 8 groups. The tokens are then grouped by expert.
//
//   sortir run examples/deepseek_v3.mlir --target all

!weights = tensor<64x8xf32>
!experts = tensor<64x8xi32>
!slots = tensor<512xi32>

func.func @main(%logits: tensor<64x256xf32>, %bias: tensor<256xf32>) -> (!weights, !experts, !slots, !slots, tensor<256xi32>) {
  %weights, %experts = sort.route %logits, bias = %bias {k = 8, scoring = "sigmoid", groups = 8, kept_groups = 4, scale = 2.5}
    : tensor<64x256xf32>, tensor<256xf32> -> !weights, !experts
  %order, %inverse, %counts = sort.dispatch %experts {experts = 256} : !experts -> !slots, !slots, tensor<256xi32>
  func.return %weights, %experts, %order, %inverse, %counts : !weights, !experts, !slots, !slots, tensor<256xi32>
}
