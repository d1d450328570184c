// RUN: sortir-opt %s --split-input-file -p 'lower-to-pto{target=pto-manual}' --decode-words --verify-diagnostics | filecheck %s

// 128 values are the page's pipeline, and nothing more.
func.func @main(%x: tensor<128xf32>) -> tensor<128xf32> {
  %v, %i = sort.sort %x {nnan = true} : tensor<128xf32> -> tensor<128xf32>, tensor<128xi32>
  func.return %v : tensor<128xf32>
}

// CHECK:     sortir.target = "pto-manual"
// CHECK:     pto.launch @sort_chunks[1]
// CHECK-NOT: pto.tfillpad_inplace
// CHECK:     scf.for %block = %c0 to %c4
// CHECK:       pto.vsort32 {{.*}}  // config 0x0: ascending
// CHECK:     pto.vmrgsort4 {{.*}}  // count: 4 x 32 elements; config 0x0: ascending
// CHECK-NOT: pto.vmrgsort4
// CHECK:     pto.tstore

// -----

// Runs are cut to k. The second level has three runs, so padding is its fourth.
func.func @main(%x: tensor<2x384xf32>) -> tensor<2x40xf32> {
  %v, %i = sort.topk %x {k = 40, plan = {chunk = 384}} : tensor<2x384xf32> -> tensor<2x40xf32>, tensor<2x40xi32>
  func.return %v : tensor<2x40xf32>
}

// CHECK: scf.for %group = %c0 to %c3
// CHECK:   pto.vmrgsort4 {{.*}}  // count: 4 x 32 elements; config 0x3: descending, NaN greatest
// CHECK: pto.tfillpad_inplace {{.*}} outs({{.*}} : !pto.tile_buf<vec, 1x96xf32, pad=3>)
// CHECK: pto.vmrgsort4 {{.*}}  // count: 4 x 48 elements; config 0x3

// -----

// A row beyond UB. Two chunks are merged as four halves.
func.func @main(%x: tensor<16384xf32>) -> tensor<16384xf32> {
  %v, %i = sort.sort %x {plan = {chunk = 8192}} : tensor<16384xf32> -> tensor<16384xf32>, tensor<16384xi32>
  func.return %v : tensor<16384xf32>
}

// CHECK:      pto.launch @sort_chunks[2]
// CHECK-NEXT: pto.launch @exchange[1]
// CHECK-NEXT: pto.launch @collect[2]
// CHECK:      func.func private @exchange
// CHECK:        pto.vmrgsort4 {{.*}}  // count: 4 x 4096 elements; config 0x2: ascending, NaN greatest

// -----

func.func @main(%x: tensor<64xf32>) -> tensor<4xi32> {
  // CHECK: error: 'sort.topk' cannot be built for pto-manual: elements carry no index on this machine
  %v, %i = sort.topk %x {k = 4} : tensor<64xf32> -> tensor<4xf32>, tensor<4xi32>
  func.return %i : tensor<4xi32>
}

// -----

func.func @main(%x: tensor<2x64xf32>) -> tensor<2xi32> {
  // CHECK: error: 'sort.argmax' cannot be built for pto-manual: elements carry no index on this machine
  %i = sort.argmax %x : tensor<2x64xf32> -> tensor<2xi32>
  func.return %i : tensor<2xi32>
}
