// RUN: ROUNDTRIP

!tile = !pto.tile_buf<vec, 1x64xf32>
!part = !pto.tile_buf<vec, 1x64xf32, valid=1x?>
!padded = !pto.tile_buf<vec, 1x64xf32, pad=3>
!half = !pto.tile_buf<vec, 1x64xf16>
!ints = !pto.tile_buf<vec, 1x64xi32>
!indices = !pto.tile_buf<vec, 1x64xui32>
!records = !pto.tile_buf<vec, 1x128xf32>
!wide = !pto.tile_buf<vec, 1x256xf32>
!mask = !pto.tile_buf<vec, 1x32xui8>
!rows = !pto.tile_buf<vec, 16x16xf32>
!row = !pto.tile_buf<vec, 1x16xf32>
!column = !pto.tile_buf<vec, 16x1xf32, blayout=col_major>

builtin.module attributes {sortir.target = "a2a3"} {
  func.func private @kernel(%gm: !pto.ptr<f32, gm>, %len: index, %word: i64) {
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %one = arith.constant 1.0 : f32
    %at0 = arith.constant 1024 : index
    %a = pto.alloc_tile addr = %at0 : !tile
    %at1 = arith.constant 2048 : index
    %b = pto.alloc_tile addr = %at1 : !tile
    %at2 = arith.constant 3072 : index
    %c = pto.alloc_tile addr = %at2 : !tile
    %at3 = arith.constant 4096 : index
    %part = pto.alloc_tile addr = %at3 valid_col = %len : !part
    %padded = pto.alloc_tile addr = %at3 : !padded
    %at5 = arith.constant 6144 : index
    %h = pto.alloc_tile addr = %at5 : !half
    %at6 = arith.constant 7168 : index
    %i = pto.alloc_tile addr = %at6 : !ints
    %at7 = arith.constant 8192 : index
    %j = pto.alloc_tile addr = %at7 : !ints
    %at8 = arith.constant 9216 : index
    %idx = pto.alloc_tile addr = %at8 : !indices
    %at9 = arith.constant 10240 : index
    %r = pto.alloc_tile addr = %at9 : !records
    %at10 = arith.constant 11264 : index
    %s = pto.alloc_tile addr = %at10 : !records
    %at11 = arith.constant 12288 : index
    %w = pto.alloc_tile addr = %at11 : !wide
    %at12 = arith.constant 13312 : index
    %x = pto.alloc_tile addr = %at12 : !wide
    %at13 = arith.constant 14336 : index
    %mask = pto.alloc_tile addr = %at13 : !mask
    %at14 = arith.constant 15360 : index
    %m = pto.alloc_tile addr = %at14 : !rows
    %at15 = arith.constant 16384 : index
    %n = pto.alloc_tile addr = %at15 : !rows
    %at16 = arith.constant 17408 : index
    %o = pto.alloc_tile addr = %at16 : !rows
    %at17 = arith.constant 18432 : index
    %row = pto.alloc_tile addr = %at17 : !row
    %at18 = arith.constant 19456 : index
    %col = pto.alloc_tile addr = %at18 : !column
    // CHECK: %part = pto.alloc_tile addr = %at3 valid_col = %len : !pto.tile_buf<vec, 1x64xf32, valid=1x?>
    // CHECK: !pto.tile_buf<vec, 1x64xf32, pad=3>
    // CHECK: !pto.tile_buf<vec, 16x1xf32, blayout=col_major>
    %core = pto.get_block_idx
    // CHECK: %core = pto.get_block_idx
    %view = pto.make_tensor_view %gm, shape = [%len, %c64], strides = [%c64, %c1] : !pto.ptr<f32, gm> -> !pto.tensor_view<?x?xf32>
    // CHECK: %view = pto.make_tensor_view %gm, shape = [%len, %c64], strides = [%c64, %c1] : !pto.ptr<f32, gm> -> !pto.tensor_view<?x?xf32>
    %win = pto.partition_view %view, offsets = [%core, %core], sizes = [%c1, %c64] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<?x?xf32>
    // CHECK: %win = pto.partition_view %view, offsets = [%core, %core], sizes = [%c1, %c64] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<?x?xf32>
    pto.tload ins(%win : !pto.partition_tensor_view<?x?xf32>) outs(%a : !tile)
    // CHECK: pto.tload ins(%win : {{.*}}) outs(%a : {{.*}})
    pto.tstore ins(%a : !tile) outs(%win : !pto.partition_tensor_view<?x?xf32>)
    // CHECK: pto.tstore ins(%a : {{.*}}) outs(%win : {{.*}})
    pto.tmov ins(%a : !tile) outs(%b : !tile)
    // CHECK: pto.tmov ins(%a : {{.*}}) outs(%b : {{.*}})
    pto.texpands ins(%one : f32) outs(%a : !tile)
    // CHECK: pto.texpands ins(%one : {{.*}}) outs(%a : {{.*}})
    pto.tcolexpand ins(%row : !row) outs(%m : !rows)
    // CHECK: pto.tcolexpand ins(%row : {{.*}}) outs(%m : {{.*}})
    pto.tfillpad_inplace ins(%part : !part) outs(%padded : !padded)
    // CHECK: pto.tfillpad_inplace ins(%part : {{.*}}) outs(%padded : {{.*}})
    pto.tcvt ins(%h : !half) outs(%a : !tile)
    // CHECK: pto.tcvt ins(%h : {{.*}}) outs(%a : {{.*}})
    pto.tgather ins(%r : !records) outs(%a : !tile) {maskPattern = "P0101"}
    // CHECK: pto.tgather ins(%r : {{.*}}) outs(%a : {{.*}}) {maskPattern = "P0101"}
    pto.tgather ins(%b, %i, %j : !tile, !ints, !ints) outs(%a : !tile)
    // CHECK: pto.tgather ins(%b, %i, %j : {{.*}}) outs(%a : {{.*}})
    pto.ttrans ins(%n, %o : !rows, !rows) outs(%m : !rows)
    // CHECK: pto.ttrans ins(%n, %o : {{.*}}) outs(%m : {{.*}})
    pto.tabs ins(%b : !tile) outs(%a : !tile)
    // CHECK: pto.tabs ins(%b : {{.*}}) outs(%a : {{.*}})
    pto.texp ins(%b : !tile) outs(%a : !tile)
    // CHECK: pto.texp ins(%b : {{.*}}) outs(%a : {{.*}})
    pto.tadd ins(%b, %c : !tile, !tile) outs(%a : !tile)
    // CHECK: pto.tadd ins(%b, %c : {{.*}}) outs(%a : {{.*}})
    pto.tmul ins(%b, %c : !tile, !tile) outs(%a : !tile)
    // CHECK: pto.tmul ins(%b, %c : {{.*}}) outs(%a : {{.*}})
    pto.tdiv ins(%b, %c : !tile, !tile) outs(%a : !tile)
    // CHECK: pto.tdiv ins(%b, %c : {{.*}}) outs(%a : {{.*}})
    pto.tmax ins(%b, %c : !tile, !tile) outs(%a : !tile)
    // CHECK: pto.tmax ins(%b, %c : {{.*}}) outs(%a : {{.*}})
    pto.tadds ins(%b, %one : !tile, f32) outs(%a : !tile)
    // CHECK: pto.tadds ins(%b, %one : {{.*}}) outs(%a : {{.*}})
    pto.tmuls ins(%b, %one : !tile, f32) outs(%a : !tile)
    // CHECK: pto.tmuls ins(%b, %one : {{.*}}) outs(%a : {{.*}})
    pto.tmaxs ins(%b, %one : !tile, f32) outs(%a : !tile)
    // CHECK: pto.tmaxs ins(%b, %one : {{.*}}) outs(%a : {{.*}})
    pto.tmins ins(%b, %one : !tile, f32) outs(%a : !tile)
    // CHECK: pto.tmins ins(%b, %one : {{.*}}) outs(%a : {{.*}})
    pto.tcmp ins(%a, %b : !tile, !tile) outs(%mask : !mask) {cmpMode = "GE"}
    // CHECK: pto.tcmp ins(%a, %b : {{.*}}) outs(%mask : {{.*}}) {cmpMode = "GE"}
    pto.tcmps ins(%a, %one : !tile, f32) outs(%mask : !mask) {cmpMode = "LT"}
    // CHECK: pto.tcmps ins(%a, %one : {{.*}}) outs(%mask : {{.*}}) {cmpMode = "LT"}
    pto.tsel ins(%mask, %a, %b, %c : !mask, !tile, !tile, !tile) outs(%a : !tile)
    // CHECK: pto.tsel ins(%mask, %a, %b, %c : {{.*}}) outs(%a : {{.*}})
    pto.tsels ins(%mask, %a, %c, %one : !mask, !tile, !tile, f32) outs(%a : !tile)
    // CHECK: pto.tsels ins(%mask, %a, %c, %one : {{.*}}) outs(%a : {{.*}})
    pto.trowmax ins(%m, %n : !rows, !rows) outs(%col : !column)
    // CHECK: pto.trowmax ins(%m, %n : {{.*}}) outs(%col : {{.*}})
    pto.trowsum ins(%m, %n : !rows, !rows) outs(%col : !column)
    // CHECK: pto.trowsum ins(%m, %n : {{.*}}) outs(%col : {{.*}})
    pto.trowexpandadd ins(%m, %col, %n : !rows, !column, !rows) outs(%m : !rows)
    // CHECK: pto.trowexpandadd ins(%m, %col, %n : {{.*}}) outs(%m : {{.*}})
    pto.trowexpandsub ins(%m, %col, %n : !rows, !column, !rows) outs(%m : !rows)
    // CHECK: pto.trowexpandsub ins(%m, %col, %n : {{.*}}) outs(%m : {{.*}})
    pto.trowexpanddiv ins(%m, %col, %n : !rows, !column, !rows) outs(%m : !rows)
    // CHECK: pto.trowexpanddiv ins(%m, %col, %n : {{.*}}) outs(%m : {{.*}})
    pto.trowexpandmax ins(%m, %col, %n : !rows, !column, !rows) outs(%m : !rows)
    // CHECK: pto.trowexpandmax ins(%m, %col, %n : {{.*}}) outs(%m : {{.*}})
    pto.tlog ins(%a : !tile) outs(%b : !tile)
    // CHECK: pto.tlog ins(%a : {{.*}}) outs(%b : {{.*}})
    pto.tsub ins(%a, %b : !tile, !tile) outs(%c : !tile)
    // CHECK: pto.tsub ins(%a, %b : {{.*}}) outs(%c : {{.*}})
    pto.tmin ins(%a, %b : !tile, !tile) outs(%c : !tile)
    // CHECK: pto.tmin ins(%a, %b : {{.*}}) outs(%c : {{.*}})
    pto.tand ins(%i, %j : !ints, !ints) outs(%i : !ints)
    // CHECK: pto.tand ins(%i, %j : {{.*}}) outs(%i : {{.*}})
    pto.tor ins(%i, %j : !ints, !ints) outs(%i : !ints)
    // CHECK: pto.tor ins(%i, %j : {{.*}}) outs(%i : {{.*}})
    pto.tnot ins(%mask : !mask) outs(%mask : !mask)
    // CHECK: pto.tnot ins(%mask : {{.*}}) outs(%mask : {{.*}})
    pto.tshls ins(%i, %c1 : !ints, index) outs(%j : !ints)
    // CHECK: pto.tshls ins(%i, %c1 : {{.*}}) outs(%j : {{.*}})
    pto.tshrs ins(%i, %c1 : !ints, index) outs(%j : !ints)
    // CHECK: pto.tshrs ins(%i, %c1 : {{.*}}) outs(%j : {{.*}})
    pto.trowmin ins(%m, %n : !rows, !rows) outs(%col : !column)
    // CHECK: pto.trowmin ins(%m, %n : {{.*}}) outs(%col : {{.*}})
    pto.trowexpandmul ins(%m, %col, %n : !rows, !column, !rows) outs(%m : !rows)
    // CHECK: pto.trowexpandmul ins(%m, %col, %n : {{.*}}) outs(%m : {{.*}})
    pto.trowexpandmin ins(%m, %col, %n : !rows, !column, !rows) outs(%m : !rows)
    // CHECK: pto.trowexpandmin ins(%m, %col, %n : {{.*}}) outs(%m : {{.*}})
    pto.tsort32 ins(%a, %idx : !tile, !indices) outs(%r : !records)
    // CHECK: pto.tsort32 ins(%a, %idx : {{.*}}) outs(%r : {{.*}})
    pto.tmrgsort ins(%x, %c64 : !wide, index) outs(%w : !wide)
    // CHECK: pto.tmrgsort ins(%x, %c64 : {{.*}}) outs(%w : {{.*}})
    pto.tmrgsort ins(%r, %s, %w : !records, !records, !wide) outs(%r : !records)
    // CHECK: pto.tmrgsort ins(%r, %s, %w : {{.*}}) outs(%r : {{.*}})
    pto.set_flag["PIPE_MTE2", "PIPE_V", "EVENT_ID0"]
    // CHECK: pto.set_flag["PIPE_MTE2", "PIPE_V", "EVENT_ID0"]
    pto.wait_flag["PIPE_MTE2", "PIPE_V", %core]
    // CHECK: pto.wait_flag["PIPE_MTE2", "PIPE_V", %core]
    pto.barrier #pto.pipe<PIPE_ALL>
    // CHECK: pto.barrier #pto.pipe<PIPE_ALL>
    %p = pto.castptr %at0 : index -> !pto.ptr<f32, ub>
    // CHECK: %p = pto.castptr %at0 : index -> !pto.ptr<f32, ub>
    %u = pto.castptr %at1 : index -> !pto.ptr<ui32, ub>
    // CHECK: %u = pto.castptr %at1 : index -> !pto.ptr<ui32, ub>
    %q = pto.addptr %p, %at2 : !pto.ptr<f32, ub> -> !pto.ptr<f32, ub>
    // CHECK: %q = pto.addptr %p, %at2 : !pto.ptr<f32, ub> -> !pto.ptr<f32, ub>
    pto.vbitsort %q, %p, %u, %c1 : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<ui32, ub>, index
    // CHECK: pto.vbitsort %q, %p, %u, %c1 : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<ui32, ub>, index
    pto.vmrgsort4 %q, %p, %p, %p, %p, %word, %word : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64, i64
    // CHECK: pto.vmrgsort4 %q, %p, %p, %p, %p, %word, %word : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64, i64
    %t0, %t1, %t2, %t3 = pto.get_vms4_sr : i16, i16, i16, i16
    // CHECK: %t0, %t1, %t2, %t3 = pto.get_vms4_sr : i16, i16, i16, i16
    pto.copy_ubuf_to_ubuf %q, %p, %c1 : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, index
    // CHECK: pto.copy_ubuf_to_ubuf %q, %p, %c1 : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, index
    func.return
  }
  func.func private @empty(%x: !pto.ptr<f32>, %n: index) {
    func.return
  }
  func.func @main(%x: memref<8xf32>) {
    %n = arith.constant 8 : index
    pto.launch @empty[48](%x, %n) : memref<8xf32>, index
    // CHECK: pto.launch @empty[48](%x, %n) : memref<8xf32>, index
    func.return
  }
}
