// RUN: sortir-opt %s -p 'lower-to-pto{target=a2a3},audit-sync' 2>&1 | filecheck %s
// RUN: sortir-opt %s -p 'lower-to-pto{target=a2a3}' | sed '/pto.barrier/d' | sortir-opt -p audit-sync --verify-diagnostics | filecheck %s --check-prefix=RACY

// CHECK: SAFE UB
// CHECK: errors: 0
// CHECK: pto.vbitsort

// RACY: error: the audit fails
// RACY: DATA-RACE [pipe-barrier-missing]
// RACY-NOT: func.func
func.func @main(%x: tensor<2x99xf32>) -> tensor<2x5xi32> {
  %v, %i = sort.topk %x {k = 5, nnan = true} : tensor<2x99xf32> -> tensor<2x5xf32>, tensor<2x5xi32>
  func.return %i : tensor<2x5xi32>
}
