builtin.module attributes {sortir.target = "blackhole", sortir.format = 1 : i32} {
  func.func @main(%x: memref<3x100xbf16>) -> (memref<3x5xbf16>, memref<3x5xi32>, memref<3xf32>) attributes {sortir.plans = ["topk 3x100xbf16 k=5 largest=false stable: stream split=2 fold=1 index_bits=16 ttsim=1", "route 3x100xbf16 k=8 nnan: stream split=2 fold=1 index_bits=16 ttsim=1", "expert_weight 3x8xf32 expert=0: mask ttsim=1"]} {
    %values = host.alloc : memref<3x5xbf16>
    %indices = host.alloc : memref<3x5xi32>
    %ramp = host.ramp 8388608 steps [0, 8192] : memref<32x32xi32>
    ttkernel.generic_op(%ramp, %x, %values, %indices) {cores = 2} {
      %work = ttkernel.circular_buffer {data_format = "UInt32", pages = 2}
      %elements = ttkernel.circular_buffer {data_format = "UInt16", pages = 8}
      %positions = ttkernel.circular_buffer {data_format = "Float32", pages = 1}
      %inbox = ttkernel.circular_buffer {data_format = "UInt32", pages = 1}
      %outbox = ttkernel.circular_buffer {data_format = "UInt32", pages = 1}
      %out_values = ttkernel.circular_buffer {data_format = "UInt16", pages = 4}
      %out_indices = ttkernel.circular_buffer {data_format = "Int32", pages = 4}
      %ready = ttkernel.semaphore
      %arrived = ttkernel.semaphore
      ttkernel.compute @stream_compute(%work, %elements, %positions, %inbox, %outbox, %out_values, %out_indices) {fp32_dest_acc_en = true}
      ttkernel.reader @stream_reader(%positions, %ramp, %elements, %x, %inbox, %ready, %arrived)
      ttkernel.writer @stream_writer(%ready, %outbox, %inbox, %arrived, %out_values, %out_indices, %values, %indices)
    }
    host.assume_nnan %x : memref<3x100xbf16>
    %top_values = host.alloc : memref<32x32xi32>
    %top_indices = host.alloc : memref<32x32xi32>
    %ramp_1 = host.ramp 8388608 steps [0, 8192] : memref<32x32xi32>
    ttkernel.generic_op(%ramp_1, %x, %top_values, %top_indices) {cores = 2} {
      %work_1 = ttkernel.circular_buffer {data_format = "UInt32", pages = 2}
      %elements_1 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 8}
      %positions_1 = ttkernel.circular_buffer {data_format = "Float32", pages = 1}
      %inbox_1 = ttkernel.circular_buffer {data_format = "UInt32", pages = 1}
      %outbox_1 = ttkernel.circular_buffer {data_format = "UInt32", pages = 1}
      %best_values = ttkernel.circular_buffer {data_format = "UInt32", pages = 2}
      %best_indices = ttkernel.circular_buffer {data_format = "UInt32", pages = 2}
      %ready_1 = ttkernel.semaphore
      %arrived_1 = ttkernel.semaphore
      ttkernel.compute @stream_compute_2(%work_1, %elements_1, %positions_1, %inbox_1, %outbox_1, %best_values, %best_indices) {fp32_dest_acc_en = true}
      ttkernel.reader @stream_reader_2(%positions_1, %ramp_1, %elements_1, %x, %inbox_1, %ready_1, %arrived_1)
      ttkernel.writer @stream_writer_2(%ready_1, %outbox_1, %inbox_1, %arrived_1, %best_values, %best_indices, %top_values, %top_indices)
    }
    %weights = host.alloc : memref<3x8xf32>
    %experts = host.alloc : memref<3x8xi32>
    %ramp_2 = host.ramp 8388608 steps [0, 8192] : memref<32x32xi32>
    ttkernel.generic_op(%ramp_2, %top_values, %top_indices, %weights, %experts) {cores = 1} {
      %top = ttkernel.circular_buffer {data_format = "UInt32", pages = 1}
      %best = ttkernel.circular_buffer {data_format = "UInt32", pages = 4}
      %scale = ttkernel.circular_buffer {data_format = "UInt32", pages = 1}
      %positions_2 = ttkernel.circular_buffer {data_format = "Float32", pages = 1}
      %column = ttkernel.circular_buffer {data_format = "UInt32", pages = 1}
      %out_weights = ttkernel.circular_buffer {data_format = "UInt32", pages = 2}
      %out_experts = ttkernel.circular_buffer {data_format = "UInt32", pages = 2}
      ttkernel.compute @route_compute(%top, %best, %scale, %positions_2, %column, %out_weights, %out_experts) {fp32_dest_acc_en = true, dst_full_sync_en = true}
      ttkernel.reader @route_reader(%positions_2, %ramp_2, %best, %top_values, %top_indices)
      ttkernel.writer @route_writer(%out_weights, %weights, %out_experts, %experts)
    }
    %weight = host.alloc : memref<3xf32>
    %ramp_3 = host.ramp 8388608 steps [0, 8192] : memref<32x32xi32>
    ttkernel.generic_op(%ramp_3, %experts, %weights, %weight) {cores = 1} {
      %out = ttkernel.circular_buffer {data_format = "UInt32", pages = 2}
      %routes = ttkernel.circular_buffer {data_format = "UInt32", pages = 4}
      %positions_3 = ttkernel.circular_buffer {data_format = "Float32", pages = 1}
      ttkernel.compute @expert_weight_compute(%out, %routes, %positions_3) {fp32_dest_acc_en = true, dst_full_sync_en = true}
      ttkernel.reader @expert_weight_reader(%positions_3, %ramp_3, %routes, %experts, %weights)
      ttkernel.writer @expert_weight_writer(%out, %weight)
    }
    func.return %values, %indices, %weight : memref<3x5xbf16>, memref<3x5xi32>, memref<3xf32>
  }
  func.func private @stream_compute(%work: !ttkernel.cb, %elements: !ttkernel.cb, %positions: !ttkernel.cb, %inbox: !ttkernel.cb, %outbox: !ttkernel.cb, %out_values: !ttkernel.cb, %out_indices: !ttkernel.cb) {
    %c11 = arith.constant 11 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c0 = arith.constant 0 : index
    %c16_i32 = arith.constant 16 : i32
    %c0_i32 = arith.constant 0 : i32
    %c3 = arith.constant 3 : index
    %c2143289344_i32 = arith.constant 2143289344 : i32
    %cm2147483648_i32 = arith.constant -2147483648 : i32
    %cm8421376_i32 = arith.constant -8421376 : i32
    %cm65536_i32 = arith.constant -65536 : i32
    %c32 = arith.constant 32 : index
    %c13_i32 = arith.constant 13 : i32
    %c1024 = arith.constant 1024 : index
    %c8 = arith.constant 8 : index
    %c31_i32 = arith.constant 31 : i32
    %c65535_i32 = arith.constant 65535 : i32
    ttkernel.compute_kernel_hw_startup(%elements, %work)
    ttkernel.cb_wait_front(%positions, %c1)
    %x = ttkernel.get_absolute_logical_x()
    %y = ttkernel.get_absolute_logical_y()
    %0 = arith.muli %y, %c11 : index
    %core = arith.addi %0, %x : index
    %1 = arith.addi %core, %c1 : index
    %2 = arith.muli %core, %c2 : index
    ttkernel.cb_reserve_back(%work, %c1)
    ttkernel.tile_regs_acquire()
    ttkernel.cb_wait_front(%elements, %c2)
    scf.for %slot = %c0 to %c2 step %c1 {
      %3 = arith.addi %2, %slot : index
      ttkernel.reconfig_data_format_srca(%elements)
      ttkernel.transpose_init(%elements)
      ttkernel.transpose_tile(%elements, %slot, %slot)
      ttkernel.left_shift_tile_init()
      ttkernel.left_shift_tile(%slot, %c16_i32) {data_format = "UInt32"}
      ttkernel.binop_with_scalar_tile_init()
      ttkernel.add_unary_tile(%slot, %c0_i32)
      ttkernel.copy_dest_values_init()
      ttkernel.copy_dest_values(%slot, %c2) {data_format = "UInt32"}
      ttkernel.isnan_tile_init()
      ttkernel.isnan_tile(%c2)
      ttkernel.fill_tile_init()
      ttkernel.fill_tile_int(%c3, %c2143289344_i32) {data_format = "UInt32"}
      ttkernel.where_tile_init()
      ttkernel.where_tile(%c2, %c3, %slot, %slot) {data_format = "UInt32"}
      ttkernel.bitwise_xor_tile_init()
      ttkernel.bitwise_xor_tile(%slot, %cm2147483648_i32) {data_format = "UInt32"}
      %4 = arith.cmpi eq, %3, %c3 : index
      scf.if %4 {
        ttkernel.reconfig_data_format_srca(%positions)
        ttkernel.transpose_init(%positions)
        ttkernel.transpose_tile(%positions, %c0, %c2)
        ttkernel.binop_with_scalar_tile_init()
        ttkernel.add_unary_tile_int32(%c2, %cm8421376_i32)
        ttkernel.bitwise_and_tile_init()
        ttkernel.bitwise_and_tile(%c2, %cm2147483648_i32) {data_format = "UInt32"}
        ttkernel.fill_tile_init()
        ttkernel.fill_tile_int(%c3, %cm65536_i32) {data_format = "UInt32"}
        ttkernel.where_tile_init()
        ttkernel.where_tile(%c2, %slot, %c3, %slot) {data_format = "UInt32"}
      }
    }
    ttkernel.cb_pop_front(%elements, %c2)
    %5 = arith.muli %2, %c32 : index
    %6 = arith.addi %2, %c1 : index
    %7 = arith.muli %6, %c32 : index
    ttkernel.reconfig_data_format_srca(%positions)
    ttkernel.transpose_init(%positions)
    ttkernel.transpose_tile(%positions, %c0, %c2)
    ttkernel.right_shift_tile_init()
    ttkernel.right_shift_tile(%c2, %c13_i32) {data_format = "UInt32"}
    %8 = arith.subi %5, %c1024 : index
    %9 = arith.index_cast %8 : index to i32
    ttkernel.binop_with_scalar_tile_init()
    ttkernel.add_unary_tile_int32(%c2, %9)
    ttkernel.transpose_tile(%positions, %c0, %c3)
    ttkernel.right_shift_tile_init()
    ttkernel.right_shift_tile(%c3, %c13_i32) {data_format = "UInt32"}
    %10 = arith.subi %7, %c1024 : index
    %11 = arith.index_cast %10 : index to i32
    ttkernel.binop_with_scalar_tile_init()
    ttkernel.add_unary_tile_int32(%c3, %11)
    ttkernel.topk_tile_init() {fused = true}
    ttkernel.topk_fuse_tile(%c0) {largest = true}
    ttkernel.topk_local_sort(%c0, %c0, %c2) {fused = true}
    ttkernel.topk_merge(%c0, %c0, %c8) {fused = true}
    ttkernel.topk_rebuild(%c0, %c0, %c0, %c8, %c3, %c0) {fused = true}
    ttkernel.topk_merge(%c0, %c1, %c8) {fused = true}
    ttkernel.topk_rebuild(%c0, %c0, %c1, %c8, %c3, %c0) {fused = true}
    ttkernel.topk_merge(%c0, %c2, %c8) {fused = true}
    ttkernel.tile_regs_commit()
    ttkernel.tile_regs_wait()
    ttkernel.pack_tile(%c0, %work, %c0) {out_of_order_output = true}
    ttkernel.tile_regs_release()
    ttkernel.cb_push_back(%work, %c1)
    %12 = arith.remui %core, %c2 : index
    %13 = arith.cmpi eq, %12, %c0 : index
    %14 = arith.cmpi slt, %1, %c2 : index
    %15 = arith.andi %13, %14 : i1
    scf.if %15 {
      ttkernel.cb_reserve_back(%work, %c1)
      ttkernel.tile_regs_acquire()
      ttkernel.cb_wait_front(%work, %c1)
      ttkernel.reconfig_data_format_srca(%work)
      ttkernel.copy_init(%work)
      ttkernel.copy_tile(%work, %c0, %c0)
      ttkernel.cb_pop_front(%work, %c1)
      ttkernel.cb_wait_front(%inbox, %c1)
      ttkernel.copy_tile(%inbox, %c0, %c1)
      ttkernel.cb_pop_front(%inbox, %c1)
      ttkernel.topk_rebuild(%c0, %c0, %c1, %c8, %c3, %c0) {fused = true}
      ttkernel.topk_merge(%c0, %c2, %c8) {fused = true}
      ttkernel.tile_regs_commit()
      ttkernel.tile_regs_wait()
      ttkernel.pack_tile(%c0, %work, %c0) {out_of_order_output = true}
      ttkernel.tile_regs_release()
      ttkernel.cb_push_back(%work, %c1)
    }
    %16 = arith.cmpi ne, %core, %c0 : index
    scf.if %16 {
      ttkernel.cb_wait_front(%work, %c1)
      ttkernel.cb_reserve_back(%outbox, %c1)
      ttkernel.tile_regs_acquire()
      ttkernel.reconfig_data_format_srca(%work)
      ttkernel.copy_init(%work)
      ttkernel.copy_tile(%work, %c0, %c0)
      ttkernel.tile_regs_commit()
      ttkernel.tile_regs_wait()
      ttkernel.pack_tile(%c0, %outbox, %c0) {out_of_order_output = true}
      ttkernel.tile_regs_release()
      ttkernel.cb_push_back(%outbox, %c1)
      ttkernel.cb_pop_front(%work, %c1)
    } else {
      ttkernel.cb_wait_front(%work, %c1)
      ttkernel.cb_reserve_back(%work, %c1)
      ttkernel.tile_regs_acquire()
      ttkernel.reconfig_data_format_srca(%work)
      ttkernel.copy_init(%work)
      ttkernel.copy_tile(%work, %c0, %c0)
      ttkernel.copy_tile(%work, %c0, %c1)
      ttkernel.topk_rebuild(%c0, %c0, %c1, %c8, %c3, %c0) {fused = true}
      ttkernel.tile_regs_commit()
      ttkernel.tile_regs_wait()
      ttkernel.pack_tile(%c0, %work, %c0) {out_of_order_output = true}
      ttkernel.tile_regs_release()
      ttkernel.cb_push_back(%work, %c1)
      ttkernel.cb_pop_front(%work, %c1)
      ttkernel.cb_wait_front(%work, %c1)
      ttkernel.cb_reserve_back(%out_values, %c1)
      ttkernel.cb_reserve_back(%out_indices, %c1)
      ttkernel.tile_regs_acquire()
      ttkernel.transpose_init(%work)
      ttkernel.transpose_tile(%work, %c0, %c0)
      ttkernel.copy_dest_values_init()
      ttkernel.copy_dest_values(%c0, %c2) {data_format = "UInt32"}
      ttkernel.right_shift_tile_init()
      ttkernel.right_shift_tile(%c2, %c31_i32) {data_format = "Int32"}
      ttkernel.binary_bitwise_tile_init()
      ttkernel.bitwise_xor_binary_tile(%c0, %c2, %c2) {data_format = "UInt32"}
      ttkernel.bitwise_xor_tile_init()
      ttkernel.bitwise_xor_tile(%c2, %c65535_i32) {data_format = "UInt32"}
      ttkernel.bitwise_and_tile_init()
      ttkernel.bitwise_and_tile(%c2, %c65535_i32) {data_format = "UInt32"}
      ttkernel.bitwise_and_tile(%c0, %cm65536_i32) {data_format = "UInt32"}
      ttkernel.bitwise_xor_tile_init()
      ttkernel.bitwise_xor_tile(%c0, %cm2147483648_i32) {data_format = "UInt32"}
      ttkernel.right_shift_tile_init()
      ttkernel.right_shift_tile(%c0, %c16_i32) {data_format = "UInt32"}
      ttkernel.topk_uint16_move_dest_tile_to_pack_half(%c0)
      ttkernel.tile_regs_commit()
      ttkernel.tile_regs_wait()
      ttkernel.pack_reconfig_data_format(%out_values)
      ttkernel.pack_tile(%c0, %out_values, %c0) {out_of_order_output = true}
      ttkernel.pack_reconfig_data_format(%out_indices)
      ttkernel.pack_tile(%c2, %out_indices, %c0) {out_of_order_output = true}
      ttkernel.tile_regs_release()
      ttkernel.cb_push_back(%out_values, %c1)
      ttkernel.cb_push_back(%out_indices, %c1)
      ttkernel.cb_pop_front(%work, %c1)
    }
    ttkernel.cb_pop_front(%positions, %c1)
    func.return
  }
  func.func private @stream_reader(%positions: !ttkernel.cb, %ramp: memref<32x32xi32>, %elements: !ttkernel.cb, %x: memref<3x100xbf16>, %inbox: !ttkernel.cb, %ready: !ttkernel.semaphore, %arrived: !ttkernel.semaphore) {
    %c1 = arith.constant 1 : index
    %c0 = arith.constant 0 : index
    %c11 = arith.constant 11 : index
    %c2 = arith.constant 2 : index
    %c2048 = arith.constant 2048 : index
    ttkernel.cb_reserve_back(%positions, %c1)
    %to = ttkernel.get_write_ptr(%positions)
    ttkernel.noc_async_read_page(%c0, %ramp, %to)
    ttkernel.noc_async_read_barrier()
    ttkernel.cb_push_back(%positions, %c1)
    %x_1 = ttkernel.get_absolute_logical_x()
    %y = ttkernel.get_absolute_logical_y()
    %0 = arith.muli %y, %c11 : index
    %core = arith.addi %0, %x_1 : index
    %1 = arith.addi %core, %c1 : index
    %2 = arith.muli %core, %c2 : index
    %3 = arith.muli %1, %c2 : index
    scf.for %pair = %2 to %3 step %c2 {
      ttkernel.cb_reserve_back(%elements, %c2)
      %to_1 = ttkernel.get_write_ptr(%elements)
      scf.for %slot = %c0 to %c2 step %c1 {
        %4 = arith.addi %pair, %slot : index
        %5 = arith.muli %slot, %c2048 : index
        %6 = arith.addi %to_1, %5 : index
        ttkernel.noc_async_read_page(%4, %x, %6)
      }
      ttkernel.noc_async_read_barrier()
      ttkernel.cb_push_back(%elements, %c2)
    }
    %7 = arith.remui %core, %c2 : index
    %8 = arith.cmpi eq, %7, %c0 : index
    %9 = arith.cmpi slt, %1, %c2 : index
    %10 = arith.andi %8, %9 : i1
    scf.if %10 {
      ttkernel.cb_reserve_back(%inbox, %c1)
      %11 = ttkernel.get_semaphore(%ready)
      %12 = arith.remui %1, %c11 : index
      %13 = arith.divui %1, %c11 : index
      %14 = ttkernel.get_noc_addr(%12, %13, %11)
      ttkernel.noc_semaphore_inc(%14, %c1)
      ttkernel.noc_async_atomic_barrier()
      %15 = ttkernel.get_semaphore(%arrived)
      ttkernel.noc_semaphore_wait(%15, %c1)
      ttkernel.noc_semaphore_set(%15, %c0)
      ttkernel.cb_push_back(%inbox, %c1)
    }
    %16 = arith.cmpi eq, %core, %c0 : index
    scf.if %16 {
    }
    func.return
  }
  func.func private @stream_writer(%ready: !ttkernel.semaphore, %outbox: !ttkernel.cb, %inbox: !ttkernel.cb, %arrived: !ttkernel.semaphore, %out_values: !ttkernel.cb, %out_indices: !ttkernel.cb, %values: memref<3x5xbf16>, %indices: memref<3x5xi32>) {
    %c11 = arith.constant 11 : index
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4096 = arith.constant 4096 : index
    %x = ttkernel.get_absolute_logical_x()
    %y = ttkernel.get_absolute_logical_y()
    %0 = arith.muli %y, %c11 : index
    %core = arith.addi %0, %x : index
    %1 = arith.cmpi ne, %core, %c0 : index
    scf.if %1 {
      %2 = arith.subi %core, %core : index
      %3 = arith.subi %core, %c1 : index
      %4 = arith.andi %core, %3 : index
      %5 = arith.addi %2, %4 : index
      %6 = ttkernel.get_semaphore(%ready)
      ttkernel.noc_semaphore_wait(%6, %c1)
      ttkernel.noc_semaphore_set(%6, %c0)
      ttkernel.cb_wait_front(%outbox, %c1)
      %from = ttkernel.get_read_ptr(%outbox)
      %inbox_start = ttkernel.get_write_ptr(%inbox)
      %7 = arith.remui %5, %c11 : index
      %8 = arith.divui %5, %c11 : index
      %9 = ttkernel.get_noc_addr(%7, %8, %inbox_start)
      ttkernel.noc_async_write(%from, %9, %c4096)
      ttkernel.noc_async_write_barrier()
      ttkernel.cb_pop_front(%outbox, %c1)
      %10 = ttkernel.get_semaphore(%arrived)
      %11 = ttkernel.get_noc_addr(%7, %8, %10)
      ttkernel.noc_semaphore_inc(%11, %c1)
      ttkernel.noc_async_atomic_barrier()
    } else {
      ttkernel.cb_wait_front(%out_values, %c1)
      ttkernel.cb_wait_front(%out_indices, %c1)
      %12 = ttkernel.get_read_ptr(%out_values)
      %13 = ttkernel.get_read_ptr(%out_indices)
      ttkernel.noc_async_write_page(%c0, %values, %12)
      ttkernel.noc_async_write_page(%c0, %indices, %13)
      ttkernel.noc_async_write_barrier()
      ttkernel.cb_pop_front(%out_values, %c1)
      ttkernel.cb_pop_front(%out_indices, %c1)
    }
    func.return
  }
  func.func private @stream_compute_2(%work: !ttkernel.cb, %elements: !ttkernel.cb, %positions: !ttkernel.cb, %inbox: !ttkernel.cb, %outbox: !ttkernel.cb, %best_values: !ttkernel.cb, %best_indices: !ttkernel.cb) {
    %c11 = arith.constant 11 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c0 = arith.constant 0 : index
    %c3 = arith.constant 3 : index
    %cm8421376_i32 = arith.constant -8421376 : i32
    %cm2147483648_i32 = arith.constant -2147483648 : i32
    %cm65536_i32 = arith.constant -65536 : i32
    %c32 = arith.constant 32 : index
    %c13_i32 = arith.constant 13 : i32
    %c1024 = arith.constant 1024 : index
    %c8 = arith.constant 8 : index
    %c31_i32 = arith.constant 31 : i32
    %c65535_i32 = arith.constant 65535 : i32
    ttkernel.compute_kernel_hw_startup(%elements, %work)
    ttkernel.cb_wait_front(%positions, %c1)
    %x = ttkernel.get_absolute_logical_x()
    %y = ttkernel.get_absolute_logical_y()
    %0 = arith.muli %y, %c11 : index
    %core = arith.addi %0, %x : index
    %1 = arith.addi %core, %c1 : index
    %2 = arith.muli %core, %c2 : index
    ttkernel.cb_reserve_back(%work, %c1)
    ttkernel.tile_regs_acquire()
    ttkernel.cb_wait_front(%elements, %c2)
    scf.for %slot = %c0 to %c2 step %c1 {
      %3 = arith.addi %2, %slot : index
      ttkernel.reconfig_data_format_srca(%elements)
      ttkernel.transpose_init(%elements)
      ttkernel.transpose_tile(%elements, %slot, %slot)
      %4 = arith.cmpi eq, %3, %c3 : index
      scf.if %4 {
        ttkernel.reconfig_data_format_srca(%positions)
        ttkernel.transpose_init(%positions)
        ttkernel.transpose_tile(%positions, %c0, %c2)
        ttkernel.binop_with_scalar_tile_init()
        ttkernel.add_unary_tile_int32(%c2, %cm8421376_i32)
        ttkernel.bitwise_and_tile_init()
        ttkernel.bitwise_and_tile(%c2, %cm2147483648_i32) {data_format = "UInt32"}
        ttkernel.fill_tile_init()
        ttkernel.fill_tile_int(%c3, %cm65536_i32) {data_format = "UInt32"}
        ttkernel.where_tile_init()
        ttkernel.where_tile(%c2, %slot, %c3, %slot) {data_format = "UInt32"}
      }
    }
    ttkernel.cb_pop_front(%elements, %c2)
    %5 = arith.muli %2, %c32 : index
    %6 = arith.addi %2, %c1 : index
    %7 = arith.muli %6, %c32 : index
    ttkernel.reconfig_data_format_srca(%positions)
    ttkernel.transpose_init(%positions)
    ttkernel.transpose_tile(%positions, %c0, %c2)
    ttkernel.right_shift_tile_init()
    ttkernel.right_shift_tile(%c2, %c13_i32) {data_format = "UInt32"}
    %8 = arith.subi %5, %c1024 : index
    %9 = arith.index_cast %8 : index to i32
    ttkernel.binop_with_scalar_tile_init()
    ttkernel.add_unary_tile_int32(%c2, %9)
    ttkernel.transpose_tile(%positions, %c0, %c3)
    ttkernel.right_shift_tile_init()
    ttkernel.right_shift_tile(%c3, %c13_i32) {data_format = "UInt32"}
    %10 = arith.subi %7, %c1024 : index
    %11 = arith.index_cast %10 : index to i32
    ttkernel.binop_with_scalar_tile_init()
    ttkernel.add_unary_tile_int32(%c3, %11)
    ttkernel.topk_tile_init() {fused = true}
    ttkernel.topk_fuse_tile(%c0) {largest = true}
    ttkernel.topk_local_sort(%c0, %c0, %c2) {fused = true}
    ttkernel.topk_merge(%c0, %c0, %c8) {fused = true}
    ttkernel.topk_rebuild(%c0, %c0, %c0, %c8, %c3, %c0) {fused = true}
    ttkernel.topk_merge(%c0, %c1, %c8) {fused = true}
    ttkernel.topk_rebuild(%c0, %c0, %c1, %c8, %c3, %c0) {fused = true}
    ttkernel.topk_merge(%c0, %c2, %c8) {fused = true}
    ttkernel.tile_regs_commit()
    ttkernel.tile_regs_wait()
    ttkernel.pack_tile(%c0, %work, %c0) {out_of_order_output = true}
    ttkernel.tile_regs_release()
    ttkernel.cb_push_back(%work, %c1)
    %12 = arith.remui %core, %c2 : index
    %13 = arith.cmpi eq, %12, %c0 : index
    %14 = arith.cmpi slt, %1, %c2 : index
    %15 = arith.andi %13, %14 : i1
    scf.if %15 {
      ttkernel.cb_reserve_back(%work, %c1)
      ttkernel.tile_regs_acquire()
      ttkernel.cb_wait_front(%work, %c1)
      ttkernel.reconfig_data_format_srca(%work)
      ttkernel.copy_init(%work)
      ttkernel.copy_tile(%work, %c0, %c0)
      ttkernel.cb_pop_front(%work, %c1)
      ttkernel.cb_wait_front(%inbox, %c1)
      ttkernel.copy_tile(%inbox, %c0, %c1)
      ttkernel.cb_pop_front(%inbox, %c1)
      ttkernel.topk_rebuild(%c0, %c0, %c1, %c8, %c3, %c0) {fused = true}
      ttkernel.topk_merge(%c0, %c2, %c8) {fused = true}
      ttkernel.tile_regs_commit()
      ttkernel.tile_regs_wait()
      ttkernel.pack_tile(%c0, %work, %c0) {out_of_order_output = true}
      ttkernel.tile_regs_release()
      ttkernel.cb_push_back(%work, %c1)
    }
    %16 = arith.cmpi ne, %core, %c0 : index
    scf.if %16 {
      ttkernel.cb_wait_front(%work, %c1)
      ttkernel.cb_reserve_back(%outbox, %c1)
      ttkernel.tile_regs_acquire()
      ttkernel.reconfig_data_format_srca(%work)
      ttkernel.copy_init(%work)
      ttkernel.copy_tile(%work, %c0, %c0)
      ttkernel.tile_regs_commit()
      ttkernel.tile_regs_wait()
      ttkernel.pack_tile(%c0, %outbox, %c0) {out_of_order_output = true}
      ttkernel.tile_regs_release()
      ttkernel.cb_push_back(%outbox, %c1)
      ttkernel.cb_pop_front(%work, %c1)
    } else {
      ttkernel.cb_wait_front(%work, %c1)
      ttkernel.cb_reserve_back(%work, %c1)
      ttkernel.tile_regs_acquire()
      ttkernel.reconfig_data_format_srca(%work)
      ttkernel.copy_init(%work)
      ttkernel.copy_tile(%work, %c0, %c0)
      ttkernel.copy_tile(%work, %c0, %c1)
      ttkernel.topk_rebuild(%c0, %c0, %c1, %c8, %c3, %c0) {fused = true}
      ttkernel.tile_regs_commit()
      ttkernel.tile_regs_wait()
      ttkernel.pack_tile(%c0, %work, %c0) {out_of_order_output = true}
      ttkernel.tile_regs_release()
      ttkernel.cb_push_back(%work, %c1)
      ttkernel.cb_pop_front(%work, %c1)
      ttkernel.cb_wait_front(%work, %c1)
      ttkernel.cb_reserve_back(%best_values, %c1)
      ttkernel.cb_reserve_back(%best_indices, %c1)
      ttkernel.tile_regs_acquire()
      ttkernel.copy_tile(%work, %c0, %c0)
      ttkernel.copy_dest_values_init()
      ttkernel.copy_dest_values(%c0, %c2) {data_format = "UInt32"}
      ttkernel.right_shift_tile_init()
      ttkernel.right_shift_tile(%c2, %c31_i32) {data_format = "Int32"}
      ttkernel.binary_bitwise_tile_init()
      ttkernel.bitwise_xor_binary_tile(%c0, %c2, %c2) {data_format = "UInt32"}
      ttkernel.bitwise_xor_tile_init()
      ttkernel.bitwise_xor_tile(%c2, %c65535_i32) {data_format = "UInt32"}
      ttkernel.bitwise_and_tile_init()
      ttkernel.bitwise_and_tile(%c2, %c65535_i32) {data_format = "UInt32"}
      ttkernel.bitwise_and_tile(%c0, %cm65536_i32) {data_format = "UInt32"}
      ttkernel.tile_regs_commit()
      ttkernel.tile_regs_wait()
      ttkernel.pack_tile(%c0, %best_values, %c0) {out_of_order_output = true}
      ttkernel.pack_tile(%c2, %best_indices, %c0) {out_of_order_output = true}
      ttkernel.tile_regs_release()
      ttkernel.cb_push_back(%best_values, %c1)
      ttkernel.cb_push_back(%best_indices, %c1)
      ttkernel.cb_pop_front(%work, %c1)
    }
    ttkernel.cb_pop_front(%positions, %c1)
    func.return
  }
  func.func private @stream_reader_2(%positions: !ttkernel.cb, %ramp: memref<32x32xi32>, %elements: !ttkernel.cb, %x: memref<3x100xbf16>, %inbox: !ttkernel.cb, %ready: !ttkernel.semaphore, %arrived: !ttkernel.semaphore) {
    %c1 = arith.constant 1 : index
    %c0 = arith.constant 0 : index
    %c11 = arith.constant 11 : index
    %c2 = arith.constant 2 : index
    %c2048 = arith.constant 2048 : index
    ttkernel.cb_reserve_back(%positions, %c1)
    %to = ttkernel.get_write_ptr(%positions)
    ttkernel.noc_async_read_page(%c0, %ramp, %to)
    ttkernel.noc_async_read_barrier()
    ttkernel.cb_push_back(%positions, %c1)
    %x_1 = ttkernel.get_absolute_logical_x()
    %y = ttkernel.get_absolute_logical_y()
    %0 = arith.muli %y, %c11 : index
    %core = arith.addi %0, %x_1 : index
    %1 = arith.addi %core, %c1 : index
    %2 = arith.muli %core, %c2 : index
    %3 = arith.muli %1, %c2 : index
    scf.for %pair = %2 to %3 step %c2 {
      ttkernel.cb_reserve_back(%elements, %c2)
      %to_1 = ttkernel.get_write_ptr(%elements)
      scf.for %slot = %c0 to %c2 step %c1 {
        %4 = arith.addi %pair, %slot : index
        %5 = arith.muli %slot, %c2048 : index
        %6 = arith.addi %to_1, %5 : index
        ttkernel.noc_async_read_page(%4, %x, %6)
      }
      ttkernel.noc_async_read_barrier()
      ttkernel.cb_push_back(%elements, %c2)
    }
    %7 = arith.remui %core, %c2 : index
    %8 = arith.cmpi eq, %7, %c0 : index
    %9 = arith.cmpi slt, %1, %c2 : index
    %10 = arith.andi %8, %9 : i1
    scf.if %10 {
      ttkernel.cb_reserve_back(%inbox, %c1)
      %11 = ttkernel.get_semaphore(%ready)
      %12 = arith.remui %1, %c11 : index
      %13 = arith.divui %1, %c11 : index
      %14 = ttkernel.get_noc_addr(%12, %13, %11)
      ttkernel.noc_semaphore_inc(%14, %c1)
      ttkernel.noc_async_atomic_barrier()
      %15 = ttkernel.get_semaphore(%arrived)
      ttkernel.noc_semaphore_wait(%15, %c1)
      ttkernel.noc_semaphore_set(%15, %c0)
      ttkernel.cb_push_back(%inbox, %c1)
    }
    %16 = arith.cmpi eq, %core, %c0 : index
    scf.if %16 {
    }
    func.return
  }
  func.func private @stream_writer_2(%ready: !ttkernel.semaphore, %outbox: !ttkernel.cb, %inbox: !ttkernel.cb, %arrived: !ttkernel.semaphore, %best_values: !ttkernel.cb, %best_indices: !ttkernel.cb, %top_values: memref<32x32xi32>, %top_indices: memref<32x32xi32>) {
    %c11 = arith.constant 11 : index
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4096 = arith.constant 4096 : index
    %x = ttkernel.get_absolute_logical_x()
    %y = ttkernel.get_absolute_logical_y()
    %0 = arith.muli %y, %c11 : index
    %core = arith.addi %0, %x : index
    %1 = arith.cmpi ne, %core, %c0 : index
    scf.if %1 {
      %2 = arith.subi %core, %core : index
      %3 = arith.subi %core, %c1 : index
      %4 = arith.andi %core, %3 : index
      %5 = arith.addi %2, %4 : index
      %6 = ttkernel.get_semaphore(%ready)
      ttkernel.noc_semaphore_wait(%6, %c1)
      ttkernel.noc_semaphore_set(%6, %c0)
      ttkernel.cb_wait_front(%outbox, %c1)
      %from = ttkernel.get_read_ptr(%outbox)
      %inbox_start = ttkernel.get_write_ptr(%inbox)
      %7 = arith.remui %5, %c11 : index
      %8 = arith.divui %5, %c11 : index
      %9 = ttkernel.get_noc_addr(%7, %8, %inbox_start)
      ttkernel.noc_async_write(%from, %9, %c4096)
      ttkernel.noc_async_write_barrier()
      ttkernel.cb_pop_front(%outbox, %c1)
      %10 = ttkernel.get_semaphore(%arrived)
      %11 = ttkernel.get_noc_addr(%7, %8, %10)
      ttkernel.noc_semaphore_inc(%11, %c1)
      ttkernel.noc_async_atomic_barrier()
    } else {
      ttkernel.cb_wait_front(%best_values, %c1)
      ttkernel.cb_wait_front(%best_indices, %c1)
      %12 = ttkernel.get_read_ptr(%best_values)
      %13 = ttkernel.get_read_ptr(%best_indices)
      ttkernel.noc_async_write_page(%c0, %top_values, %12)
      ttkernel.noc_async_write_page(%c0, %top_indices, %13)
      ttkernel.noc_async_write_barrier()
      ttkernel.cb_pop_front(%best_values, %c1)
      ttkernel.cb_pop_front(%best_indices, %c1)
    }
    func.return
  }
  func.func private @route_compute(%top: !ttkernel.cb, %best: !ttkernel.cb, %scale: !ttkernel.cb, %positions: !ttkernel.cb, %column: !ttkernel.cb, %out_weights: !ttkernel.cb, %out_experts: !ttkernel.cb) {
    %c1 = arith.constant 1 : index
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %c0_i32 = arith.constant 0 : i32
    %c5 = arith.constant 5 : index
    %c3 = arith.constant 3 : index
    %cm8388608_i32 = arith.constant -8388608 : i32
    %cm8454144_i32 = arith.constant -8454144 : i32
    %cm2147483648_i32 = arith.constant -2147483648 : i32
    %cm1023410176_i32 = arith.constant -1023410176 : i32
    %c1048576000_i32 = arith.constant 1048576000 : i32
    ttkernel.compute_kernel_hw_startup(%best, %top)
    ttkernel.cb_wait_front(%positions, %c1)
    %x = ttkernel.get_absolute_logical_x()
    %y = ttkernel.get_absolute_logical_y()
    ttkernel.cb_reserve_back(%top, %c1)
    ttkernel.tile_regs_acquire()
    ttkernel.cb_wait_front(%best, %c1)
    ttkernel.copy_init(%best)
    ttkernel.copy_tile(%best, %c0, %c0)
    ttkernel.cb_pop_front(%best, %c1)
    ttkernel.fill_tile_init()
    ttkernel.fill_tile_bitcast(%c2, %c0_i32)
    ttkernel.sfpu_bcast_row_init()
    ttkernel.sfpu_add_bcast_row(%c2, %c0)
    ttkernel.tile_regs_commit()
    ttkernel.tile_regs_wait()
    ttkernel.pack_tile(%c2, %top, %c0) {out_of_order_output = true}
    ttkernel.tile_regs_release()
    ttkernel.cb_push_back(%top, %c1)
    ttkernel.cb_wait_front(%top, %c1)
    ttkernel.cb_reserve_back(%scale, %c1)
    ttkernel.tile_regs_acquire()
    ttkernel.fill_tile_init()
    ttkernel.fill_tile_bitcast(%c5, %c0_i32)
    ttkernel.cb_wait_front(%best, %c1)
    ttkernel.copy_tile(%best, %c0, %c0)
    ttkernel.cb_pop_front(%best, %c1)
    ttkernel.copy_dest_values_init()
    ttkernel.copy_dest_values(%c0, %c3) {data_format = "UInt32"}
    ttkernel.bitwise_xor_tile_init()
    ttkernel.bitwise_xor_tile(%c3, %cm8388608_i32) {data_format = "UInt32"}
    ttkernel.reconfig_data_format_srca(%positions)
    ttkernel.transpose_init(%positions)
    ttkernel.transpose_tile(%positions, %c0, %c1)
    ttkernel.binop_with_scalar_tile_init()
    ttkernel.add_unary_tile_int32(%c1, %cm8454144_i32)
    ttkernel.bitwise_and_tile_init()
    ttkernel.bitwise_and_tile(%c1, %cm2147483648_i32) {data_format = "UInt32"}
    ttkernel.where_tile_init()
    ttkernel.where_tile(%c1, %c3, %c1, %c3) {data_format = "UInt32"}
    ttkernel.reconfig_data_format_srca(%top)
    ttkernel.copy_init(%top)
    ttkernel.copy_tile(%top, %c0, %c2)
    ttkernel.binary_bitwise_tile_init()
    ttkernel.bitwise_xor_binary_tile(%c0, %c2, %c1) {data_format = "UInt32"}
    ttkernel.sub_binary_tile_init()
    ttkernel.sub_binary_tile(%c0, %c2, %c0)
    ttkernel.where_tile_init()
    ttkernel.where_tile(%c1, %c0, %c1, %c0) {data_format = "UInt32"}
    ttkernel.unary_max_tile_init()
    ttkernel.unary_max_tile(%c0, %cm1023410176_i32)
    ttkernel.exp_tile_init()
    ttkernel.exp_tile(%c0)
    ttkernel.where_tile_init()
    ttkernel.where_tile(%c3, %c0, %c3, %c0) {data_format = "UInt32"}
    ttkernel.add_binary_tile_init()
    ttkernel.add_binary_tile(%c5, %c0, %c5)
    ttkernel.sfpu_reduce_init() {pool_type = "SUM", data_format = "Float32"}
    ttkernel.sfpu_reduce(%c5) {pool_type = "SUM", data_format = "Float32"}
    ttkernel.fill_tile_init()
    ttkernel.fill_tile_bitcast(%c2, %c0_i32)
    ttkernel.sfpu_bcast_row_init()
    ttkernel.sfpu_add_bcast_row(%c2, %c5)
    ttkernel.unary_max_tile_init()
    ttkernel.unary_max_tile(%c2, %c1048576000_i32)
    ttkernel.recip_tile_init()
    ttkernel.recip_tile(%c2)
    ttkernel.tile_regs_commit()
    ttkernel.tile_regs_wait()
    ttkernel.pack_tile(%c2, %scale, %c0) {out_of_order_output = true}
    ttkernel.tile_regs_release()
    ttkernel.cb_push_back(%scale, %c1)
    ttkernel.cb_wait_front(%scale, %c1)
    ttkernel.cb_reserve_back(%column, %c1)
    ttkernel.tile_regs_acquire()
    ttkernel.cb_wait_front(%best, %c1)
    ttkernel.copy_tile(%best, %c0, %c0)
    ttkernel.cb_pop_front(%best, %c1)
    ttkernel.copy_dest_values_init()
    ttkernel.copy_dest_values(%c0, %c3) {data_format = "UInt32"}
    ttkernel.bitwise_xor_tile_init()
    ttkernel.bitwise_xor_tile(%c3, %cm8388608_i32) {data_format = "UInt32"}
    ttkernel.reconfig_data_format_srca(%positions)
    ttkernel.transpose_init(%positions)
    ttkernel.transpose_tile(%positions, %c0, %c1)
    ttkernel.binop_with_scalar_tile_init()
    ttkernel.add_unary_tile_int32(%c1, %cm8454144_i32)
    ttkernel.bitwise_and_tile_init()
    ttkernel.bitwise_and_tile(%c1, %cm2147483648_i32) {data_format = "UInt32"}
    ttkernel.where_tile_init()
    ttkernel.where_tile(%c1, %c3, %c1, %c3) {data_format = "UInt32"}
    ttkernel.reconfig_data_format_srca(%top)
    ttkernel.copy_init(%top)
    ttkernel.copy_tile(%top, %c0, %c2)
    ttkernel.binary_bitwise_tile_init()
    ttkernel.bitwise_xor_binary_tile(%c0, %c2, %c1) {data_format = "UInt32"}
    ttkernel.sub_binary_tile_init()
    ttkernel.sub_binary_tile(%c0, %c2, %c0)
    ttkernel.where_tile_init()
    ttkernel.where_tile(%c1, %c0, %c1, %c0) {data_format = "UInt32"}
    ttkernel.unary_max_tile_init()
    ttkernel.unary_max_tile(%c0, %cm1023410176_i32)
    ttkernel.exp_tile_init()
    ttkernel.exp_tile(%c0)
    ttkernel.where_tile_init()
    ttkernel.where_tile(%c3, %c0, %c3, %c0) {data_format = "UInt32"}
    ttkernel.copy_tile(%scale, %c0, %c2)
    ttkernel.mul_binary_tile_init()
    ttkernel.mul_binary_tile(%c0, %c2, %c2)
    ttkernel.tile_regs_commit()
    ttkernel.tile_regs_wait()
    ttkernel.pack_tile(%c2, %column, %c0) {out_of_order_output = true}
    ttkernel.tile_regs_release()
    ttkernel.cb_push_back(%column, %c1)
    ttkernel.cb_reserve_back(%out_weights, %c1)
    ttkernel.tile_regs_acquire()
    ttkernel.cb_wait_front(%column, %c1)
    ttkernel.transpose_init(%column)
    ttkernel.transpose_tile(%column, %c0, %c0)
    ttkernel.cb_pop_front(%column, %c1)
    ttkernel.tile_regs_commit()
    ttkernel.tile_regs_wait()
    ttkernel.pack_tile(%c0, %out_weights, %c0) {out_of_order_output = true}
    ttkernel.tile_regs_release()
    ttkernel.cb_push_back(%out_weights, %c1)
    ttkernel.cb_reserve_back(%out_experts, %c1)
    ttkernel.tile_regs_acquire()
    ttkernel.cb_wait_front(%best, %c1)
    ttkernel.transpose_tile(%best, %c0, %c0)
    ttkernel.cb_pop_front(%best, %c1)
    ttkernel.tile_regs_commit()
    ttkernel.tile_regs_wait()
    ttkernel.pack_tile(%c0, %out_experts, %c0) {out_of_order_output = true}
    ttkernel.tile_regs_release()
    ttkernel.cb_push_back(%out_experts, %c1)
    ttkernel.cb_pop_front(%scale, %c1)
    ttkernel.cb_pop_front(%top, %c1)
    ttkernel.cb_pop_front(%positions, %c1)
    func.return
  }
  func.func private @route_reader(%positions: !ttkernel.cb, %ramp: memref<32x32xi32>, %best: !ttkernel.cb, %top_values: memref<32x32xi32>, %top_indices: memref<32x32xi32>) {
    %c1 = arith.constant 1 : index
    %c0 = arith.constant 0 : index
    %c11 = arith.constant 11 : index
    ttkernel.cb_reserve_back(%positions, %c1)
    %to = ttkernel.get_write_ptr(%positions)
    ttkernel.noc_async_read_page(%c0, %ramp, %to)
    ttkernel.noc_async_read_barrier()
    ttkernel.cb_push_back(%positions, %c1)
    %x = ttkernel.get_absolute_logical_x()
    %y = ttkernel.get_absolute_logical_y()
    %0 = arith.muli %y, %c11 : index
    %core = arith.addi %0, %x : index
    ttkernel.cb_reserve_back(%best, %c1)
    %to_1 = ttkernel.get_write_ptr(%best)
    ttkernel.noc_async_read_page(%core, %top_values, %to_1)
    ttkernel.noc_async_read_barrier()
    ttkernel.cb_push_back(%best, %c1)
    ttkernel.cb_reserve_back(%best, %c1)
    %to_2 = ttkernel.get_write_ptr(%best)
    ttkernel.noc_async_read_page(%core, %top_values, %to_2)
    ttkernel.noc_async_read_barrier()
    ttkernel.cb_push_back(%best, %c1)
    ttkernel.cb_reserve_back(%best, %c1)
    %to_3 = ttkernel.get_write_ptr(%best)
    ttkernel.noc_async_read_page(%core, %top_values, %to_3)
    ttkernel.noc_async_read_barrier()
    ttkernel.cb_push_back(%best, %c1)
    ttkernel.cb_reserve_back(%best, %c1)
    %to_4 = ttkernel.get_write_ptr(%best)
    ttkernel.noc_async_read_page(%core, %top_indices, %to_4)
    ttkernel.noc_async_read_barrier()
    ttkernel.cb_push_back(%best, %c1)
    func.return
  }
  func.func private @route_writer(%out_weights: !ttkernel.cb, %weights: memref<3x8xf32>, %out_experts: !ttkernel.cb, %experts: memref<3x8xi32>) {
    %c11 = arith.constant 11 : index
    %c1 = arith.constant 1 : index
    %x = ttkernel.get_absolute_logical_x()
    %y = ttkernel.get_absolute_logical_y()
    %0 = arith.muli %y, %c11 : index
    %core = arith.addi %0, %x : index
    ttkernel.cb_wait_front(%out_weights, %c1)
    %from = ttkernel.get_read_ptr(%out_weights)
    ttkernel.noc_async_write_page(%core, %weights, %from)
    ttkernel.noc_async_write_barrier()
    ttkernel.cb_pop_front(%out_weights, %c1)
    ttkernel.cb_wait_front(%out_experts, %c1)
    %from_1 = ttkernel.get_read_ptr(%out_experts)
    ttkernel.noc_async_write_page(%core, %experts, %from_1)
    ttkernel.noc_async_write_barrier()
    ttkernel.cb_pop_front(%out_experts, %c1)
    func.return
  }
  func.func private @expert_weight_compute(%out: !ttkernel.cb, %routes: !ttkernel.cb, %positions: !ttkernel.cb) {
    %c1 = arith.constant 1 : index
    %c5 = arith.constant 5 : index
    %c0_i32 = arith.constant 0 : i32
    %c0 = arith.constant 0 : index
    %c4 = arith.constant 4 : index
    %cm8454144_i32 = arith.constant -8454144 : i32
    %cm2147483648_i32 = arith.constant -2147483648 : i32
    ttkernel.compute_kernel_hw_startup(%routes, %out)
    ttkernel.cb_wait_front(%positions, %c1)
    %x = ttkernel.get_absolute_logical_x()
    %y = ttkernel.get_absolute_logical_y()
    ttkernel.cb_reserve_back(%out, %c1)
    ttkernel.tile_regs_acquire()
    ttkernel.fill_tile_init()
    ttkernel.fill_tile_bitcast(%c5, %c0_i32)
    ttkernel.cb_wait_front(%routes, %c1)
    ttkernel.transpose_init(%routes)
    ttkernel.transpose_tile(%routes, %c0, %c4)
    ttkernel.cb_pop_front(%routes, %c1)
    ttkernel.cb_wait_front(%routes, %c1)
    ttkernel.transpose_tile(%routes, %c0, %c0)
    ttkernel.cb_pop_front(%routes, %c1)
    ttkernel.bitwise_xor_tile_init()
    ttkernel.bitwise_xor_tile(%c4, %c0_i32) {data_format = "UInt32"}
    ttkernel.eqz_tile_init()
    ttkernel.eqz_tile(%c4)
    ttkernel.where_tile_init()
    ttkernel.where_tile(%c4, %c0, %c4, %c0) {data_format = "UInt32"}
    ttkernel.mul_binary_tile_init()
    ttkernel.mul_binary_tile(%c0, %c4, %c0)
    ttkernel.reconfig_data_format_srca(%positions)
    ttkernel.transpose_init(%positions)
    ttkernel.transpose_tile(%positions, %c0, %c1)
    ttkernel.binop_with_scalar_tile_init()
    ttkernel.add_unary_tile_int32(%c1, %cm8454144_i32)
    ttkernel.bitwise_and_tile_init()
    ttkernel.bitwise_and_tile(%c1, %cm2147483648_i32) {data_format = "UInt32"}
    ttkernel.where_tile_init()
    ttkernel.where_tile(%c1, %c0, %c1, %c0) {data_format = "UInt32"}
    ttkernel.add_binary_tile_init()
    ttkernel.add_binary_tile(%c5, %c0, %c5)
    ttkernel.sfpu_reduce_init() {pool_type = "SUM", data_format = "Float32"}
    ttkernel.sfpu_reduce(%c5) {pool_type = "SUM", data_format = "Float32"}
    ttkernel.tile_regs_commit()
    ttkernel.tile_regs_wait()
    ttkernel.pack_tile(%c5, %out, %c0) {out_of_order_output = true}
    ttkernel.tile_regs_release()
    ttkernel.cb_push_back(%out, %c1)
    ttkernel.cb_pop_front(%positions, %c1)
    func.return
  }
  func.func private @expert_weight_reader(%positions: !ttkernel.cb, %ramp: memref<32x32xi32>, %routes: !ttkernel.cb, %experts: memref<3x8xi32>, %weights: memref<3x8xf32>) {
    %c1 = arith.constant 1 : index
    %c0 = arith.constant 0 : index
    %c11 = arith.constant 11 : index
    ttkernel.cb_reserve_back(%positions, %c1)
    %to = ttkernel.get_write_ptr(%positions)
    ttkernel.noc_async_read_page(%c0, %ramp, %to)
    ttkernel.noc_async_read_barrier()
    ttkernel.cb_push_back(%positions, %c1)
    %x = ttkernel.get_absolute_logical_x()
    %y = ttkernel.get_absolute_logical_y()
    %0 = arith.muli %y, %c11 : index
    %core = arith.addi %0, %x : index
    ttkernel.cb_reserve_back(%routes, %c1)
    %to_1 = ttkernel.get_write_ptr(%routes)
    ttkernel.noc_async_read_page(%core, %experts, %to_1)
    ttkernel.noc_async_read_barrier()
    ttkernel.cb_push_back(%routes, %c1)
    ttkernel.cb_reserve_back(%routes, %c1)
    %to_2 = ttkernel.get_write_ptr(%routes)
    ttkernel.noc_async_read_page(%core, %weights, %to_2)
    ttkernel.noc_async_read_barrier()
    ttkernel.cb_push_back(%routes, %c1)
    func.return
  }
  func.func private @expert_weight_writer(%out: !ttkernel.cb, %weight: memref<3xf32>) {
    %c11 = arith.constant 11 : index
    %c1 = arith.constant 1 : index
    %x = ttkernel.get_absolute_logical_x()
    %y = ttkernel.get_absolute_logical_y()
    %0 = arith.muli %y, %c11 : index
    %core = arith.addi %0, %x : index
    ttkernel.cb_wait_front(%out, %c1)
    %from = ttkernel.get_read_ptr(%out)
    ttkernel.noc_async_write_page(%core, %weight, %from)
    ttkernel.noc_async_write_barrier()
    ttkernel.cb_pop_front(%out, %c1)
    func.return
  }
}

