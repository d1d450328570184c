// RUN: sortir-opt %s --split-input-file --verify-diagnostics -p 'pto-plan{target=a2a3}' | filecheck %s

// Few long rows are split over cores.
// CHECK: sort.topk {{.*}} plan = {strategy = "prune", chunk = {{[0-9]+}}, segments = 6, group =
func.func @main(%x: tensor<8x201088xbf16>) -> tensor<8x256xi32> {
  %v, %i = sort.topk %x {k = 256} : tensor<8x201088xbf16> -> tensor<8x256xbf16>, tensor<8x256xi32>
  func.return %i : tensor<8x256xi32>
}

// -----

// Many short rows go in batches.
// CHECK: plan = {strategy = "{{merge|prune}}", chunk = 128, segments = 1, {{.*}}batch = {{[0-9][0-9]+}}}
func.func @main(%x: tensor<2048x128xbf16>) -> tensor<2048x8xi32> {
  %v, %i = sort.topk %x {k = 8} : tensor<2048x128xbf16> -> tensor<2048x8xbf16>, tensor<2048x8xi32>
  func.return %i : tensor<2048x8xi32>
}

// -----

// CHECK: plan = {strategy = "isa_topk", chunk = 1024, batch = 1, extended = true}
func.func @main(%x: tensor<2x4096xf32>) -> tensor<2x8xi32> {
  %v, %i = sort.topk %x {k = 8, nnan = true, plan = {strategy = "vendor", chunk = 1024}} : tensor<2x4096xf32> -> tensor<2x8xf32>, tensor<2x8xi32>
  func.return %i : tensor<2x8xi32>
}

// -----

// CHECK: error: 'sort.argmax' cannot be built for a2a3: reduce needs the plan's 'chunk' to be one of
func.func @main(%x: tensor<2x4096xf32>) -> tensor<2xi32> {
  %i = sort.argmax %x {plan = {chunk = 7}} : tensor<2x4096xf32> -> tensor<2xi32>
  func.return %i : tensor<2xi32>
}

// -----

// A large k on few rows is merged by all cores.
// CHECK: plan = {strategy = "multiway", chunk = {{[0-9]+}}, ways = {{[0-9]+}}, stride =
func.func @main(%x: tensor<1x65536xf32>) -> tensor<1x4096xi32> {
  %v, %i = sort.topk %x {k = 4096} : tensor<1x65536xf32> -> tensor<1x4096xf32>, tensor<1x4096xi32>
  func.return %i : tensor<1x4096xi32>
}

// -----

// A whole plan need not be one of those that the planner would try.
// CHECK: plan = {strategy = "merge", chunk = 96, segments = 3, batch = 1}
func.func @main(%x: tensor<2x4096xf32>) -> tensor<2x8xi32> {
  %v, %i = sort.topk %x {k = 8, plan = {strategy = "merge", chunk = 96, segments = 3, batch = 1}} : tensor<2x4096xf32> -> tensor<2x8xf32>, tensor<2x8xi32>
  func.return %i : tensor<2x8xi32>
}
