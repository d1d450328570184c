// RUN: DIAGNOSTICS

// CHECK: a kernel runs on 1 or 2 cores, got 3
func.func @f() {
  nisa.launch @f[3]
  func.return
}

// -----

// CHECK: @g is not a function with a body
func.func @f() {
  nisa.launch @g[1]
  func.return
}

// -----

// CHECK: @f must take the operands and return nothing
func.func @f(%a: memref<8xf32>) {
  nisa.launch @f[1]
  func.return
}

// -----

// CHECK: operands are in shared HBM
func.func @f(%a: memref<8x64xf32, #nisa.sbuf>) {
  nisa.launch @f[1] ins(%a : memref<8x64xf32, #nisa.sbuf>)
  func.return
}

// -----

// CHECK: SBUF has 128 partitions, got 129
func.func @f() {
  %t = nisa.ndarray : memref<129x8xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: sizes are static and positive
func.func @f() {
  %t = nisa.ndarray : memref<?x8xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: NKI has no element type f64
func.func @f() {
  %t = nisa.ndarray : memref<8x8xf64, #nisa.sbuf>
  func.return
}

// -----

// CHECK: NKI has no memory space 3
func.func @f() {
  %t = nisa.ndarray : memref<8x8xf32, 3>
  func.return
}

// -----

// CHECK: a tensor has no layout
func.func @f() {
  %t = nisa.ndarray : memref<8x8xf32, strided<[16, 1]>>
  func.return
}

// -----

// CHECK: a tensor in shared HBM is made outside of loops and branches
func.func @f(%a: i1) {
  scf.if %a {
    %t = nisa.ndarray : memref<8xf32>
  }
  func.return
}

// -----

// CHECK: the operand is a tensor, not a view
func.func @f(%a: memref<8x64xf32, #nisa.sbuf>) {
  %v = nisa.ap %a[0] [[64, 8], [1, 8]] : memref<8x64xf32, #nisa.sbuf> -> memref<8x8xf32, #nisa.sbuf>
  %w = nisa.ap %v[0] [[8, 8], [1, 8]] : memref<8x8xf32, #nisa.sbuf> -> memref<8x8xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: a pattern has 1 to 4 levels, got 5
func.func @f(%a: memref<8xf32>) {
  %v = nisa.ap %a[0] [[1, 1], [1, 1], [1, 1], [1, 1], [1, 8]] : memref<8xf32> -> memref<8xf32>
  func.return
}

// -----

// CHECK: the operand is one i32 in SBUF
func.func @f(%a: memref<1x2xi32, #nisa.sbuf>) {
  %r = nisa.register_load %a : memref<1x2xi32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: the pattern reaches element 16 of 16
func.func @f(%a: memref<1x8xf32, #nisa.sbuf>) {
  %v = nisa.ap %a[2] [[16, 1], [2, 8]] : memref<1x8xf32, #nisa.sbuf> -> memref<1x8xui16, #nisa.sbuf>
  func.return
}

// -----

// CHECK: a view keeps the memory space and the element size
func.func @f(%a: memref<8xf32>) {
  %v = nisa.ap %a[0] [[1, 8]] : memref<8xf32> -> memref<8xbf16>
  func.return
}

// -----

// CHECK: strides and the offset are not negative
func.func @f(%a: memref<8xf32>) {
  %v = nisa.ap %a[7] [[-1, 8]] : memref<8xf32> -> memref<8xf32>
  func.return
}

// -----

// CHECK: counts are positive
func.func @f(%a: memref<8xf32>) {
  %v = nisa.ap %a[0] [[1, 0]] : memref<8xf32> -> memref<8xf32>
  func.return
}

// -----

// CHECK: the pattern has the shape [4], not 8x1
func.func @f(%a: memref<8xf32>) {
  %v = nisa.ap %a[0] [[1, 4]] : memref<8xf32> -> memref<8xf32>
  func.return
}

// -----

// CHECK: the pattern reaches element 8 of 8
func.func @f(%a: memref<8xf32>) {
  %v = nisa.ap %a[1] [[1, 8]] : memref<8xf32> -> memref<8xf32>
  func.return
}

// -----

// CHECK: the first stride in SBUF is the tensor's width, 64, got 32
func.func @f(%a: memref<8x64xf32, #nisa.sbuf>) {
  %v = nisa.ap %a[0] [[32, 8], [1, 8]] : memref<8x64xf32, #nisa.sbuf> -> memref<8x8xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: the pattern reaches column 67 of 64
func.func @f(%a: memref<8x64xf32, #nisa.sbuf>) {
  %v = nisa.ap %a[60] [[64, 4], [1, 8]] : memref<8x64xf32, #nisa.sbuf> -> memref<4x8xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: both sides have equally many elements, got 512 and 8
func.func @f(%a: memref<8x64xf32, #nisa.sbuf>, %b: memref<8xf32>) {
  nisa.dma_copy %a, %b : memref<8x64xf32, #nisa.sbuf>, memref<8xf32>
  func.return
}

// -----

// CHECK: a copy within SBUF keeps the number of partitions, got 8 and 1
func.func @f(%a: memref<8x8xf32, #nisa.sbuf>, %b: memref<1x64xf32, #nisa.sbuf>) {
  nisa.dma_copy %a, %b : memref<8x8xf32, #nisa.sbuf>, memref<1x64xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: the data is in shared HBM
func.func @f(%a: memref<8x64xf32, #nisa.sbuf>) {
  nisa.core_barrier %a : memref<8x64xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: the value is an index, got f32
func.func @f(%a: memref<8x64xui32, #nisa.sbuf>, %b: f32) {
  nisa.memset %a, %b : memref<8x64xui32, #nisa.sbuf>, f32
  func.return
}

// -----

// CHECK: the pattern is 1 to 4 pairs of step and count that cover 64 elements
func.func @f(%a: memref<8x64xf32, #nisa.sbuf>, %b: index) {
  nisa.iota %a, [1, 63], %b : memref<8x64xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: steps and the multiplier fit in int32
func.func @f(%a: memref<8x64xf32, #nisa.sbuf>, %b: index) {
  nisa.iota %a, [4294967296, 64], %b : memref<8x64xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: operands are in SBUF
func.func @f(%a: memref<8x64xf32, #nisa.sbuf>, %b: memref<8x64xf32>) {
  nisa.tensor_copy %a, %b : memref<8x64xf32, #nisa.sbuf>, memref<8x64xf32>
  func.return
}

// -----

// CHECK: operands span equally many partitions, got 8 and 4
func.func @f(%a: memref<8x64xf32, #nisa.sbuf>, %b: memref<4x64xf32, #nisa.sbuf>) {
  nisa.tensor_copy %a, %b : memref<8x64xf32, #nisa.sbuf>, memref<4x64xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: operands are equally wide, got 64 and 8
func.func @f(%a: memref<8x64xf32, #nisa.sbuf>, %b: memref<8x8xf32, #nisa.sbuf>) {
  nisa.tensor_copy %a, %b : memref<8x64xf32, #nisa.sbuf>, memref<8x8xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: it does not cast, got ui32 to f32
func.func @f(%a: memref<8x64xf32, #nisa.sbuf>, %b: memref<8x64xui32, #nisa.sbuf>, %c: memref<8x64xui32, #nisa.sbuf>) {
  nisa.tensor_copy_predicated %a, %b, %c : memref<8x64xf32, #nisa.sbuf>, memref<8x64xui32, #nisa.sbuf>, memref<8x64xui32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: the predicate is unsigned, got f32
func.func @f(%a: memref<8x64xf32, #nisa.sbuf>, %b: memref<8x64xf32, #nisa.sbuf>, %c: memref<8x64xf32, #nisa.sbuf>) {
  nisa.tensor_copy_predicated %a, %b, %c : memref<8x64xf32, #nisa.sbuf>, memref<8x64xf32, #nisa.sbuf>, memref<8x64xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: both operators are bitwise or both arithmetic
func.func @f(%a: memref<8x64xui32, #nisa.sbuf>, %b: memref<8x64xui32, #nisa.sbuf>, %c: index, %d: f32) {
  nisa.tensor_scalar %a, %b, bitwise_and %c, add %d : memref<8x64xui32, #nisa.sbuf>, memref<8x64xui32, #nisa.sbuf>, index, f32
  func.return
}

// -----

// CHECK: a bitwise operator takes integer tensors of one size
func.func @f(%a: memref<8x64xf32, #nisa.sbuf>, %b: memref<8x64xf32, #nisa.sbuf>, %c: index) {
  nisa.tensor_scalar %a, %b, bitwise_and %c : memref<8x64xf32, #nisa.sbuf>, memref<8x64xf32, #nisa.sbuf>, index
  func.return
}

// -----

// CHECK: a scalar operand is an f32 or a column of f32
func.func @f(%a: memref<8x64xf32, #nisa.sbuf>, %b: memref<8x64xf32, #nisa.sbuf>, %c: memref<8x8xf32, #nisa.sbuf>) {
  nisa.tensor_scalar %a, %b, add %c : memref<8x64xf32, #nisa.sbuf>, memref<8x64xf32, #nisa.sbuf>, memref<8x8xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: the operator is add, maximum or minimum, got less
func.func @f(%a: memref<8x1xf32, #nisa.sbuf>, %b: memref<8x64xf32, #nisa.sbuf>) {
  nisa.tensor_reduce %a, less, %b : memref<8x1xf32, #nisa.sbuf>, memref<8x64xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: the innermost level must have the static count 64/8
func.func @f(%a: memref<8x8xf32, #nisa.sbuf>, %b: memref<8x64xf32, #nisa.sbuf>) {
  nisa.tensor_reduce %a, add, %b : memref<8x8xf32, #nisa.sbuf>, memref<8x64xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: the operators are arithmetic, got bitwise_or
func.func @f(%a: memref<8x64xf32, #nisa.sbuf>, %b: memref<8x64xf32, #nisa.sbuf>, %c: memref<8x64xf32, #nisa.sbuf>, %d: f32) {
  nisa.tensor_tensor_scan %a, %b, %c, %d, add, bitwise_or : memref<8x64xf32, #nisa.sbuf>, memref<8x64xf32, #nisa.sbuf>, memref<8x64xf32, #nisa.sbuf>, f32
  func.return
}

// -----

// CHECK: the operands are bf16, ui32 and bf16
func.func @f(%a: memref<16x8xf32, #nisa.sbuf>, %b: memref<16x8xui32, #nisa.sbuf>, %c: memref<16x4xf32, #nisa.sbuf>) {
  nisa.topk %a, %b, %c {n = 64} : memref<16x8xf32, #nisa.sbuf>, memref<16x8xui32, #nisa.sbuf>, memref<16x4xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: the number of partitions is a multiple of 16, got 8
func.func @f(%a: memref<8x8xbf16, #nisa.sbuf>, %b: memref<8x8xui32, #nisa.sbuf>, %c: memref<8x4xbf16, #nisa.sbuf>) {
  nisa.topk %a, %b, %c {n = 64} : memref<8x8xbf16, #nisa.sbuf>, memref<8x8xui32, #nisa.sbuf>, memref<8x4xbf16, #nisa.sbuf>
  func.return
}

// -----

// CHECK: n is 8 to 65535, got 65536
func.func @f(%a: memref<16x8xbf16, #nisa.sbuf>, %b: memref<16x8xui32, #nisa.sbuf>, %c: memref<16x4096xbf16, #nisa.sbuf>) {
  nisa.topk %a, %b, %c {n = 65536} : memref<16x8xbf16, #nisa.sbuf>, memref<16x8xui32, #nisa.sbuf>, memref<16x4096xbf16, #nisa.sbuf>
  func.return
}

// -----

// CHECK: 4 columns do not hold n = 65 elements
func.func @f(%a: memref<16x8xbf16, #nisa.sbuf>, %b: memref<16x8xui32, #nisa.sbuf>, %c: memref<16x4xbf16, #nisa.sbuf>) {
  nisa.topk %a, %b, %c {n = 65} : memref<16x8xbf16, #nisa.sbuf>, memref<16x8xui32, #nisa.sbuf>, memref<16x4xbf16, #nisa.sbuf>
  func.return
}

// -----

// CHECK: k, the width of the destinations, is at most 8192 here, got 8193
func.func @f(%a: memref<16x8193xbf16, #nisa.sbuf>, %b: memref<16x8193xui32, #nisa.sbuf>, %c: memref<16x1024xbf16, #nisa.sbuf>) {
  nisa.topk %a, %b, %c {n = 16384, sorted = true} : memref<16x8193xbf16, #nisa.sbuf>, memref<16x8193xui32, #nisa.sbuf>, memref<16x1024xbf16, #nisa.sbuf>
  func.return
}

// -----

// CHECK: a destination has at most 3 levels
func.func @f(%a: memref<16x2x2x2xbf16, #nisa.sbuf>, %b: memref<16x8xui32, #nisa.sbuf>, %c: memref<16x4xbf16, #nisa.sbuf>) {
  nisa.topk %a, %b, %c {n = 64} : memref<16x2x2x2xbf16, #nisa.sbuf>, memref<16x8xui32, #nisa.sbuf>, memref<16x4xbf16, #nisa.sbuf>
  func.return
}

// -----

// CHECK: it reads 8 to 16384 elements of each partition, got 7
func.func @f(%a: memref<8x8xf32, #nisa.sbuf>, %b: memref<8x7xf32, #nisa.sbuf>) {
  nisa.max8 %a, %b : memref<8x8xf32, #nisa.sbuf>, memref<8x7xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: it handles 8 values at a time, got 64
func.func @f(%a: memref<8x64xf32, #nisa.sbuf>, %b: memref<8x64xf32, #nisa.sbuf>) {
  nisa.max8 %a, %b : memref<8x64xf32, #nisa.sbuf>, memref<8x64xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: positions are ui16 or ui32, got f32
func.func @f(%a: memref<8x8xf32, #nisa.sbuf>, %b: memref<8x64xf32, #nisa.sbuf>, %c: memref<8x8xf32, #nisa.sbuf>) {
  nisa.nc_find_index8 %a, %b, %c : memref<8x8xf32, #nisa.sbuf>, memref<8x64xf32, #nisa.sbuf>, memref<8x8xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: positions are ui16 or ui32, got f32
func.func @f(%a: memref<8x64xf32, #nisa.sbuf>, %b: memref<8x64xf32, #nisa.sbuf>, %c: memref<8x8xf32, #nisa.sbuf>, %d: f32, %e: memref<8x8xf32, #nisa.sbuf>) {
  nisa.nc_match_replace8 %a, %b, %c, %d, %e : memref<8x64xf32, #nisa.sbuf>, memref<8x64xf32, #nisa.sbuf>, memref<8x8xf32, #nisa.sbuf>, f32, memref<8x8xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: it does not cast, got f32 to ui32
func.func @f(%a: memref<8x8xui32, #nisa.sbuf>, %b: memref<8x64xf32, #nisa.sbuf>, %c: memref<8x8xui32, #nisa.sbuf>) {
  nisa.nc_n_gather %a, %b, %c : memref<8x8xui32, #nisa.sbuf>, memref<8x64xf32, #nisa.sbuf>, memref<8x8xui32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: the indices are ui32, got f32
func.func @f(%a: memref<8x8xf32, #nisa.sbuf>, %b: memref<8x64xf32, #nisa.sbuf>, %c: memref<8x8xf32, #nisa.sbuf>) {
  nisa.nc_n_gather %a, %b, %c : memref<8x8xf32, #nisa.sbuf>, memref<8x64xf32, #nisa.sbuf>, memref<8x8xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: a tensor takes at most 16 GiB
func.func @f() {
  %t = nisa.ndarray : memref<1048576x1048576xf32, #nisa.private_hbm>
  func.return
}

// -----

// CHECK: it multiplies two f32 or two 16-bit floats into f32
func.func @f(%a: memref<8x8xf32, #nisa.psum>, %b: memref<8x8xf32, #nisa.sbuf>, %c: memref<8x8xbf16, #nisa.sbuf>) {
  nisa.nc_matmul %a, %b, %c : memref<8x8xf32, #nisa.psum>, memref<8x8xf32, #nisa.sbuf>, memref<8x8xbf16, #nisa.sbuf>
  func.return
}

// -----

// CHECK: error: {{.*}}PSUM
func.func @f(%a: memref<8x8xf32, #nisa.sbuf>, %b: memref<8x8xf32, #nisa.sbuf>, %c: memref<8x8xf32, #nisa.sbuf>) {
  nisa.nc_matmul %a, %b, %c : memref<8x8xf32, #nisa.sbuf>, memref<8x8xf32, #nisa.sbuf>, memref<8x8xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: it moves floats and does not cast
func.func @f(%a: memref<8x8xf32, #nisa.psum>, %b: memref<8x8xi32, #nisa.sbuf>) {
  nisa.nc_transpose %a, %b : memref<8x8xf32, #nisa.psum>, memref<8x8xi32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: it selects floats by ui8 or ui16
func.func @f(%a: memref<8x8xf32, #nisa.sbuf>, %b: memref<8x8xui8, #nisa.sbuf>, %c: memref<8x8xi32, #nisa.sbuf>, %d: memref<8x1xf32, #nisa.sbuf>) {
  nisa.select_reduce %a, %b, %c, %d : memref<8x8xf32, #nisa.sbuf>, memref<8x8xui8, #nisa.sbuf>, memref<8x8xi32, #nisa.sbuf>, memref<8x1xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: error: {{.*}}arithmetic
func.func @f(%a: memref<8x8xf32, #nisa.sbuf>, %b: memref<8x8xf32, #nisa.sbuf>, %c: memref<8x1xf32, #nisa.sbuf>, %d: memref<8x8xf32, #nisa.sbuf>) {
  nisa.scalar_tensor_tensor %a, %b, multiply %c, bitwise_or %d : memref<8x8xf32, #nisa.sbuf>, memref<8x8xf32, #nisa.sbuf>, memref<8x1xf32, #nisa.sbuf>, memref<8x8xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: a DMA does not reach PSUM
func.func @f(%a: memref<8x8xf32, #nisa.sbuf>, %b: memref<8x8xf32, #nisa.psum>) {
  nisa.dma_copy %a, %b : memref<8x8xf32, #nisa.sbuf>, memref<8x8xf32, #nisa.psum>
  func.return
}

// -----

// CHECK: the offsets are a column of ui32
func.func @f(%a: memref<8x8xf32, #nisa.sbuf>, %b: memref<8x8xf32>, %c: memref<8x1xf32, #nisa.sbuf>) {
  nisa.dma_copy %a, %b, %c : memref<8x8xf32, #nisa.sbuf>, memref<8x8xf32>, memref<8x1xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: an indirect copy reads one contiguous run of HBM
func.func @f(%a: memref<8x8xf32, #nisa.sbuf>, %b: memref<8x8xf32, #nisa.sbuf>, %c: memref<8x1xui32, #nisa.sbuf>) {
  nisa.dma_copy %a, %b, %c : memref<8x8xf32, #nisa.sbuf>, memref<8x8xf32, #nisa.sbuf>, memref<8x1xui32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: at most one operand is in PSUM
func.func @f(%a: memref<8x8xf32, #nisa.sbuf>, %b: memref<8x8xf32, #nisa.psum>) {
  nisa.tensor_tensor %a, %b, %b, add : memref<8x8xf32, #nisa.sbuf>, memref<8x8xf32, #nisa.psum>, memref<8x8xf32, #nisa.psum>
  func.return
}

// -----

// CHECK: the engine is "gpsimd", got "tensor"
func.func @f(%a: memref<8x8xf32, #nisa.sbuf>, %b: memref<8x8xf32, #nisa.sbuf>) {
  nisa.tensor_tensor %a, %a, %b, add {engine = "tensor"} : memref<8x8xf32, #nisa.sbuf>, memref<8x8xf32, #nisa.sbuf>, memref<8x8xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: GpSimd adds or multiplies, got maximum
func.func @f(%a: memref<8x8xf32, #nisa.sbuf>, %b: memref<8x8xf32, #nisa.sbuf>) {
  nisa.tensor_tensor %a, %a, %b, maximum {engine = "gpsimd"} : memref<8x8xf32, #nisa.sbuf>, memref<8x8xf32, #nisa.sbuf>, memref<8x8xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: operands are in SBUF
func.func @f(%a: memref<8x8xf32, #nisa.sbuf>, %b: memref<8x8xf32, #nisa.psum>) {
  nisa.tensor_tensor %a, %a, %b, add {engine = "gpsimd"} : memref<8x8xf32, #nisa.sbuf>, memref<8x8xf32, #nisa.sbuf>, memref<8x8xf32, #nisa.psum>
  func.return
}

// -----

// CHECK: a scalar operand is an f32 or a column of f32
func.func @f(%a: memref<8x8xf32, #nisa.sbuf>, %b: memref<8x8xf32, #nisa.sbuf>) {
  nisa.activation %a, exp, %a, %b, %b : memref<8x8xf32, #nisa.sbuf>, memref<8x8xf32, #nisa.sbuf>, memref<8x8xf32, #nisa.sbuf>, memref<8x8xf32, #nisa.sbuf>
  func.return
}

// -----

// CHECK: it only adds, got maximum
func.func @f(%a: memref<8x8xf32, #nisa.sbuf>, %b: memref<8x1xf32, #nisa.sbuf>) {
  nisa.activation_reduce %a, copy, %a, maximum %b : memref<8x8xf32, #nisa.sbuf>, memref<8x8xf32, #nisa.sbuf>, memref<8x1xf32, #nisa.sbuf>
  func.return
}
