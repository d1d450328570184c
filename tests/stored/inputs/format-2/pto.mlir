builtin.module attributes {sortir.target = "a5", sortir.format = 2 : i32} {
  func.func @main(%x: memref<3x100xbf16>) -> (memref<3x4xf32>, memref<3x4xi32>) attributes {sortir.plans = ["route 3x100xbf16 k=4 scoring=sigmoid scale=2.5: merge chunk=128 segments=1 batch=1"]} {
    host.comment header "For each row:\0A  logits, e = largest(x, 4)\0A  top = maximum(logits[0], -FLT_MAX)\0A  scores = exp(minimum(logits, 0) - minimum(top, 0)) / (1 + exp(-abs(logits)))\0A  total = sum(scores)\0A  w = scores * (1 / maximum(total, 0.25)) * 2.5" {sortir.plans = ["route 3x100xbf16 k=4 scoring=sigmoid scale=2.5: merge chunk=128 segments=1 batch=1"]}
    %e = host.alloc : memref<3x4xi32>
    %w = host.alloc : memref<3x4xf32>
    %ramp = host.ramp 0 steps [1] : memref<128xi32>
    pto.launch @select[3](%ramp, %x, %e, %w) : memref<128xi32>, memref<3x100xbf16>, memref<3x4xi32>, memref<3x4xf32>
    func.return %w, %e : memref<3x4xf32>, memref<3x4xi32>
  }
  func.func private @select(%ramp: !pto.ptr<i32, gm>, %x: !pto.ptr<bf16, gm>, %e: !pto.ptr<i32, gm>, %w: !pto.ptr<f32, gm>) {
    %c2 = arith.constant 2 : index
    %config = arith.constant 3841 : i64
    %count = arith.constant 2251834173947912 : i64
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c128 = arith.constant 128 : index
    %c992 = arith.constant 992 : index
    %c3 = arith.constant 3 : index
    %c100 = arith.constant 100 : index
    %c576 = arith.constant 576 : index
    %c1024 = arith.constant 1024 : index
    %cst = arith.constant 0.000000e+00 : f32
    %c2048 = arith.constant 2048 : index
    %cst_1 = arith.constant 0xff800000 : f32
    %cst_2 = arith.constant 3.40282347e+38 : f32
    %c2080 = arith.constant 2080 : index
    %cst_3 = arith.constant 0x7f800000 : f32
    %c2304 = arith.constant 2304 : index
    %c2560 = arith.constant 2560 : index
    %c2816 = arith.constant 2816 : index
    %c1056 = arith.constant 1056 : index
    %c608 = arith.constant 608 : index
    %cst_4 = arith.constant -3.40282347e+38 : f32
    %cst_5 = arith.constant -1.000000e+00 : f32
    %cst_6 = arith.constant 1.000000e+00 : f32
    %cst_7 = arith.constant 2.500000e-01 : f32
    %c640 = arith.constant 640 : index
    %cst_8 = arith.constant 2.500000e+00 : f32
    %c512 = arith.constant 512 : index
    %c544 = arith.constant 544 : index
    %c4 = arith.constant 4 : index
    %ramp_view = pto.make_tensor_view %ramp, shape = [%c1, %c128], strides = [%c128, %c1] : !pto.ptr<i32, gm> -> !pto.tensor_view<?x?xi32>
    %x_view = pto.make_tensor_view %x, shape = [%c3, %c100], strides = [%c100, %c1] : !pto.ptr<bf16, gm> -> !pto.tensor_view<?x?xbf16>
    %e_view = pto.make_tensor_view %e, shape = [%c3, %c4], strides = [%c4, %c1] : !pto.ptr<i32, gm> -> !pto.tensor_view<?x?xi32>
    %w_view = pto.make_tensor_view %w, shape = [%c3, %c4], strides = [%c4, %c1] : !pto.ptr<f32, gm> -> !pto.tensor_view<?x?xf32>
    %core = pto.get_block_idx
    host.phase "select"
    %lanes = pto.alloc_tile addr = %c0 : !pto.tile_buf<vec, 1x128xi32>
    %ramp_part = pto.partition_view %ramp_view, offsets = [%c0, %c0], sizes = [%c1, %c128] : !pto.tensor_view<?x?xi32> -> !pto.partition_tensor_view<?x?xi32>
    pto.tload ins(%ramp_part : !pto.partition_tensor_view<?x?xi32>) outs(%lanes : !pto.tile_buf<vec, 1x128xi32>)
    pto.set_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID0"]
    host.phase "prepare"
    host.comment "Load x."
    pto.set_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID5"]
    pto.wait_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID5"]
    %x_in = pto.alloc_tile addr = %c992 : !pto.tile_buf<vec, 1x112xbf16, valid=1x100>
    %x_part = pto.partition_view %x_view, offsets = [%core, %c0], sizes = [%c1, %c100] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<?x?xbf16>
    pto.tload ins(%x_part : !pto.partition_tensor_view<?x?xbf16>) outs(%x_in : !pto.tile_buf<vec, 1x112xbf16, valid=1x100>)
    pto.set_flag["PIPE_MTE2", "PIPE_V", "EVENT_ID5"]
    pto.wait_flag["PIPE_MTE2", "PIPE_V", "EVENT_ID5"]
    %x_in_1 = pto.alloc_tile addr = %c992 : !pto.tile_buf<vec, 1x112xbf16, pad=1>
    pto.tfillpad_inplace ins(%x_in : !pto.tile_buf<vec, 1x112xbf16, valid=1x100>) outs(%x_in_1 : !pto.tile_buf<vec, 1x112xbf16, pad=1>)
    %x_1 = pto.alloc_tile addr = %c576 : !pto.tile_buf<vec, 1x104xf32>
    %x_in_2 = pto.alloc_tile addr = %c992 : !pto.tile_buf<vec, 1x112xbf16, valid=1x104>
    pto.tcvt ins(%x_in_2 : !pto.tile_buf<vec, 1x112xbf16, valid=1x104>) outs(%x_1 : !pto.tile_buf<vec, 1x104xf32>)
    host.phase "load the keys"
    host.comment "Copy by adding 0, which also ties -0 with +0."
    %scores = pto.alloc_tile addr = %c1024 : !pto.tile_buf<vec, 1x128xf32, valid=1x100>
    %x_2 = pto.alloc_tile addr = %c576 : !pto.tile_buf<vec, 1x104xf32, valid=1x100>
    pto.tadds ins(%x_2, %cst : !pto.tile_buf<vec, 1x104xf32, valid=1x100>, f32) outs(%scores : !pto.tile_buf<vec, 1x128xf32, valid=1x100>)
    %scores_1 = pto.alloc_tile addr = %c1024 : !pto.tile_buf<vec, 1x128xf32, pad=3>
    pto.tfillpad_inplace ins(%scores : !pto.tile_buf<vec, 1x128xf32, valid=1x100>) outs(%scores_1 : !pto.tile_buf<vec, 1x128xf32, pad=3>)
    host.comment "The sorter takes no NaN: +inf moves down to FLT_MAX, and NaN to +inf."
    %numbers = pto.alloc_tile addr = %c2048 : !pto.tile_buf<vec, 1x32xui8>
    %scores_2 = pto.alloc_tile addr = %c1024 : !pto.tile_buf<vec, 1x128xf32>
    %scores_3 = pto.castptr %c1024 : index -> !pto.ptr<f32, ub>
    pto.tcmps ins(%scores_2, %cst_1 : !pto.tile_buf<vec, 1x128xf32>, f32) outs(%numbers : !pto.tile_buf<vec, 1x32xui8>) {cmpMode = "GE"}
    pto.tmins ins(%scores_2, %cst_2 : !pto.tile_buf<vec, 1x128xf32>, f32) outs(%scores_2 : !pto.tile_buf<vec, 1x128xf32>)
    %tmp = pto.alloc_tile addr = %c2080 : !pto.tile_buf<vec, 1x8xf32>
    pto.tsels ins(%numbers, %scores_2, %tmp, %cst_3 : !pto.tile_buf<vec, 1x32xui8>, !pto.tile_buf<vec, 1x128xf32>, !pto.tile_buf<vec, 1x8xf32>, f32) outs(%scores_2 : !pto.tile_buf<vec, 1x128xf32>)
    host.phase "sort blocks and merge them"
    host.comment "Sort each block of 32 into records of a score and its index."
    %blocks = pto.castptr %c2048 : index -> !pto.ptr<f32, ub>
    %lanes_1 = pto.castptr %c0 : index -> !pto.ptr<ui32, ub>
    pto.vbitsort %blocks, %scores_3, %lanes_1, %c4 : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<ui32, ub>, index
    host.comment "Merge four runs at a time. Only the first 8 of each can matter."
    %merged = pto.castptr %c2048 : index -> !pto.ptr<f32, ub>
    %run = pto.castptr %c2048 : index -> !pto.ptr<f32, ub>
    %run_1 = pto.castptr %c2304 : index -> !pto.ptr<f32, ub>
    %run_2 = pto.castptr %c2560 : index -> !pto.ptr<f32, ub>
    %run_3 = pto.castptr %c2816 : index -> !pto.ptr<f32, ub>
    %tmp_1 = pto.alloc_tile addr = %c1024 : !pto.tile_buf<vec, 1x64xf32>
    %tmp_2 = pto.castptr %c1024 : index -> !pto.ptr<f32, ub>
    pto.vmrgsort4 %tmp_2, %run, %run_1, %run_2, %run_3, %count, %config : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64, i64
    pto.copy_ubuf_to_ubuf %merged, %tmp_2, %c2 : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, index
    host.phase "split into values and indices"
    %e_1 = pto.alloc_tile addr = %c992 : !pto.tile_buf<vec, 1x8xi32>
    %sorted = pto.alloc_tile addr = %c2048 : !pto.tile_buf<vec, 1x16xi32>
    pto.tgather ins(%sorted : !pto.tile_buf<vec, 1x16xi32>) outs(%e_1 : !pto.tile_buf<vec, 1x8xi32>) {maskPattern = "P1010"}
    host.phase "finish"
    host.comment "logits = largest(x, 4)"
    %logits = pto.alloc_tile addr = %c1024 : !pto.tile_buf<vec, 1x8xf32>
    %tmp_3 = pto.alloc_tile addr = %c1056 : !pto.tile_buf<vec, 1x8xi32>
    pto.tgather ins(%x_1, %e_1, %tmp_3 : !pto.tile_buf<vec, 1x104xf32>, !pto.tile_buf<vec, 1x8xi32>, !pto.tile_buf<vec, 1x8xi32>) outs(%logits : !pto.tile_buf<vec, 1x8xf32>)
    host.comment "scores = exp(minimum(logits, 0) - minimum(top, 0)) / (1 + exp(-abs(logits)))"
    %scores_4 = pto.alloc_tile addr = %c576 : !pto.tile_buf<vec, 1x8xf32>
    pto.tmins ins(%logits, %cst : !pto.tile_buf<vec, 1x8xf32>, f32) outs(%scores_4 : !pto.tile_buf<vec, 1x8xf32>)
    host.comment "top = maximum(logits[0], -FLT_MAX)"
    %top = pto.alloc_tile addr = %c608 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>
    %logits_1 = pto.alloc_tile addr = %c1024 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>
    pto.tmov ins(%logits_1 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>) outs(%top : !pto.tile_buf<vec, 1x8xf32, valid=1x1>)
    pto.tmaxs ins(%top, %cst_4 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>, f32) outs(%top : !pto.tile_buf<vec, 1x8xf32, valid=1x1>)
    host.comment "scores = exp(minimum(logits, 0) - minimum(top, 0)) / (1 + exp(-abs(logits)))"
    %scores_5 = pto.alloc_tile addr = %c608 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>
    pto.tmins ins(%top, %cst : !pto.tile_buf<vec, 1x8xf32, valid=1x1>, f32) outs(%scores_5 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>)
    %scores_6 = pto.alloc_tile addr = %c608 : !pto.tile_buf<vec, 8x1xf32, valid=1x1, blayout=col_major>
    %tmp_4 = pto.alloc_tile addr = %c1056 : !pto.tile_buf<vec, 1x64xf32>
    pto.trowexpandsub ins(%scores_4, %scores_6, %tmp_4 : !pto.tile_buf<vec, 1x8xf32>, !pto.tile_buf<vec, 8x1xf32, valid=1x1, blayout=col_major>, !pto.tile_buf<vec, 1x64xf32>) outs(%scores_4 : !pto.tile_buf<vec, 1x8xf32>)
    pto.texp ins(%scores_4 : !pto.tile_buf<vec, 1x8xf32>) outs(%scores_4 : !pto.tile_buf<vec, 1x8xf32>)
    %scores_7 = pto.alloc_tile addr = %c1024 : !pto.tile_buf<vec, 1x8xf32>
    pto.tabs ins(%logits : !pto.tile_buf<vec, 1x8xf32>) outs(%scores_7 : !pto.tile_buf<vec, 1x8xf32>)
    pto.tmuls ins(%scores_7, %cst_5 : !pto.tile_buf<vec, 1x8xf32>, f32) outs(%scores_7 : !pto.tile_buf<vec, 1x8xf32>)
    pto.texp ins(%scores_7 : !pto.tile_buf<vec, 1x8xf32>) outs(%scores_7 : !pto.tile_buf<vec, 1x8xf32>)
    pto.tadds ins(%scores_7, %cst_6 : !pto.tile_buf<vec, 1x8xf32>, f32) outs(%scores_7 : !pto.tile_buf<vec, 1x8xf32>)
    pto.tdiv ins(%scores_4, %scores_7 : !pto.tile_buf<vec, 1x8xf32>, !pto.tile_buf<vec, 1x8xf32>) outs(%scores_4 : !pto.tile_buf<vec, 1x8xf32>)
    host.comment "total = sum(scores)"
    %total = pto.alloc_tile addr = %c608 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>
    %scores_8 = pto.alloc_tile addr = %c576 : !pto.tile_buf<vec, 1x8xf32, valid=1x4>
    pto.trowsum ins(%scores_8, %tmp_1 : !pto.tile_buf<vec, 1x8xf32, valid=1x4>, !pto.tile_buf<vec, 1x64xf32>) outs(%total : !pto.tile_buf<vec, 1x8xf32, valid=1x1>)
    host.comment "w = scores * (1 / maximum(total, 0.25)) * 2.5"
    %w_1 = pto.alloc_tile addr = %c608 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>
    pto.tmaxs ins(%total, %cst_7 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>, f32) outs(%w_1 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>)
    %constant = pto.alloc_tile addr = %c640 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>
    pto.texpands ins(%cst_6 : f32) outs(%constant : !pto.tile_buf<vec, 1x8xf32, valid=1x1>)
    %w_2 = pto.alloc_tile addr = %c640 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>
    pto.tdiv ins(%constant, %w_1 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>, !pto.tile_buf<vec, 1x8xf32, valid=1x1>) outs(%w_2 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>)
    %w_3 = pto.alloc_tile addr = %c576 : !pto.tile_buf<vec, 1x8xf32>
    %w_4 = pto.alloc_tile addr = %c640 : !pto.tile_buf<vec, 8x1xf32, valid=1x1, blayout=col_major>
    pto.trowexpandmul ins(%scores_4, %w_4, %tmp_1 : !pto.tile_buf<vec, 1x8xf32>, !pto.tile_buf<vec, 8x1xf32, valid=1x1, blayout=col_major>, !pto.tile_buf<vec, 1x64xf32>) outs(%w_3 : !pto.tile_buf<vec, 1x8xf32>)
    pto.tmuls ins(%w_3, %cst_8 : !pto.tile_buf<vec, 1x8xf32>, f32) outs(%w_3 : !pto.tile_buf<vec, 1x8xf32>)
    host.comment "Store e, w."
    pto.wait_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID0"]
    %e_out = pto.alloc_tile addr = %c512 : !pto.tile_buf<vec, 1x8xi32>
    pto.tmov ins(%e_1 : !pto.tile_buf<vec, 1x8xi32>) outs(%e_out : !pto.tile_buf<vec, 1x8xi32>)
    %w_out = pto.alloc_tile addr = %c544 : !pto.tile_buf<vec, 1x8xf32>
    pto.tmov ins(%w_3 : !pto.tile_buf<vec, 1x8xf32>) outs(%w_out : !pto.tile_buf<vec, 1x8xf32>)
    pto.set_flag["PIPE_V", "PIPE_MTE3", "EVENT_ID0"]
    pto.wait_flag["PIPE_V", "PIPE_MTE3", "EVENT_ID0"]
    %e_part = pto.partition_view %e_view, offsets = [%core, %c0], sizes = [%c1, %c4] : !pto.tensor_view<?x?xi32> -> !pto.partition_tensor_view<?x?xi32>
    %e_out_1 = pto.alloc_tile addr = %c512 : !pto.tile_buf<vec, 1x8xi32, valid=1x4>
    pto.tstore ins(%e_out_1 : !pto.tile_buf<vec, 1x8xi32, valid=1x4>) outs(%e_part : !pto.partition_tensor_view<?x?xi32>)
    %w_part = pto.partition_view %w_view, offsets = [%core, %c0], sizes = [%c1, %c4] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<?x?xf32>
    %w_out_1 = pto.alloc_tile addr = %c544 : !pto.tile_buf<vec, 1x8xf32, valid=1x4>
    pto.tstore ins(%w_out_1 : !pto.tile_buf<vec, 1x8xf32, valid=1x4>) outs(%w_part : !pto.partition_tensor_view<?x?xf32>)
    pto.set_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID0"]
    pto.wait_flag["PIPE_MTE3", "PIPE_V", "EVENT_ID0"]
    func.return
  }
  host.source "{'arguments':[0],'ops':[{'op':'route','operands':[0],'results':[1,2],'settings':{'k':4,'scoring':'sigmoid','normalize':true,'groups':1,'scale':2.5,'nnan':false}}],'results':[1,2],'values':[{'name':'x','shape':[3,100],'type':'bf16'},{'name':'w','shape':[3,4],'type':'f32'},{'name':'e','shape':[3,4],'type':'i32'}]}"
}

