builtin.module attributes {sortir.target = "a5"} {
  func.func @main(%x: tensor<3x100xbf16>) -> (tensor<3x4xf32>, tensor<3x4xi32>) {
    %e, %w = rows.fused (%x_1 = %x) : tensor<3x100xbf16> -> tensor<3x4xi32>, tensor<3x4xf32> {
      %logits, %e_1 = rows.select %x_1 {k = 4, stable = true, plan = {strategy = "merge", chunk = 128, segments = 1, batch = 1}, sort.origin = "route 3x100xbf16 k=4 scoring=sigmoid scale=2.5"} : tensor<3x100xbf16> -> tensor<3x4xbf16>, tensor<3x4xi32>
      %0 = rows.map (%1 = %logits) : tensor<3x4xbf16> -> tensor<3x4xf32> {
        %2 = arith.extf %1 : bf16 to f32
        rows.yield %2 : f32
      }
      %1 = rows.slice %0 : tensor<3x4xf32> -> tensor<3xf32>
      %2 = rows.map (%3 = %1) : tensor<3xf32> -> tensor<3xf32> {
        %4 = arith.constant -3.40282347e+38 : f32
        %top = arith.maximumf %3, %4 fastmath<nnan> : f32
        %5 = arith.constant 0.000000e+00 : f32
        %6 = arith.minimumf %top, %5 fastmath<nnan> : f32
        rows.yield %6 : f32
      }
      %scores = rows.map (%logits_1 = %logits, %3 = %2) : tensor<3x4xbf16>, tensor<3xf32> -> tensor<3x4xf32> {
        %4 = arith.extf %logits_1 : bf16 to f32
        %5 = arith.constant 0.000000e+00 : f32
        %6 = arith.minimumf %4, %5 fastmath<nnan> : f32
        %7 = arith.subf %6, %3 : f32
        %8 = math.exp %7 : f32
        %9 = math.absf %4 : f32
        %10 = arith.constant -1.000000e+00 : f32
        %11 = arith.mulf %9, %10 : f32
        %12 = math.exp %11 : f32
        %13 = arith.constant 1.000000e+00 : f32
        %14 = arith.addf %13, %12 : f32
        %15 = arith.divf %8, %14 : f32
        rows.yield %15 : f32
      }
      %total = rows.reduce %scores : tensor<3x4xf32> -> tensor<3xf32>
      %3 = rows.map (%total_1 = %total) : tensor<3xf32> -> tensor<3xf32> {
        %4 = arith.constant 2.500000e-01 : f32
        %5 = arith.maximumf %total_1, %4 fastmath<nnan> : f32
        %6 = arith.constant 1.000000e+00 : f32
        %7 = arith.divf %6, %5 : f32
        rows.yield %7 : f32
      }
      %w_1 = rows.map (%scores_1 = %scores, %4 = %3) : tensor<3x4xf32>, tensor<3xf32> -> tensor<3x4xf32> {
        %5 = arith.mulf %scores_1, %4 : f32
        %6 = arith.constant 2.500000e+00 : f32
        %7 = arith.mulf %5, %6 : f32
        rows.yield %7 : f32
      }
      rows.yield %e_1, %w_1 : tensor<3x4xi32>, tensor<3x4xf32>
    }
    func.return %w, %e : tensor<3x4xf32>, tensor<3x4xi32>
  }
}

