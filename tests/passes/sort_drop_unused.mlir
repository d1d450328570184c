// RUN: sortir-opt %s -p sort-drop-unused | filecheck %s

// CHECK-LABEL: @main
// CHECK-NEXT: sort.topk %x {k = 2} :
// CHECK-NEXT: sort.sort %x {stable = true} :
// CHECK-NEXT: func.return
func.func @main(%x: tensor<9xf32>) -> (tensor<2xf32>, tensor<9xi32>) {
  %v, %i = sort.topk %x {k = 2, stable = true} : tensor<9xf32> -> tensor<2xf32>, tensor<2xi32>
  %s, %o = sort.sort %x {stable = true} : tensor<9xf32> -> tensor<9xf32>, tensor<9xi32>
  %t, %p = sort.sort %x : tensor<9xf32> -> tensor<9xf32>, tensor<9xi32>
  %unused = sort.argmax %t : tensor<9xf32> -> tensor<i32>
  func.return %v, %o : tensor<2xf32>, tensor<9xi32>
}
