// RUN: ROUNDTRIP

func.func @main(%x: tensor<8x99xbf16>, %u: tensor<8xf32>) {
  // CHECK: sort.topk %x {k = 5, largest = false, stable = true} : tensor<8x99xbf16> -> tensor<8x5xbf16>, tensor<8x5xi32>
  %v, %i = sort.topk %x {k = 5, largest = false, stable = true} : tensor<8x99xbf16> -> tensor<8x5xbf16>, tensor<8x5xi32>
  // CHECK: sort.topk %x {k = 1, plan = {strategy = "vendor", cores = 4}} :
  %pv, %pi = sort.topk %x {k = 1, plan = {strategy = "vendor", cores = 4}} : tensor<8x99xbf16> -> tensor<8x1xbf16>, tensor<8x1xi32>
  // CHECK: sort.sort %x {dim = 0, descending = true} : tensor<8x99xbf16> -> tensor<8x99xbf16>, tensor<8x99xi32>
  %s, %o = sort.sort %x {dim = 0, descending = true} : tensor<8x99xbf16> -> tensor<8x99xbf16>, tensor<8x99xi32>
  // CHECK: sort.argmax %x {nnan = true} : tensor<8x99xbf16> -> tensor<8xi32>
  %hi = sort.argmax %x {nnan = true} : tensor<8x99xbf16> -> tensor<8xi32>
  // CHECK: sort.argmin %u : tensor<8xf32> -> tensor<i32>
  %lo = sort.argmin %u : tensor<8xf32> -> tensor<i32>
  // CHECK: sort.route %x {k = 2, scoring = "sigmoid"} : tensor<8x99xbf16> -> tensor<8x2xf32>, tensor<8x2xi32>
  %w, %e = sort.route %x {k = 2, scoring = "sigmoid"} : tensor<8x99xbf16> -> tensor<8x2xf32>, tensor<8x2xi32>
  // CHECK: sort.expert_weight %w, %e {expert = 3} : tensor<8x2xf32>, tensor<8x2xi32> -> tensor<8xf32>
  %r = sort.expert_weight %w, %e {expert = 3} : tensor<8x2xf32>, tensor<8x2xi32> -> tensor<8xf32>
  // CHECK: sort.sample %x, %u {k = 9, p = 5.000000e-01 : f64, temperature = 2} : tensor<8x99xbf16>, tensor<8xf32> -> tensor<8xi32>
  %t = sort.sample %x, %u {k = 9, p = 0.5, temperature = 2} : tensor<8x99xbf16>, tensor<8xf32> -> tensor<8xi32>
  // CHECK: sort.reshape %x : tensor<8x99xbf16> -> tensor<2x4x99xbf16>
  %cube = sort.reshape %x : tensor<8x99xbf16> -> tensor<2x4x99xbf16>
  // CHECK: sort.transpose %cube : tensor<2x4x99xbf16> -> tensor<2x99x4xbf16>
  %turned = sort.transpose %cube : tensor<2x4x99xbf16> -> tensor<2x99x4xbf16>
  func.return
}

func.func @at_run_time(%x: tensor<8x96xf32>, %ids: tensor<8x96xi32>, %n: tensor<8xi32>, %u: tensor<8xf32>, %b: tensor<96xf32>) {
  // CHECK: sort.topk %x, lengths = %n, ids = %ids {k = 5} : tensor<8x96xf32>, tensor<8xi32>, tensor<8x96xi32> ->
  %v, %i = sort.topk %x, lengths = %n, ids = %ids {k = 5} : tensor<8x96xf32>, tensor<8xi32>, tensor<8x96xi32> -> tensor<8x5xf32>, tensor<8x5xi32>
  // CHECK: sort.sample %x, %u, row_k = %n, row_min_p = %u {k = 9} :
  %t = sort.sample %x, %u, row_k = %n, row_min_p = %u {k = 9} : tensor<8x96xf32>, tensor<8xf32>, tensor<8xi32>, tensor<8xf32> -> tensor<8xi32>
  // CHECK: sort.route %x, bias = %b {k = 2, groups = 8, kept_groups = 4} :
  %w, %e = sort.route %x, bias = %b {k = 2, groups = 8, kept_groups = 4} : tensor<8x96xf32>, tensor<96xf32> -> tensor<8x2xf32>, tensor<8x2xi32>
  // CHECK: sort.dispatch %e {experts = 96} : tensor<8x2xi32> -> tensor<16xi32>, tensor<16xi32>, tensor<96xi32>
  %order, %inverse, %counts = sort.dispatch %e {experts = 96} : tensor<8x2xi32> -> tensor<16xi32>, tensor<16xi32>, tensor<96xi32>
  // CHECK: sort.argmax %ids {key_bits = 20} :
  %last = sort.argmax %ids {key_bits = 20} : tensor<8x96xi32> -> tensor<8xi32>
  func.return
}
