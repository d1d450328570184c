// RUN: ROUNDTRIP

!tile = memref<8x64xf32, #nisa.sbuf>
!mask = memref<8x64xui8, #nisa.sbuf>
!column = memref<8x1xf32, #nisa.sbuf>
!best = memref<8x8xf32, #nisa.sbuf>
!where = memref<8x8xui32, #nisa.sbuf>
!snake = memref<16x63xbf16, #nisa.sbuf>
!values = memref<16x20xbf16, #nisa.sbuf>
!positions = memref<16x20xui32, #nisa.sbuf>

func.func @main(%x: memref<8x64xf32>, %y: memref<8xi32>) {
  // CHECK: nisa.launch @kernel[2] ins(%x : memref<8x64xf32>) outs(%y : memref<8xi32>)
  nisa.launch @kernel[2] ins(%x : memref<8x64xf32>) outs(%y : memref<8xi32>)
  func.return
}

func.func private @kernel(%x: memref<8x64xf32>, %y: memref<8xi32>) {
  %zero = arith.constant 0.0 : f32
  // CHECK: %core = nisa.program_id
  %core = nisa.program_id
  // CHECK: %scratch = nisa.ndarray : memref<8x64xf32, #nisa.private_hbm>
  %scratch = nisa.ndarray : memref<8x64xf32, #nisa.private_hbm>
  %tile = nisa.ndarray : !tile
  %mask = nisa.ndarray : !mask
  %column = nisa.ndarray : !column
  %where = nisa.ndarray : !where
  %snake = nisa.ndarray : !snake
  %values = nisa.ndarray : !values
  %positions = nisa.ndarray : !positions
  // CHECK: %best = nisa.ap %tile[%core] [[64, 8], [%core, 8]] : memref<8x64xf32, #nisa.sbuf> -> memref<8x8xf32, #nisa.sbuf>
  %best = nisa.ap %tile[%core] [[64, 8], [%core, 8]] : !tile -> !best
  // CHECK-NEXT: nisa.dma_copy %tile, %x : memref<8x64xf32, #nisa.sbuf>, memref<8x64xf32>
  nisa.dma_copy %tile, %x : !tile, memref<8x64xf32>
  // CHECK-NEXT: nisa.core_barrier %x : memref<8x64xf32>
  nisa.core_barrier %x : memref<8x64xf32>
  // CHECK-NEXT: nisa.memset %tile, %zero : memref
  nisa.memset %tile, %zero : !tile, f32
  // CHECK-NEXT: nisa.iota %tile, [1, 64], %core {channel_multiplier = 64 : i64} : memref
  nisa.iota %tile, [1, 64], %core {channel_multiplier = 64 : i64} : !tile
  // CHECK-NEXT: nisa.tensor_copy %mask, %tile : memref
  nisa.tensor_copy %mask, %tile : !mask, !tile
  // CHECK-NEXT: nisa.tensor_copy_predicated %tile, %tile, %mask : memref
  nisa.tensor_copy_predicated %tile, %tile, %mask : !tile, !tile, !mask
  // CHECK-NEXT: nisa.tensor_scalar %tile, %tile, multiply %zero, add %column : memref
  nisa.tensor_scalar %tile, %tile, multiply %zero, add %column : !tile, !tile, f32, !column
  // CHECK-NEXT: nisa.tensor_scalar %mask, %mask, bitwise_and %core : memref
  nisa.tensor_scalar %mask, %mask, bitwise_and %core : !mask, !mask, index
  // CHECK-NEXT: nisa.tensor_tensor %mask, %tile, %tile, not_equal : memref
  nisa.tensor_tensor %mask, %tile, %tile, not_equal : !mask, !tile, !tile
  // CHECK-NEXT: nisa.tensor_reduce %column, maximum, %tile : memref
  nisa.tensor_reduce %column, maximum, %tile : !column, !tile
  // CHECK-NEXT: nisa.tensor_tensor_scan %tile, %tile, %tile, %zero, multiply, add : memref
  nisa.tensor_tensor_scan %tile, %tile, %tile, %zero, multiply, add : !tile, !tile, !tile, f32
  // CHECK-NEXT: nisa.activation %tile, exp, %tile : memref
  nisa.activation %tile, exp, %tile : !tile, !tile
  // CHECK-NEXT: nisa.activation %tile, sign, %tile, %zero, %column : memref
  nisa.activation %tile, sign, %tile, %zero, %column : !tile, !tile, f32, !column
  // CHECK-NEXT: nisa.tensor_tensor %tile, %tile, %tile, add {engine = "gpsimd"} : memref
  nisa.tensor_tensor %tile, %tile, %tile, add {engine = "gpsimd"} : !tile, !tile, !tile
  // CHECK-NEXT: nisa.activation_reduce %tile, copy, %tile, add %column : memref
  nisa.activation_reduce %tile, copy, %tile, add %column : !tile, !tile, !column
  // CHECK-NEXT: nisa.reciprocal %column, %column : memref
  nisa.reciprocal %column, %column : !column, !column
  // CHECK-NEXT: nisa.topk %values, %positions, %snake {n = 1000 : i64, sorted = true} : memref
  nisa.topk %values, %positions, %snake {n = 1000 : i64, sorted = true} : !values, !positions, !snake
  // CHECK-NEXT: nisa.max8 %best, %tile : memref
  nisa.max8 %best, %tile : !best, !tile
  // CHECK-NEXT: nisa.nc_find_index8 %where, %tile, %best : memref
  nisa.nc_find_index8 %where, %tile, %best : !where, !tile, !best
  // CHECK-NEXT: nisa.nc_match_replace8 %tile, %tile, %best, %zero : memref
  nisa.nc_match_replace8 %tile, %tile, %best, %zero : !tile, !tile, !best, f32
  // CHECK-NEXT: nisa.nc_match_replace8 %tile, %tile, %best, %zero, %where : memref
  nisa.nc_match_replace8 %tile, %tile, %best, %zero, %where : !tile, !tile, !best, f32, !where
  // CHECK-NEXT: nisa.nc_n_gather %best, %tile, %where : memref
  nisa.nc_n_gather %best, %tile, %where : !best, !tile, !where
  // CHECK-NEXT: nisa.scalar_tensor_tensor %tile, %tile, multiply %column, add %tile : memref
  nisa.scalar_tensor_tensor %tile, %tile, multiply %column, add %tile : !tile, !tile, !column, !tile
  // CHECK-NEXT: nisa.tensor_scalar_reduce %tile, %tile, greater %zero, add %column : memref
  nisa.tensor_scalar_reduce %tile, %tile, greater %zero, add %column : !tile, !tile, f32, !column
  // CHECK-NEXT: nisa.select_reduce %tile, %mask, %tile, %zero {reverse_pred = true} : memref
  nisa.select_reduce %tile, %mask, %tile, %zero {reverse_pred = true} : !tile, !mask, !tile, f32
  // CHECK-NEXT: %sums = nisa.ndarray : memref
  %sums = nisa.ndarray : memref<8x64xf32, #nisa.psum>
  // CHECK-NEXT: nisa.nc_matmul %sums, %best, %tile {accumulate = true} : memref
  nisa.nc_matmul %sums, %best, %tile {accumulate = true} : memref<8x64xf32, #nisa.psum>, !best, !tile
  // CHECK-NEXT: %turned = nisa.ndarray : memref
  %turned = nisa.ndarray : memref<64x8xf32, #nisa.psum>
  // CHECK-NEXT: nisa.nc_transpose %turned, %tile : memref
  nisa.nc_transpose %turned, %tile : memref<64x8xf32, #nisa.psum>, !tile
  // CHECK-NEXT: %offsets = nisa.ndarray : memref
  %offsets = nisa.ndarray : memref<8x1xui32, #nisa.sbuf>
  // CHECK-NEXT: nisa.dma_copy %best, %x, %offsets : memref
  nisa.dma_copy %best, %x, %offsets : !best, memref<8x64xf32>, memref<8x1xui32, #nisa.sbuf>
  // CHECK-NEXT: %flag = nisa.ndarray : memref
  %flag = nisa.ndarray : memref<1x1xi32, #nisa.sbuf>
  // CHECK-NEXT: %is_set = nisa.register_load %flag : memref
  %is_set = nisa.register_load %flag : memref<1x1xi32, #nisa.sbuf>
  func.return
}
