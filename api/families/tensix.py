from . import Family

TENSIX = Family(
    targets=("wormhole", "blackhole"),
    dialects={
        "ttkernel": "dialects.ttkernel:TTKernel",
        "sfpu": "dialects.sfpu:SFPU",
        "llk": "dialects.llk:LLK",
    },
    passes={
        "tensix-plan": "lowering.tensix.pipeline:TensixPlanPass",
        "convert-rows-to-ttkernel": "lowering.tensix.pipeline:ConvertRowsToTTKernelPass",
        "convert-sort-to-ttkernel": "lowering.tensix.pipeline:ConvertSortToTTKernelPass",
        "lower-to-tensix": "lowering.tensix.pipeline:LowerToTensixPass",
        "convert-network-to-sfpu": (
            "lowering.tensix.sfpu.convert_network_to_sfpu:ConvertNetworkToSfpuPass"
        ),
        "convert-ttkernel-to-llk": "lowering.llk.convert_ttkernel_to_llk:ConvertTTKernelToLLKPass",
    },
    pipeline="lower-to-tensix",
    machine="interp.tensix.machine:TensixMachine",
    emitter="emit.tensix:emit",
)
