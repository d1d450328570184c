// RUN: ROUNDTRIP

// CHECK: network.network @mix attributes {wires = 4 : i64, outputs = array<i64: 1, 0>, padding = array<i64: 3>} {
network.network @mix attributes {wires = 4, outputs = array<i64: 1, 0>, padding = array<i64: 3>} {
  // CHECK-NEXT: network.compare 0, 1
  network.compare 0, 1
  // CHECK-NEXT: network.transpose [0, 1, 2, 3]
  network.transpose [0, 1, 2, 3]
  // CHECK-NEXT: network.compare 1, 0 {reversed_rows = array<i64: 1, 3>}
  network.compare 1, 0 {reversed_rows = array<i64: 1, 3>}
}
