// RUN: DIAGNOSTICS

// CHECK: error: {{.*}}llk.arch or target must be one of wormhole, blackhole, quasar
func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
  llk.movb2a()
  func.return
}

// -----

// CHECK: error: {{.*}}src must be one of A, B, not C
builtin.module attributes {sortir.target = "wormhole"} {
  func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
    llk.set_dvalid() {src = "C"}
    func.return
  }
}

// -----

// CHECK: error: {{.*}}thread must be one of unpack, math, pack, not reader
builtin.module attributes {sortir.target = "wormhole"} {
  func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
    llk.movb2a() {thread = "reader"}
    func.return
  }
}

// -----

// CHECK: error: {{.*}}face must be from 0 to 3, not 4
builtin.module attributes {sortir.target = "wormhole"} {
  func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
    %n = arith.constant 4 : index
    llk.mova2d(%i, %n)
    func.return
  }
}

// -----

// CHECK: error: {{.*}}half must be one of both, high, low, not top
builtin.module attributes {sortir.target = "wormhole"} {
  func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
    llk.mova2d(%i, %i) {half = "top"}
    func.return
  }
}

// -----

// CHECK: error: {{.*}}clear must be one of A, B, AB, not BA
builtin.module attributes {sortir.target = "wormhole"} {
  func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
    llk.setrwc() {clear = "BA"}
    func.return
  }
}

// -----

// CHECK: error: {{.*}}'SRCA_VALID' is not one of UNPACK, PACK, MATH
builtin.module attributes {sortir.target = "wormhole"} {
  func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
    llk.stallwait() {block = "STALL_MATH", wait = "MATH|SRCA_VALID"}
    func.return
  }
}

// -----

// CHECK: error: {{.*}}'MATH' is not one of STALL_UNPACK
builtin.module attributes {sortir.target = "wormhole"} {
  func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
    llk.stallwait() {block = "MATH", wait = "MATH"}
    func.return
  }
}

// -----

// CHECK: error: {{.*}}wormhole has no ZEROSRC that also publishes
builtin.module attributes {sortir.target = "wormhole"} {
  func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
    llk.zerosrc() {src = "A", set_dvalid = true}
    func.return
  }
}

// -----

// CHECK: error: {{.*}}wormhole has no implied format
builtin.module attributes {sortir.target = "wormhole"} {
  func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
    llk.disable_implied_format() {src = "A"}
    func.return
  }
}

// -----

// CHECK: error: {{.*}}wormhole has no SrcS
builtin.module attributes {sortir.target = "wormhole"} {
  func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
    llk.stallwait() {block = "STALL_PACK", wait = "SRCS_RDY"}
    func.return
  }
}

// -----

// CHECK: error: {{.*}}wormhole has no SrcS
builtin.module attributes {sortir.target = "wormhole"} {
  func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
    llk.unpacr2()
    func.return
  }
}

// -----

// CHECK: error: {{.*}}wormhole has no SrcS
builtin.module attributes {sortir.target = "wormhole"} {
  func.func private @kernel(%cb: !ttkernel.cb, %i: index) {
    llk.pacr1()
    func.return
  }
}
