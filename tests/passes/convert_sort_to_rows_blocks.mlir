// RUN: sortir-opt %s -p 'convert-sort-to-rows{few_passes=true},rows-fuse-maps' | filecheck %s

// Only the sums of the blocks, and the block that is drawn, are scanned.
// CHECK-LABEL: @temperature
func.func @temperature(%x: tensor<8x32000xbf16>, %u: tensor<8xf32>) -> tensor<8xi32> {
  // CHECK: %masses = rows.reduce {{.*}}segments = 125
  // CHECK: rows.scan %masses : tensor<8x125xf32>
  // CHECK: %block_logits = rows.gather
  // CHECK: rows.scan %likely_odds : tensor<8x256xf32>
  %t = sort.sample %x, %u {temperature = 0.7} : tensor<8x32000xbf16>, tensor<8xf32> -> tensor<8xi32>
  func.return %t : tensor<8xi32>
}

// The 15 bits of a bf16's magnitude take 8 passes. The last block of this row is short.
// CHECK-LABEL: @top_p
func.func @top_p(%x: tensor<8x50257xbf16>, %u: tensor<8xf32>) -> tensor<8xi32> {
  // CHECK: rows.repeat {{.*}}count = 8
  // CHECK: rows.scan %ties : tensor<8x197xf32>
  // CHECK: rows.scan %masses : tensor<8x197xf32>
  %t = sort.sample %x, %u {p = 0.9} : tensor<8x50257xbf16>, tensor<8xf32> -> tensor<8xi32>
  func.return %t : tensor<8xi32>
}

// CHECK-LABEL: @short_rows
func.func @short_rows(%x: tensor<7x4096xbf16>, %u: tensor<7xf32>) -> tensor<7xi32> {
  // CHECK: rows.scan %odds : tensor<7x4096xf32>
  %t = sort.sample %x, %u {temperature = 0.7} : tensor<7x4096xbf16>, tensor<7xf32> -> tensor<7xi32>
  func.return %t : tensor<7xi32>
}
