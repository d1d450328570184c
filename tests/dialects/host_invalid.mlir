// RUN: DIAGNOSTICS

// CHECK: {{[0-9]+}}:3: error: 'host.alloc' (C1) needs elements of 8, 16 or 32 bits
func.func @f() {
  %x = host.alloc : memref<4xf64>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'host.alloc' (C1) needs a static shape
func.func @f() {
  %x = host.alloc : memref<?xf32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'host.view' (C2) cannot view 16 bytes as 8
func.func @f(%x: memref<4xf32>) {
  %v = host.view %x : memref<4xf32> -> memref<4xbf16>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'host.ramp' (C3) gives 16- or 32-bit integers
func.func @f() {
  %r = host.ramp 0 steps [1] : memref<4xf32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'host.ramp' (C3) needs 2 steps, not 1
func.func @f() {
  %r = host.ramp 0 steps [1] : memref<4x4xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'host.assume_nnan' (C4) takes f32, bf16 or f16
func.func @f(%x: memref<4xi32>) {
  host.assume_nnan %x : memref<4xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'host.alloc' has no attribute 'sise'
func.func @f() {
  %x = host.alloc {sise = 4} : memref<4xf32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'arith.addi' uses %a where it is not defined
func.func @f() {
  %a = arith.addi %a, %a : index
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'host.constant' (C5) memref<3xf32> needs 3 values, not 2
func.func @f() {
  %t = host.constant [1.0, 2.0] : memref<3xf32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'host.constant' (C5) holds f32 or i32, not i16
func.func @f() {
  %t = host.constant [1] : memref<1xi16>
  func.return
}

// -----

// CHECK: error: cannot parse this: a value of this table does not fit i32
%t = host.constant [0.5] : memref<1xi32>

// -----

// CHECK: error: 'host.source' (C6) holds no program
host.source "[]"
