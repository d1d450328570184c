// RUN: ROUNDTRIP

// CHECK: sfpu.routine @mix(%at, %position) "Uses every form of argument." {
sfpu.routine @mix(%at, %position) "Uses every form of argument." {
  // CHECK-NEXT: host.comment "load"
  host.comment "load"
  // CHECK-NEXT: sfpu.sfpload(L0, int32, %at + -2)
  sfpu.sfpload(L0, int32, %at + -2)
  // CHECK-NEXT: sfpu.sfploadi(L0, lower, %position + 3)
  sfpu.sfploadi(L0, lower, %position + 3)
  // CHECK-NEXT: sfpu.sfpiadd(-1, L0, L1, imm_lt0)
  sfpu.sfpiadd(-1, L0, L1, imm_lt0)
  // CHECK-NEXT: sfpu.sfpmad(L0, L1, L11, L2)
  sfpu.sfpmad(L0, L1, L11, L2)
  // CHECK-NEXT: sfpu.sfpencc()
  sfpu.sfpencc()
  // CHECK-NEXT: sfpu.sfpswap(L2, L1, vec_min_max)
  sfpu.sfpswap(L2, L1, vec_min_max)
  // CHECK-NEXT: sfpu.sfpstore(L2, hi16, 66)
  sfpu.sfpstore(L2, hi16, 66)
}

func.func private @compute(%i: index) {
  // CHECK: sfpu.init()
  sfpu.init()
  // CHECK-NEXT: sfpu.call @mix(%i, %i, %i)
  sfpu.call @mix(%i, %i, %i)
  func.return
}
