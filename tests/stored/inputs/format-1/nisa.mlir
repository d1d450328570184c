builtin.module attributes {sortir.target = "trn2", sortir.format = 1 : i32} {
  func.func @main(%x: memref<3x100xbf16>) -> (memref<3x5xbf16>, memref<3x5xi32>, memref<3xf32>) attributes {sortir.plans = ["topk 3x100xbf16 k=5 largest=false stable: scan cores=2 team=1 chunks=1 block=1 batch=1", "route 3x100xbf16 k=8 nnan: scan cores=2 team=1 chunks=1 block=1 batch=1", "expert_weight 3x8xf32 expert=0: masked_sum cores=1"]} {
    %values = host.alloc : memref<3x5xbf16>
    %indices = host.alloc : memref<3x5xi32>
    nisa.launch @topk[2] ins(%x : memref<3x100xbf16>) outs(%values, %indices : memref<3x5xbf16>, memref<3x5xi32>)
    host.assume_nnan %x : memref<3x100xbf16>
    %weights = host.alloc : memref<3x8xf32>
    %indices_1 = host.alloc : memref<3x8xi32>
    nisa.launch @route[2] ins(%x : memref<3x100xbf16>) outs(%weights, %indices_1 : memref<3x8xf32>, memref<3x8xi32>)
    %expert_weight = host.alloc : memref<3xf32>
    nisa.launch @expert_weight[1] ins(%weights, %indices_1 : memref<3x8xf32>, memref<3x8xi32>) outs(%expert_weight : memref<3xf32>)
    func.return %values, %indices, %expert_weight : memref<3x5xbf16>, memref<3x5xi32>, memref<3xf32>
  }
  func.func private @topk(%x: memref<3x100xbf16>, %values: memref<3x5xbf16>, %indices: memref<3x5xi32>) {
    %c0 = arith.constant 0 : index
    %cst = arith.constant -1.000000e+00 : f32
    %cst_1 = arith.constant -3.40282326e+38 : f32
    %cst_2 = arith.constant -3.40282347e+38 : f32
    %c1 = arith.constant 1 : index
    %core = nisa.program_id
    %0 = arith.cmpi eq, %core, %c0 : index
    scf.if %0 {
      %tile = nisa.ndarray : memref<2x100xbf16, #nisa.sbuf>
      %1 = nisa.ap %x[0] [[100, 2], [1, 100]] : memref<3x100xbf16> -> memref<2x100xbf16>
      nisa.dma_copy %tile, %1 : memref<2x100xbf16, #nisa.sbuf>, memref<2x100xbf16>
      %best = nisa.ndarray : memref<2x8xbf16, #nisa.sbuf>
      %where = nisa.ndarray : memref<2x8xui32, #nisa.sbuf>
      %keys = nisa.ndarray : memref<2x100xf32, #nisa.sbuf>
      nisa.tensor_scalar %keys, %tile, multiply %cst, maximum %cst_1 : memref<2x100xf32, #nisa.sbuf>, memref<2x100xbf16, #nisa.sbuf>, f32, f32
      %is_nan = nisa.ndarray : memref<2x100xui16, #nisa.sbuf>
      nisa.tensor_tensor %is_nan, %tile, %tile, not_equal : memref<2x100xui16, #nisa.sbuf>, memref<2x100xbf16, #nisa.sbuf>, memref<2x100xbf16, #nisa.sbuf>
      %filler = nisa.ndarray : memref<2x1xf32, #nisa.sbuf>
      nisa.memset %filler, %cst_2 : memref<2x1xf32, #nisa.sbuf>, f32
      %2 = nisa.ap %filler[0] [[1, 2], [0, 100]] : memref<2x1xf32, #nisa.sbuf> -> memref<2x100xf32, #nisa.sbuf>
      nisa.tensor_copy_predicated %keys, %2, %is_nan : memref<2x100xf32, #nisa.sbuf>, memref<2x100xf32, #nisa.sbuf>, memref<2x100xui16, #nisa.sbuf>
      %ranked = nisa.ndarray : memref<2x8xf32, #nisa.sbuf>
      nisa.max8 %ranked, %keys : memref<2x8xf32, #nisa.sbuf>, memref<2x100xf32, #nisa.sbuf>
      nisa.nc_find_index8 %where, %keys, %ranked : memref<2x8xui32, #nisa.sbuf>, memref<2x100xf32, #nisa.sbuf>, memref<2x8xf32, #nisa.sbuf>
      %3 = nisa.ap %best[0] [[8, 2], [1, 5]] : memref<2x8xbf16, #nisa.sbuf> -> memref<2x5xbf16, #nisa.sbuf>
      %4 = nisa.ap %where[0] [[8, 2], [1, 5]] : memref<2x8xui32, #nisa.sbuf> -> memref<2x5xui32, #nisa.sbuf>
      nisa.nc_n_gather %3, %tile, %4 : memref<2x5xbf16, #nisa.sbuf>, memref<2x100xbf16, #nisa.sbuf>, memref<2x5xui32, #nisa.sbuf>
      %5 = nisa.ap %values[0] [[5, 2], [1, 5]] : memref<3x5xbf16> -> memref<2x5xbf16>
      nisa.dma_copy %5, %3 : memref<2x5xbf16>, memref<2x5xbf16, #nisa.sbuf>
      %6 = nisa.ap %indices[0] [[5, 2], [1, 5]] : memref<3x5xi32> -> memref<2x5xi32>
      %7 = nisa.ap %where[0] [[8, 2], [1, 5]] : memref<2x8xui32, #nisa.sbuf> -> memref<2x5xi32, #nisa.sbuf>
      nisa.dma_copy %6, %7 : memref<2x5xi32>, memref<2x5xi32, #nisa.sbuf>
    }
    %8 = arith.cmpi eq, %core, %c1 : index
    scf.if %8 {
      %tile_1 = nisa.ndarray : memref<1x100xbf16, #nisa.sbuf>
      %9 = nisa.ap %x[200] [[100, 1], [1, 100]] : memref<3x100xbf16> -> memref<1x100xbf16>
      nisa.dma_copy %tile_1, %9 : memref<1x100xbf16, #nisa.sbuf>, memref<1x100xbf16>
      %best_1 = nisa.ndarray : memref<1x8xbf16, #nisa.sbuf>
      %where_1 = nisa.ndarray : memref<1x8xui32, #nisa.sbuf>
      %keys_1 = nisa.ndarray : memref<1x100xf32, #nisa.sbuf>
      nisa.tensor_scalar %keys_1, %tile_1, multiply %cst, maximum %cst_1 : memref<1x100xf32, #nisa.sbuf>, memref<1x100xbf16, #nisa.sbuf>, f32, f32
      %is_nan_1 = nisa.ndarray : memref<1x100xui16, #nisa.sbuf>
      nisa.tensor_tensor %is_nan_1, %tile_1, %tile_1, not_equal : memref<1x100xui16, #nisa.sbuf>, memref<1x100xbf16, #nisa.sbuf>, memref<1x100xbf16, #nisa.sbuf>
      %filler_1 = nisa.ndarray : memref<1x1xf32, #nisa.sbuf>
      nisa.memset %filler_1, %cst_2 : memref<1x1xf32, #nisa.sbuf>, f32
      %10 = nisa.ap %filler_1[0] [[1, 1], [0, 100]] : memref<1x1xf32, #nisa.sbuf> -> memref<1x100xf32, #nisa.sbuf>
      nisa.tensor_copy_predicated %keys_1, %10, %is_nan_1 : memref<1x100xf32, #nisa.sbuf>, memref<1x100xf32, #nisa.sbuf>, memref<1x100xui16, #nisa.sbuf>
      %ranked_1 = nisa.ndarray : memref<1x8xf32, #nisa.sbuf>
      nisa.max8 %ranked_1, %keys_1 : memref<1x8xf32, #nisa.sbuf>, memref<1x100xf32, #nisa.sbuf>
      nisa.nc_find_index8 %where_1, %keys_1, %ranked_1 : memref<1x8xui32, #nisa.sbuf>, memref<1x100xf32, #nisa.sbuf>, memref<1x8xf32, #nisa.sbuf>
      %11 = nisa.ap %best_1[0] [[8, 1], [1, 5]] : memref<1x8xbf16, #nisa.sbuf> -> memref<1x5xbf16, #nisa.sbuf>
      %12 = nisa.ap %where_1[0] [[8, 1], [1, 5]] : memref<1x8xui32, #nisa.sbuf> -> memref<1x5xui32, #nisa.sbuf>
      nisa.nc_n_gather %11, %tile_1, %12 : memref<1x5xbf16, #nisa.sbuf>, memref<1x100xbf16, #nisa.sbuf>, memref<1x5xui32, #nisa.sbuf>
      %13 = nisa.ap %values[10] [[5, 1], [1, 5]] : memref<3x5xbf16> -> memref<1x5xbf16>
      nisa.dma_copy %13, %11 : memref<1x5xbf16>, memref<1x5xbf16, #nisa.sbuf>
      %14 = nisa.ap %indices[10] [[5, 1], [1, 5]] : memref<3x5xi32> -> memref<1x5xi32>
      %15 = nisa.ap %where_1[0] [[8, 1], [1, 5]] : memref<1x8xui32, #nisa.sbuf> -> memref<1x5xi32, #nisa.sbuf>
      nisa.dma_copy %14, %15 : memref<1x5xi32>, memref<1x5xi32, #nisa.sbuf>
    }
    func.return
  }
  func.func private @route(%x: memref<3x100xbf16>, %weights: memref<3x8xf32>, %indices: memref<3x8xi32>) {
    %c0 = arith.constant 0 : index
    %cst = arith.constant 0x7f800000 : f32
    %cst_1 = arith.constant 0.000000e+00 : f32
    %cst_2 = arith.constant 0xff800000 : f32
    %cst_3 = arith.constant 2.500000e-01 : f32
    %c1 = arith.constant 1 : index
    %core = nisa.program_id
    %0 = arith.cmpi eq, %core, %c0 : index
    scf.if %0 {
      %tile = nisa.ndarray : memref<2x100xbf16, #nisa.sbuf>
      %1 = nisa.ap %x[0] [[100, 2], [1, 100]] : memref<3x100xbf16> -> memref<2x100xbf16>
      nisa.dma_copy %tile, %1 : memref<2x100xbf16, #nisa.sbuf>, memref<2x100xbf16>
      %best = nisa.ndarray : memref<2x8xbf16, #nisa.sbuf>
      %where = nisa.ndarray : memref<2x8xui32, #nisa.sbuf>
      nisa.max8 %best, %tile : memref<2x8xbf16, #nisa.sbuf>, memref<2x100xbf16, #nisa.sbuf>
      nisa.nc_find_index8 %where, %tile, %best : memref<2x8xui32, #nisa.sbuf>, memref<2x100xbf16, #nisa.sbuf>, memref<2x8xbf16, #nisa.sbuf>
      %2 = nisa.ap %indices[0] [[8, 2], [1, 8]] : memref<3x8xi32> -> memref<2x8xi32>
      %3 = nisa.ap %where[0] [[8, 2], [1, 8]] : memref<2x8xui32, #nisa.sbuf> -> memref<2x8xi32, #nisa.sbuf>
      nisa.dma_copy %2, %3 : memref<2x8xi32>, memref<2x8xi32, #nisa.sbuf>
      %top = nisa.ndarray : memref<2x1xf32, #nisa.sbuf>
      %4 = nisa.ap %best[0] [[8, 2], [1, 1]] : memref<2x8xbf16, #nisa.sbuf> -> memref<2x1xbf16, #nisa.sbuf>
      nisa.tensor_scalar %top, %4, minimum %cst : memref<2x1xf32, #nisa.sbuf>, memref<2x1xbf16, #nisa.sbuf>, f32
      %scores = nisa.ndarray : memref<2x8xf32, #nisa.sbuf>
      nisa.tensor_scalar %scores, %best, subtract %top, minimum %cst_1 : memref<2x8xf32, #nisa.sbuf>, memref<2x8xbf16, #nisa.sbuf>, memref<2x1xf32, #nisa.sbuf>, f32
      nisa.activation %scores, exp, %scores : memref<2x8xf32, #nisa.sbuf>, memref<2x8xf32, #nisa.sbuf>
      %unmasked = nisa.ndarray : memref<2x8xbf16, #nisa.sbuf>
      nisa.tensor_scalar %unmasked, %best, not_equal %cst_2 : memref<2x8xbf16, #nisa.sbuf>, memref<2x8xbf16, #nisa.sbuf>, f32
      nisa.tensor_tensor %scores, %scores, %unmasked, multiply : memref<2x8xf32, #nisa.sbuf>, memref<2x8xf32, #nisa.sbuf>, memref<2x8xbf16, #nisa.sbuf>
      %share = nisa.ndarray : memref<2x1xf32, #nisa.sbuf>
      nisa.tensor_reduce %share, add, %scores : memref<2x1xf32, #nisa.sbuf>, memref<2x8xf32, #nisa.sbuf>
      nisa.tensor_scalar %share, %share, maximum %cst_3 : memref<2x1xf32, #nisa.sbuf>, memref<2x1xf32, #nisa.sbuf>, f32
      nisa.reciprocal %share, %share : memref<2x1xf32, #nisa.sbuf>, memref<2x1xf32, #nisa.sbuf>
      %weights_1 = nisa.ndarray : memref<2x8xf32, #nisa.sbuf>
      nisa.tensor_scalar %weights_1, %scores, multiply %share : memref<2x8xf32, #nisa.sbuf>, memref<2x8xf32, #nisa.sbuf>, memref<2x1xf32, #nisa.sbuf>
      %5 = nisa.ap %weights[0] [[8, 2], [1, 8]] : memref<3x8xf32> -> memref<2x8xf32>
      nisa.dma_copy %5, %weights_1 : memref<2x8xf32>, memref<2x8xf32, #nisa.sbuf>
    }
    %6 = arith.cmpi eq, %core, %c1 : index
    scf.if %6 {
      %tile_1 = nisa.ndarray : memref<1x100xbf16, #nisa.sbuf>
      %7 = nisa.ap %x[200] [[100, 1], [1, 100]] : memref<3x100xbf16> -> memref<1x100xbf16>
      nisa.dma_copy %tile_1, %7 : memref<1x100xbf16, #nisa.sbuf>, memref<1x100xbf16>
      %best_1 = nisa.ndarray : memref<1x8xbf16, #nisa.sbuf>
      %where_1 = nisa.ndarray : memref<1x8xui32, #nisa.sbuf>
      nisa.max8 %best_1, %tile_1 : memref<1x8xbf16, #nisa.sbuf>, memref<1x100xbf16, #nisa.sbuf>
      nisa.nc_find_index8 %where_1, %tile_1, %best_1 : memref<1x8xui32, #nisa.sbuf>, memref<1x100xbf16, #nisa.sbuf>, memref<1x8xbf16, #nisa.sbuf>
      %8 = nisa.ap %indices[16] [[8, 1], [1, 8]] : memref<3x8xi32> -> memref<1x8xi32>
      %9 = nisa.ap %where_1[0] [[8, 1], [1, 8]] : memref<1x8xui32, #nisa.sbuf> -> memref<1x8xi32, #nisa.sbuf>
      nisa.dma_copy %8, %9 : memref<1x8xi32>, memref<1x8xi32, #nisa.sbuf>
      %top_1 = nisa.ndarray : memref<1x1xf32, #nisa.sbuf>
      %10 = nisa.ap %best_1[0] [[8, 1], [1, 1]] : memref<1x8xbf16, #nisa.sbuf> -> memref<1x1xbf16, #nisa.sbuf>
      nisa.tensor_scalar %top_1, %10, minimum %cst : memref<1x1xf32, #nisa.sbuf>, memref<1x1xbf16, #nisa.sbuf>, f32
      %scores_1 = nisa.ndarray : memref<1x8xf32, #nisa.sbuf>
      nisa.tensor_scalar %scores_1, %best_1, subtract %top_1, minimum %cst_1 : memref<1x8xf32, #nisa.sbuf>, memref<1x8xbf16, #nisa.sbuf>, memref<1x1xf32, #nisa.sbuf>, f32
      nisa.activation %scores_1, exp, %scores_1 : memref<1x8xf32, #nisa.sbuf>, memref<1x8xf32, #nisa.sbuf>
      %unmasked_1 = nisa.ndarray : memref<1x8xbf16, #nisa.sbuf>
      nisa.tensor_scalar %unmasked_1, %best_1, not_equal %cst_2 : memref<1x8xbf16, #nisa.sbuf>, memref<1x8xbf16, #nisa.sbuf>, f32
      nisa.tensor_tensor %scores_1, %scores_1, %unmasked_1, multiply : memref<1x8xf32, #nisa.sbuf>, memref<1x8xf32, #nisa.sbuf>, memref<1x8xbf16, #nisa.sbuf>
      %share_1 = nisa.ndarray : memref<1x1xf32, #nisa.sbuf>
      nisa.tensor_reduce %share_1, add, %scores_1 : memref<1x1xf32, #nisa.sbuf>, memref<1x8xf32, #nisa.sbuf>
      nisa.tensor_scalar %share_1, %share_1, maximum %cst_3 : memref<1x1xf32, #nisa.sbuf>, memref<1x1xf32, #nisa.sbuf>, f32
      nisa.reciprocal %share_1, %share_1 : memref<1x1xf32, #nisa.sbuf>, memref<1x1xf32, #nisa.sbuf>
      %weights_2 = nisa.ndarray : memref<1x8xf32, #nisa.sbuf>
      nisa.tensor_scalar %weights_2, %scores_1, multiply %share_1 : memref<1x8xf32, #nisa.sbuf>, memref<1x8xf32, #nisa.sbuf>, memref<1x1xf32, #nisa.sbuf>
      %11 = nisa.ap %weights[16] [[8, 1], [1, 8]] : memref<3x8xf32> -> memref<1x8xf32>
      nisa.dma_copy %11, %weights_2 : memref<1x8xf32>, memref<1x8xf32, #nisa.sbuf>
    }
    func.return
  }
  func.func private @expert_weight(%weights: memref<3x8xf32>, %indices: memref<3x8xi32>, %expert_weight: memref<3xf32>) {
    %cst = arith.constant 0.000000e+00 : f32
    %sum = nisa.ndarray : memref<3x1xf32, #nisa.sbuf>
    %weight = nisa.ndarray : memref<3x8xf32, #nisa.sbuf>
    nisa.dma_copy %weight, %weights : memref<3x8xf32, #nisa.sbuf>, memref<3x8xf32>
    %expert = nisa.ndarray : memref<3x8xi32, #nisa.sbuf>
    nisa.dma_copy %expert, %indices : memref<3x8xi32, #nisa.sbuf>, memref<3x8xi32>
    %other = nisa.ndarray : memref<3x8xui16, #nisa.sbuf>
    nisa.tensor_scalar %other, %expert, not_equal %cst : memref<3x8xui16, #nisa.sbuf>, memref<3x8xi32, #nisa.sbuf>, f32
    %filler = nisa.ndarray : memref<3x1xf32, #nisa.sbuf>
    nisa.memset %filler, %cst : memref<3x1xf32, #nisa.sbuf>, f32
    %0 = nisa.ap %filler[0] [[1, 3], [0, 8]] : memref<3x1xf32, #nisa.sbuf> -> memref<3x8xf32, #nisa.sbuf>
    nisa.tensor_copy_predicated %weight, %0, %other : memref<3x8xf32, #nisa.sbuf>, memref<3x8xf32, #nisa.sbuf>, memref<3x8xui16, #nisa.sbuf>
    nisa.tensor_reduce %sum, add, %weight : memref<3x1xf32, #nisa.sbuf>, memref<3x8xf32, #nisa.sbuf>
    nisa.dma_copy %expert_weight, %sum : memref<3xf32>, memref<3x1xf32, #nisa.sbuf>
    func.return
  }
}

