// RUN: sortir-opt %s --split-input-file --verify-diagnostics -p pto-expand-sorts | filecheck %s

!scores = !pto.tile_buf<vec, 2x64xf16>
!indices = !pto.tile_buf<vec, 1x64xui32>
!sorted = !pto.tile_buf<vec, 2x256xf16>
!runs = !pto.tile_buf<vec, 1x512xf32>
!run = !pto.tile_buf<vec, 1x16xf32>
!some = !pto.tile_buf<vec, 1x16xf32, valid=1x?>
builtin.module attributes {sortir.target = "a2a3"} {
  // A call for each row, which shares the one row of indices.
  // CHECK-LABEL: @sort
  // CHECK:      pto.vbitsort %dst, %src, %idx, %c2
  // CHECK-NEXT: pto.barrier #pto.pipe<PIPE_V>
  // CHECK-NEXT: [[DST:%.*]] = pto.addptr %dst, %c256
  // CHECK-NEXT: [[SRC:%.*]] = pto.addptr %src, %c64
  // CHECK-NEXT: pto.vbitsort [[DST]], [[SRC]], %idx, %c2
  func.func @sort(%a: index, %b: index, %c: index) {
    %src = pto.alloc_tile addr = %a : !scores
    %idx = pto.alloc_tile addr = %b : !indices
    %dst = pto.alloc_tile addr = %c : !sorted
    pto.tsort32 ins(%src, %idx : !scores, !indices) outs(%dst : !sorted)
    func.return
  }

  // Config 0x0F02 and count 0x0020002000200020.
  // CHECK-LABEL: @blocks
  // CHECK:      %config = arith.constant 3842 : i64
  // CHECK:      %count = arith.constant 9007336695791648 : i64
  // CHECK-NOT:  pto.alloc_tile
  // CHECK:      pto.vmrgsort4 %dst, %src, {{.*}}, %count, %config
  func.func @blocks(%a: index, %b: index) {
    %len = arith.constant 64 : i32
    %src = pto.alloc_tile addr = %a : !runs
    %dst = pto.alloc_tile addr = %b : !runs
    pto.tmrgsort ins(%src, %len : !runs, i32) outs(%dst : !runs)
    func.return
  }

  // Config 0x0301. The second length is known only at run time.
  // CHECK-LABEL: @lists
  // CHECK:      %config = arith.constant 769 : i64
  // CHECK:      %count = arith.constant 8 : i64
  // CHECK:      arith.divui %n, %c2
  // CHECK:      [[FIELD:%.*]] = arith.shli {{.*}}, %c16
  // CHECK-NEXT: [[COUNT:%.*]] = arith.ori %count, [[FIELD]]
  // CHECK-NEXT: pto.vmrgsort4 %tmp, %first, %second, %second, %second, [[COUNT]], %config
  // CHECK-NEXT: pto.barrier #pto.pipe<PIPE_V>
  // CHECK-NEXT: pto.copy_ubuf_to_ubuf %first, %tmp, %c2
  func.func @lists(%a: index, %b: index, %c: index, %n: index) {
    %first = pto.alloc_tile addr = %a : !run
    %second = pto.alloc_tile addr = %b valid_col = %n : !some
    %tmp = pto.alloc_tile addr = %c : !runs
    pto.tmrgsort ins(%first, %second, %tmp : !run, !some, !runs) outs(%first : !run)
    func.return
  }
}

// -----

// A call takes at most 255 blocks, and A5 takes no barrier.
!scores = !pto.tile_buf<vec, 1x8192xf32>
!indices = !pto.tile_buf<vec, 1x8192xui32>
!sorted = !pto.tile_buf<vec, 1x16384xf32>
builtin.module attributes {sortir.target = "a5"} {
  // CHECK-LABEL: @long
  // CHECK:      pto.vbitsort %dst, %src, %idx, %c255
  // CHECK-NEXT: pto.addptr %dst, %c16320
  // CHECK:      pto.vbitsort {{.*}}, %c1 :
  func.func @long(%a: index, %b: index, %c: index) {
    %src = pto.alloc_tile addr = %a : !scores
    %idx = pto.alloc_tile addr = %b : !indices
    %dst = pto.alloc_tile addr = %c : !sorted
    pto.tsort32 ins(%src, %idx : !scores, !indices) outs(%dst : !sorted)
    func.return
  }
}

// -----

!runs = !pto.tile_buf<vec, 1x256xf32>
func.func @no_target(%a: index, %b: index) {
  %len = arith.constant 64 : i32
  %src = pto.alloc_tile addr = %a : !runs
  %dst = pto.alloc_tile addr = %b : !runs
  // CHECK: error: 'pto.tmrgsort' needs a module whose sortir.target is a2a3 or a5
  pto.tmrgsort ins(%src, %len : !runs, i32) outs(%dst : !runs)
  func.return
}
