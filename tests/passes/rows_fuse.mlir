// RUN: sortir-opt %s -p rows-fuse | filecheck %s

// The cut between the two selections falls where the least is stored.
// CHECK-LABEL: @two_selections
func.func @two_selections(%x: tensor<8x99xf32>) -> tensor<8xi32> {
  // CHECK-NEXT: %head = rows.fused ({{.*}} = %x) : tensor<8x99xf32> -> tensor<8x3xf32> {
  // CHECK-NEXT:   rows.scan
  // CHECK-NEXT:   rows.select
  // CHECK-NEXT:   rows.slice
  // CHECK-NEXT:   rows.yield
  // CHECK-NEXT: }
  // CHECK-NEXT: %best = rows.argmin %head
  %sums = rows.scan %x : tensor<8x99xf32> -> tensor<8x99xf32>
  %v, %i = rows.select %sums {k = 9} : tensor<8x99xf32> -> tensor<8x9xf32>, tensor<8x9xi32>
  %head = rows.slice %v {size = 3} : tensor<8x9xf32> -> tensor<8x3xf32>
  %best = rows.argmin %head : tensor<8x3xf32> -> tensor<8xi32>
  func.return %best : tensor<8xi32>
}

// A reshape ends a region, and each region makes its own iota.
// CHECK-LABEL: @other_rows
func.func @other_rows(%i: tensor<8x4xi32>) -> tensor<4x8xi32> {
  // CHECK-NEXT: rows.fused ({{.*}} = %i) : tensor<8x4xi32> ->
  // CHECK-NEXT:   rows.iota : tensor<8x9xi32>
  // CHECK:      sort.reshape
  // CHECK-NEXT: rows.fused
  // CHECK-NEXT:   rows.iota : tensor<4x9xi32>
  %columns = rows.iota : tensor<1x9xi32>
  %clamped = rows.gather %columns, %i : tensor<1x9xi32>, tensor<8x4xi32> -> tensor<8x4xi32>
  %j = sort.reshape %clamped : tensor<8x4xi32> -> tensor<4x8xi32>
  %again = rows.gather %columns, %j : tensor<1x9xi32>, tensor<4x8xi32> -> tensor<4x8xi32>
  func.return %again : tensor<4x8xi32>
}
