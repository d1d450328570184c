// RUN: sortir-opt %s -p 'convert-sort-to-rows{searches=true},rows-fuse-maps' | filecheck %s
// RUN: sortir-opt %s -p 'convert-sort-to-rows{searches=true},convert-sort-to-rows' | filecheck %s --check-prefix SCAN
// RUN: not sortir-opt %s -p 'convert-sort-to-rows{searches=true},rows-fuse-maps,rows-expand-scalars,rows-fuse,convert-rows-to-pto{target=a5}' 2>&1 | filecheck %s --check-prefix LEFT

// CHECK-NOT: rows.scan
// CHECK: rows.search %odds, %mark
// SCAN-NOT: rows.search
// SCAN: rows.scan %odds
// LEFT: must be a scan on this target; run convert-sort-to-rows
func.func @temperature(%x: tensor<8x32000xbf16>, %u: tensor<8xf32>) -> tensor<8xi32> {
  %t = sort.sample %x, %u {temperature = 0.7} : tensor<8x32000xbf16>, tensor<8xf32> -> tensor<8xi32>
  func.return %t : tensor<8xi32>
}
