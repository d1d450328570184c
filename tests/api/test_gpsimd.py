import ml_dtypes
import numpy as np
import pytest

from sortir.api import SortirError
from sortir.api.gpsimd import create_gpsimd_topk_config, gpsimd_topk
from support import data

BF16 = ml_dtypes.bfloat16


@pytest.mark.parametrize(
    ("shape", "k", "ordered", "programs", "cores", "share"),
    [
        ((1, 1022), 7, True, 2, 1, 1),
        ((3, 3, 200), 32, True, 2, 2, 5),
        ((16, 3142), 50, False, 1, 1, 16),
    ],
)
def test_topk(shape, k, ordered, programs, cores, share):
    x, config = data(shape, "bf16"), create_gpsimd_topk_config(shape, BF16, k, ordered, programs)
    assert (config.n_prgs, config.per_lnc_BxS) == (cores, share)
    values, indices = gpsimd_topk(x, config, target="trn3")
    assert values.shape == indices.shape == config.out_shape == (*shape[:-1], k)
    assert (values.dtype, indices.dtype) == (BF16, np.uint32)
    assert (np.take_along_axis(x, indices, -1) == values).all()
    wanted, got = -np.sort(-x.astype(float))[..., :k], values.astype(float)
    assert (-np.sort(-got) == wanted).all()
    assert (got == wanted).all() == ordered


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (((64,), BF16, 4), "2-D or 3-D"),
        (((2, 64), np.float32, 4), "takes bfloat16"),
        (((0, 64), BF16, 4), "leading size"),
        (((2, 7), BF16, 4), "8 to 65535, not 7"),
        (((2, 65536), BF16, 4), "8 to 65535, not 65536"),
        (((2, 64), BF16, 65), "k must be 1 to 64"),
        (((2, 64), BF16, 2.5), "k must be 1 to 64"),
        (((2, 64), BF16, 4, True, 3), "num_programs must be 1 to 2"),
    ],
)
def test_bad_configurations(arguments, cause):
    with pytest.raises(SortirError, match=cause):
        create_gpsimd_topk_config(*arguments)


def test_bad_calls():
    config = create_gpsimd_topk_config((2, 64), np.dtype(BF16), 4)
    with pytest.raises(SortirError, match="is 2x65xbf16, and the configuration is for 2x64xbf16"):
        gpsimd_topk(data((2, 65), "bf16"), config)
    with pytest.raises(SortirError, match="runs on trn2 and trn3, not a5"):
        gpsimd_topk(data((2, 64), "bf16"), config, target="a5")
    with pytest.raises(SortirError, match="is NaN"):
        gpsimd_topk(np.full((2, 64), np.nan, BF16), config)
