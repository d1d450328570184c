// RUN: sortir-opt %s --split-input-file --verify-diagnostics -p convert-ttkernel-to-llk | filecheck %s

builtin.module attributes {sortir.target = "wormhole"} {
  func.func @main() {
    ttkernel.generic_op() {cores = 1} {
      %halves = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %words = ttkernel.circular_buffer {data_format = "UInt32", pages = 1}
      ttkernel.compute @on_wormhole(%halves, %words) {fp32_dest_acc_en = true}
    }
    func.return
  }

  // CHECK-LABEL: private @on_wormhole
  func.func private @on_wormhole(%halves: !ttkernel.cb, %words: !ttkernel.cb) {
    %i = arith.constant 0 : index
    // CHECK:      scf.for %[[FACE:\w+]] =
    // CHECK-NEXT:   llk.unpacr(%halves, %i, %[[FACE]]) {src = "A", flip = true}
    // CHECK-NEXT:   llk.zerosrc() {src = "B"}
    // CHECK-NEXT:   llk.set_dvalid() {src = "B"}
    // CHECK-NEXT:   llk.elwadd(%i, %[[FACE]])
    // CHECK-NEXT:   llk.setrwc() {clear = "AB"}
    ttkernel.copy_tile(%halves, %i, %i)

    // CHECK:      llk.unpack_to_dest(%words, %i, %i) {transpose_faces = true}
    // CHECK-NEXT: llk.stallwait() {block = "STALL_UNPACK", wait = "UNPACK|SRCA_CLR|SRCB_CLR"}
    // CHECK-NEXT: llk.set_dvalid() {src = "B"}
    // CHECK-NEXT: llk.set_dvalid() {src = "A"}
    // CHECK-NEXT: llk.stallwait() {block = "STALL_MATH", wait = "WAIT_SFPU|MATH|SRCA_VLD|SRCB_VLD"}
    // CHECK:        llk.movd2b({{.*}}) {half = "low"}
    // CHECK-NEXT:   llk.trnspsrcb()
    // CHECK-NEXT:   llk.movb2a()
    // CHECK:      llk.setrwc() {clear = "AB"}
    // CHECK-NEXT: func.return
    ttkernel.transpose_tile(%words, %i, %i)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "blackhole"} {
  func.func @main() {
    ttkernel.generic_op() {cores = 1} {
      %halves = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      ttkernel.compute @on_blackhole(%halves)
    }
    func.return
  }

  // CHECK-LABEL: private @on_blackhole
  func.func private @on_blackhole(%halves: !ttkernel.cb) {
    %i = arith.constant 0 : index
    // CHECK:      llk.zerosrc() {src = "B", wait_like_unpacr = true, set_dvalid = true}
    // CHECK-NEXT: llk.unpacr({{.*}}) {src = "A", flip = true, transpose = true}
    // CHECK-NEXT: llk.mova2d
    // CHECK-NEXT: llk.setrwc() {clear = "AB"}
    ttkernel.transpose_tile(%halves, %i, %i)

    // CHECK:      llk.gmpool({{.*}}) {clear = "AB"}
    // CHECK:      llk.gmpool
    // CHECK-NEXT: llk.disable_implied_format() {src = "B"}
    // CHECK-NEXT: llk.movd2b({{.*}}) {one_row = true}
    // CHECK:      llk.setrwc() {clear = "AB"}
    // CHECK-NOT:  ttkernel.reduce_tile
    ttkernel.reduce_tile(%halves, %halves, %i, %i, %i) {reduce_type = "MAX", reduce_dim = "REDUCE_ROW"}
    func.return
  }
}

// -----

// CHECK: error: 'ttkernel.copy_tile' needs one way for its buffer to reach DST, but has 2
builtin.module attributes {sortir.target = "wormhole"} {
  func.func @main() {
    ttkernel.generic_op() {cores = 2} {
      %halves = ttkernel.circular_buffer {data_format = "Float16_b", pages = 1}
      %words = ttkernel.circular_buffer {data_format = "UInt32", pages = 1}
      ttkernel.compute @either(%halves) {num_cores = 1}
      ttkernel.compute @either(%words) {first_core = 1, fp32_dest_acc_en = true}
    }
    func.return
  }

  func.func private @either(%cb: !ttkernel.cb) {
    %i = arith.constant 0 : index
    ttkernel.copy_tile(%cb, %i, %i)
    func.return
  }
}
