// RUN: DIAGNOSTICS

// CHECK: error: {{.*}}compares wire 1 with itself
network.network @bad attributes {wires = 2, outputs = array<i64: 0>} {
  network.compare 1, 1
}

// -----

// CHECK: error: {{.*}}can reverse rows 1 and 3, or 2 and 3, not (0,)
network.network @bad attributes {wires = 2, outputs = array<i64: 0>} {
  network.compare 0, 1 {reversed_rows = array<i64: 0>}
}

// -----

// CHECK: error: {{.*}}needs four or eight different wires, not [0, 1, 1, 2]
network.network @bad attributes {wires = 4, outputs = array<i64: 0>} {
  network.transpose [0, 1, 1, 2]
}

// -----

// CHECK: error: {{.*}}wires must be from 1 to 65536, not 0
network.network @bad attributes {wires = 0, outputs = array<i64: 0>} {
  network.compare 0, 1
}

// -----

// CHECK: error: {{.*}}has a wire twice among its outputs
network.network @bad attributes {wires = 2, outputs = array<i64: 0, 0>} {
  network.compare 0, 1
}

// -----

// CHECK: error: {{.*}}'host.phase' is not a step of a network
network.network @bad attributes {wires = 2, outputs = array<i64: 0>} {
  host.phase "sort"
}

// -----

// CHECK: error: {{.*}}'network.compare' names wire 2, but there are 2
network.network @bad attributes {wires = 2, outputs = array<i64: 0>} {
  network.compare 0, 2
}
