// RUN: sortir-opt %s -p rows-fuse-maps | filecheck %s

!row = tensor<8x99xf32>
!mask = tensor<8x99xi1>

// The two wide maps join. The reciprocal is computed once a row, so it stays apart.
// CHECK-LABEL: @chain
func.func @chain(%x: !row, %total: tensor<8xf32>) -> !row {
  // CHECK-NEXT: %inverse = rows.map
  // CHECK:      %shares = rows.map
  // CHECK-NEXT:   math.exp
  // CHECK-NEXT:   arith.mulf
  // CHECK-NEXT:   rows.yield
  %odds = rows.map (%a = %x) : !row -> !row {
    %e = math.exp %a : f32
    rows.yield %e : f32
  }
  %inverse = rows.map (%t = %total) : tensor<8xf32> -> tensor<8xf32> {
    %one = arith.constant 1.0 : f32
    %r = arith.divf %one, %t : f32
    rows.yield %r : f32
  }
  %shares = rows.map (%a = %odds, %b = %inverse) : !row, tensor<8xf32> -> !row {
    %s = arith.mulf %a, %b : f32
    rows.yield %s : f32
  }
  func.return %shares : !row
}

// CHECK-LABEL: @stored_mask
func.func @stored_mask(%x: !row, %y: !row) -> tensor<8xi32> {
  // CHECK: rows.slice {{.*}} : tensor<8x99xf32> -> tensor<8xf32>
  // CHECK: arith.cmpf ogt
  %less = rows.map (%a = %x, %b = %y) : !row, !row -> !mask {
    %m = arith.cmpf olt, %a, %b : f32
    rows.yield %m : i1
  }
  %first = rows.slice %less : !mask -> tensor<8xi1>
  %flag = rows.map (%m = %first) : tensor<8xi1> -> tensor<8xi32> {
    %n = arith.extui %m : i1 to i32
    rows.yield %n : i32
  }
  func.return %flag : tensor<8xi32>
}
