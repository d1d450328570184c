// RUN: sortir-opt %s -p 'convert-sort-to-rows{block_draws_from=8},rows-fuse-maps' | filecheck %s

// Only the sums of the blocks, and the block that is drawn, are scanned.
// CHECK-LABEL: @many_rows
func.func @many_rows(%x: tensor<8x32000xbf16>, %u: tensor<8xf32>) -> tensor<8xi32> {
  // CHECK: %masses = rows.reduce {{.*}}segments = 124
  // CHECK: rows.scan %masses : tensor<8x124xf32>
  // CHECK: rows.gather
  // CHECK: rows.scan %likely_odds : tensor<8x256xf32>
  %t = sort.sample %x, %u {temperature = 0.7} : tensor<8x32000xbf16>, tensor<8xf32> -> tensor<8xi32>
  func.return %t : tensor<8xi32>
}

// CHECK-LABEL: @few_rows
func.func @few_rows(%x: tensor<7x32000xbf16>, %u: tensor<7xf32>) -> tensor<7xi32> {
  // CHECK: rows.scan %odds : tensor<7x32000xf32>
  %t = sort.sample %x, %u {temperature = 0.7} : tensor<7x32000xbf16>, tensor<7xf32> -> tensor<7xi32>
  func.return %t : tensor<7xi32>
}
