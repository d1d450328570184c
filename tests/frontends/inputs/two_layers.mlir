// Each layer scores 8 experts by a matmul, keeps the best two, and mixes them by another matmul.
func.func @main(%x: tensor<64x32xf32>, %gate: tensor<32x8xf32>, %mix: tensor<2x32xf32>) -> tensor<64x32xf32> {
  %0 = call @layer(%x, %gate, %mix) : (tensor<64x32xf32>, tensor<32x8xf32>, tensor<2x32xf32>) -> tensor<64x32xf32>
  %1 = call @layer(%0, %gate, %mix) : (tensor<64x32xf32>, tensor<32x8xf32>, tensor<2x32xf32>) -> tensor<64x32xf32>
  return %1 : tensor<64x32xf32>
}

func.func private @layer(%x: tensor<64x32xf32>, %gate: tensor<32x8xf32>, %mix: tensor<2x32xf32>) -> tensor<64x32xf32> {
  %logits = stablehlo.dot_general %x, %gate, contracting_dims = [1] x [0] : (tensor<64x32xf32>, tensor<32x8xf32>) -> tensor<64x8xf32>
  %scores = stablehlo.logistic %logits : tensor<64x8xf32>
  %weights, %experts = chlo.top_k(%scores, k = 2) : tensor<64x8xf32> -> (tensor<64x2xf32>, tensor<64x2xi32>)
  %y = stablehlo.dot_general %weights, %mix, contracting_dims = [1] x [0] : (tensor<64x2xf32>, tensor<2x32xf32>) -> tensor<64x32xf32>
  return %y : tensor<64x32xf32>
}
