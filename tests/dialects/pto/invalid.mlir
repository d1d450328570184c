// RUN: DIAGNOSTICS

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a = arith.constant 0 : index
    // CHECK: a tile's line is a multiple of 32 bytes, not 240
    %t = pto.alloc_tile addr = %a : !pto.tile_buf<vec, 1x60xf32>
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a = arith.constant 0 : index
    // CHECK: at most 4095 rows, not 4096
    %t = pto.alloc_tile addr = %a : !pto.tile_buf<vec, 4096x8xf32>
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a = arith.constant 0 : index
    // CHECK: a tile's shape is static and not empty
    %t = pto.alloc_tile addr = %a : !pto.tile_buf<vec, ?x8xf32>
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a = arith.constant 0 : index
    // CHECK: a col_major tile is one column
    %t = pto.alloc_tile addr = %a : !pto.tile_buf<vec, 8x2xf32, blayout=col_major>
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a = arith.constant 0 : index
    // CHECK: the valid corner 1x9 does not fit 1x8
    %t = pto.alloc_tile addr = %a : !pto.tile_buf<vec, 1x8xf32, valid=1x9>
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a = arith.constant 0 : index
    // CHECK: pad is from 0 to 3, not 4
    %t = pto.alloc_tile addr = %a : !pto.tile_buf<vec, 1x8xf32, pad=4>
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a = arith.constant 0 : index
    // CHECK: takes valid, pad and blayout, not 'fill'
    %t = pto.alloc_tile addr = %a : !pto.tile_buf<vec, 1x8xf32, fill=4>
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a = arith.constant 0 : index
    // CHECK: elements are one of
    %t = pto.alloc_tile addr = %a : !pto.tile_buf<vec, 1x8xf64>
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a = arith.constant 0 : index
    // CHECK: valid_col is given exactly when
    %t = pto.alloc_tile addr = %a : !pto.tile_buf<vec, 1x8xf32, valid=1x?>
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a = arith.constant 8 : index
    // CHECK: the address is a multiple of 32, not 8
    %t = pto.alloc_tile addr = %a : !pto.tile_buf<vec, 1x64xf32>
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a = arith.constant -32 : index
    // CHECK: the address -32 lies before UB
    %t = pto.alloc_tile addr = %a : !pto.tile_buf<vec, 1x64xf32>
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a = arith.constant 196576 : index
    // CHECK: the tile ends at 196832; UB has 196608 bytes
    %t = pto.alloc_tile addr = %a : !pto.tile_buf<vec, 1x64xf32>
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x64xf32>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x64xf32>
    // CHECK: ins is (src0, src1), not 1 operands
    pto.tadd ins(%t1 : !pto.tile_buf<vec, 1x64xf32>) outs(%t0 : !pto.tile_buf<vec, 1x64xf32>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x64xf32>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x64xf32>
    %a2 = arith.constant 32768 : index
    %t2 = pto.alloc_tile addr = %a2 : !pto.tile_buf<vec, 1x64xf16>
    // CHECK: src1 holds f32, not f16
    pto.tadd ins(%t1, %t2 : !pto.tile_buf<vec, 1x64xf32>, !pto.tile_buf<vec, 1x64xf16>) outs(%t0 : !pto.tile_buf<vec, 1x64xf32>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x64xf32>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x64xf32>
    %a2 = arith.constant 32768 : index
    %t2 = pto.alloc_tile addr = %a2 : !pto.tile_buf<vec, 1x32xf32>
    // CHECK: src1 must be valid in 1x64, not in 1x32
    pto.tadd ins(%t1, %t2 : !pto.tile_buf<vec, 1x64xf32>, !pto.tile_buf<vec, 1x32xf32>) outs(%t0 : !pto.tile_buf<vec, 1x64xf32>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x64xf32>
    %a1 = arith.constant 32 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x64xf32>
    %a2 = arith.constant 32768 : index
    %t2 = pto.alloc_tile addr = %a2 : !pto.tile_buf<vec, 1x64xf32>
    // CHECK: src0, at 32, overlaps the tile written
    pto.tadd ins(%t1, %t2 : !pto.tile_buf<vec, 1x64xf32>, !pto.tile_buf<vec, 1x64xf32>) outs(%t0 : !pto.tile_buf<vec, 1x64xf32>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x64xf32>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x64xf32>
    %t2 = arith.constant 1.0 : f32
    // CHECK: expected a tile from pto.alloc_tile
    pto.tadd ins(%t1, %t2 : !pto.tile_buf<vec, 1x64xf32>, f32) outs(%t0 : !pto.tile_buf<vec, 1x64xf32>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x64xi32>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x64xi32>
    // CHECK: dst holds f32 or f16, not i32
    pto.texp ins(%t1 : !pto.tile_buf<vec, 1x64xi32>) outs(%t0 : !pto.tile_buf<vec, 1x64xi32>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x64xf32>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x64xf32>
    %t2 = arith.constant 1 : i32
    // CHECK: the scalar for f32 is f32, not i32
    pto.tadds ins(%t1, %t2 : !pto.tile_buf<vec, 1x64xf32>, i32) outs(%t0 : !pto.tile_buf<vec, 1x64xf32>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x64xf32>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x64xf32>
    %a2 = arith.constant 32768 : index
    %t2 = pto.alloc_tile addr = %a2 : !pto.tile_buf<vec, 1x64xf32>
    // CHECK: the last of ins is a scalar
    pto.tadds ins(%t1, %t2 : !pto.tile_buf<vec, 1x64xf32>, !pto.tile_buf<vec, 1x64xf32>) outs(%t0 : !pto.tile_buf<vec, 1x64xf32>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x64xf32>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x128xf32, valid=1x64>
    // CHECK: src and dst must have one shape
    pto.tmov ins(%t1 : !pto.tile_buf<vec, 1x128xf32, valid=1x64>) outs(%t0 : !pto.tile_buf<vec, 1x64xf32>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 8x1xf32, blayout=col_major>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x64xf32>
    // CHECK: dst must be row-major
    pto.tmov ins(%t1 : !pto.tile_buf<vec, 1x64xf32>) outs(%t0 : !pto.tile_buf<vec, 8x1xf32, blayout=col_major>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x64xf32>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x64xf32>
    // CHECK: unknown attribute 'fast'
    pto.tmov ins(%t1 : !pto.tile_buf<vec, 1x64xf32>) outs(%t0 : !pto.tile_buf<vec, 1x64xf32>) {fast}
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x64xbf16>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x64xf16>
    // CHECK: there is no conversion from f16 to bf16
    pto.tcvt ins(%t1 : !pto.tile_buf<vec, 1x64xf16>) outs(%t0 : !pto.tile_buf<vec, 1x64xbf16>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x64xf32, pad=3>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x64xf32>
    // CHECK: one element type, shape and address
    pto.tfillpad_inplace ins(%t1 : !pto.tile_buf<vec, 1x64xf32>) outs(%t0 : !pto.tile_buf<vec, 1x64xf32, pad=3>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x64xf32>
    %a1 = arith.constant 0 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x64xf32, valid=1x9>
    // CHECK: dst must have a pad
    pto.tfillpad_inplace ins(%t1 : !pto.tile_buf<vec, 1x64xf32, valid=1x9>) outs(%t0 : !pto.tile_buf<vec, 1x64xf32>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x64xf32>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x128xf32>
    // CHECK: either indices or a maskPattern
    pto.tgather ins(%t1 : !pto.tile_buf<vec, 1x128xf32>) outs(%t0 : !pto.tile_buf<vec, 1x64xf32>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x64xf32>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x128xf32>
    // CHECK: not 'P0110'
    pto.tgather ins(%t1 : !pto.tile_buf<vec, 1x128xf32>) outs(%t0 : !pto.tile_buf<vec, 1x64xf32>) {maskPattern = "P0110"}
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x64xf32>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x128xf32>
    // CHECK: src must be valid in 1x256
    pto.tgather ins(%t1 : !pto.tile_buf<vec, 1x128xf32>) outs(%t0 : !pto.tile_buf<vec, 1x64xf32>) {maskPattern = "P0001"}
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 8x8xf32>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 8x8xf32>
    %a2 = arith.constant 32768 : index
    %t2 = pto.alloc_tile addr = %a2 : !pto.tile_buf<vec, 8x8xf32>
    // CHECK: tmp needs 512 bytes, and has 256
    pto.ttrans ins(%t1, %t2 : !pto.tile_buf<vec, 8x8xf32>, !pto.tile_buf<vec, 8x8xf32>) outs(%t0 : !pto.tile_buf<vec, 8x8xf32>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x8xi32>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x64xf32>
    %t2 = arith.constant 1 : i32
    // CHECK: the mask holds ui8, not i32
    pto.tcmps ins(%t1, %t2 : !pto.tile_buf<vec, 1x64xf32>, i32) outs(%t0 : !pto.tile_buf<vec, 1x8xi32>) {cmpMode = "EQ"}
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x32xui8>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 2x8xf32>
    %t2 = arith.constant 1.0 : f32
    // CHECK: data must have one row, not 2
    pto.tcmps ins(%t1, %t2 : !pto.tile_buf<vec, 2x8xf32>, f32) outs(%t0 : !pto.tile_buf<vec, 1x32xui8>) {cmpMode = "EQ"}
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x128xf32>
    %a2 = arith.constant 32768 : index
    %t2 = pto.alloc_tile addr = %a2 : !pto.tile_buf<vec, 1x64xf32>
    // CHECK: tmp must be as large as src
    pto.trowmax ins(%t1, %t2 : !pto.tile_buf<vec, 1x128xf32>, !pto.tile_buf<vec, 1x64xf32>) outs(%t0 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 8x1xf32, valid=2x1, blayout=col_major>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 2x8xf32>
    %a2 = arith.constant 32768 : index
    %t2 = pto.alloc_tile addr = %a2 : !pto.tile_buf<vec, 1x64xf32>
    // CHECK: dst must have 2 rows, not 8
    pto.trowsum ins(%t1, %t2 : !pto.tile_buf<vec, 2x8xf32>, !pto.tile_buf<vec, 1x64xf32>) outs(%t0 : !pto.tile_buf<vec, 8x1xf32, valid=2x1, blayout=col_major>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 8x8xf32>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 8x8xf32>
    %a2 = arith.constant 32768 : index
    %t2 = pto.alloc_tile addr = %a2 : !pto.tile_buf<vec, 1x8xf32>
    %a3 = arith.constant 49152 : index
    %t3 = pto.alloc_tile addr = %a3 : !pto.tile_buf<vec, 1x64xf32>
    // CHECK: column must be col_major
    pto.trowexpandadd ins(%t1, %t2, %t3 : !pto.tile_buf<vec, 8x8xf32>, !pto.tile_buf<vec, 1x8xf32>, !pto.tile_buf<vec, 1x64xf32>) outs(%t0 : !pto.tile_buf<vec, 8x8xf32>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x256xbf16>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x64xbf16>
    %a2 = arith.constant 32768 : index
    %t2 = pto.alloc_tile addr = %a2 : !pto.tile_buf<vec, 1x64xui32>
    // CHECK: src holds f32 or f16, not bf16
    pto.tsort32 ins(%t1, %t2 : !pto.tile_buf<vec, 1x64xbf16>, !pto.tile_buf<vec, 1x64xui32>) outs(%t0 : !pto.tile_buf<vec, 1x256xbf16>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x128xf32>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x64xf32>
    %a2 = arith.constant 32768 : index
    %t2 = pto.alloc_tile addr = %a2 : !pto.tile_buf<vec, 1x64xi32>
    // CHECK: indices holds ui32, not i32
    pto.tsort32 ins(%t1, %t2 : !pto.tile_buf<vec, 1x64xf32>, !pto.tile_buf<vec, 1x64xi32>) outs(%t0 : !pto.tile_buf<vec, 1x128xf32>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x80xf32>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x40xf32>
    %a2 = arith.constant 32768 : index
    %t2 = pto.alloc_tile addr = %a2 : !pto.tile_buf<vec, 1x40xui32>
    // CHECK: a multiple of 32 wide, not 40
    pto.tsort32 ins(%t1, %t2 : !pto.tile_buf<vec, 1x40xf32>, !pto.tile_buf<vec, 1x40xui32>) outs(%t0 : !pto.tile_buf<vec, 1x80xf32>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x64xf32>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x64xf32>
    %a2 = arith.constant 32768 : index
    %t2 = pto.alloc_tile addr = %a2 : !pto.tile_buf<vec, 1x64xui32>
    // CHECK: dst must be valid in 1x128
    pto.tsort32 ins(%t1, %t2 : !pto.tile_buf<vec, 1x64xf32>, !pto.tile_buf<vec, 1x64xui32>) outs(%t0 : !pto.tile_buf<vec, 1x64xf32>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x128xf32>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x128xf32>
    %t2 = arith.constant 32 : i32
    // CHECK: blockLen must be a constant, positive multiple of 64
    pto.tmrgsort ins(%t1, %t2 : !pto.tile_buf<vec, 1x128xf32>, i32) outs(%t0 : !pto.tile_buf<vec, 1x128xf32>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x128xf32>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x128xf32>
    %t2 = arith.constant 64 : i32
    // CHECK: 1 to 255 times 4 runs of 64 wide
    pto.tmrgsort ins(%t1, %t2 : !pto.tile_buf<vec, 1x128xf32>, i32) outs(%t0 : !pto.tile_buf<vec, 1x128xf32>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x64xf32>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x64xf32>
    %a2 = arith.constant 32768 : index
    %t2 = pto.alloc_tile addr = %a2 : !pto.tile_buf<vec, 1x64xf32>
    %a3 = arith.constant 49152 : index
    %t3 = pto.alloc_tile addr = %a3 : !pto.tile_buf<vec, 1x64xf32>
    // CHECK: tmp needs 512 bytes, and has 256
    pto.tmrgsort ins(%t1, %t2, %t3 : !pto.tile_buf<vec, 1x64xf32>, !pto.tile_buf<vec, 1x64xf32>, !pto.tile_buf<vec, 1x64xf32>) outs(%t0 : !pto.tile_buf<vec, 1x64xf32>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x256xf32>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x64xf32>
    %a2 = arith.constant 32768 : index
    %t2 = pto.alloc_tile addr = %a2 : !pto.tile_buf<vec, 1x64xf32>
    %a3 = arith.constant 49152 : index
    %t3 = pto.alloc_tile addr = %a3 : !pto.tile_buf<vec, 1x256xf32>
    // CHECK: dst takes 256 elements, of 128 merged
    pto.tmrgsort ins(%t1, %t2, %t3 : !pto.tile_buf<vec, 1x64xf32>, !pto.tile_buf<vec, 1x64xf32>, !pto.tile_buf<vec, 1x256xf32>) outs(%t0 : !pto.tile_buf<vec, 1x256xf32>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x64xf32>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x64xf32>
    %a2 = arith.constant 32768 : index
    %t2 = pto.alloc_tile addr = %a2 : !pto.tile_buf<vec, 1x8192xf32>
    %a3 = arith.constant 65536 : index
    %t3 = pto.alloc_tile addr = %a3 : !pto.tile_buf<vec, 1x8256xf32>
    // CHECK: a run is 1 to 4095 whole records, not 8192 elements
    pto.tmrgsort ins(%t1, %t2, %t3 : !pto.tile_buf<vec, 1x64xf32>, !pto.tile_buf<vec, 1x8192xf32>, !pto.tile_buf<vec, 1x8256xf32>) outs(%t0 : !pto.tile_buf<vec, 1x64xf32>)
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    // CHECK: a flag joins two pipes
    pto.set_flag["PIPE_V", "PIPE_V", "EVENT_ID0"]
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    // CHECK: not 'PIPE_ALL'
    pto.set_flag["PIPE_ALL", "PIPE_V", "EVENT_ID0"]
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    // CHECK: EVENT_ID0 to EVENT_ID5, not 'EVENT_ID6'
    pto.wait_flag["PIPE_S", "PIPE_V", "EVENT_ID6"]
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    // CHECK: @g is not a function of this module
    pto.launch @g[1]()
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    // CHECK: a2a3 has 48 cores, not 49
    pto.launch @f[49]()
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    // CHECK: blocks is at least 1, not 0
    pto.launch @f[0]()
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f(%n: index) {
    // CHECK: @f takes (index), not ()
    pto.launch @f[1]()
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f(%p: !pto.ptr<f32, ub>, %n: index) {
    // CHECK: the pointer is a !pto.ptr<f32, gm>
    %v = pto.make_tensor_view %p, shape = [%n, %n], strides = [%n, %n] : !pto.ptr<f32, ub> -> !pto.tensor_view<?x?xf32>
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f(%p: !pto.ptr<f32>, %n: index) {
    // CHECK: the second stride is the constant 1
    %v = pto.make_tensor_view %p, shape = [%n, %n], strides = [%n, %n] : !pto.ptr<f32> -> !pto.tensor_view<?x?xf32>
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f(%v: !pto.tensor_view<?x?xf32>, %n: index) {
    // CHECK: must come straight from pto.make_tensor_view
    %w = pto.partition_view %v, offsets = [%n, %n], sizes = [%n, %n] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<?x?xf32>
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : i64
    %p0 = pto.castptr %a0 : i64 -> !pto.ptr<bf16, ub>
    %a1 = arith.constant 1024 : i64
    %p1 = pto.castptr %a1 : i64 -> !pto.ptr<bf16, ub>
    %a2 = arith.constant 2048 : i64
    %p2 = pto.castptr %a2 : i64 -> !pto.ptr<ui32, ub>
    %n = arith.constant 1 : index
    // CHECK: scores are f32 or f16, not bf16
    pto.vbitsort %p0, %p1, %p2, %n : !pto.ptr<bf16, ub>, !pto.ptr<bf16, ub>, !pto.ptr<ui32, ub>, index
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : i64
    %p0 = pto.castptr %a0 : i64 -> !pto.ptr<f32, ub>
    %a1 = arith.constant 1024 : i64
    %p1 = pto.castptr %a1 : i64 -> !pto.ptr<f16, ub>
    %count = arith.constant 0x10001 : i64
    %config = arith.constant 0x301 : i64
    // CHECK: the pointers must have one type
    pto.vmrgsort4 %p0, %p1, %p1, %p1, %p1, %count, %config : !pto.ptr<f32, ub>, !pto.ptr<f16, ub>, !pto.ptr<f16, ub>, !pto.ptr<f16, ub>, !pto.ptr<f16, ub>, i64, i64
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : i64
    %p0 = pto.castptr %a0 : i64 -> !pto.ptr<f32, ub>
    %a1 = arith.constant 1024 : i64
    %p1 = pto.castptr %a1 : i64 -> !pto.ptr<f32, ub>
    %a2 = arith.constant 2048 : i64
    %p2 = pto.castptr %a2 : i64 -> !pto.ptr<i16, ub>
    %n = arith.constant 1 : index
    // CHECK: indices are 32-bit integers, not i16
    pto.vbitsort %p0, %p1, %p2, %n : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<i16, ub>, index
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : i64
    %p0 = pto.castptr %a0 : i64 -> !pto.ptr<f32, ub>
    %a1 = arith.constant 1024 : i64
    %p1 = pto.castptr %a1 : i64 -> !pto.ptr<f32, ub>
    %a2 = arith.constant 2048 : i64
    %p2 = pto.castptr %a2 : i64 -> !pto.ptr<ui32, ub>
    %n = arith.constant 256 : index
    // CHECK: repeat is from 1 to 255, not 256
    pto.vbitsort %p0, %p1, %p2, %n : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<ui32, ub>, index
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : i64
    %p0 = pto.castptr %a0 : i64 -> !pto.ptr<f32, ub>
    %a1 = arith.constant 1032 : i64
    %p1 = pto.castptr %a1 : i64 -> !pto.ptr<f32, ub>
    %a2 = arith.constant 2048 : i64
    %p2 = pto.castptr %a2 : i64 -> !pto.ptr<ui32, ub>
    %n = arith.constant 1 : index
    // CHECK: scores must be aligned to 32 bytes, and is at 1032
    pto.vbitsort %p0, %p1, %p2, %n : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<ui32, ub>, index
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : i64
    %p0 = pto.castptr %a0 : i64 -> !pto.ptr<f32, ub>
    %a1 = arith.constant 128 : i64
    %p1 = pto.castptr %a1 : i64 -> !pto.ptr<f32, ub>
    %a2 = arith.constant 2048 : i64
    %p2 = pto.castptr %a2 : i64 -> !pto.ptr<ui32, ub>
    %n = arith.constant 1 : index
    // CHECK: scores, at 128, overlaps the 256 bytes written at 0
    pto.vbitsort %p0, %p1, %p2, %n : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<ui32, ub>, index
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 8 : i64
    %p0 = pto.castptr %a0 : i64 -> !pto.ptr<f32, ub>
    %a1 = arith.constant 4096 : i64
    %p1 = pto.castptr %a1 : i64 -> !pto.ptr<f32, ub>
    %count = arith.constant 0x0020002000200020 : i64
    %config = arith.constant 0x0F01 : i64
    // CHECK: dst must be aligned to 32 bytes
    pto.vmrgsort4 %p0, %p1, %p1, %p1, %p1, %count, %config : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64, i64
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : i64
    %p0 = pto.castptr %a0 : i64 -> !pto.ptr<f32, ub>
    %a1 = arith.constant 4100 : i64
    %p1 = pto.castptr %a1 : i64 -> !pto.ptr<f32, ub>
    %count = arith.constant 0x0020002000200020 : i64
    %config = arith.constant 0x0F01 : i64
    // CHECK: src0 must be aligned to 8 bytes
    pto.vmrgsort4 %p0, %p1, %p1, %p1, %p1, %count, %config : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64, i64
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : i64
    %p0 = pto.castptr %a0 : i64 -> !pto.ptr<f32, ub>
    %a1 = arith.constant 512 : i64
    %p1 = pto.castptr %a1 : i64 -> !pto.ptr<f32, ub>
    %count = arith.constant 0x0020002000200020 : i64
    %config = arith.constant 0x0F01 : i64
    // CHECK: src0, at 512, overlaps the 1024 bytes written
    pto.vmrgsort4 %p0, %p1, %p1, %p1, %p1, %count, %config : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64, i64
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : i64
    %p0 = pto.castptr %a0 : i64 -> !pto.ptr<f32, ub>
    %a1 = arith.constant 4096 : i64
    %p1 = pto.castptr %a1 : i64 -> !pto.ptr<f32, ub>
    %count = arith.constant 0x0020002000200020 : i64
    %config = arith.constant 0x2F01 : i64
    // CHECK: sets bits above bit 12
    pto.vmrgsort4 %p0, %p1, %p1, %p1, %p1, %count, %config : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64, i64
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : i64
    %p0 = pto.castptr %a0 : i64 -> !pto.ptr<f32, ub>
    %a1 = arith.constant 4096 : i64
    %p1 = pto.castptr %a1 : i64 -> !pto.ptr<f32, ub>
    %count = arith.constant 0x0020002000200020 : i64
    %config = arith.constant 0x0F00 : i64
    // CHECK: has a repeat of 0
    pto.vmrgsort4 %p0, %p1, %p1, %p1, %p1, %count, %config : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64, i64
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : i64
    %p0 = pto.castptr %a0 : i64 -> !pto.ptr<f32, ub>
    %a1 = arith.constant 4096 : i64
    %p1 = pto.castptr %a1 : i64 -> !pto.ptr<f32, ub>
    %count = arith.constant 0x0020002000200020 : i64
    %config = arith.constant 0x0501 : i64
    // CHECK: not 0b0101
    pto.vmrgsort4 %p0, %p1, %p1, %p1, %p1, %count, %config : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64, i64
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : i64
    %p0 = pto.castptr %a0 : i64 -> !pto.ptr<f32, ub>
    %a1 = arith.constant 4096 : i64
    %p1 = pto.castptr %a1 : i64 -> !pto.ptr<f32, ub>
    %count = arith.constant 0x0020002000200020 : i64
    %config = arith.constant 0x0301 : i64
    // CHECK: a list has 1 to 4095 records
    pto.vmrgsort4 %p0, %p1, %p1, %p1, %p1, %count, %config : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64, i64
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : i64
    %p0 = pto.castptr %a0 : i64 -> !pto.ptr<f32, ub>
    %a1 = arith.constant 4096 : i64
    %p1 = pto.castptr %a1 : i64 -> !pto.ptr<f32, ub>
    %count = arith.constant 0x0020002000200020 : i64
    %config = arith.constant 0x1F02 : i64
    // CHECK: a repeat above 1 needs four equal lists
    pto.vmrgsort4 %p0, %p1, %p1, %p1, %p1, %count, %config : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64, i64
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : i64
    %p0 = pto.castptr %a0 : i64 -> !pto.ptr<f32, ub>
    %a1 = arith.constant 4096 : i64
    %p1 = pto.castptr %a1 : i64 -> !pto.ptr<f32, ub>
    %count = arith.constant 0x0020002000200020 : i64
    %config = arith.constant 0x0F02 : i64
    // CHECK: needs its lists back to back
    pto.vmrgsort4 %p0, %p1, %p1, %p1, %p1, %count, %config : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64, i64
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f(%p: !pto.ptr<f32, gm>, %n: index) {
    // CHECK: every pointer must be into ub
    %q = pto.addptr %p, %n : !pto.ptr<f32, gm> -> !pto.ptr<f32, gm>
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f(%n: index) {
    // CHECK: address space is ub or gm, not 'l1'
    %p = pto.castptr %n : index -> !pto.ptr<f32, l1>
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f(%p: !pto.ptr<f32, ub>) {
    %n = arith.constant 0 : index
    // CHECK: blocks is from 1 to 65535, not 0
    pto.copy_ubuf_to_ubuf %p, %p, %n : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, index
    func.return
  }
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f(%at: index) {
    %a = pto.alloc_tile addr = %at : !pto.tile_buf<vec, 1x16xbf16>
    // CHECK: a2a3 cannot order bf16; convert it to f32
    pto.tmax ins(%a, %a : !pto.tile_buf<vec, 1x16xbf16>, !pto.tile_buf<vec, 1x16xbf16>) outs(%a : !pto.tile_buf<vec, 1x16xbf16>)
    func.return
  }
}

// -----

func.func @f() {
  %a0 = arith.constant 0 : index
  %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x32xui8>
  %a1 = arith.constant 16384 : index
  %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x64xi32>
  // CHECK: i32 is compared by EQ alone, not by LT
  pto.tcmp ins(%t1, %t1 : !pto.tile_buf<vec, 1x64xi32>, !pto.tile_buf<vec, 1x64xi32>) outs(%t0 : !pto.tile_buf<vec, 1x32xui8>) {cmpMode = "LT"}
  func.return
}

// -----

builtin.module attributes {sortir.target = "a2a3"} {
  func.func @f() {
    %a0 = arith.constant 0 : index
    %t0 = pto.alloc_tile addr = %a0 : !pto.tile_buf<vec, 1x8xi32, valid=1x1>
    %a1 = arith.constant 16384 : index
    %t1 = pto.alloc_tile addr = %a1 : !pto.tile_buf<vec, 1x64xi32>
    %a2 = arith.constant 32768 : index
    %t2 = pto.alloc_tile addr = %a2 : !pto.tile_buf<vec, 1x64xi32>
    // CHECK: a2a3 reduces only floats on the vector pipe
    pto.trowmax ins(%t1, %t2 : !pto.tile_buf<vec, 1x64xi32>, !pto.tile_buf<vec, 1x64xi32>) outs(%t0 : !pto.tile_buf<vec, 1x8xi32, valid=1x1>)
    func.return
  }
}
