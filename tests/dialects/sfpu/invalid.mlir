// RUN: DIAGNOSTICS

// CHECK: error: {{.*}}the mode must be one of swap, vec_min_max, {{.*}}, not none
sfpu.routine @bad(%at) "" {
  sfpu.sfpswap(L9, L10)
}

// -----

// CHECK: error: {{.*}}'sfpu.sfpload' takes (vd, mode, imm)
sfpu.routine @bad(%at) "" {
  sfpu.sfpload(L0, int32)
}

// -----

// CHECK: error: {{.*}}the immediate is out of range
sfpu.routine @bad(%at) "" {
  sfpu.sfpload(L0, int32, 99999999999)
}

// -----

// CHECK: error: {{.*}}the immediate must be from 0 to 510 in steps of 2, not 3
sfpu.routine @bad(%at) "" {
  sfpu.sfpload(L0, int32, 3)
}

// -----

// CHECK: error: {{.*}}cannot add this value to its immediate
sfpu.routine @bad(%at) "" {
  sfpu.sfpiadd(%at + 1, L9, L0, imm)
}

// -----

// CHECK: error: {{.*}}there is no register L16
sfpu.routine @bad(%at) "" {
  sfpu.sfpmov(L16, L0)
}

// -----

// CHECK: error: {{.*}}can write only L0 to L7, not L9
sfpu.routine @bad(%at) "" {
  sfpu.sfpmov(L10, L9)
}

// -----

// CHECK: error: {{.*}}can store only L0 to L11
sfpu.routine @bad(%at) "" {
  sfpu.sfpstore(L15, int32, 0)
}

// -----

// CHECK: error: {{.*}}its second register must be L0 to L11
sfpu.routine @bad(%at) "" {
  sfpu.sfpswap(L9, L15, swap)
}

// -----

// CHECK: error: {{.*}}va must be L10
sfpu.routine @bad(%at) "" {
  sfpu.sfpadd(L9, L9, L9, L0)
}

// -----

// CHECK: error: {{.*}}vc must be L9
sfpu.routine @bad(%at) "" {
  sfpu.sfpmul(L9, L9, L10, L0)
}

// -----

// CHECK: error: {{.*}}sets only L15 from an immediate
sfpu.routine @bad(%at) "" {
  sfpu.sfpconfig(4, L12, imm16_is_value)
}

// -----

// CHECK: error: {{.*}}copies L0 only to L12, L13 or L14
sfpu.routine @bad(%at) "" {
  sfpu.sfpconfig(L11)
}

// -----

// CHECK: error: {{.*}}reads L1, which this routine has not written
sfpu.routine @bad(%at) "" {
  sfpu.sfpmov(L1, L0)
}

// -----

// CHECK: error: {{.*}}comes too soon after 'sfpu.sfpmad'
sfpu.routine @bad(%at) "" {
  sfpu.sfpmad(L9, L9, L9, L0)
  sfpu.sfpstore(L0, int32, 0)
}

// -----

// CHECK: error: {{.*}}comes too soon after 'sfpu.sfpshft2'
sfpu.routine @bad(%at) "" {
  sfpu.sfpshft2(L9, L0, subvec_shflror1)
  sfpu.sfpmov(L9, L1)
}

// -----

// CHECK: error: {{.*}}needs an sfpnop after it
sfpu.routine @bad(%at) "" {
  sfpu.sfpshft2(L9, L0, subvec_shflror1)
}

// -----

// CHECK: error: {{.*}}can swap only L0 to L3 while swaps are paired
sfpu.routine @bad(%at) "" {
  sfpu.sfpconfig(4, L15, imm16_is_value)
  sfpu.sfpswap(L9, L10, swap)
}

// -----

// CHECK: error: {{.*}}needs every lane enabled
sfpu.routine @bad(%at) "" {
  sfpu.sfpsetcc(L15, eq0)
  sfpu.sfpconfig(4, L15, imm16_is_value)
}

// -----

// CHECK: error: {{.*}}overflows the stack of 8 flags
sfpu.routine @bad(%at) "" {
  sfpu.sfppushc()
  sfpu.sfppushc()
  sfpu.sfppushc()
  sfpu.sfppushc()
  sfpu.sfppushc()
  sfpu.sfppushc()
  sfpu.sfppushc()
  sfpu.sfppushc()
  sfpu.sfppushc()
}

// -----

// CHECK: error: {{.*}}has no sfppushc before it
sfpu.routine @bad(%at) "" {
  sfpu.sfppopc()
}

// -----

// CHECK: error: {{.*}}ends a routine with lanes disabled
sfpu.routine @bad(%at) "" {
  sfpu.sfpsetcc(L15, eq0)
}

// -----

// CHECK: error: {{.*}}'arith.constant' is not a vector instruction
sfpu.routine @bad(%at) "" {
  %c = arith.constant 0 : index
}

// -----

// CHECK: error: {{.*}}@compute is not an 'sfpu.routine'
func.func private @compute(%i: index) {
  sfpu.call @compute(%i)
  func.return
}

// -----

// CHECK: error: {{.*}}@idle takes a tile and 0 more operands, not 1
sfpu.routine @idle() "" {
  sfpu.sfpnop()
}
func.func private @compute(%i: index) {
  sfpu.call @idle(%i, %i)
  func.return
}

// -----

// CHECK: error: {{.*}}cannot write L4 while swaps are paired
sfpu.routine @bad() "" {
  sfpu.sfpconfig(4, L15, imm16_is_value)
  sfpu.sfpmov(L9, L4)
}
