// RUN: sortir-opt %s --split-input-file --verify-diagnostics -p rows-expand-scalars,rows-fuse-maps | filecheck %s

// A column is small, so one addition of floats is exact.
// CHECK-LABEL: @small_integers
func.func @small_integers() -> tensor<8x99xi32> {
  // CHECK:     rows.iota : tensor<8x99xf32>
  // CHECK:     arith.addf
  // CHECK-NOT: arith.andi
  // CHECK:     func.return
  %columns = rows.iota : tensor<8x99xi32>
  %twice = rows.map (%a = %columns) : tensor<8x99xi32> -> tensor<8x99xi32> {
    %b = arith.addi %a, %a : i32
    rows.yield %b : i32
  }
  func.return %twice : tensor<8x99xi32>
}

// CHECK-LABEL: @maximum_with_nan
func.func @maximum_with_nan(%x: tensor<8x99xf32>) -> tensor<8xf32> {
  // CHECK: arith.cmpf une
  // CHECK: rows.reduce %x {kind = "max", nnan = true}
  // CHECK: arith.addf
  %top = rows.reduce %x {kind = "max"} : tensor<8x99xf32> -> tensor<8xf32>
  func.return %top : tensor<8xf32>
}

// -----

func.func @wide_quotient(%x: tensor<8xi32>) -> tensor<8xi32> {
  %y = rows.map (%a = %x) : tensor<8xi32> -> tensor<8xi32> {
    %seven = arith.constant 7 : i32
    // CHECK: error: 'arith.divsi' divides only integers known to be within 2^24 of 0
    %b = arith.divsi %a, %seven : i32
    rows.yield %b : i32
  }
  func.return %y : tensor<8xi32>
}
