// RUN: ROUNDTRIP

builtin.module attributes {sortir.target = "wormhole"} {
  // CHECK-LABEL: @main
  func.func @main(%x: memref<32x32xbf16>) {
    // CHECK-NEXT: ttkernel.generic_op(%x) {cores = 4} {
    ttkernel.generic_op(%x) {cores = 4} {
      // CHECK-NEXT: %tiles = ttkernel.circular_buffer {data_format = "Float32", pages = 2, unpack_to_dest = true}
      %tiles = ttkernel.circular_buffer {data_format = "Float32", pages = 2, unpack_to_dest = true}
      // CHECK-NEXT: %words = ttkernel.circular_buffer {data_format = "UInt32", pages = 1, page_size = 64}
      %words = ttkernel.circular_buffer {data_format = "UInt32", pages = 1, page_size = 64}
      // CHECK-NEXT: %ready = ttkernel.semaphore {initial_value = 1}
      %ready = ttkernel.semaphore {initial_value = 1}
      // CHECK-NEXT: ttkernel.reader @kernel(%tiles) {first_core = 1, num_cores = 2}
      ttkernel.reader @kernel(%tiles) {first_core = 1, num_cores = 2}
      // CHECK-NEXT: ttkernel.compute @kernel(%tiles) {fp32_dest_acc_en = true, dst_full_sync_en = true}
      ttkernel.compute @kernel(%tiles) {fp32_dest_acc_en = true, dst_full_sync_en = true}
      // CHECK-NEXT: ttkernel.writer @kernel(%words)
      ttkernel.writer @kernel(%words)
    // CHECK-NEXT: }
    }
    func.return
  }

  func.func private @kernel(%cb: !ttkernel.cb) {
    func.return
  }

  // CHECK-LABEL: @data_movement
  func.func private @data_movement(%cb: !ttkernel.cb, %sem: !ttkernel.semaphore, %noc: !ttkernel.noc_addr, %t: memref<32x32xbf16>, %i: index, %w: i32) {
    // CHECK-NEXT: ttkernel.cb_reserve_back(%cb, %i)
    ttkernel.cb_reserve_back(%cb, %i)
    // CHECK-NEXT: ttkernel.cb_push_back(%cb, %i)
    ttkernel.cb_push_back(%cb, %i)
    // CHECK-NEXT: ttkernel.cb_wait_front(%cb, %i)
    ttkernel.cb_wait_front(%cb, %i)
    // CHECK-NEXT: ttkernel.cb_pop_front(%cb, %i)
    ttkernel.cb_pop_front(%cb, %i)
    // CHECK-NEXT: %r4 = ttkernel.get_write_ptr(%cb)
    %r4 = ttkernel.get_write_ptr(%cb)
    // CHECK-NEXT: %r5 = ttkernel.get_read_ptr(%cb)
    %r5 = ttkernel.get_read_ptr(%cb)
    // CHECK-NEXT: %r6 = ttkernel.get_noc_addr(%i, %i, %i)
    %r6 = ttkernel.get_noc_addr(%i, %i, %i)
    // CHECK-NEXT: %r7 = ttkernel.get_noc_multicast_addr(%i, %i, %i, %i, %i)
    %r7 = ttkernel.get_noc_multicast_addr(%i, %i, %i, %i, %i)
    // CHECK-NEXT: %r8 = ttkernel.tensor_accessor.get_noc_addr(%t, %i, %i)
    %r8 = ttkernel.tensor_accessor.get_noc_addr(%t, %i, %i)
    // CHECK-NEXT: ttkernel.noc_async_read(%noc, %i, %i)
    ttkernel.noc_async_read(%noc, %i, %i)
    // CHECK-NEXT: ttkernel.noc_async_write(%i, %noc, %i)
    ttkernel.noc_async_write(%i, %noc, %i)
    // CHECK-NEXT: ttkernel.noc_async_read_page(%i, %t, %i)
    ttkernel.noc_async_read_page(%i, %t, %i)
    // CHECK-NEXT: ttkernel.noc_async_write_page(%i, %t, %i)
    ttkernel.noc_async_write_page(%i, %t, %i)
    // CHECK-NEXT: ttkernel.noc_async_read_barrier()
    ttkernel.noc_async_read_barrier()
    // CHECK-NEXT: ttkernel.noc_async_write_barrier()
    ttkernel.noc_async_write_barrier()
    // CHECK-NEXT: ttkernel.noc_async_writes_flushed()
    ttkernel.noc_async_writes_flushed()
    // CHECK-NEXT: ttkernel.noc_async_atomic_barrier()
    ttkernel.noc_async_atomic_barrier()
    // CHECK-NEXT: %r17 = ttkernel.get_semaphore(%sem)
    %r17 = ttkernel.get_semaphore(%sem)
    // CHECK-NEXT: ttkernel.noc_semaphore_set(%i, %i)
    ttkernel.noc_semaphore_set(%i, %i)
    // CHECK-NEXT: ttkernel.noc_semaphore_wait(%i, %i)
    ttkernel.noc_semaphore_wait(%i, %i)
    // CHECK-NEXT: ttkernel.noc_semaphore_wait_min(%i, %i)
    ttkernel.noc_semaphore_wait_min(%i, %i)
    // CHECK-NEXT: ttkernel.noc_semaphore_inc(%noc, %i)
    ttkernel.noc_semaphore_inc(%noc, %i)
    // CHECK-NEXT: ttkernel.noc_semaphore_set_multicast(%i, %noc, %i)
    ttkernel.noc_semaphore_set_multicast(%i, %noc, %i)
    // CHECK-NEXT: %r23 = ttkernel.load_from_l1(%i, %i) {bits = 16}
    %r23 = ttkernel.load_from_l1(%i, %i) {bits = 16}
    // CHECK-NEXT: ttkernel.store_to_l1(%w, %i, %i) {bits = 16}
    ttkernel.store_to_l1(%w, %i, %i) {bits = 16}
    // CHECK-NEXT: %r25 = ttkernel.get_cb_tiles_received_ptr(%cb)
    %r25 = ttkernel.get_cb_tiles_received_ptr(%cb)
    // CHECK-NEXT: %r26 = ttkernel.get_cb_tiles_acked_ptr(%cb)
    %r26 = ttkernel.get_cb_tiles_acked_ptr(%cb)
    // CHECK-NEXT: %r27 = ttkernel.reg_read(%i)
    %r27 = ttkernel.reg_read(%i)
    // CHECK-NEXT: ttkernel.invalidate_l1_cache()
    ttkernel.invalidate_l1_cache()
    // CHECK-NEXT: %r29 = ttkernel.get_absolute_logical_x()
    %r29 = ttkernel.get_absolute_logical_x()
    // CHECK-NEXT: %r30 = ttkernel.get_absolute_logical_y()
    %r30 = ttkernel.get_absolute_logical_y()
    func.return
  }

  // CHECK-LABEL: @compute
  func.func private @compute(%cb: !ttkernel.cb, %i: index) {
    // CHECK-NEXT: ttkernel.reconfig_data_format_srca(%cb)
    ttkernel.reconfig_data_format_srca(%cb)
    // CHECK-NEXT: ttkernel.reconfig_data_format_srcb(%cb)
    ttkernel.reconfig_data_format_srcb(%cb)
    // CHECK-NEXT: ttkernel.copy_init(%cb)
    ttkernel.copy_init(%cb)
    // CHECK-NEXT: ttkernel.copy_tile(%cb, %i, %i)
    ttkernel.copy_tile(%cb, %i, %i)
    // CHECK-NEXT: ttkernel.transpose_init(%cb)
    ttkernel.transpose_init(%cb)
    // CHECK-NEXT: ttkernel.transpose_tile(%cb, %i, %i)
    ttkernel.transpose_tile(%cb, %i, %i)
    // CHECK-NEXT: ttkernel.transpose_dest_init() {is_32bit = true}
    ttkernel.transpose_dest_init() {is_32bit = true}
    // CHECK-NEXT: ttkernel.transpose_dest(%i) {is_32bit = true}
    ttkernel.transpose_dest(%i) {is_32bit = true}
    // CHECK-NEXT: ttkernel.reduce_tile(%cb, %cb, %i, %i, %i) {reduce_type = "MAX", reduce_dim = "REDUCE_ROW"}
    ttkernel.reduce_tile(%cb, %cb, %i, %i, %i) {reduce_type = "MAX", reduce_dim = "REDUCE_ROW"}
    // CHECK-NEXT: ttkernel.compute_kernel_hw_startup(%cb, %cb)
    ttkernel.compute_kernel_hw_startup(%cb, %cb)
    // CHECK-NEXT: ttkernel.tile_regs_acquire()
    ttkernel.tile_regs_acquire()
    // CHECK-NEXT: ttkernel.tile_regs_commit()
    ttkernel.tile_regs_commit()
    // CHECK-NEXT: ttkernel.tile_regs_wait()
    ttkernel.tile_regs_wait()
    // CHECK-NEXT: ttkernel.tile_regs_release()
    ttkernel.tile_regs_release()
    // CHECK-NEXT: ttkernel.pack_reconfig_data_format(%cb)
    ttkernel.pack_reconfig_data_format(%cb)
    // CHECK-NEXT: ttkernel.reduce_init(%cb, %cb, %cb) {reduce_type = "MAX", reduce_dim = "REDUCE_ROW"}
    ttkernel.reduce_init(%cb, %cb, %cb) {reduce_type = "MAX", reduce_dim = "REDUCE_ROW"}
    // CHECK-NEXT: ttkernel.reduce_uninit()
    ttkernel.reduce_uninit()
    // CHECK-NEXT: ttkernel.pack_tile(%i, %cb)
    ttkernel.pack_tile(%i, %cb)
    // CHECK-NEXT: ttkernel.topk_local_sort(%i, %i, %i)
    ttkernel.topk_local_sort(%i, %i, %i)
    // CHECK-NEXT: ttkernel.topk_merge(%i, %i, %i) {idir = true}
    ttkernel.topk_merge(%i, %i, %i) {idir = true}
    // CHECK-NEXT: ttkernel.topk_rebuild(%i, %i, %i, %i, %i, %i)
    ttkernel.topk_rebuild(%i, %i, %i, %i, %i, %i)
    // CHECK-NEXT: ttkernel.topk_tile_init()
    ttkernel.topk_tile_init()
    // CHECK-NEXT: ttkernel.topk_fuse_tile(%i) {largest = true}
    ttkernel.topk_fuse_tile(%i) {largest = true}
    // CHECK-NEXT: ttkernel.topk_defuse_tile(%i, %i) {largest = true}
    ttkernel.topk_defuse_tile(%i, %i) {largest = true}
    // CHECK-NEXT: ttkernel.topk_canonicalize_negzero_values(%i)
    ttkernel.topk_canonicalize_negzero_values(%i)
    // CHECK-NEXT: ttkernel.topk_uint16_move_dest_tile_to_pack_half(%i)
    ttkernel.topk_uint16_move_dest_tile_to_pack_half(%i)
    // CHECK-NEXT: ttkernel.pack_tile(%i, %cb, %i) {out_of_order_output = true}
    ttkernel.pack_tile(%i, %cb, %i) {out_of_order_output = true}
    // CHECK-NEXT: ttkernel.topk_local_sort(%i, %i, %i, %i, %i, %i) {stable_sort = true, tie_order = "Descending"}
    ttkernel.topk_local_sort(%i, %i, %i, %i, %i, %i) {stable_sort = true, tie_order = "Descending"}
    func.return
  }

  // CHECK-LABEL: @elementwise
  func.func private @elementwise(%i: index, %w: i32) {
    // CHECK-NEXT: ttkernel.fill_tile_init()
    ttkernel.fill_tile_init()
    // CHECK-NEXT: ttkernel.negative_tile_init()
    ttkernel.negative_tile_init()
    // CHECK-NEXT: ttkernel.abs_tile_init()
    ttkernel.abs_tile_init()
    // CHECK-NEXT: ttkernel.exp_tile_init()
    ttkernel.exp_tile_init()
    // CHECK-NEXT: ttkernel.recip_tile_init()
    ttkernel.recip_tile_init()
    // CHECK-NEXT: ttkernel.sigmoid_tile_init()
    ttkernel.sigmoid_tile_init()
    // CHECK-NEXT: ttkernel.isnan_tile_init()
    ttkernel.isnan_tile_init()
    // CHECK-NEXT: ttkernel.unary_max_tile_init()
    ttkernel.unary_max_tile_init()
    // CHECK-NEXT: ttkernel.unary_min_tile_init()
    ttkernel.unary_min_tile_init()
    // CHECK-NEXT: ttkernel.cumsum_tile_init()
    ttkernel.cumsum_tile_init()
    // CHECK-NEXT: ttkernel.binop_with_scalar_tile_init()
    ttkernel.binop_with_scalar_tile_init()
    // CHECK-NEXT: ttkernel.rsub_unary_int32_tile_init()
    ttkernel.rsub_unary_int32_tile_init()
    // CHECK-NEXT: ttkernel.sfpu_reduce_init() {pool_type = "SUM", data_format = "Float16_b"}
    ttkernel.sfpu_reduce_init() {pool_type = "SUM", data_format = "Float16_b"}
    // CHECK-NEXT: ttkernel.left_shift_tile_init()
    ttkernel.left_shift_tile_init()
    // CHECK-NEXT: ttkernel.right_shift_tile_init()
    ttkernel.right_shift_tile_init()
    // CHECK-NEXT: ttkernel.add_int_tile_init()
    ttkernel.add_int_tile_init()
    // CHECK-NEXT: ttkernel.sub_int_tile_init()
    ttkernel.sub_int_tile_init()
    // CHECK-NEXT: ttkernel.div_binary_tile_init()
    ttkernel.div_binary_tile_init()
    // CHECK-NEXT: ttkernel.binary_max_tile_init()
    ttkernel.binary_max_tile_init()
    // CHECK-NEXT: ttkernel.binary_min_tile_init()
    ttkernel.binary_min_tile_init()
    // CHECK-NEXT: ttkernel.copy_dest_values_init()
    ttkernel.copy_dest_values_init()
    // CHECK-NEXT: ttkernel.where_tile_init()
    ttkernel.where_tile_init()
    // CHECK-NEXT: ttkernel.add_binary_tile_init()
    ttkernel.add_binary_tile_init()
    // CHECK-NEXT: ttkernel.sfpu_bcast_row_init()
    ttkernel.sfpu_bcast_row_init()
    // CHECK-NEXT: ttkernel.sub_binary_tile_init()
    ttkernel.sub_binary_tile_init()
    // CHECK-NEXT: ttkernel.mul_binary_tile_init()
    ttkernel.mul_binary_tile_init()
    // CHECK-NEXT: ttkernel.bitwise_and_tile_init()
    ttkernel.bitwise_and_tile_init()
    // CHECK-NEXT: ttkernel.binary_bitwise_tile_init()
    ttkernel.binary_bitwise_tile_init()
    // CHECK-NEXT: ttkernel.bitwise_or_tile_init()
    ttkernel.bitwise_or_tile_init()
    // CHECK-NEXT: ttkernel.bitwise_xor_tile_init()
    ttkernel.bitwise_xor_tile_init()
    // CHECK-NEXT: ttkernel.eqz_tile_init()
    ttkernel.eqz_tile_init()
    // CHECK-NEXT: ttkernel.unary_eq_tile_init()
    ttkernel.unary_eq_tile_init()
    // CHECK-NEXT: ttkernel.eq_binary_tile_init()
    ttkernel.eq_binary_tile_init()
    // CHECK-NEXT: ttkernel.nez_tile_init()
    ttkernel.nez_tile_init()
    // CHECK-NEXT: ttkernel.unary_ne_tile_init()
    ttkernel.unary_ne_tile_init()
    // CHECK-NEXT: ttkernel.ne_binary_tile_init()
    ttkernel.ne_binary_tile_init()
    // CHECK-NEXT: ttkernel.ltz_tile_init()
    ttkernel.ltz_tile_init()
    // CHECK-NEXT: ttkernel.unary_lt_tile_init()
    ttkernel.unary_lt_tile_init()
    // CHECK-NEXT: ttkernel.lt_binary_tile_init()
    ttkernel.lt_binary_tile_init()
    // CHECK-NEXT: ttkernel.lez_tile_init()
    ttkernel.lez_tile_init()
    // CHECK-NEXT: ttkernel.unary_le_tile_init()
    ttkernel.unary_le_tile_init()
    // CHECK-NEXT: ttkernel.le_binary_tile_init()
    ttkernel.le_binary_tile_init()
    // CHECK-NEXT: ttkernel.gtz_tile_init()
    ttkernel.gtz_tile_init()
    // CHECK-NEXT: ttkernel.unary_gt_tile_init()
    ttkernel.unary_gt_tile_init()
    // CHECK-NEXT: ttkernel.gt_binary_tile_init()
    ttkernel.gt_binary_tile_init()
    // CHECK-NEXT: ttkernel.gez_tile_init()
    ttkernel.gez_tile_init()
    // CHECK-NEXT: ttkernel.unary_ge_tile_init()
    ttkernel.unary_ge_tile_init()
    // CHECK-NEXT: ttkernel.ge_binary_tile_init()
    ttkernel.ge_binary_tile_init()
    // CHECK-NEXT: ttkernel.fill_tile_bitcast(%i, %w)
    ttkernel.fill_tile_bitcast(%i, %w)
    // CHECK-NEXT: ttkernel.fill_tile_int(%i, %w) {data_format = "Int32"}
    ttkernel.fill_tile_int(%i, %w) {data_format = "Int32"}
    // CHECK-NEXT: ttkernel.negative_tile(%i)
    ttkernel.negative_tile(%i)
    // CHECK-NEXT: ttkernel.abs_tile(%i)
    ttkernel.abs_tile(%i)
    // CHECK-NEXT: ttkernel.exp_tile(%i)
    ttkernel.exp_tile(%i)
    // CHECK-NEXT: ttkernel.recip_tile(%i)
    ttkernel.recip_tile(%i)
    // CHECK-NEXT: ttkernel.sigmoid_tile(%i)
    ttkernel.sigmoid_tile(%i)
    // CHECK-NEXT: ttkernel.isnan_tile(%i)
    ttkernel.isnan_tile(%i)
    // CHECK-NEXT: ttkernel.unary_max_tile(%i, %w)
    ttkernel.unary_max_tile(%i, %w)
    // CHECK-NEXT: ttkernel.unary_min_tile(%i, %w)
    ttkernel.unary_min_tile(%i, %w)
    // CHECK-NEXT: ttkernel.cumsum_tile(%i)
    ttkernel.cumsum_tile(%i)
    // CHECK-NEXT: ttkernel.add_unary_tile_int32(%i, %w)
    ttkernel.add_unary_tile_int32(%i, %w)
    // CHECK-NEXT: ttkernel.rsub_unary_int32_tile(%i, %w)
    ttkernel.rsub_unary_int32_tile(%i, %w)
    // CHECK-NEXT: ttkernel.sfpu_reduce(%i) {pool_type = "SUM", data_format = "Float16_b"}
    ttkernel.sfpu_reduce(%i) {pool_type = "SUM", data_format = "Float16_b"}
    // CHECK-NEXT: ttkernel.left_shift_tile(%i, %w) {data_format = "Int32"}
    ttkernel.left_shift_tile(%i, %w) {data_format = "Int32"}
    // CHECK-NEXT: ttkernel.right_shift_tile(%i, %w) {data_format = "Int32"}
    ttkernel.right_shift_tile(%i, %w) {data_format = "Int32"}
    // CHECK-NEXT: ttkernel.add_int_tile(%i, %i, %i) {data_format = "Int32"}
    ttkernel.add_int_tile(%i, %i, %i) {data_format = "Int32"}
    // CHECK-NEXT: ttkernel.sub_int_tile(%i, %i, %i) {data_format = "Int32"}
    ttkernel.sub_int_tile(%i, %i, %i) {data_format = "Int32"}
    // CHECK-NEXT: ttkernel.div_binary_tile(%i, %i, %i)
    ttkernel.div_binary_tile(%i, %i, %i)
    // CHECK-NEXT: ttkernel.binary_max_tile(%i, %i, %i)
    ttkernel.binary_max_tile(%i, %i, %i)
    // CHECK-NEXT: ttkernel.binary_min_tile(%i, %i, %i)
    ttkernel.binary_min_tile(%i, %i, %i)
    // CHECK-NEXT: ttkernel.copy_dest_values(%i, %i) {data_format = "Float16_b"}
    ttkernel.copy_dest_values(%i, %i) {data_format = "Float16_b"}
    // CHECK-NEXT: ttkernel.where_tile(%i, %i, %i, %i) {data_format = "Float16_b"}
    ttkernel.where_tile(%i, %i, %i, %i) {data_format = "Float16_b"}
    // CHECK-NEXT: ttkernel.add_unary_tile(%i, %w)
    ttkernel.add_unary_tile(%i, %w)
    // CHECK-NEXT: ttkernel.add_binary_tile(%i, %i, %i)
    ttkernel.add_binary_tile(%i, %i, %i)
    // CHECK-NEXT: ttkernel.sfpu_add_bcast_row(%i, %i)
    ttkernel.sfpu_add_bcast_row(%i, %i)
    // CHECK-NEXT: ttkernel.sub_unary_tile(%i, %w)
    ttkernel.sub_unary_tile(%i, %w)
    // CHECK-NEXT: ttkernel.sub_binary_tile(%i, %i, %i)
    ttkernel.sub_binary_tile(%i, %i, %i)
    // CHECK-NEXT: ttkernel.sfpu_sub_bcast_row(%i, %i)
    ttkernel.sfpu_sub_bcast_row(%i, %i)
    // CHECK-NEXT: ttkernel.mul_unary_tile(%i, %w)
    ttkernel.mul_unary_tile(%i, %w)
    // CHECK-NEXT: ttkernel.mul_binary_tile(%i, %i, %i)
    ttkernel.mul_binary_tile(%i, %i, %i)
    // CHECK-NEXT: ttkernel.sfpu_mul_bcast_row(%i, %i)
    ttkernel.sfpu_mul_bcast_row(%i, %i)
    // CHECK-NEXT: ttkernel.bitwise_and_tile(%i, %w) {data_format = "Int32"}
    ttkernel.bitwise_and_tile(%i, %w) {data_format = "Int32"}
    // CHECK-NEXT: ttkernel.bitwise_and_binary_tile(%i, %i, %i) {data_format = "Int32"}
    ttkernel.bitwise_and_binary_tile(%i, %i, %i) {data_format = "Int32"}
    // CHECK-NEXT: ttkernel.bitwise_or_tile(%i, %w) {data_format = "Int32"}
    ttkernel.bitwise_or_tile(%i, %w) {data_format = "Int32"}
    // CHECK-NEXT: ttkernel.bitwise_or_binary_tile(%i, %i, %i) {data_format = "Int32"}
    ttkernel.bitwise_or_binary_tile(%i, %i, %i) {data_format = "Int32"}
    // CHECK-NEXT: ttkernel.bitwise_xor_tile(%i, %w) {data_format = "Int32"}
    ttkernel.bitwise_xor_tile(%i, %w) {data_format = "Int32"}
    // CHECK-NEXT: ttkernel.bitwise_xor_binary_tile(%i, %i, %i) {data_format = "Int32"}
    ttkernel.bitwise_xor_binary_tile(%i, %i, %i) {data_format = "Int32"}
    // CHECK-NEXT: ttkernel.eqz_tile(%i)
    ttkernel.eqz_tile(%i)
    // CHECK-NEXT: ttkernel.unary_eq_tile_int32(%i, %w)
    ttkernel.unary_eq_tile_int32(%i, %w)
    // CHECK-NEXT: ttkernel.eq_binary_tile(%i, %i, %i)
    ttkernel.eq_binary_tile(%i, %i, %i)
    // CHECK-NEXT: ttkernel.nez_tile(%i)
    ttkernel.nez_tile(%i)
    // CHECK-NEXT: ttkernel.unary_ne_tile_int32(%i, %w)
    ttkernel.unary_ne_tile_int32(%i, %w)
    // CHECK-NEXT: ttkernel.ne_binary_tile(%i, %i, %i)
    ttkernel.ne_binary_tile(%i, %i, %i)
    // CHECK-NEXT: ttkernel.ltz_tile(%i)
    ttkernel.ltz_tile(%i)
    // CHECK-NEXT: ttkernel.unary_lt_tile_int32(%i, %w)
    ttkernel.unary_lt_tile_int32(%i, %w)
    // CHECK-NEXT: ttkernel.lt_binary_tile(%i, %i, %i)
    ttkernel.lt_binary_tile(%i, %i, %i)
    // CHECK-NEXT: ttkernel.lez_tile(%i)
    ttkernel.lez_tile(%i)
    // CHECK-NEXT: ttkernel.unary_le_tile_int32(%i, %w)
    ttkernel.unary_le_tile_int32(%i, %w)
    // CHECK-NEXT: ttkernel.le_binary_tile(%i, %i, %i)
    ttkernel.le_binary_tile(%i, %i, %i)
    // CHECK-NEXT: ttkernel.gtz_tile(%i)
    ttkernel.gtz_tile(%i)
    // CHECK-NEXT: ttkernel.unary_gt_tile_int32(%i, %w)
    ttkernel.unary_gt_tile_int32(%i, %w)
    // CHECK-NEXT: ttkernel.gt_binary_tile(%i, %i, %i)
    ttkernel.gt_binary_tile(%i, %i, %i)
    // CHECK-NEXT: ttkernel.gez_tile(%i)
    ttkernel.gez_tile(%i)
    // CHECK-NEXT: ttkernel.unary_ge_tile_int32(%i, %w)
    ttkernel.unary_ge_tile_int32(%i, %w)
    // CHECK-NEXT: ttkernel.ge_binary_tile(%i, %i, %i)
    ttkernel.ge_binary_tile(%i, %i, %i)
    func.return
  }
}
