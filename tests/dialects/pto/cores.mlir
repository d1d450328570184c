// RUN: ROUNDTRIP

func.func private @kernel(%arrivals: !pto.ptr<i32, gm>, %i: index) {
  %t = pto.alloc_tile addr = %i : !pto.tile_buf<vec, 1x8xi32>
  pto.syncall %arrivals : !pto.ptr<i32, gm>
  // CHECK: pto.syncall %arrivals : !pto.ptr<i32, gm>
  %n = pto.tgetval %t[%i] : !pto.tile_buf<vec, 1x8xi32>
  // CHECK: %n = pto.tgetval %t[%i] : !pto.tile_buf<vec, 1x8xi32>
  %m = pto.tgetval %t[%i] {typical = 3 : i64} : !pto.tile_buf<vec, 1x8xi32>
  // CHECK: %m = pto.tgetval %t[%i] {typical = 3 : i64} : !pto.tile_buf<vec, 1x8xi32>
  func.return
}
