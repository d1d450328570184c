from . import Family

PTO = Family(
    targets=("a2a3", "a5"),
    dialects={"pto": "dialects.pto:PTO"},
    passes={
        "pto-plan": "lowering.pto.pipeline:PTOPlanPass",
        "convert-rows-to-pto": "lowering.pto.pipeline:ConvertRowsToPTOPass",
        "convert-sort-to-pto": "lowering.pto.pipeline:ConvertSortToPTOPass",
        "pto-expand-sorts": "lowering.pto.expand_sorts:PTOExpandSortsPass",
        "lower-to-pto": "lowering.pto.pipeline:LowerToPTOPass",
    },
    pipeline="lower-to-pto",
    machine="interp.pto.machine:PTOMachine",
    emitter="emit.pto:emit",
    expansion="pto-expand-sorts",
    abstract_target="pto-manual",
    abstract_machine="interp.pto.manual:ManualMachine",
    kernel="api.pointer_kernel:kernel_of",
)
