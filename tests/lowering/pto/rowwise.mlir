// RUN: sortir-opt %s --split-input-file -p 'convert-rows-to-pto{target=a5}' | filecheck %s

// Short rows stay in UB from their load to their store, with the selection in between.
// CHECK-LABEL: func.func @short_rows
// CHECK:       %sum = host.alloc
// CHECK-NOT:   host.alloc
// CHECK:       pto.launch
// CHECK-NOT:   pto.launch
// CHECK:       pto.texp ins
// CHECK-NOT:   pto.tstore
// CHECK:       pto.tsort32
// CHECK-NOT:   pto.tload
// CHECK:       pto.trowsum
// CHECK:       pto.tstore
func.func @short_rows(%x: tensor<8x32xf32>) -> tensor<8xf32> {
  %sum = rows.fused (%a = %x) : tensor<8x32xf32> -> tensor<8xf32> {
    %keys = rows.map (%each = %a) : tensor<8x32xf32> -> tensor<8x32xf32> {
      %y = math.exp %each : f32
      rows.yield %y : f32
    }
    %v, %i = rows.select %keys {k = 5, nnan = true, plan = {strategy = "merge", chunk = 32, segments = 1, batch = 1}} : tensor<8x32xf32> -> tensor<8x5xf32>, tensor<8x5xi32>
    %total = rows.reduce %v : tensor<8x5xf32> -> tensor<8xf32>
    rows.yield %total : tensor<8xf32>
  }
  func.return %sum : tensor<8xf32>
}

// -----

// Many cores share a long row. Each stores the sum of its part, and loads those of all.
// CHECK-LABEL: func.func @long_row
// CHECK:       pto.launch @rowwise[{{[2-5][0-9]}}]
// CHECK:       pto.trowsum
// CHECK:       pto.tstore
// CHECK:       pto.syncall
// CHECK:       pto.tload
// CHECK:       pto.trowsum
// CHECK:       pto.tstore
func.func @long_row(%x: tensor<1x200000xf32>) -> tensor<1xf32> {
  %sum = rows.fused (%a = %x) : tensor<1x200000xf32> -> tensor<1xf32> {
    %total = rows.reduce %a : tensor<1x200000xf32> -> tensor<1xf32>
    rows.yield %total : tensor<1xf32>
  }
  func.return %sum : tensor<1xf32>
}
