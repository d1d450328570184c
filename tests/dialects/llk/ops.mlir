// RUN: ROUNDTRIP

builtin.module attributes {sortir.target = "blackhole", llk.arch = "quasar"} {
  // CHECK-LABEL: @instructions
  func.func private @instructions(%cb: !ttkernel.cb, %i: index) {
    // CHECK-NEXT: llk.unpacr(%cb, %i, %i) {src = "A", flip = true}
    llk.unpacr(%cb, %i, %i) {src = "A", flip = true}
    // CHECK-NEXT: llk.unpack_to_dest(%cb, %i, %i)
    llk.unpack_to_dest(%cb, %i, %i)
    // CHECK-NEXT: llk.zerosrc() {src = "B"}
    llk.zerosrc() {src = "B"}
    // CHECK-NEXT: llk.set_dvalid() {src = "B"}
    llk.set_dvalid() {src = "B"}
    // CHECK-NEXT: llk.stallwait() {block = "STALL_MATH", wait = "MATH|SRCB_VLD"}
    llk.stallwait() {block = "STALL_MATH", wait = "MATH|SRCB_VLD"}
    // CHECK-NEXT: llk.disable_implied_format() {src = "B"}
    llk.disable_implied_format() {src = "B"}
    // CHECK-NEXT: llk.mova2d(%i, %i)
    llk.mova2d(%i, %i)
    // CHECK-NEXT: llk.movb2d(%i, %i)
    llk.movb2d(%i, %i)
    // CHECK-NEXT: llk.movd2a(%i, %i)
    llk.movd2a(%i, %i)
    // CHECK-NEXT: llk.movd2b(%i, %i)
    llk.movd2b(%i, %i)
    // CHECK-NEXT: llk.movb2a()
    llk.movb2a()
    // CHECK-NEXT: llk.trnspsrcb()
    llk.trnspsrcb()
    // CHECK-NEXT: llk.elwadd(%i, %i)
    llk.elwadd(%i, %i)
    // CHECK-NEXT: llk.gmpool(%i, %i) {clear = "AB"}
    llk.gmpool(%i, %i) {clear = "AB"}
    // CHECK-NEXT: llk.gapool(%i, %i) {clear = "AB"}
    llk.gapool(%i, %i) {clear = "AB"}
    // CHECK-NEXT: llk.mvmul(%i, %i) {clear = "AB"}
    llk.mvmul(%i, %i) {clear = "AB"}
    // CHECK-NEXT: llk.setrwc() {clear = "AB"}
    llk.setrwc() {clear = "AB"}
    // CHECK-NEXT: llk.sfpload(%i, %i)
    llk.sfpload(%i, %i)
    // CHECK-NEXT: llk.sfpstore(%i, %i)
    llk.sfpstore(%i, %i)
    // CHECK-NEXT: llk.unpacr2()
    llk.unpacr2()
    // CHECK-NEXT: llk.pacr1()
    llk.pacr1()
    // CHECK-NEXT: llk.zerosrc() {src = "A", wait_like_unpacr = true, both_banks = true, set_dvalid = true, packed = true, thread = "math"}
    llk.zerosrc() {src = "A", wait_like_unpacr = true, both_banks = true, set_dvalid = true, packed = true, thread = "math"}
    // CHECK-NEXT: llk.movd2b(%i, %i) {one_row = true, half = "low"}
    llk.movd2b(%i, %i) {one_row = true, half = "low"}
    func.return
  }
}
