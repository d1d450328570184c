// RUN: DIAGNOSTICS

// CHECK: error: {{.*}}%missing is not defined here
func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
  ttkernel.noc_async_read_page(%i, %missing, %i)
  func.return
}

// -----

// CHECK: error: {{.*}}unknown attribute 'stabel_sort'
func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
  ttkernel.topk_merge(%i, %i, %i) {stabel_sort = true}
  func.return
}

// -----

// CHECK: error: {{.*}}Expected attribute !ttkernel.cb but got index
func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
  ttkernel.cb_push_back(%i, %i)
  func.return
}

// -----

// CHECK: error: {{.*}}num_pages must be from 0 to 65535, not 65536
func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
  %n = arith.constant 65536 : index
  ttkernel.cb_wait_front(%cb, %n)
  func.return
}

// -----

// CHECK: error: {{.*}}bits must be one of 16, 32, not 8
func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
  %w = ttkernel.load_from_l1(%i, %i) {bits = 8}
  func.return
}

// -----

// CHECK: error: {{.*}}a tile index and out_of_order_output go together
func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
  ttkernel.pack_tile(%i, %cb, %i)
  func.return
}

// -----

// CHECK: error: {{.*}}reduce_type must be one of SUM, MAX, not MIN
func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
  ttkernel.reduce_init(%cb, %cb, %cb) {reduce_type = "MIN", reduce_dim = "REDUCE_ROW"}
  func.return
}

// -----

// CHECK: error: {{.*}}data_format must be one of Int32, UInt32, UInt16, not Float32
func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
  ttkernel.add_int_tile(%i, %i, %i) {data_format = "Float32"}
  func.return
}

// -----

// CHECK: error: {{.*}}idst must be one of 0, not 1
func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
  %n = arith.constant 1 : index
  ttkernel.topk_local_sort(%n, %i, %i)
  func.return
}

// -----

// CHECK: error: {{.*}}i_end_phase must be from 1 to 5, not 6
func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
  %n = arith.constant 6 : index
  ttkernel.topk_local_sort(%i, %i, %n)
  func.return
}

// -----

// CHECK: error: {{.*}}takes at most 6 operands, not 7
func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
  ttkernel.topk_local_sort(%i, %i, %i, %i, %i, %i, %i)
  func.return
}

// -----

// CHECK: error: {{.*}}k must be one of 4, 8, 16, 32, 64, not 2
func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
  %n = arith.constant 2 : index
  ttkernel.topk_merge(%i, %i, %n)
  func.return
}

// -----

// CHECK: error: {{.*}}stable_sort and fused exclude each other
func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
  ttkernel.topk_merge(%i, %i, %i) {stable_sort = true, fused = true}
  func.return
}

// -----

// CHECK: error: {{.*}}stable_sort needs a tie_order
func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
  ttkernel.topk_merge(%i, %i, %i) {stable_sort = true}
  func.return
}

// -----

// CHECK: error: {{.*}}sortir.target must be wormhole or blackhole
builtin.module attributes {sortir.target = "trn2"} {
  func.func @main() {
    ttkernel.generic_op() {cores = 1} {
    }
    func.return
  }
}

// -----

// CHECK: error: {{.*}}cores must be positive, not 0
builtin.module attributes {sortir.target = "wormhole"} {
  func.func @main() {
    ttkernel.generic_op() {cores = 0} {
    }
    func.return
  }
}

// -----

// CHECK: error: {{.*}}takes 65 cores, but wormhole has 64
builtin.module attributes {sortir.target = "wormhole"} {
  func.func @main() {
    ttkernel.generic_op() {cores = 65} {
    }
    func.return
  }
}

// -----

// CHECK: error: {{.*}}takes 33 circular buffers, but wormhole has 32
builtin.module attributes {sortir.target = "wormhole"} {
  func.func @main() {
    ttkernel.generic_op() {cores = 1} {
      %0 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %1 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %2 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %3 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %4 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %5 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %6 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %7 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %8 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %9 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %10 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %11 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %12 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %13 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %14 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %15 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %16 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %17 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %18 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %19 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %20 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %21 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %22 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %23 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %24 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %25 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %26 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %27 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %28 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %29 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %30 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %31 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %32 = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
    }
    func.return
  }
}

// -----

// CHECK: error: {{.*}}takes 17 semaphores, but wormhole has 16
builtin.module attributes {sortir.target = "wormhole"} {
  func.func @main() {
    ttkernel.generic_op() {cores = 1} {
      %0 = ttkernel.semaphore
      %1 = ttkernel.semaphore
      %2 = ttkernel.semaphore
      %3 = ttkernel.semaphore
      %4 = ttkernel.semaphore
      %5 = ttkernel.semaphore
      %6 = ttkernel.semaphore
      %7 = ttkernel.semaphore
      %8 = ttkernel.semaphore
      %9 = ttkernel.semaphore
      %10 = ttkernel.semaphore
      %11 = ttkernel.semaphore
      %12 = ttkernel.semaphore
      %13 = ttkernel.semaphore
      %14 = ttkernel.semaphore
      %15 = ttkernel.semaphore
      %16 = ttkernel.semaphore
    }
    func.return
  }
}

// -----

// CHECK: error: {{.*}}takes 2048000 bytes of L1, but wormhole has
builtin.module attributes {sortir.target = "wormhole"} {
  func.func @main() {
    ttkernel.generic_op() {cores = 1} {
      %cb = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1000}
    }
    func.return
  }
}

// -----

// CHECK: error: {{.*}}'arith.constant' is not a buffer, a semaphore or a kernel
builtin.module attributes {sortir.target = "wormhole"} {
  func.func @main() {
    ttkernel.generic_op() {cores = 1} {
      %n = arith.constant 0 : index
    }
    func.return
  }
}

// -----

// CHECK: error: {{.*}}uses a value that is not among the operands
builtin.module attributes {sortir.target = "wormhole"} {
  func.func @main(%i: index) {
    ttkernel.generic_op() {cores = 1} {
      ttkernel.reader @kernel(%i)
    }
    func.return
  }
  func.func private @kernel(%i: index) {
    func.return
  }
}

// -----

// CHECK: error: {{.*}}core 1 has more than one 'ttkernel.reader'
builtin.module attributes {sortir.target = "wormhole"} {
  func.func @main() {
    ttkernel.generic_op() {cores = 2} {
      ttkernel.reader @kernel()
      ttkernel.reader @kernel() {first_core = 1}
    }
    func.return
  }
  func.func private @kernel() {
    func.return
  }
}

// -----

// CHECK: error: {{.*}}pages must be from 1 to 65535, not 0
builtin.module attributes {sortir.target = "wormhole"} {
  func.func @main() {
    ttkernel.generic_op() {cores = 1} {
      %cb = ttkernel.circular_buffer {data_format = "Float16_b", pages = 0}
    }
    func.return
  }
}

// -----

// CHECK: error: {{.*}}data_format must be one of
builtin.module attributes {sortir.target = "wormhole"} {
  func.func @main() {
    ttkernel.generic_op() {cores = 1} {
      %cb = ttkernel.circular_buffer {data_format = "Bfp8_b", pages = 1}
    }
    func.return
  }
}

// -----

// CHECK: error: {{.*}}page_size must be a positive multiple of 16, not 24
builtin.module attributes {sortir.target = "wormhole"} {
  func.func @main() {
    ttkernel.generic_op() {cores = 1} {
      %cb = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1, page_size = 24}
    }
    func.return
  }
}

// -----

// CHECK: error: {{.*}}unpack_to_dest is for Float32, not Float16_b
builtin.module attributes {sortir.target = "wormhole"} {
  func.func @main() {
    ttkernel.generic_op() {cores = 1} {
      %cb = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1, unpack_to_dest = true}
    }
    func.return
  }
}

// -----

// CHECK: error: {{.*}}initial_value must be from 0 to 4294967295, not -1
builtin.module attributes {sortir.target = "wormhole"} {
  func.func @main() {
    ttkernel.generic_op() {cores = 1} {
      %s = ttkernel.semaphore {initial_value = -1}
    }
    func.return
  }
}

// -----

// CHECK: error: {{.*}}'ttkernel.generic_op'
func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
  ttkernel.reader @kernel(%cb, %i)
  func.return
}

// -----

// CHECK: error: {{.*}}cores 1 to 2 are not among the launch's 2
builtin.module attributes {sortir.target = "wormhole"} {
  func.func @main() {
    ttkernel.generic_op() {cores = 2} {
      ttkernel.writer @kernel() {first_core = 1, num_cores = 2}
    }
    func.return
  }
  func.func private @kernel() {
    func.return
  }
}

// -----

// CHECK: error: {{.*}}@kernel is not a function with a body
builtin.module attributes {sortir.target = "wormhole"} {
  func.func @main() {
    ttkernel.generic_op() {cores = 1} {
      ttkernel.reader @kernel()
    }
    func.return
  }
}

// -----

// CHECK: error: {{.*}}@kernel must have type (!ttkernel.semaphore) -> (), not () -> ()
builtin.module attributes {sortir.target = "wormhole"} {
  func.func @main() {
    ttkernel.generic_op() {cores = 1} {
      %s = ttkernel.semaphore
      ttkernel.reader @kernel(%s)
    }
    func.return
  }
  func.func private @kernel() {
    func.return
  }
}

// -----

// CHECK: error: {{.*}}@kernel uses 'ttkernel.tile_regs_acquire', which it cannot run
builtin.module attributes {sortir.target = "wormhole"} {
  func.func @main() {
    ttkernel.generic_op() {cores = 1} {
      ttkernel.reader @kernel()
    }
    func.return
  }
  func.func private @kernel() {
    ttkernel.tile_regs_acquire()
    func.return
  }
}

// -----

// CHECK: error: {{.*}}@kernel uses 'ttkernel.noc_async_read_barrier', which it cannot run
builtin.module attributes {sortir.target = "wormhole"} {
  func.func @main() {
    ttkernel.generic_op() {cores = 1} {
      ttkernel.compute @kernel()
    }
    func.return
  }
  func.func private @kernel() {
    ttkernel.noc_async_read_barrier()
    func.return
  }
}
