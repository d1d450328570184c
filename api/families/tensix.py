from . import Family

TENSIX = Family(
    targets=("wormhole", "blackhole"),
    dialects={"ttkernel": "dialects.ttkernel:TTKernel"},
    passes={
        "tensix-plan": "lowering.tensix.pipeline:TensixPlanPass",
        "convert-sort-to-ttkernel": "lowering.tensix.pipeline:ConvertSortToTTKernelPass",
        "lower-to-tensix": "lowering.tensix.pipeline:LowerToTensixPass",
    },
    pipeline="lower-to-tensix",
    machine="interp.tensix.machine:TensixMachine",
    emitter="emit.tensix:emit",
)
