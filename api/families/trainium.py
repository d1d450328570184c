from . import Family

TRAINIUM = Family(
    targets=("trn2", "trn3"),
    dialects={"nisa": "dialects.nisa:NISA"},
    passes={
        "trainium-plan": "lowering.trainium.pipeline:TrainiumPlanPass",
        "convert-rows-to-nisa": "lowering.trainium.pipeline:ConvertRowsToNISAPass",
        "convert-sort-to-nisa": "lowering.trainium.pipeline:ConvertSortToNISAPass",
        "lower-to-gpsimd": "lowering.trainium.pipeline:LowerToGpsimdPass",
    },
    pipeline="lower-to-gpsimd",
    machine="interp.trainium.machine:TrainiumMachine",
    emitter="emit.trainium:emit",
)
