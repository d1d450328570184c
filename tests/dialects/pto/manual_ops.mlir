// RUN: ROUNDTRIP
// RUN: sortir-opt %s --split-input-file --print-op-generic | filecheck %s --check-prefix GENERIC

// The SSA form, over several lines as the manual has it.
func.func @ssa(%dest: !pto.ptr<f32, ub>, %a: !pto.ptr<f32, ub>, %b: !pto.ptr<f32, ub>,
               %count: i64, %config: i64) {
  pto.vsort32 %a, %b, %config : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64
  pto.vmrgsort4 %dest,
                %a, %a, %a, %a,
                %count, %config
      : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>,
        !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64, i64
  func.return
}

// CHECK-LABEL: @ssa
// CHECK-NEXT: pto.vsort32 %a, %b, %config : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64
// CHECK-NEXT: pto.vmrgsort4 %dest, %a, %a, %a, %a, %count, %config : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64, i64

// GENERIC: "pto.vsort32"(%a, %b, %config) : (!pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64) -> ()
// GENERIC-NEXT: "pto.vmrgsort4"(%dest, %a, %a, %a, %a, %count, %config) : (!pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64, i64) -> ()

// -----

// The generic form, on a type that the hardware does not sort.
!p = !pto.ptr<i16, ub>
builtin.module attributes {sortir.target = "pto-manual"} {
  func.func @generic(%dest: !p, %a: !p, %b: !p, %count: i64, %config: i64) {
    "pto.vsort32"(%a, %b, %config) : (!p, !p, i64) -> ()
    "pto.vmrgsort4"(%dest, %a, %a, %a, %a, %count, %config) : (!p, !p, !p, !p, !p, i64, i64) -> ()
    func.return
  }
}

// CHECK-LABEL: @generic
// CHECK-NEXT: pto.vsort32 %a, %b, %config : !pto.ptr<i16, ub>, !pto.ptr<i16, ub>, i64
// CHECK-NEXT: pto.vmrgsort4 %dest, %a, %a, %a, %a, %count, %config : !pto.ptr<i16, ub>,
