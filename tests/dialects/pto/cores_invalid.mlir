// RUN: DIAGNOSTICS

func.func @f(%p: !pto.ptr<f32, gm>) {
  // CHECK: the counter is a !pto.ptr<i32, gm>, not a !pto.ptr<f32, gm>
  pto.syncall %p : !pto.ptr<f32, gm>
  func.return
}

// -----

func.func @f(%i: index) {
  %t = pto.alloc_tile addr = %i : !pto.tile_buf<vec, 1x8xf32>
  // CHECK: the tile holds i32, not f32
  %n = pto.tgetval %t[%i] : !pto.tile_buf<vec, 1x8xf32>
  func.return
}
