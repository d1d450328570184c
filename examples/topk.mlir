// The 50 most likely tokens of 8 rows of GPT-2's vocabulary.
//
//   sortir run examples/topk.mlir --target all

func.func @main(%logits: tensor<8x50257xbf16>) -> (tensor<8x50xbf16>, tensor<8x50xi32>) {
  %values, %indices = sort.topk %logits {k = 50, nnan = true} : tensor<8x50257xbf16> -> tensor<8x50xbf16>, tensor<8x50xi32>
  func.return %values, %indices : tensor<8x50xbf16>, tensor<8x50xi32>
}
