// RUN: sortir-opt %s --split-input-file -p 'convert-sort-to-pto{target=a5}' | filecheck %s

// The vendor's top-k, step by step: two rows a step, and two buffers.
// CHECK-LABEL: isa_topk chunk=672 batch=2
// CHECK:      pto.launch @select[56]
// CHECK:      scf.for %step
// CHECK:        pto.wait_flag["PIPE_V", "PIPE_MTE2", %{{.*}}]
// CHECK:        pto.tload {{.*}} outs({{.*}}2x672xf32>)
// CHECK:        scf.for %row
// CHECK:          pto.tsort32
// CHECK:        pto.set_flag["PIPE_V", "PIPE_MTE2", %{{.*}}]
// CHECK:        scf.for %row
// Fours are merged whole and copied back.
// CHECK:          pto.tmrgsort ins({{.*}}, %c64_i32 : {{.*}}1x1280xf32>, i32)
// CHECK:          pto.tmov {{.*}}1x1280xf32>)
// CHECK:          pto.tmrgsort ins({{.*}}, %c256_i32 : {{.*}}1x1024xf32>, i32)
// CHECK:          pto.tmov {{.*}}1x1024xf32>)
// The runs of 512, 128 and 32 are folded by twos, each cut to k, and the first k are copied out.
// CHECK:          pto.tmrgsort ins({{.*}} : !pto.tile_buf<vec, 1x32xf32>, !pto.tile_buf<vec, 1x32xf32>, !pto.tile_buf<vec, 1x64xf32>)
// CHECK:          pto.tmrgsort ins({{.*}} : !pto.tile_buf<vec, 1x32xf32>, !pto.tile_buf<vec, 1x32xf32>, !pto.tile_buf<vec, 1x64xf32>)
// CHECK:          pto.tmov {{.*}}1x32xf32>)
// The vendor leaves this wait out.
// CHECK:        pto.wait_flag["PIPE_MTE3", "PIPE_V", %{{.*}}]
// CHECK:        pto.tgather {{.*}}"P0101"
// CHECK:        pto.tgather {{.*}}"P1010"
// CHECK:        pto.tstore
// CHECK:        pto.tstore
func.func @main(%x: tensor<224x672xf32>) -> (tensor<224x16xf32>, tensor<224x16xi32>) {
  %v, %i = sort.topk %x {k = 16, nnan = true, plan = {strategy = "vendor"}} : tensor<224x672xf32> -> tensor<224x16xf32>, tensor<224x16xi32>
  func.return %v, %i : tensor<224x16xf32>, tensor<224x16xi32>
}

// -----

// The tuned tree cuts runs to k at every level, and never copies back. The cores meet, and one merges
// the segments.
// CHECK-LABEL: merge chunk=512 segments=18
// CHECK:      pto.launch @select[18]
// CHECK-NOT:  pto.launch
// CHECK:      pto.tsort32
// CHECK-NOT:  pto.tmov
// CHECK:      scf.for %group
// CHECK:        pto.tmrgsort {{.*}}1x16xf32>, !pto.tile_buf<vec, 1x64xf32>) outs({{.*}}1x16xf32>)
// CHECK-NOT:  pto.tmov
// CHECK:      pto.tmrgsort {{.*}}1x16xf32>, !pto.tile_buf<vec, 1x64xf32>) outs({{.*}}1x16xf32>)
// CHECK:      pto.syncall
// CHECK:      host.phase "merge_segments"
// CHECK-NOT:  sort.topk %
func.func @main(%x: tensor<1x9216xf32>) -> tensor<1x8xi32> {
  %v, %i = sort.topk %x {k = 8, nnan = true, plan = {strategy = "merge", segments = 18}} : tensor<1x9216xf32> -> tensor<1x8xf32>, tensor<1x8xi32>
  func.return %i : tensor<1x8xi32>
}
