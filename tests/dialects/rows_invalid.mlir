// RUN: DIAGNOSTICS

// CHECK: {{[0-9]+}}:3: error: 'rows.scan' (C1) works on rank 1 or 2 of f32, bf16, f16, i32 or i1, not tensor<2x2x2xf32>
func.func @f(%x: tensor<2x2x2xf32>) {
  %y = rows.scan %x : tensor<2x2x2xf32> -> tensor<2x2x2xf32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.scan' (C1) takes a matrix, not tensor<2xf32>
func.func @f(%x: tensor<2xf32>) {
  %y = rows.scan %x : tensor<2xf32> -> tensor<2xf32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.argmax' (C1) takes rank 2 or 3, not tensor<2xf32>
func.func @f(%x: tensor<2xf32>) {
  %y = rows.argmax %x : tensor<2xf32> -> tensor<i32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.iota' (C3) takes a width of at most 2^24, not 16777217
func.func @f() {
  %y = rows.iota : tensor<1x16777217xf32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.reduce' (C4) gives tensor<2xf32>, not tensor<8xf32>
func.func @f(%x: tensor<2x8xf32>) {
  %y = rows.reduce %x : tensor<2x8xf32> -> tensor<8xf32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.select' (C5) k must be in [1, 8], the width, not 9
func.func @f(%x: tensor<2x8xf32>) {
  %v, %i = rows.select %x {k = 9} : tensor<2x8xf32> -> tensor<2x2xf32>, tensor<2x2xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.reduce' (C19) reduces f32, not i32; convert it first
func.func @f(%x: tensor<2x8xi32>) {
  %y = rows.reduce %x : tensor<2x8xi32> -> tensor<2xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.reduce' (C19) kind must be "sum", "max" or "min", not "mean"
func.func @f(%x: tensor<2x8xf32>) {
  %y = rows.reduce %x {kind = "mean"} : tensor<2x8xf32> -> tensor<2xf32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.reduce' (C19) segments must divide the width, 8, and 3 does not
func.func @f(%x: tensor<2x8xf32>) {
  %y = rows.reduce %x {segments = 3} : tensor<2x8xf32> -> tensor<2x3xf32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.reduce' (C19) a rank needs kind = "max" and nnan = true
func.func @f(%x: tensor<2x8xf32>) {
  %y = rows.reduce %x {kind = "max", rank = 2} : tensor<2x8xf32> -> tensor<2xf32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.reduce' (C19) rank must be in 1…4, not 5
func.func @f(%x: tensor<2x8xf32>) {
  %y = rows.reduce %x {kind = "max", rank = 5, segments = 2, nnan = true} : tensor<2x8xf32> -> tensor<2x2xf32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.search' (C32) cannot search the rows of tensor<2x8xf32> for tensor<3xf32>
func.func @f(%x: tensor<2x8xf32>, %m: tensor<3xf32>) {
  %y = rows.search %x, %m : tensor<2x8xf32>, tensor<3xf32> -> tensor<2xf32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.search' (C32) least must be in 2^-99…1, not 0.0
func.func @f(%x: tensor<2x8xf32>, %m: tensor<2xf32>) {
  %y = rows.search %x, %m {least = 0.0} : tensor<2x8xf32>, tensor<2xf32> -> tensor<2xf32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.scan' (C20) sums f32, not i32
func.func @f(%x: tensor<2x8xi32>) {
  %y = rows.scan %x : tensor<2x8xi32> -> tensor<2x8xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.gather' (C21) cannot index the rows of tensor<2x8xf32> with tensor<3xi32>
func.func @f(%x: tensor<2x8xf32>, %i: tensor<3xi32>) {
  %y = rows.gather %x, %i : tensor<2x8xf32>, tensor<3xi32> -> tensor<3xf32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.iota' (C22) gives a matrix of f32 or i32, not tensor<2x8xbf16>
func.func @f() {
  %y = rows.iota : tensor<2x8xbf16>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.slice' (C23) a row of 8 has no 2 columns from column 7
func.func @f(%x: tensor<2x8xf32>) {
  %y = rows.slice %x {start = 7, size = 2} : tensor<2x8xf32> -> tensor<2x2xf32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.constant' (C24) holds f32 or i32, not tensor<1xi1>
func.func @f() {
  %y = rows.constant [1] : tensor<1xi1>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.constant' (C24) holds at most 2^20 elements
func.func @f() {
  %y = rows.constant [1] : tensor<2x1048576xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.constant' (C24) tensor<3xf32> needs 3 values, not 1
func.func @f() {
  %y = rows.constant [1.0] : tensor<3xf32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.assume_nnan' (C25) takes f32, bf16 or f16, not i32
func.func @f(%x: tensor<2x8xi32>) {
  rows.assume_nnan %x : tensor<2x8xi32>
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.map' (C26) its region must yield (i32), not (f32)
func.func @f(%x: tensor<2x8xf32>) {
  %y = rows.map (%a = %x) : tensor<2x8xf32> -> tensor<2x8xi32> {
    rows.yield %a : f32
  }
  func.return
}

// -----

// CHECK: {{[0-9]+}}:5: error: 'math.sin' (C27) cannot be in a rows.map, which takes arith.addf
func.func @f(%x: tensor<2x8xf32>) {
  %y = rows.map (%a = %x) : tensor<2x8xf32> -> tensor<2x8xf32> {
    %b = math.sin %a : f32
    rows.yield %b : f32
  }
  func.return
}

// -----

// CHECK: {{[0-9]+}}:5: error: 'arith.addf' (C27) in a rows.map goes from f32 to f32, not from bf16 to bf16
func.func @f(%x: tensor<2x8xbf16>) {
  %y = rows.map (%a = %x) : tensor<2x8xbf16> -> tensor<2x8xbf16> {
    %b = arith.addf %a, %a : bf16
    rows.yield %b : bf16
  }
  func.return
}

// -----

// CHECK: {{[0-9]+}}:5: error: 'arith.shli' (C27) in a rows.map shifts by a constant from 0 to 31
func.func @f(%x: tensor<2x8xi32>) {
  %y = rows.map (%a = %x) : tensor<2x8xi32> -> tensor<2x8xi32> {
    %b = arith.shli %a, %a : i32
    rows.yield %b : i32
  }
  func.return
}

// -----

// CHECK: {{[0-9]+}}:5: error: 'arith.divsi' (C27) in a rows.map divides by a positive constant
func.func @f(%x: tensor<2x8xi32>) {
  %y = rows.map (%a = %x) : tensor<2x8xi32> -> tensor<2x8xi32> {
    %b = arith.divsi %a, %a : i32
    rows.yield %b : i32
  }
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.map' (C28) cannot broadcast tensor<2x8xf32> to tensor<2x12xf32>
func.func @f(%x: tensor<2x8xf32>) {
  %y = rows.map (%a = %x) : tensor<2x8xf32> -> tensor<2x12xf32> {
    rows.yield %a : f32
  }
  func.return
}

// -----

// CHECK: {{[0-9]+}}:5: error: 'rows.constant' (C29) cannot be in a rows.fused
func.func @f() {
  %y = rows.fused () : tensor<1xf32> {
    %c = rows.constant [1.0] : tensor<1xf32>
    rows.yield %c : tensor<1xf32>
  }
  func.return
}

// -----

// CHECK: {{[0-9]+}}:5: error: 'rows.iota' (C29) has 3 rows in a rows.fused of 2
func.func @f(%x: tensor<2x8xf32>) {
  %y = rows.fused (%a = %x) : tensor<2x8xf32> -> tensor<2x8xf32> {
    %c = rows.iota : tensor<3x8xf32>
    rows.yield %a : tensor<2x8xf32>
  }
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.fused' (C29) holds at most one selection, not 2
func.func @f(%x: tensor<2x8xf32>) {
  %y = rows.fused (%a = %x) : tensor<2x8xf32> -> tensor<2xi32> {
    %i = rows.argmax %a : tensor<2x8xf32> -> tensor<2xi32>
    %j = rows.argmin %a : tensor<2x8xf32> -> tensor<2xi32>
    rows.yield %i : tensor<2xi32>
  }
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.repeat' (C30) count must be in [1, 2^16], not 0
func.func @f(%x: tensor<2xf32>) {
  %y = rows.repeat (%a = %x) {count = 0} : tensor<2xf32> -> tensor<2xf32> {
    rows.yield %a : tensor<2xf32>
  }
  func.return
}

// -----

// CHECK: {{[0-9]+}}:3: error: 'rows.repeat' (C30) carries one f32 for each of 2 rows, not tensor<2x8xf32>
func.func @f(%x: tensor<2x8xf32>) {
  %y = rows.repeat (%a = %x) {count = 2} : tensor<2x8xf32> -> tensor<2x8xf32> {
    rows.yield %a : tensor<2x8xf32>
  }
  func.return
}

// -----

// CHECK: {{[0-9]+}}:5: error: 'rows.argmax' (C29) cannot be in a rows.repeat
func.func @f(%x: tensor<2x8xf32>, %n: tensor<2xi32>) {
  %y = rows.repeat (%a = %n) {count = 2} : tensor<2xi32> -> tensor<2xi32> {
    %i = rows.argmax %x : tensor<2x8xf32> -> tensor<2xi32>
    rows.yield %i : tensor<2xi32>
  }
  func.return
}
