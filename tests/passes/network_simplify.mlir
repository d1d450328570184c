// RUN: sortir-opt %s -p network-fold-padding | filecheck %s --check-prefix FOLD
// RUN: sortir-opt %s -p network-prune | filecheck %s --check-prefix PRUNE
// RUN: sortir-opt %s -p network-fold-padding,network-prune,convert-network-to-sfpu | filecheck %s

// The best of a sorter of four keys, the first of which is padding.
network.network @best attributes {wires = 4, outputs = array<i64: 0>, padding = array<i64: 0>} {
  network.compare 0, 1
  network.compare 2, 3
  network.compare 0, 2
  network.compare 1, 3
  network.compare 1, 2
}

// FOLD:      outputs = array<i64: 1>
// FOLD-NEXT:   network.compare 2, 3
// FOLD-NEXT:   network.compare 1, 2
// FOLD-NEXT:   network.compare 3, 2
// FOLD-NEXT: }

// PRUNE:      outputs = array<i64: 0>
// PRUNE-NEXT:   network.compare 0, 1
// PRUNE-NEXT:   network.compare 2, 3
// PRUNE-NEXT:   network.compare 0, 2
// PRUNE-NEXT: }

// CHECK:      sfpu.routine @best() "Runs 2 comparators on the first 4 vectors." {
// CHECK-NEXT:   sfpu.sfpload([[A:L[0-7]]], int32, 4)
// CHECK-NEXT:   sfpu.sfpload([[B:L[0-7]]], int32, 6)
// CHECK-NEXT:   sfpu.sfpswap([[A]], [[B]], vec_min_max)
// CHECK-NEXT:   sfpu.sfpload([[C:L[0-7]]], int32, 2)
// CHECK-NEXT:   sfpu.sfpswap([[C]], [[A]], vec_min_max)
// CHECK-NEXT:   sfpu.sfpstore([[C]], int32, 0)
// CHECK-NEXT: }
