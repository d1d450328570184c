// RUN: ROUNDTRIP

func.func @main() {
  // CHECK: %x = host.alloc : memref<2x32xbf16>
  %x = host.alloc : memref<2x32xbf16>
  // CHECK: host.view %x : memref<2x32xbf16> -> memref<32xi32>
  %v = host.view %x : memref<2x32xbf16> -> memref<32xi32>
  // CHECK: host.ramp 7 steps [0, 1] : memref<2x32xi32>
  %r = host.ramp 7 steps [0, 1] : memref<2x32xi32>
  // CHECK: host.assume_nnan %x : memref<2x32xbf16>
  host.assume_nnan %x : memref<2x32xbf16>
  // CHECK: host.phase "merge runs"
  host.phase "merge runs"
  // CHECK: host.comment "top = max(x)\0Aodds = exp(x - top)"
  host.comment "top = max(x)\nodds = exp(x - top)"
  // CHECK: host.comment header "Each lane has a row." {sortir.plans = ["argmax 2x9xf32: reduce"]}
  host.comment header "Each lane has a row." {sortir.plans = ["argmax 2x9xf32: reduce"]}
  // CHECK: host.constant [0.5, -inf, -0.0] : memref<1x3xf32>
  %table = host.constant [0.5, -inf, -0.0] : memref<1x3xf32>
  func.return
}

// CHECK: host.source "{'arguments':[],'ops':[],'results':[],'values':[]}"
host.source "{'arguments':[],'ops':[],'results':[],'values':[]}"
