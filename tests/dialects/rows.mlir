// RUN: ROUNDTRIP

func.func @main(%x: tensor<8x96xf32>, %n: tensor<8xi32>, %cube: tensor<2x96x4xbf16>) {
  // CHECK: rows.select %x, horizon = %n {k = 5, stable = true} : tensor<8x96xf32>, tensor<8xi32> -> tensor<8x5xf32>, tensor<8x5xi32>
  %v, %i = rows.select %x, horizon = %n {k = 5, stable = true} : tensor<8x96xf32>, tensor<8xi32> -> tensor<8x5xf32>, tensor<8x5xi32>
  // CHECK: rows.argmax %cube : tensor<2x96x4xbf16> -> tensor<2x4xi32>
  %hi = rows.argmax %cube : tensor<2x96x4xbf16> -> tensor<2x4xi32>
  // CHECK: rows.argmin %x {nnan = true} : tensor<8x96xf32> -> tensor<8xi32>
  %lo = rows.argmin %x {nnan = true} : tensor<8x96xf32> -> tensor<8xi32>
  // CHECK: rows.reduce %x {kind = "max", segments = 3} : tensor<8x96xf32> -> tensor<8x3xf32>
  %top = rows.reduce %x {kind = "max", segments = 3} : tensor<8x96xf32> -> tensor<8x3xf32>
  // CHECK: rows.gather %x, %i : tensor<8x96xf32>, tensor<8x5xi32> -> tensor<8x5xf32>
  %picked = rows.gather %x, %i : tensor<8x96xf32>, tensor<8x5xi32> -> tensor<8x5xf32>
  // CHECK: rows.iota : tensor<8x96xi32>
  %columns = rows.iota : tensor<8x96xi32>
  // CHECK: rows.slice %x {start = 95} : tensor<8x96xf32> -> tensor<8xf32>
  %last = rows.slice %x {start = 95} : tensor<8x96xf32> -> tensor<8xf32>
  // CHECK: rows.constant [0.100000001, -inf, -0.0, -nan, 1.0e+10] : tensor<1x5xf32>
  %table = rows.constant [0.1, -inf, -0.0, -nan, 1.0e10] : tensor<1x5xf32>
  // CHECK: rows.assume_nnan %cube : tensor<2x96x4xbf16>
  rows.assume_nnan %cube : tensor<2x96x4xbf16>
  // CHECK:      rows.map (%a = %x, %b = %top) : tensor<8x96xf32>, tensor<8x3xf32> -> tensor<8x96xf32> {
  // CHECK-NEXT:   %gap = arith.subf %a, %b : f32
  // CHECK-NEXT:   rows.yield %gap : f32
  %gaps = rows.map (%a = %x, %b = %top) : tensor<8x96xf32>, tensor<8x3xf32> -> tensor<8x96xf32> {
    %gap = arith.subf %a, %b : f32
    rows.yield %gap : f32
  }
  // CHECK:      rows.repeat (%now = %n) {count = 3} : tensor<8xi32> -> tensor<8xi32> {
  // CHECK-NEXT:   rows.gather %columns, %now
  %end = rows.repeat (%now = %n) {count = 3} : tensor<8xi32> -> tensor<8xi32> {
    %next = rows.gather %columns, %now : tensor<8x96xi32>, tensor<8xi32> -> tensor<8xi32>
    rows.yield %next : tensor<8xi32>
  }
  // CHECK:      rows.search %x, %marks {least = 5.000000e-01 : f64} : tensor<8x96xf32>, tensor<8xf32> -> tensor<8xf32>
  %marks = rows.reduce %x : tensor<8x96xf32> -> tensor<8xf32>
  %found = rows.search %x, %marks {least = 0.5} : tensor<8x96xf32>, tensor<8xf32> -> tensor<8xf32>
  // CHECK:      rows.fused (%row = %x) : tensor<8x96xf32> -> tensor<8x96xf32> {
  // CHECK-NEXT:   rows.scan %row : tensor<8x96xf32> -> tensor<8x96xf32>
  %sums = rows.fused (%row = %x) : tensor<8x96xf32> -> tensor<8x96xf32> {
    %scanned = rows.scan %row : tensor<8x96xf32> -> tensor<8x96xf32>
    rows.yield %scanned : tensor<8x96xf32>
  }
  func.return
}
