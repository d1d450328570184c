// One decoding step for 8 requests, each with its own settings, and each token's log-probability.
// The sample is one op of `sort`. The log-probability is an epilogue written in `rows`.
//
//   sortir run examples/mixed_batch.mlir --target all
//   python examples/sample_tokens.py LOGITS.npy

!logits = tensor<8x50257xf32>
!floats = tensor<8xf32>
!ints = tensor<8xi32>

func.func @main(%logits: !logits, %draws: !floats, %k: !ints, %p: !floats, %temperature: !floats, %min_p: !floats) -> (!ints, !floats) {
  %token = sort.sample %logits, %draws, row_k = %k, row_p = %p, row_temperature = %temperature, row_min_p = %min_p {k = 64}
    : !logits, !floats, !ints, !floats, !floats, !floats -> !ints

  %top = rows.reduce %logits {kind = "max"} : !logits -> !floats
  %odds = rows.map (%x = %logits, %best = %top) : !logits, !floats -> !logits {
    %gap = arith.subf %x, %best : f32
    %y = math.exp %gap : f32
    rows.yield %y : f32
  }
  %total = rows.reduce %odds : !logits -> !floats
  %chosen = rows.gather %logits, %token : !logits, !ints -> !floats
  %logprob = rows.map (%x = %chosen, %best = %top, %sum = %total) : !floats, !floats, !floats -> !floats {
    %gap = arith.subf %x, %best : f32
    %log_sum = math.log %sum : f32
    %y = arith.subf %gap, %log_sum : f32
    rows.yield %y : f32
  }
  func.return %token, %logprob : !ints, !floats
}
