builtin.module attributes {sortir.target = "a2a3", sortir.format = 1 : i32} {
  func.func @main(%x: memref<3x100xbf16>) -> (memref<3x5xbf16>, memref<3x5xi32>, memref<3xf32>) attributes {sortir.plans = ["topk 3x100xbf16 k=5 largest=false stable: isa_topk chunk=128 batch=1 extended", "route 3x100xbf16 k=8 nnan: isa_topk chunk=128 batch=1 extended", "expert_weight 3x8xf32 expert=0: mask"]} {
    %ramp = host.ramp 0 steps [1] : memref<128xi32>
    %values = host.alloc : memref<3x5xbf16>
    %indices = host.alloc : memref<3x5xi32>
    pto.launch @select[3](%ramp, %x, %values, %indices) : memref<128xi32>, memref<3x100xbf16>, memref<3x5xbf16>, memref<3x5xi32>
    host.assume_nnan %x : memref<3x100xbf16>
    %ramp_1 = host.ramp 0 steps [1] : memref<128xi32>
    %logits = host.alloc : memref<3x8xf32>
    %indices_1 = host.alloc : memref<3x8xi32>
    %weights = host.alloc : memref<3x8xf32>
    pto.launch @select_2[3](%ramp_1, %x, %logits, %indices_1, %weights) : memref<128xi32>, memref<3x100xbf16>, memref<3x8xf32>, memref<3x8xi32>, memref<3x8xf32>
    %weight = host.alloc : memref<3xf32>
    pto.launch @expert_weight[3](%weights, %indices_1, %weight) : memref<3x8xf32>, memref<3x8xi32>, memref<3xf32>
    func.return %values, %indices, %weight : memref<3x5xbf16>, memref<3x5xi32>, memref<3xf32>
  }
  func.func private @select(%ramp: !pto.ptr<i32, gm>, %x: !pto.ptr<bf16, gm>, %values: !pto.ptr<bf16, gm>, %indices: !pto.ptr<i32, gm>) {
    %config = arith.constant 3841 : i64
    %count = arith.constant 9007336695791648 : i64
    %c192 = arith.constant 192 : index
    %c64 = arith.constant 64 : index
    %c4 = arith.constant 4 : index
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c128 = arith.constant 128 : index
    %c512 = arith.constant 512 : index
    %c3 = arith.constant 3 : index
    %c100 = arith.constant 100 : index
    %c2240 = arith.constant 2240 : index
    %c2752 = arith.constant 2752 : index
    %cst = arith.constant 0xff800000 : f32
    %cst_1 = arith.constant 3.40282347e+38 : f32
    %c2784 = arith.constant 2784 : index
    %cst_2 = arith.constant 0x7f800000 : f32
    %cst_3 = arith.constant -1.000000e+00 : f32
    %cst_4 = arith.constant 0.000000e+00 : f32
    %c1152 = arith.constant 1152 : index
    %c64_i32 = arith.constant 64 : i32
    %c2176 = arith.constant 2176 : index
    %c2272 = arith.constant 2272 : index
    %c2304 = arith.constant 2304 : index
    %c2336 = arith.constant 2336 : index
    %cst_5 = arith.constant 0x7fc00000 : f32
    %c1024 = arith.constant 1024 : index
    %c1056 = arith.constant 1056 : index
    %c5 = arith.constant 5 : index
    %ramp_view = pto.make_tensor_view %ramp, shape = [%c1, %c128], strides = [%c128, %c1] : !pto.ptr<i32, gm> -> !pto.tensor_view<?x?xi32>
    %x_view = pto.make_tensor_view %x, shape = [%c3, %c100], strides = [%c100, %c1] : !pto.ptr<bf16, gm> -> !pto.tensor_view<?x?xbf16>
    %values_view = pto.make_tensor_view %values, shape = [%c3, %c5], strides = [%c5, %c1] : !pto.ptr<bf16, gm> -> !pto.tensor_view<?x?xbf16>
    %indices_view = pto.make_tensor_view %indices, shape = [%c3, %c5], strides = [%c5, %c1] : !pto.ptr<i32, gm> -> !pto.tensor_view<?x?xi32>
    %core = pto.get_block_idx
    %lanes = pto.alloc_tile addr = %c0 : !pto.tile_buf<vec, 1x128xi32>
    %ramp_part = pto.partition_view %ramp_view, offsets = [%c0, %c0], sizes = [%c1, %c128] : !pto.tensor_view<?x?xi32> -> !pto.partition_tensor_view<?x?xi32>
    pto.tload ins(%ramp_part : !pto.partition_tensor_view<?x?xi32>) outs(%lanes : !pto.tile_buf<vec, 1x128xi32>)
    pto.set_flag["PIPE_MTE2", "PIPE_V", "EVENT_ID0"]
    pto.wait_flag["PIPE_MTE2", "PIPE_V", "EVENT_ID0"]
    pto.set_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID1"]
    pto.set_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID2"]
    pto.set_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID0"]
    pto.set_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID1"]
    pto.wait_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID1"]
    %x_in = pto.alloc_tile addr = %c512 : !pto.tile_buf<vec, 1x128xbf16, valid=1x100>
    %x_part = pto.partition_view %x_view, offsets = [%core, %c0], sizes = [%c1, %c100] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<?x?xbf16>
    pto.tload ins(%x_part : !pto.partition_tensor_view<?x?xbf16>) outs(%x_in : !pto.tile_buf<vec, 1x128xbf16, valid=1x100>)
    pto.set_flag["PIPE_MTE2", "PIPE_V", "EVENT_ID1"]
    pto.wait_flag["PIPE_MTE2", "PIPE_V", "EVENT_ID1"]
    %x_in_1 = pto.alloc_tile addr = %c512 : !pto.tile_buf<vec, 1x128xbf16, pad=2>
    pto.tfillpad_inplace ins(%x_in : !pto.tile_buf<vec, 1x128xbf16, valid=1x100>) outs(%x_in_1 : !pto.tile_buf<vec, 1x128xbf16, pad=2>)
    pto.barrier #pto.pipe<PIPE_V>
    %scores = pto.alloc_tile addr = %c2240 : !pto.tile_buf<vec, 1x128xf32>
    %scores_1 = pto.castptr %c2240 : index -> !pto.ptr<f32, ub>
    %x_in_2 = pto.alloc_tile addr = %c512 : !pto.tile_buf<vec, 1x128xbf16>
    pto.tcvt ins(%x_in_2 : !pto.tile_buf<vec, 1x128xbf16>) outs(%scores : !pto.tile_buf<vec, 1x128xf32>)
    pto.barrier #pto.pipe<PIPE_V>
    pto.set_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID1"]
    %numbers = pto.alloc_tile addr = %c2752 : !pto.tile_buf<vec, 1x32xui8>
    pto.tcmps ins(%scores, %cst : !pto.tile_buf<vec, 1x128xf32>, f32) outs(%numbers : !pto.tile_buf<vec, 1x32xui8>) {cmpMode = "GE"}
    pto.barrier #pto.pipe<PIPE_V>
    pto.tmins ins(%scores, %cst_1 : !pto.tile_buf<vec, 1x128xf32>, f32) outs(%scores : !pto.tile_buf<vec, 1x128xf32>)
    pto.barrier #pto.pipe<PIPE_V>
    pto.set_flag["PIPE_V", "PIPE_S", "EVENT_ID0"]
    pto.wait_flag["PIPE_V", "PIPE_S", "EVENT_ID0"]
    %tmp = pto.alloc_tile addr = %c2784 : !pto.tile_buf<vec, 1x8xf32>
    pto.tsels ins(%numbers, %scores, %tmp, %cst_2 : !pto.tile_buf<vec, 1x32xui8>, !pto.tile_buf<vec, 1x128xf32>, !pto.tile_buf<vec, 1x8xf32>, f32) outs(%scores : !pto.tile_buf<vec, 1x128xf32>)
    pto.barrier #pto.pipe<PIPE_V>
    pto.tmuls ins(%scores, %cst_3 : !pto.tile_buf<vec, 1x128xf32>, f32) outs(%scores : !pto.tile_buf<vec, 1x128xf32>)
    pto.barrier #pto.pipe<PIPE_V>
    pto.tadds ins(%scores, %cst_4 : !pto.tile_buf<vec, 1x128xf32>, f32) outs(%scores : !pto.tile_buf<vec, 1x128xf32>)
    pto.barrier #pto.pipe<PIPE_V>
    %scores_2 = pto.alloc_tile addr = %c2240 : !pto.tile_buf<vec, 1x128xf32, pad=3>
    %scores_3 = pto.alloc_tile addr = %c2240 : !pto.tile_buf<vec, 1x128xf32, valid=1x100>
    pto.tfillpad_inplace ins(%scores_3 : !pto.tile_buf<vec, 1x128xf32, valid=1x100>) outs(%scores_2 : !pto.tile_buf<vec, 1x128xf32, pad=3>)
    pto.barrier #pto.pipe<PIPE_V>
    %blocks = pto.castptr %c1152 : index -> !pto.ptr<f32, ub>
    %lanes_1 = pto.castptr %c0 : index -> !pto.ptr<ui32, ub>
    pto.vbitsort %blocks, %scores_1, %lanes_1, %c4 : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<ui32, ub>, index
    pto.barrier #pto.pipe<PIPE_V>
    pto.barrier #pto.pipe<PIPE_V>
    %merged = pto.castptr %c2240 : index -> !pto.ptr<f32, ub>
    %runs = pto.castptr %c1152 : index -> !pto.ptr<f32, ub>
    %0 = pto.addptr %runs, %c64 : !pto.ptr<f32, ub> -> !pto.ptr<f32, ub>
    %1 = pto.addptr %runs, %c128 : !pto.ptr<f32, ub> -> !pto.ptr<f32, ub>
    %2 = pto.addptr %runs, %c192 : !pto.ptr<f32, ub> -> !pto.ptr<f32, ub>
    pto.vmrgsort4 %merged, %runs, %0, %1, %2, %count, %config : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64, i64
    pto.barrier #pto.pipe<PIPE_V>
    %merged_1 = pto.alloc_tile addr = %c1152 : !pto.tile_buf<vec, 1x256xf32>
    %run = pto.alloc_tile addr = %c2240 : !pto.tile_buf<vec, 1x256xf32>
    pto.tmov ins(%run : !pto.tile_buf<vec, 1x256xf32>) outs(%merged_1 : !pto.tile_buf<vec, 1x256xf32>)
    pto.barrier #pto.pipe<PIPE_V>
    %merged_2 = pto.alloc_tile addr = %c2176 : !pto.tile_buf<vec, 1x16xf32>
    %run_1 = pto.alloc_tile addr = %c1152 : !pto.tile_buf<vec, 1x16xf32>
    pto.tmov ins(%run_1 : !pto.tile_buf<vec, 1x16xf32>) outs(%merged_2 : !pto.tile_buf<vec, 1x16xf32>)
    pto.barrier #pto.pipe<PIPE_V>
    pto.wait_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID0"]
    %scores_4 = pto.alloc_tile addr = %c2240 : !pto.tile_buf<vec, 1x8xf32>
    %sorted = pto.alloc_tile addr = %c2176 : !pto.tile_buf<vec, 1x16xf32>
    pto.tgather ins(%sorted : !pto.tile_buf<vec, 1x16xf32>) outs(%scores_4 : !pto.tile_buf<vec, 1x8xf32>) {maskPattern = "P0101"}
    pto.barrier #pto.pipe<PIPE_V>
    pto.tmuls ins(%scores_4, %cst_3 : !pto.tile_buf<vec, 1x8xf32>, f32) outs(%scores_4 : !pto.tile_buf<vec, 1x8xf32>)
    pto.barrier #pto.pipe<PIPE_V>
    pto.tadds ins(%scores_4, %cst_4 : !pto.tile_buf<vec, 1x8xf32>, f32) outs(%scores_4 : !pto.tile_buf<vec, 1x8xf32>)
    pto.barrier #pto.pipe<PIPE_V>
    %numbers_1 = pto.alloc_tile addr = %c2272 : !pto.tile_buf<vec, 1x32xui8>
    pto.tcmps ins(%scores_4, %cst_2 : !pto.tile_buf<vec, 1x8xf32>, f32) outs(%numbers_1 : !pto.tile_buf<vec, 1x32xui8>) {cmpMode = "LT"}
    pto.barrier #pto.pipe<PIPE_V>
    %mask = pto.alloc_tile addr = %c2304 : !pto.tile_buf<vec, 1x32xui8>
    pto.tcmps ins(%scores_4, %cst_1 : !pto.tile_buf<vec, 1x8xf32>, f32) outs(%mask : !pto.tile_buf<vec, 1x32xui8>) {cmpMode = "LT"}
    pto.barrier #pto.pipe<PIPE_V>
    pto.set_flag["PIPE_V", "PIPE_S", "EVENT_ID0"]
    pto.wait_flag["PIPE_V", "PIPE_S", "EVENT_ID0"]
    %tmp_1 = pto.alloc_tile addr = %c2336 : !pto.tile_buf<vec, 1x8xf32>
    pto.tsels ins(%mask, %scores_4, %tmp_1, %cst_2 : !pto.tile_buf<vec, 1x32xui8>, !pto.tile_buf<vec, 1x8xf32>, !pto.tile_buf<vec, 1x8xf32>, f32) outs(%scores_4 : !pto.tile_buf<vec, 1x8xf32>)
    pto.barrier #pto.pipe<PIPE_V>
    pto.set_flag["PIPE_V", "PIPE_S", "EVENT_ID0"]
    pto.wait_flag["PIPE_V", "PIPE_S", "EVENT_ID0"]
    %tmp_2 = pto.alloc_tile addr = %c2304 : !pto.tile_buf<vec, 1x8xf32>
    pto.tsels ins(%numbers_1, %scores_4, %tmp_2, %cst_5 : !pto.tile_buf<vec, 1x32xui8>, !pto.tile_buf<vec, 1x8xf32>, !pto.tile_buf<vec, 1x8xf32>, f32) outs(%scores_4 : !pto.tile_buf<vec, 1x8xf32>)
    pto.barrier #pto.pipe<PIPE_V>
    %values_out = pto.alloc_tile addr = %c1024 : !pto.tile_buf<vec, 1x16xbf16, valid=1x8>
    pto.tcvt ins(%scores_4 : !pto.tile_buf<vec, 1x8xf32>) outs(%values_out : !pto.tile_buf<vec, 1x16xbf16, valid=1x8>)
    pto.barrier #pto.pipe<PIPE_V>
    %indices_out = pto.alloc_tile addr = %c1056 : !pto.tile_buf<vec, 1x8xi32>
    %sorted_1 = pto.alloc_tile addr = %c2176 : !pto.tile_buf<vec, 1x16xi32>
    pto.tgather ins(%sorted_1 : !pto.tile_buf<vec, 1x16xi32>) outs(%indices_out : !pto.tile_buf<vec, 1x8xi32>) {maskPattern = "P1010"}
    pto.barrier #pto.pipe<PIPE_V>
    pto.set_flag["PIPE_V", "PIPE_MTE3", "EVENT_ID0"]
    pto.wait_flag["PIPE_V", "PIPE_MTE3", "EVENT_ID0"]
    %values_part = pto.partition_view %values_view, offsets = [%core, %c0], sizes = [%c1, %c5] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<?x?xbf16>
    %values_out_1 = pto.alloc_tile addr = %c1024 : !pto.tile_buf<vec, 1x16xbf16, valid=1x5>
    pto.tstore ins(%values_out_1 : !pto.tile_buf<vec, 1x16xbf16, valid=1x5>) outs(%values_part : !pto.partition_tensor_view<?x?xbf16>)
    %indices_part = pto.partition_view %indices_view, offsets = [%core, %c0], sizes = [%c1, %c5] : !pto.tensor_view<?x?xi32> -> !pto.partition_tensor_view<?x?xi32>
    %indices_out_1 = pto.alloc_tile addr = %c1056 : !pto.tile_buf<vec, 1x8xi32, valid=1x5>
    pto.tstore ins(%indices_out_1 : !pto.tile_buf<vec, 1x8xi32, valid=1x5>) outs(%indices_part : !pto.partition_tensor_view<?x?xi32>)
    pto.set_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID0"]
    pto.wait_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID1"]
    pto.wait_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID2"]
    pto.wait_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID0"]
    pto.wait_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID1"]
    func.return
  }
  func.func private @select_2(%ramp: !pto.ptr<i32, gm>, %x: !pto.ptr<bf16, gm>, %logits: !pto.ptr<f32, gm>, %indices: !pto.ptr<i32, gm>, %weights: !pto.ptr<f32, gm>) {
    %config = arith.constant 3841 : i64
    %count = arith.constant 9007336695791648 : i64
    %c4 = arith.constant 4 : index
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c128 = arith.constant 128 : index
    %c512 = arith.constant 512 : index
    %c3 = arith.constant 3 : index
    %c100 = arith.constant 100 : index
    %c2240 = arith.constant 2240 : index
    %cst = arith.constant 0.000000e+00 : f32
    %c1152 = arith.constant 1152 : index
    %c64_i32 = arith.constant 64 : i32
    %c2176 = arith.constant 2176 : index
    %c1024 = arith.constant 1024 : index
    %c1056 = arith.constant 1056 : index
    %c8 = arith.constant 8 : index
    %c192 = arith.constant 192 : index
    %c224 = arith.constant 224 : index
    %cst_1 = arith.constant -3.40282347e+38 : f32
    %c288 = arith.constant 288 : index
    %c320 = arith.constant 320 : index
    %cst_2 = arith.constant 2.500000e-01 : f32
    %c64 = arith.constant 64 : index
    %ramp_view = pto.make_tensor_view %ramp, shape = [%c1, %c128], strides = [%c128, %c1] : !pto.ptr<i32, gm> -> !pto.tensor_view<?x?xi32>
    %x_view = pto.make_tensor_view %x, shape = [%c3, %c100], strides = [%c100, %c1] : !pto.ptr<bf16, gm> -> !pto.tensor_view<?x?xbf16>
    %logits_view = pto.make_tensor_view %logits, shape = [%c3, %c8], strides = [%c8, %c1] : !pto.ptr<f32, gm> -> !pto.tensor_view<?x?xf32>
    %indices_view = pto.make_tensor_view %indices, shape = [%c3, %c8], strides = [%c8, %c1] : !pto.ptr<i32, gm> -> !pto.tensor_view<?x?xi32>
    %weights_view = pto.make_tensor_view %weights, shape = [%c3, %c8], strides = [%c8, %c1] : !pto.ptr<f32, gm> -> !pto.tensor_view<?x?xf32>
    %core = pto.get_block_idx
    %lanes = pto.alloc_tile addr = %c0 : !pto.tile_buf<vec, 1x128xi32>
    %ramp_part = pto.partition_view %ramp_view, offsets = [%c0, %c0], sizes = [%c1, %c128] : !pto.tensor_view<?x?xi32> -> !pto.partition_tensor_view<?x?xi32>
    pto.tload ins(%ramp_part : !pto.partition_tensor_view<?x?xi32>) outs(%lanes : !pto.tile_buf<vec, 1x128xi32>)
    pto.set_flag["PIPE_MTE2", "PIPE_V", "EVENT_ID0"]
    pto.wait_flag["PIPE_MTE2", "PIPE_V", "EVENT_ID0"]
    pto.set_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID1"]
    pto.set_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID2"]
    pto.set_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID0"]
    pto.set_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID1"]
    pto.wait_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID1"]
    %x_in = pto.alloc_tile addr = %c512 : !pto.tile_buf<vec, 1x128xbf16, valid=1x100>
    %x_part = pto.partition_view %x_view, offsets = [%core, %c0], sizes = [%c1, %c100] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<?x?xbf16>
    pto.tload ins(%x_part : !pto.partition_tensor_view<?x?xbf16>) outs(%x_in : !pto.tile_buf<vec, 1x128xbf16, valid=1x100>)
    pto.set_flag["PIPE_MTE2", "PIPE_V", "EVENT_ID1"]
    pto.wait_flag["PIPE_MTE2", "PIPE_V", "EVENT_ID1"]
    %x_in_1 = pto.alloc_tile addr = %c512 : !pto.tile_buf<vec, 1x128xbf16, pad=3>
    pto.tfillpad_inplace ins(%x_in : !pto.tile_buf<vec, 1x128xbf16, valid=1x100>) outs(%x_in_1 : !pto.tile_buf<vec, 1x128xbf16, pad=3>)
    pto.barrier #pto.pipe<PIPE_V>
    %scores = pto.alloc_tile addr = %c2240 : !pto.tile_buf<vec, 1x128xf32>
    %scores_1 = pto.castptr %c2240 : index -> !pto.ptr<f32, ub>
    %x_in_2 = pto.alloc_tile addr = %c512 : !pto.tile_buf<vec, 1x128xbf16>
    pto.tcvt ins(%x_in_2 : !pto.tile_buf<vec, 1x128xbf16>) outs(%scores : !pto.tile_buf<vec, 1x128xf32>)
    pto.barrier #pto.pipe<PIPE_V>
    pto.set_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID1"]
    pto.tadds ins(%scores, %cst : !pto.tile_buf<vec, 1x128xf32>, f32) outs(%scores : !pto.tile_buf<vec, 1x128xf32>)
    pto.barrier #pto.pipe<PIPE_V>
    %blocks = pto.castptr %c1152 : index -> !pto.ptr<f32, ub>
    %lanes_1 = pto.castptr %c0 : index -> !pto.ptr<ui32, ub>
    pto.vbitsort %blocks, %scores_1, %lanes_1, %c4 : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<ui32, ub>, index
    pto.barrier #pto.pipe<PIPE_V>
    pto.barrier #pto.pipe<PIPE_V>
    %merged = pto.castptr %c2240 : index -> !pto.ptr<f32, ub>
    %runs = pto.castptr %c1152 : index -> !pto.ptr<f32, ub>
    %0 = pto.addptr %runs, %c64 : !pto.ptr<f32, ub> -> !pto.ptr<f32, ub>
    %1 = pto.addptr %runs, %c128 : !pto.ptr<f32, ub> -> !pto.ptr<f32, ub>
    %2 = pto.addptr %runs, %c192 : !pto.ptr<f32, ub> -> !pto.ptr<f32, ub>
    pto.vmrgsort4 %merged, %runs, %0, %1, %2, %count, %config : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64, i64
    pto.barrier #pto.pipe<PIPE_V>
    %merged_1 = pto.alloc_tile addr = %c1152 : !pto.tile_buf<vec, 1x256xf32>
    %run = pto.alloc_tile addr = %c2240 : !pto.tile_buf<vec, 1x256xf32>
    pto.tmov ins(%run : !pto.tile_buf<vec, 1x256xf32>) outs(%merged_1 : !pto.tile_buf<vec, 1x256xf32>)
    pto.barrier #pto.pipe<PIPE_V>
    %merged_2 = pto.alloc_tile addr = %c2176 : !pto.tile_buf<vec, 1x16xf32>
    %run_1 = pto.alloc_tile addr = %c1152 : !pto.tile_buf<vec, 1x16xf32>
    pto.tmov ins(%run_1 : !pto.tile_buf<vec, 1x16xf32>) outs(%merged_2 : !pto.tile_buf<vec, 1x16xf32>)
    pto.barrier #pto.pipe<PIPE_V>
    pto.wait_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID0"]
    %logits_out = pto.alloc_tile addr = %c1024 : !pto.tile_buf<vec, 1x8xf32>
    %sorted = pto.alloc_tile addr = %c2176 : !pto.tile_buf<vec, 1x16xf32>
    pto.tgather ins(%sorted : !pto.tile_buf<vec, 1x16xf32>) outs(%logits_out : !pto.tile_buf<vec, 1x8xf32>) {maskPattern = "P0101"}
    pto.barrier #pto.pipe<PIPE_V>
    %indices_out = pto.alloc_tile addr = %c1056 : !pto.tile_buf<vec, 1x8xi32>
    %sorted_1 = pto.alloc_tile addr = %c2176 : !pto.tile_buf<vec, 1x16xi32>
    pto.tgather ins(%sorted_1 : !pto.tile_buf<vec, 1x16xi32>) outs(%indices_out : !pto.tile_buf<vec, 1x8xi32>) {maskPattern = "P1010"}
    pto.barrier #pto.pipe<PIPE_V>
    pto.set_flag["PIPE_V", "PIPE_MTE3", "EVENT_ID0"]
    pto.wait_flag["PIPE_V", "PIPE_MTE3", "EVENT_ID0"]
    %logits_part = pto.partition_view %logits_view, offsets = [%core, %c0], sizes = [%c1, %c8] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<?x?xf32>
    pto.tstore ins(%logits_out : !pto.tile_buf<vec, 1x8xf32>) outs(%logits_part : !pto.partition_tensor_view<?x?xf32>)
    %indices_part = pto.partition_view %indices_view, offsets = [%core, %c0], sizes = [%c1, %c8] : !pto.tensor_view<?x?xi32> -> !pto.partition_tensor_view<?x?xi32>
    pto.tstore ins(%indices_out : !pto.tile_buf<vec, 1x8xi32>) outs(%indices_part : !pto.partition_tensor_view<?x?xi32>)
    pto.set_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID0"]
    pto.wait_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID1"]
    pto.wait_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID2"]
    pto.wait_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID0"]
    pto.wait_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID1"]
    pto.barrier #pto.pipe<PIPE_ALL>
    pto.set_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID0"]
    pto.set_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID0"]
    pto.wait_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID0"]
    %logits_in = pto.alloc_tile addr = %c0 : !pto.tile_buf<vec, 1x16xf32, valid=1x8>
    %logits_part_1 = pto.partition_view %logits_view, offsets = [%core, %c0], sizes = [%c1, %c8] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<?x?xf32>
    pto.tload ins(%logits_part_1 : !pto.partition_tensor_view<?x?xf32>) outs(%logits_in : !pto.tile_buf<vec, 1x16xf32, valid=1x8>)
    pto.set_flag["PIPE_MTE2", "PIPE_V", "EVENT_ID0"]
    pto.wait_flag["PIPE_MTE2", "PIPE_V", "EVENT_ID0"]
    %logits_in_1 = pto.alloc_tile addr = %c0 : !pto.tile_buf<vec, 1x16xf32, pad=3>
    pto.tfillpad_inplace ins(%logits_in : !pto.tile_buf<vec, 1x16xf32, valid=1x8>) outs(%logits_in_1 : !pto.tile_buf<vec, 1x16xf32, pad=3>)
    pto.barrier #pto.pipe<PIPE_V>
    %logits_1 = pto.alloc_tile addr = %c128 : !pto.tile_buf<vec, 1x16xf32>
    %logits_in_2 = pto.alloc_tile addr = %c0 : !pto.tile_buf<vec, 1x16xf32>
    pto.tmov ins(%logits_in_2 : !pto.tile_buf<vec, 1x16xf32>) outs(%logits_1 : !pto.tile_buf<vec, 1x16xf32>)
    pto.barrier #pto.pipe<PIPE_V>
    pto.set_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID0"]
    %top = pto.alloc_tile addr = %c192 : !pto.tile_buf<vec, 8x1xf32, valid=1x1, blayout=col_major>
    %tmp = pto.alloc_tile addr = %c224 : !pto.tile_buf<vec, 1x64xf32>
    pto.trowmax ins(%logits_1, %tmp : !pto.tile_buf<vec, 1x16xf32>, !pto.tile_buf<vec, 1x64xf32>) outs(%top : !pto.tile_buf<vec, 8x1xf32, valid=1x1, blayout=col_major>)
    pto.barrier #pto.pipe<PIPE_V>
    %top_1 = pto.alloc_tile addr = %c192 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>
    pto.tmaxs ins(%top_1, %cst_1 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>, f32) outs(%top_1 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>)
    pto.barrier #pto.pipe<PIPE_V>
    %mass = pto.alloc_tile addr = %c224 : !pto.tile_buf<vec, 1x16xf32>
    %tmp_1 = pto.alloc_tile addr = %c288 : !pto.tile_buf<vec, 1x64xf32>
    pto.trowexpandsub ins(%logits_1, %top, %tmp_1 : !pto.tile_buf<vec, 1x16xf32>, !pto.tile_buf<vec, 8x1xf32, valid=1x1, blayout=col_major>, !pto.tile_buf<vec, 1x64xf32>) outs(%mass : !pto.tile_buf<vec, 1x16xf32>)
    pto.barrier #pto.pipe<PIPE_V>
    %mask = pto.alloc_tile addr = %c288 : !pto.tile_buf<vec, 1x32xui8>
    pto.tcmps ins(%mass, %cst : !pto.tile_buf<vec, 1x16xf32>, f32) outs(%mask : !pto.tile_buf<vec, 1x32xui8>) {cmpMode = "LE"}
    pto.barrier #pto.pipe<PIPE_V>
    pto.set_flag["PIPE_V", "PIPE_S", "EVENT_ID0"]
    pto.wait_flag["PIPE_V", "PIPE_S", "EVENT_ID0"]
    %tmp_2 = pto.alloc_tile addr = %c320 : !pto.tile_buf<vec, 1x8xf32>
    pto.tsels ins(%mask, %mass, %tmp_2, %cst : !pto.tile_buf<vec, 1x32xui8>, !pto.tile_buf<vec, 1x16xf32>, !pto.tile_buf<vec, 1x8xf32>, f32) outs(%mass : !pto.tile_buf<vec, 1x16xf32>)
    pto.barrier #pto.pipe<PIPE_V>
    pto.texp ins(%mass : !pto.tile_buf<vec, 1x16xf32>) outs(%mass : !pto.tile_buf<vec, 1x16xf32>)
    pto.barrier #pto.pipe<PIPE_V>
    %total = pto.alloc_tile addr = %c288 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>
    %tmp_3 = pto.alloc_tile addr = %c320 : !pto.tile_buf<vec, 1x64xf32>
    pto.trowsum ins(%mass, %tmp_3 : !pto.tile_buf<vec, 1x16xf32>, !pto.tile_buf<vec, 1x64xf32>) outs(%total : !pto.tile_buf<vec, 1x8xf32, valid=1x1>)
    pto.barrier #pto.pipe<PIPE_V>
    pto.tmaxs ins(%total, %cst_2 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>, f32) outs(%total : !pto.tile_buf<vec, 1x8xf32, valid=1x1>)
    pto.barrier #pto.pipe<PIPE_V>
    pto.wait_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID0"]
    %weights_out = pto.alloc_tile addr = %c64 : !pto.tile_buf<vec, 1x16xf32>
    %total_1 = pto.alloc_tile addr = %c288 : !pto.tile_buf<vec, 8x1xf32, valid=1x1, blayout=col_major>
    pto.trowexpanddiv ins(%mass, %total_1, %tmp_3 : !pto.tile_buf<vec, 1x16xf32>, !pto.tile_buf<vec, 8x1xf32, valid=1x1, blayout=col_major>, !pto.tile_buf<vec, 1x64xf32>) outs(%weights_out : !pto.tile_buf<vec, 1x16xf32>)
    pto.barrier #pto.pipe<PIPE_V>
    pto.set_flag["PIPE_V", "PIPE_MTE3", "EVENT_ID0"]
    pto.wait_flag["PIPE_V", "PIPE_MTE3", "EVENT_ID0"]
    %weights_part = pto.partition_view %weights_view, offsets = [%core, %c0], sizes = [%c1, %c8] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<?x?xf32>
    %weights_out_1 = pto.alloc_tile addr = %c64 : !pto.tile_buf<vec, 1x16xf32, valid=1x8>
    pto.tstore ins(%weights_out_1 : !pto.tile_buf<vec, 1x16xf32, valid=1x8>) outs(%weights_part : !pto.partition_tensor_view<?x?xf32>)
    pto.set_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID0"]
    pto.wait_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID0"]
    pto.wait_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID0"]
    func.return
  }
  func.func private @expert_weight(%weights: !pto.ptr<f32, gm>, %experts: !pto.ptr<i32, gm>, %weight: !pto.ptr<f32, gm>) {
    %c0 = arith.constant 0 : index
    %c3 = arith.constant 3 : index
    %c8 = arith.constant 8 : index
    %c1 = arith.constant 1 : index
    %c192 = arith.constant 192 : index
    %c64 = arith.constant 64 : index
    %c256 = arith.constant 256 : index
    %c320 = arith.constant 320 : index
    %cst = arith.constant 0.000000e+00 : f32
    %c352 = arith.constant 352 : index
    %c160 = arith.constant 160 : index
    %c128 = arith.constant 128 : index
    %weights_view = pto.make_tensor_view %weights, shape = [%c3, %c8], strides = [%c8, %c1] : !pto.ptr<f32, gm> -> !pto.tensor_view<?x?xf32>
    %experts_view = pto.make_tensor_view %experts, shape = [%c3, %c8], strides = [%c8, %c1] : !pto.ptr<i32, gm> -> !pto.tensor_view<?x?xi32>
    %weight_view = pto.make_tensor_view %weight, shape = [%c1, %c3], strides = [%c3, %c1] : !pto.ptr<f32, gm> -> !pto.tensor_view<?x?xf32>
    %core = pto.get_block_idx
    pto.set_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID0"]
    pto.set_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID1"]
    pto.set_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID0"]
    pto.wait_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID0"]
    %weights_in = pto.alloc_tile addr = %c0 : !pto.tile_buf<vec, 1x16xf32, valid=1x8>
    %weights_part = pto.partition_view %weights_view, offsets = [%core, %c0], sizes = [%c1, %c8] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<?x?xf32>
    pto.tload ins(%weights_part : !pto.partition_tensor_view<?x?xf32>) outs(%weights_in : !pto.tile_buf<vec, 1x16xf32, valid=1x8>)
    pto.set_flag["PIPE_MTE2", "PIPE_V", "EVENT_ID0"]
    pto.wait_flag["PIPE_MTE2", "PIPE_V", "EVENT_ID0"]
    %weights_in_1 = pto.alloc_tile addr = %c0 : !pto.tile_buf<vec, 1x16xf32, pad=1>
    pto.tfillpad_inplace ins(%weights_in : !pto.tile_buf<vec, 1x16xf32, valid=1x8>) outs(%weights_in_1 : !pto.tile_buf<vec, 1x16xf32, pad=1>)
    pto.barrier #pto.pipe<PIPE_V>
    %weights_1 = pto.alloc_tile addr = %c192 : !pto.tile_buf<vec, 1x16xf32>
    %weights_in_2 = pto.alloc_tile addr = %c0 : !pto.tile_buf<vec, 1x16xf32>
    pto.tmov ins(%weights_in_2 : !pto.tile_buf<vec, 1x16xf32>) outs(%weights_1 : !pto.tile_buf<vec, 1x16xf32>)
    pto.barrier #pto.pipe<PIPE_V>
    pto.set_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID0"]
    pto.wait_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID1"]
    %experts_in = pto.alloc_tile addr = %c64 : !pto.tile_buf<vec, 1x16xi32, valid=1x8>
    %experts_part = pto.partition_view %experts_view, offsets = [%core, %c0], sizes = [%c1, %c8] : !pto.tensor_view<?x?xi32> -> !pto.partition_tensor_view<?x?xi32>
    pto.tload ins(%experts_part : !pto.partition_tensor_view<?x?xi32>) outs(%experts_in : !pto.tile_buf<vec, 1x16xi32, valid=1x8>)
    pto.set_flag["PIPE_MTE2", "PIPE_V", "EVENT_ID1"]
    pto.wait_flag["PIPE_MTE2", "PIPE_V", "EVENT_ID1"]
    %experts_in_1 = pto.alloc_tile addr = %c64 : !pto.tile_buf<vec, 1x16xi32, pad=1>
    pto.tfillpad_inplace ins(%experts_in : !pto.tile_buf<vec, 1x16xi32, valid=1x8>) outs(%experts_in_1 : !pto.tile_buf<vec, 1x16xi32, pad=1>)
    pto.barrier #pto.pipe<PIPE_V>
    %experts_1 = pto.alloc_tile addr = %c256 : !pto.tile_buf<vec, 1x16xf32>
    %experts_in_2 = pto.alloc_tile addr = %c64 : !pto.tile_buf<vec, 1x16xi32>
    pto.tcvt ins(%experts_in_2 : !pto.tile_buf<vec, 1x16xi32>) outs(%experts_1 : !pto.tile_buf<vec, 1x16xf32>)
    pto.barrier #pto.pipe<PIPE_V>
    pto.set_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID1"]
    %chosen = pto.alloc_tile addr = %c320 : !pto.tile_buf<vec, 1x32xui8>
    pto.tcmps ins(%experts_1, %cst : !pto.tile_buf<vec, 1x16xf32>, f32) outs(%chosen : !pto.tile_buf<vec, 1x32xui8>) {cmpMode = "EQ"}
    pto.barrier #pto.pipe<PIPE_V>
    pto.set_flag["PIPE_V", "PIPE_S", "EVENT_ID0"]
    pto.wait_flag["PIPE_V", "PIPE_S", "EVENT_ID0"]
    %tmp = pto.alloc_tile addr = %c352 : !pto.tile_buf<vec, 1x8xf32>
    pto.tsels ins(%chosen, %weights_1, %tmp, %cst : !pto.tile_buf<vec, 1x32xui8>, !pto.tile_buf<vec, 1x16xf32>, !pto.tile_buf<vec, 1x8xf32>, f32) outs(%weights_1 : !pto.tile_buf<vec, 1x16xf32>)
    pto.barrier #pto.pipe<PIPE_V>
    %weight_1 = pto.alloc_tile addr = %c160 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>
    %tmp_1 = pto.alloc_tile addr = %c352 : !pto.tile_buf<vec, 1x64xf32>
    pto.trowsum ins(%weights_1, %tmp_1 : !pto.tile_buf<vec, 1x16xf32>, !pto.tile_buf<vec, 1x64xf32>) outs(%weight_1 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>)
    pto.barrier #pto.pipe<PIPE_V>
    pto.wait_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID0"]
    %weight_out = pto.alloc_tile addr = %c128 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>
    pto.tmov ins(%weight_1 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>) outs(%weight_out : !pto.tile_buf<vec, 1x8xf32, valid=1x1>)
    pto.barrier #pto.pipe<PIPE_V>
    pto.set_flag["PIPE_V", "PIPE_MTE3", "EVENT_ID0"]
    pto.wait_flag["PIPE_V", "PIPE_MTE3", "EVENT_ID0"]
    %weight_part = pto.partition_view %weight_view, offsets = [%c0, %core], sizes = [%c1, %c1] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<?x?xf32>
    pto.tstore ins(%weight_out : !pto.tile_buf<vec, 1x8xf32, valid=1x1>) outs(%weight_part : !pto.partition_tensor_view<?x?xf32>)
    pto.set_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID0"]
    pto.wait_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID0"]
    pto.wait_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID1"]
    pto.wait_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID0"]
    func.return
  }
}

