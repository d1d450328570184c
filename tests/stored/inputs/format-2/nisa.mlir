builtin.module attributes {sortir.target = "trn2", sortir.format = 2 : i32} {
  func.func @main(%x: memref<3x100xbf16>) -> (memref<3x4xf32>, memref<3x4xi32>) attributes {sortir.plans = ["route 3x100xbf16 k=4 scoring=sigmoid scale=2.5: scan cores=2 team=1 chunks=1 block=1 batch=1 retry=0"]} {
    host.comment header "For each row:\0A  logits, e = largest(x, 4)\0A  top = maximum(logits[0], -FLT_MAX)\0A  scores = exp(minimum(logits, 0) - minimum(top, 0)) / (1 + exp(-abs(logits)))\0A  total = sum(scores)\0A  w = scores * (1 / maximum(total, 0.25)) * 2.5" {sortir.plans = ["route 3x100xbf16 k=4 scoring=sigmoid scale=2.5: scan cores=2 team=1 chunks=1 block=1 batch=1 retry=0"]}
    %e = host.alloc : memref<3x4xi32>
    %w = host.alloc : memref<3x4xf32>
    nisa.launch @route[2] ins(%x : memref<3x100xbf16>) outs(%e, %w : memref<3x4xi32>, memref<3x4xf32>)
    func.return %w, %e : memref<3x4xf32>, memref<3x4xi32>
  }
  func.func private @route(%x: memref<3x100xbf16>, %e: memref<3x4xi32>, %w: memref<3x4xf32>) {
    %c0 = arith.constant 0 : index
    %cst = arith.constant 3.40282347e+38 : f32
    %cst_1 = arith.constant -3.40282326e+38 : f32
    %cst_2 = arith.constant 0x7f800000 : f32
    %cst_3 = arith.constant 1.000000e+00 : f32
    %cst_4 = arith.constant 0x7fc00000 : f32
    %cst_5 = arith.constant -3.40282347e+38 : f32
    %cst_6 = arith.constant 0.000000e+00 : f32
    %cst_7 = arith.constant -1.000000e+00 : f32
    %cst_8 = arith.constant 2.500000e-01 : f32
    %cst_9 = arith.constant 2.500000e+00 : f32
    %c1 = arith.constant 1 : index
    %core = nisa.program_id
    %0 = arith.cmpi eq, %core, %c0 : index
    scf.if %0 {
      host.phase "make the keys"
      %x_1 = nisa.ndarray : memref<2x100xbf16, #nisa.sbuf>
      %1 = nisa.ap %x[0] [[100, 2], [1, 100]] : memref<3x100xbf16> -> memref<2x100xbf16>
      nisa.dma_copy %x_1, %1 : memref<2x100xbf16, #nisa.sbuf>, memref<2x100xbf16>
      host.phase "scan with max8"
      host.comment "Widen to f32, which has room for keys between -inf, the marker, and the values."
      %keys = nisa.ndarray : memref<2x100xf32, #nisa.sbuf>
      nisa.tensor_scalar %keys, %x_1, minimum %cst, maximum %cst_1 : memref<2x100xf32, #nisa.sbuf>, memref<2x100xbf16, #nisa.sbuf>, f32, f32
      %is_number = nisa.ndarray : memref<2x100xbf16, #nisa.sbuf>
      nisa.tensor_scalar %is_number, %x_1, less_equal %cst_2 : memref<2x100xbf16, #nisa.sbuf>, memref<2x100xbf16, #nisa.sbuf>, f32
      %2 = nisa.ap %is_number[0] [[100, 2], [1, 100]] : memref<2x100xbf16, #nisa.sbuf> -> memref<2x100xui16, #nisa.sbuf>
      nisa.select_reduce %keys, %2, %keys, %cst_2 : memref<2x100xf32, #nisa.sbuf>, memref<2x100xui16, #nisa.sbuf>, memref<2x100xf32, #nisa.sbuf>, f32
      host.comment "Take the best 8 of each row in each round, and find their positions."
      %best = nisa.ndarray : memref<2x8xf32, #nisa.sbuf>
      %where = nisa.ndarray : memref<2x8xui32, #nisa.sbuf>
      nisa.max8 %best, %keys : memref<2x8xf32, #nisa.sbuf>, memref<2x100xf32, #nisa.sbuf>
      nisa.nc_find_index8 %where, %keys, %best : memref<2x8xui32, #nisa.sbuf>, memref<2x100xf32, #nisa.sbuf>, memref<2x8xf32, #nisa.sbuf>
      %best_1 = nisa.ndarray : memref<2x8xbf16, #nisa.sbuf>
      nisa.tensor_scalar %best_1, %best, multiply %cst_3 : memref<2x8xbf16, #nisa.sbuf>, memref<2x8xf32, #nisa.sbuf>, f32
      %is_nan = nisa.ndarray : memref<2x8xbf16, #nisa.sbuf>
      nisa.tensor_scalar %is_nan, %best, equal %cst_2 : memref<2x8xbf16, #nisa.sbuf>, memref<2x8xf32, #nisa.sbuf>, f32
      %3 = nisa.ap %is_nan[0] [[8, 2], [1, 8]] : memref<2x8xbf16, #nisa.sbuf> -> memref<2x8xui16, #nisa.sbuf>
      nisa.select_reduce %best_1, %3, %best_1, %cst_4 {reverse_pred = true} : memref<2x8xbf16, #nisa.sbuf>, memref<2x8xui16, #nisa.sbuf>, memref<2x8xbf16, #nisa.sbuf>, f32
      host.phase "row-wise work"
      host.comment "Store e."
      %4 = nisa.ap %e[0] [[4, 2], [1, 4]] : memref<3x4xi32> -> memref<2x4xi32>
      %5 = nisa.ap %where[0] [[8, 2], [1, 4]] : memref<2x8xui32, #nisa.sbuf> -> memref<2x4xi32, #nisa.sbuf>
      nisa.dma_copy %4, %5 : memref<2x4xi32>, memref<2x4xi32, #nisa.sbuf>
      host.comment "top = maximum(logits[0], -FLT_MAX)\0Ascores = exp(minimum(logits, 0) - minimum(top, 0)) / (1 + exp(-abs(logits)))"
      %scores = nisa.ndarray : memref<2x1xf32, #nisa.sbuf>
      %6 = nisa.ap %best_1[0] [[8, 2], [1, 1]] : memref<2x8xbf16, #nisa.sbuf> -> memref<2x1xbf16, #nisa.sbuf>
      nisa.tensor_scalar %scores, %6, maximum %cst_5, minimum %cst_6 : memref<2x1xf32, #nisa.sbuf>, memref<2x1xbf16, #nisa.sbuf>, f32, f32
      host.comment "scores = exp(minimum(logits, 0) - minimum(top, 0)) / (1 + exp(-abs(logits)))"
      %scores_1 = nisa.ndarray : memref<2x4xf32, #nisa.sbuf>
      %7 = nisa.ap %best_1[0] [[8, 2], [1, 4]] : memref<2x8xbf16, #nisa.sbuf> -> memref<2x4xbf16, #nisa.sbuf>
      nisa.tensor_scalar %scores_1, %7, minimum %cst_6, subtract %scores : memref<2x4xf32, #nisa.sbuf>, memref<2x4xbf16, #nisa.sbuf>, f32, memref<2x1xf32, #nisa.sbuf>
      %scores_2 = nisa.ndarray : memref<2x4xf32, #nisa.sbuf>
      nisa.activation %scores_2, abs, %7 : memref<2x4xf32, #nisa.sbuf>, memref<2x4xbf16, #nisa.sbuf>
      %scores_3 = nisa.ndarray : memref<2x4xf32, #nisa.sbuf>
      nisa.tensor_scalar %scores_3, %scores_2, multiply %cst_7 : memref<2x4xf32, #nisa.sbuf>, memref<2x4xf32, #nisa.sbuf>, f32
      %scores_4 = nisa.ndarray : memref<2x4xf32, #nisa.sbuf>
      nisa.activation %scores_4, exp, %scores_3 : memref<2x4xf32, #nisa.sbuf>, memref<2x4xf32, #nisa.sbuf>
      %scores_5 = nisa.ndarray : memref<2x4xf32, #nisa.sbuf>
      nisa.tensor_scalar %scores_5, %scores_4, add %cst_3 : memref<2x4xf32, #nisa.sbuf>, memref<2x4xf32, #nisa.sbuf>, f32
      %scores_6 = nisa.ndarray : memref<2x4xf32, #nisa.sbuf>
      nisa.reciprocal %scores_6, %scores_5 : memref<2x4xf32, #nisa.sbuf>, memref<2x4xf32, #nisa.sbuf>
      %scores_7 = nisa.ndarray : memref<2x4xf32, #nisa.sbuf>
      nisa.activation %scores_7, exp, %scores_1 : memref<2x4xf32, #nisa.sbuf>, memref<2x4xf32, #nisa.sbuf>
      %scores_8 = nisa.ndarray : memref<2x4xf32, #nisa.sbuf>
      nisa.tensor_tensor %scores_8, %scores_7, %scores_6, multiply : memref<2x4xf32, #nisa.sbuf>, memref<2x4xf32, #nisa.sbuf>, memref<2x4xf32, #nisa.sbuf>
      host.comment "total = sum(scores)"
      %total = nisa.ndarray : memref<2x1xf32, #nisa.sbuf>
      nisa.tensor_reduce %total, add, %scores_8 : memref<2x1xf32, #nisa.sbuf>, memref<2x4xf32, #nisa.sbuf>
      host.comment "w = scores * (1 / maximum(total, 0.25)) * 2.5"
      %w_1 = nisa.ndarray : memref<2x1xf32, #nisa.sbuf>
      nisa.tensor_scalar %w_1, %total, maximum %cst_8 : memref<2x1xf32, #nisa.sbuf>, memref<2x1xf32, #nisa.sbuf>, f32
      %w_2 = nisa.ndarray : memref<2x1xf32, #nisa.sbuf>
      nisa.reciprocal %w_2, %w_1 : memref<2x1xf32, #nisa.sbuf>, memref<2x1xf32, #nisa.sbuf>
      %w_3 = nisa.ndarray : memref<2x4xf32, #nisa.sbuf>
      nisa.tensor_scalar %w_3, %scores_8, multiply %w_2, multiply %cst_9 : memref<2x4xf32, #nisa.sbuf>, memref<2x4xf32, #nisa.sbuf>, memref<2x1xf32, #nisa.sbuf>, f32
      host.comment "Store w."
      %8 = nisa.ap %w[0] [[4, 2], [1, 4]] : memref<3x4xf32> -> memref<2x4xf32>
      nisa.dma_copy %8, %w_3 : memref<2x4xf32>, memref<2x4xf32, #nisa.sbuf>
    }
    %9 = arith.cmpi eq, %core, %c1 : index
    scf.if %9 {
      host.phase "make the keys"
      %x_2 = nisa.ndarray : memref<1x100xbf16, #nisa.sbuf>
      %10 = nisa.ap %x[200] [[100, 1], [1, 100]] : memref<3x100xbf16> -> memref<1x100xbf16>
      nisa.dma_copy %x_2, %10 : memref<1x100xbf16, #nisa.sbuf>, memref<1x100xbf16>
      host.phase "scan with max8"
      host.comment "Widen to f32, which has room for keys between -inf, the marker, and the values."
      %keys_1 = nisa.ndarray : memref<1x100xf32, #nisa.sbuf>
      nisa.tensor_scalar %keys_1, %x_2, minimum %cst, maximum %cst_1 : memref<1x100xf32, #nisa.sbuf>, memref<1x100xbf16, #nisa.sbuf>, f32, f32
      %is_number_1 = nisa.ndarray : memref<1x100xbf16, #nisa.sbuf>
      nisa.tensor_scalar %is_number_1, %x_2, less_equal %cst_2 : memref<1x100xbf16, #nisa.sbuf>, memref<1x100xbf16, #nisa.sbuf>, f32
      %11 = nisa.ap %is_number_1[0] [[100, 1], [1, 100]] : memref<1x100xbf16, #nisa.sbuf> -> memref<1x100xui16, #nisa.sbuf>
      nisa.select_reduce %keys_1, %11, %keys_1, %cst_2 : memref<1x100xf32, #nisa.sbuf>, memref<1x100xui16, #nisa.sbuf>, memref<1x100xf32, #nisa.sbuf>, f32
      host.comment "Take the best 8 of each row in each round, and find their positions."
      %best_2 = nisa.ndarray : memref<1x8xf32, #nisa.sbuf>
      %where_1 = nisa.ndarray : memref<1x8xui32, #nisa.sbuf>
      nisa.max8 %best_2, %keys_1 : memref<1x8xf32, #nisa.sbuf>, memref<1x100xf32, #nisa.sbuf>
      nisa.nc_find_index8 %where_1, %keys_1, %best_2 : memref<1x8xui32, #nisa.sbuf>, memref<1x100xf32, #nisa.sbuf>, memref<1x8xf32, #nisa.sbuf>
      %best_3 = nisa.ndarray : memref<1x8xbf16, #nisa.sbuf>
      nisa.tensor_scalar %best_3, %best_2, multiply %cst_3 : memref<1x8xbf16, #nisa.sbuf>, memref<1x8xf32, #nisa.sbuf>, f32
      %is_nan_1 = nisa.ndarray : memref<1x8xbf16, #nisa.sbuf>
      nisa.tensor_scalar %is_nan_1, %best_2, equal %cst_2 : memref<1x8xbf16, #nisa.sbuf>, memref<1x8xf32, #nisa.sbuf>, f32
      %12 = nisa.ap %is_nan_1[0] [[8, 1], [1, 8]] : memref<1x8xbf16, #nisa.sbuf> -> memref<1x8xui16, #nisa.sbuf>
      nisa.select_reduce %best_3, %12, %best_3, %cst_4 {reverse_pred = true} : memref<1x8xbf16, #nisa.sbuf>, memref<1x8xui16, #nisa.sbuf>, memref<1x8xbf16, #nisa.sbuf>, f32
      host.phase "row-wise work"
      host.comment "Store e."
      %13 = nisa.ap %e[8] [[4, 1], [1, 4]] : memref<3x4xi32> -> memref<1x4xi32>
      %14 = nisa.ap %where_1[0] [[8, 1], [1, 4]] : memref<1x8xui32, #nisa.sbuf> -> memref<1x4xi32, #nisa.sbuf>
      nisa.dma_copy %13, %14 : memref<1x4xi32>, memref<1x4xi32, #nisa.sbuf>
      host.comment "top = maximum(logits[0], -FLT_MAX)\0Ascores = exp(minimum(logits, 0) - minimum(top, 0)) / (1 + exp(-abs(logits)))"
      %scores_9 = nisa.ndarray : memref<1x1xf32, #nisa.sbuf>
      %15 = nisa.ap %best_3[0] [[8, 1], [1, 1]] : memref<1x8xbf16, #nisa.sbuf> -> memref<1x1xbf16, #nisa.sbuf>
      nisa.tensor_scalar %scores_9, %15, maximum %cst_5, minimum %cst_6 : memref<1x1xf32, #nisa.sbuf>, memref<1x1xbf16, #nisa.sbuf>, f32, f32
      host.comment "scores = exp(minimum(logits, 0) - minimum(top, 0)) / (1 + exp(-abs(logits)))"
      %scores_10 = nisa.ndarray : memref<1x4xf32, #nisa.sbuf>
      %16 = nisa.ap %best_3[0] [[8, 1], [1, 4]] : memref<1x8xbf16, #nisa.sbuf> -> memref<1x4xbf16, #nisa.sbuf>
      nisa.tensor_scalar %scores_10, %16, minimum %cst_6, subtract %scores_9 : memref<1x4xf32, #nisa.sbuf>, memref<1x4xbf16, #nisa.sbuf>, f32, memref<1x1xf32, #nisa.sbuf>
      %scores_11 = nisa.ndarray : memref<1x4xf32, #nisa.sbuf>
      nisa.activation %scores_11, abs, %16 : memref<1x4xf32, #nisa.sbuf>, memref<1x4xbf16, #nisa.sbuf>
      %scores_12 = nisa.ndarray : memref<1x4xf32, #nisa.sbuf>
      nisa.tensor_scalar %scores_12, %scores_11, multiply %cst_7 : memref<1x4xf32, #nisa.sbuf>, memref<1x4xf32, #nisa.sbuf>, f32
      %scores_13 = nisa.ndarray : memref<1x4xf32, #nisa.sbuf>
      nisa.activation %scores_13, exp, %scores_12 : memref<1x4xf32, #nisa.sbuf>, memref<1x4xf32, #nisa.sbuf>
      %scores_14 = nisa.ndarray : memref<1x4xf32, #nisa.sbuf>
      nisa.tensor_scalar %scores_14, %scores_13, add %cst_3 : memref<1x4xf32, #nisa.sbuf>, memref<1x4xf32, #nisa.sbuf>, f32
      %scores_15 = nisa.ndarray : memref<1x4xf32, #nisa.sbuf>
      nisa.reciprocal %scores_15, %scores_14 : memref<1x4xf32, #nisa.sbuf>, memref<1x4xf32, #nisa.sbuf>
      %scores_16 = nisa.ndarray : memref<1x4xf32, #nisa.sbuf>
      nisa.activation %scores_16, exp, %scores_10 : memref<1x4xf32, #nisa.sbuf>, memref<1x4xf32, #nisa.sbuf>
      %scores_17 = nisa.ndarray : memref<1x4xf32, #nisa.sbuf>
      nisa.tensor_tensor %scores_17, %scores_16, %scores_15, multiply : memref<1x4xf32, #nisa.sbuf>, memref<1x4xf32, #nisa.sbuf>, memref<1x4xf32, #nisa.sbuf>
      host.comment "total = sum(scores)"
      %total_1 = nisa.ndarray : memref<1x1xf32, #nisa.sbuf>
      nisa.tensor_reduce %total_1, add, %scores_17 : memref<1x1xf32, #nisa.sbuf>, memref<1x4xf32, #nisa.sbuf>
      host.comment "w = scores * (1 / maximum(total, 0.25)) * 2.5"
      %w_4 = nisa.ndarray : memref<1x1xf32, #nisa.sbuf>
      nisa.tensor_scalar %w_4, %total_1, maximum %cst_8 : memref<1x1xf32, #nisa.sbuf>, memref<1x1xf32, #nisa.sbuf>, f32
      %w_5 = nisa.ndarray : memref<1x1xf32, #nisa.sbuf>
      nisa.reciprocal %w_5, %w_4 : memref<1x1xf32, #nisa.sbuf>, memref<1x1xf32, #nisa.sbuf>
      %w_6 = nisa.ndarray : memref<1x4xf32, #nisa.sbuf>
      nisa.tensor_scalar %w_6, %scores_17, multiply %w_5, multiply %cst_9 : memref<1x4xf32, #nisa.sbuf>, memref<1x4xf32, #nisa.sbuf>, memref<1x1xf32, #nisa.sbuf>, f32
      host.comment "Store w."
      %17 = nisa.ap %w[8] [[4, 1], [1, 4]] : memref<3x4xf32> -> memref<1x4xf32>
      nisa.dma_copy %17, %w_6 : memref<1x4xf32>, memref<1x4xf32, #nisa.sbuf>
    }
    func.return
  }
  host.source "{'arguments':[0],'ops':[{'op':'route','operands':[0],'results':[1,2],'settings':{'k':4,'scoring':'sigmoid','normalize':true,'groups':1,'scale':2.5,'nnan':false}}],'results':[1,2],'values':[{'name':'x','shape':[3,100],'type':'bf16'},{'name':'w','shape':[3,4],'type':'f32'},{'name':'e','shape':[3,4],'type':'i32'}]}"
}

