// RUN: sortir-opt %s --split-input-file --verify-diagnostics -p convert-sort-to-rows,rows-fuse-maps | filecheck %s

// CHECK-LABEL: @orderings
func.func @orderings(%x: tensor<8x99xf32>, %ids: tensor<8x99xi32>) -> (tensor<8x5xi32>, tensor<8x99xi32>, tensor<8xi32>) {
  // CHECK:      %v, %[[places:.*]] = rows.select %x {k = 5, plan = {cores = 2}, sort.origin = "topk 8x99xf32 k=5 ids"}
  // CHECK-NEXT: %i = rows.gather %ids, %[[places]]
  %v, %i = sort.topk %x, ids = %ids {k = 5, plan = {cores = 2}} : tensor<8x99xf32>, tensor<8x99xi32> -> tensor<8x5xf32>, tensor<8x5xi32>
  // CHECK-NEXT: rows.select %x {largest = false, sort.origin = "sort 8x99xf32"}
  %s, %order = sort.sort %x : tensor<8x99xf32> -> tensor<8x99xf32>, tensor<8x99xi32>
  // CHECK-NEXT: rows.argmin %x
  %least = sort.argmin %x : tensor<8x99xf32> -> tensor<8xi32>
  func.return %i, %order, %least : tensor<8x5xi32>, tensor<8x99xi32>, tensor<8xi32>
}

// CHECK-LABEL: @route
func.func @route(%x: tensor<8x64xf32>) -> tensor<8xf32> {
  // CHECK: %logits, %e = rows.select %x {k = 2, stable = true
  // CHECK: math.exp
  // CHECK: %total = rows.reduce %odds : tensor<8x2xf32> -> tensor<8xf32>
  %w, %e = sort.route %x {k = 2} : tensor<8x64xf32> -> tensor<8x2xf32>, tensor<8x2xi32>
  // CHECK: arith.cmpi eq
  // CHECK: %share = rows.reduce {{.*}}sort.origin = "expert_weight 8x2xf32 expert=3"
  %share = sort.expert_weight %w, %e {expert = 3} : tensor<8x2xf32>, tensor<8x2xi32> -> tensor<8xf32>
  func.return %share : tensor<8xf32>
}

// CHECK-LABEL: @greedy
func.func @greedy(%x: tensor<8x99xf32>, %u: tensor<8xf32>) -> tensor<8xi32> {
  // CHECK-NEXT: %t = rows.argmax %x
  // CHECK-NEXT: func.return
  %t = sort.sample %x, %u {temperature = 0.0} : tensor<8x99xf32>, tensor<8xf32> -> tensor<8xi32>
  func.return %t : tensor<8xi32>
}

// Without k nothing is sorted: the threshold takes one pass for each bit of a bf16's magnitude.
// CHECK-LABEL: @top_p
func.func @top_p(%x: tensor<8x99xbf16>, %u: tensor<8xf32>) -> tensor<8xi32> {
  // CHECK-NOT: rows.select
  // CHECK:     rows.repeat {{.*}} {count = 15}
  // CHECK-NOT: rows.select
  // CHECK:     rows.assume_nnan %x
  %t = sort.sample %x, %u {p = 0.9, nnan = true} : tensor<8x99xbf16>, tensor<8xf32> -> tensor<8xi32>
  func.return %t : tensor<8xi32>
}

// CHECK-LABEL: @dispatch
func.func @dispatch(%e: tensor<8x2xi32>) -> tensor<16xi32> {
  // CHECK: rows.select %keys {largest = false, stable = true, key_bits = 3
  %order, %inverse, %counts = sort.dispatch %e {experts = 4} : tensor<8x2xi32> -> tensor<16xi32>, tensor<16xi32>, tensor<4xi32>
  func.return %order : tensor<16xi32>
}

// -----

func.func @not_normalised(%x: tensor<99xf32>) -> tensor<i32> {
  // CHECK: error: 'sort.argmax' must have rank 2 and work on the last axis; run sort-normalize-axis
  %i = sort.argmax %x : tensor<99xf32> -> tensor<i32>
  func.return %i : tensor<i32>
}
