// RUN: DIAGNOSTICS

func.func @main(%dst: !pto.ptr<f32, ub>, %src: !pto.ptr<f16, ub>) {
  %config = arith.constant 0 : i64
  // CHECK: manual_invalid.mlir:6:3: error: 'pto.vsort32' the pointers must have one type: !pto.ptr<f32, ub> and !pto.ptr<f16, ub>
  pto.vsort32 %dst, %src, %config : !pto.ptr<f32, ub>, !pto.ptr<f16, ub>, i64
  func.return
}

// -----

!p = !pto.ptr<f32, ub>
func.func @main(%dst: !p, %a: !p, %b: !pto.ptr<i32, ub>) {
  %count = arith.constant 8 : i64
  %config = arith.constant 0 : i64
  // CHECK: error: 'pto.vmrgsort4' the pointers must have one type: !pto.ptr<f32, ub> and !pto.ptr<i32, ub>
  pto.vmrgsort4 %dst, %a, %a, %a, %b, %count, %config : !p, !p, !p, !p, !pto.ptr<i32, ub>, i64, i64
  func.return
}

// -----

func.func @main(%dst: !pto.ptr<f32, gm>, %src: !pto.ptr<f32, ub>) {
  %config = arith.constant 0 : i64
  // CHECK: error: 'pto.vsort32' every pointer must be into ub, not !pto.ptr<f32, gm>
  pto.vsort32 %dst, %src, %config : !pto.ptr<f32, gm>, !pto.ptr<f32, ub>, i64
  func.return
}

// -----

!p = !pto.ptr<f32, ub>
func.func @main(%dst: !p, %a: !p, %b: !pto.ptr<f32, gm>) {
  %count = arith.constant 8 : i64
  %config = arith.constant 0 : i64
  // CHECK: error: 'pto.vmrgsort4' every pointer must be into ub, not !pto.ptr<f32, gm>
  pto.vmrgsort4 %dst, %a, %a, %a, %b, %count, %config : !p, !p, !p, !p, !pto.ptr<f32, gm>, i64, i64
  func.return
}

// -----

func.func @main(%dst: !pto.ptr<f64, ub>, %src: !pto.ptr<f64, ub>) {
  %config = arith.constant 0 : i64
  // CHECK: error: 'pto.vsort32' elements are f32, f16, bf16 or integers of 8 to 64 bits, not f64
  pto.vsort32 %dst, %src, %config : !pto.ptr<f64, ub>, !pto.ptr<f64, ub>, i64
  func.return
}

// -----

!p = !pto.ptr<f32, ub>
func.func @main(%config: i64) {
  %to = arith.constant 4 : i64
  %from = arith.constant 512 : i64
  %dst = pto.castptr %to : i64 -> !p
  %src = pto.castptr %from : i64 -> !p
  // CHECK: error: 'pto.vsort32' dst must be aligned to 8 bytes, and is at 4
  pto.vsort32 %dst, %src, %config : !p, !p, i64
  func.return
}

// -----

!p = !pto.ptr<f32, ub>
func.func @main(%a: !p, %config: i64) {
  %count = arith.constant 32 : i64
  %to = arith.constant 0 : i64
  %from = arith.constant 1028 : i64
  %dst = pto.castptr %to : i64 -> !p
  %src = pto.castptr %from : i64 -> !p
  // CHECK: error: 'pto.vmrgsort4' src2 must be aligned to 8 bytes, and is at 1028
  pto.vmrgsort4 %dst, %a, %a, %src, %a, %count, %config : !p, !p, !p, !p, !p, i64, i64
  func.return
}

// -----

!p = !pto.ptr<f32, ub>
func.func @main(%config: i64) {
  %to = arith.constant 0 : i64
  %from = arith.constant 196488 : i64
  %dst = pto.castptr %to : i64 -> !p
  %src = pto.castptr %from : i64 -> !p
  // CHECK: error: 'pto.vsort32' bytes [196488, 196616) lie outside UB, which has 196608
  pto.vsort32 %dst, %src, %config : !p, !p, i64
  func.return
}

// -----

!p = !pto.ptr<f32, ub>
func.func @main(%a: !p, %config: i64) {
  %count = arith.constant 32 : i64
  %to = arith.constant 196480 : i64
  %from = arith.constant 0 : i64
  %dst = pto.castptr %to : i64 -> !p
  %src = pto.castptr %from : i64 -> !p
  // CHECK: error: 'pto.vmrgsort4' bytes [196480, 196992) lie outside UB, which has 196608
  pto.vmrgsort4 %dst, %a, %a, %src, %a, %count, %config : !p, !p, !p, !p, !p, i64, i64
  func.return
}

// -----

!p = !pto.ptr<f32, ub>
func.func @main(%config: i64) {
  %to = arith.constant 0 : i64
  %from = arith.constant 120 : i64
  %dst = pto.castptr %to : i64 -> !p
  %src = pto.castptr %from : i64 -> !p
  // CHECK: error: 'pto.vsort32' src, at 120, overlaps the 128 bytes written at 0
  pto.vsort32 %dst, %src, %config : !p, !p, i64
  func.return
}

// -----

!p = !pto.ptr<f32, ub>
func.func @main(%a: !p, %config: i64) {
  %count = arith.constant 32 : i64
  %to = arith.constant 0 : i64
  %from = arith.constant 504 : i64
  %dst = pto.castptr %to : i64 -> !p
  %src = pto.castptr %from : i64 -> !p
  // CHECK: error: 'pto.vmrgsort4' src2, at 504, overlaps the 512 bytes written at 0
  pto.vmrgsort4 %dst, %a, %a, %src, %a, %count, %config : !p, !p, !p, !p, !p, i64, i64
  func.return
}

// -----

func.func @main(%dst: !pto.ptr<f32, ub>, %src: !pto.ptr<f32, ub>) {
  %config = arith.constant 4 : i64
  // CHECK: error: 'pto.vsort32' config 0x4 sets bits above bit 1, which pto-manual reserves
  pto.vsort32 %dst, %src, %config : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64
  func.return
}

// -----

!p = !pto.ptr<f32, ub>
func.func @main(%dst: !p, %a: !p, %b: !p) {
  %count = arith.constant 8 : i64
  %config = arith.constant 0xF01 : i64
  // CHECK: error: 'pto.vmrgsort4' config 0xf01 sets bits above bit 1, which pto-manual reserves; the hardware's words need the target a2a3 or a5
  pto.vmrgsort4 %dst, %a, %a, %a, %b, %count, %config : !p, !p, !p, !p, !p, i64, i64
  func.return
}

// -----

!p = !pto.ptr<f32, ub>
func.func @main(%dst: !p, %a: !p, %b: !p) {
  %count = arith.constant 0 : i64
  %config = arith.constant 0 : i64
  // CHECK: error: 'pto.vmrgsort4' count is at least 1, not 0
  pto.vmrgsort4 %dst, %a, %a, %a, %b, %count, %config : !p, !p, !p, !p, !p, i64, i64
  func.return
}

// -----

!p = !pto.ptr<f32, ub>
func.func @main(%dst: !p, %a: !p, %b: !p) {
  %count = arith.constant 12289 : i64
  %config = arith.constant 0 : i64
  // CHECK: error: 'pto.vmrgsort4' count 12289 is more than UB holds
  pto.vmrgsort4 %dst, %a, %a, %a, %b, %count, %config : !p, !p, !p, !p, !p, i64, i64
  func.return
}

// -----

builtin.module attributes {sortir.target = "a5"} {
  func.func @main(%dst: !pto.ptr<f32, ub>, %src: !pto.ptr<f32, ub>) {
    %config = arith.constant 0 : i64
    // CHECK: error: 'pto.vsort32' exists only on pto-manual; a5 has pto.vbitsort
    pto.vsort32 %dst, %src, %config : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64
    func.return
  }
}
