"""Hugging Face's own routers and warpers, and a detector's head, on every family."""

import json

import numpy as np
import pytest
import torch
import transformers

from imported import FAMILIES, assert_same, check_kernel
from sortir import api
from sortir.tools.cli import main

SIZES = {
    "vocab_size": 64,
    "hidden_size": 32,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "use_cache": False,
    "initializer_range": 0.2,
}
CONFIGS = {
    "Mixtral": {"num_local_experts": 8, "num_experts_per_tok": 2},
    "Qwen3Moe": {"num_experts": 16, "num_experts_per_tok": 4, "norm_topk_prob": True},
    "DeepseekV3": {
        "n_routed_experts": 32,
        "num_experts_per_tok": 4,
        "n_group": 4,
        "topk_group": 2,
        "first_k_dense_replace": 0,
        "q_lora_rank": 8,
        "kv_lora_rank": 8,
    },
}
WARPERS = {
    "temperature": transformers.TemperatureLogitsWarper(0.7),
    "top-k": transformers.TopKLogitsWarper(20),
    "top-p": transformers.TopPLogitsWarper(0.8),
    "min-p": transformers.MinPLogitsWarper(0.1),
}
WARPERS["all"] = transformers.LogitsProcessorList(WARPERS.values())


def tiny(name):
    torch.manual_seed(0)
    extra = {} if name == "Mixtral" else {"moe_intermediate_size": 16}
    config = getattr(transformers, f"{name}Config")(**SIZES, **CONFIGS[name], **extra)
    model = getattr(transformers, f"{name}Model")(config).eval()
    for key, buffer in model.named_buffers():
        if key.endswith("bias"):
            buffer.normal_(0, 0.1)
    return model


def extracted(module, x, folder, capsys, suffix=".pt2"):
    """The report of `sortir extract`, and the text of each program."""
    path = folder / f"model{suffix}"
    if suffix == ".pt2":
        torch.export.save(torch.export.export(module, x), path)
    else:
        torch.onnx.export(module.eval(), x, path, verbose=False)
    capsys.readouterr()
    assert main(["extract", str(path), "-o", str(folder / "out"), "--json", "--target", "a5"]) == 0
    programs = json.loads(capsys.readouterr().out)["programs"]
    return programs, [(folder / "out" / x["file"]).read_text() for x in programs]


@pytest.mark.parametrize("name", CONFIGS)
def test_routers(name, tmp_path, capsys):
    router, hidden = tiny(name).layers[1].mlp.gate, torch.randn(6, 32)
    _, (text,) = extracted(router, (hidden,), tmp_path, capsys)
    logits, weights, experts = (x.detach().numpy() for x in router(hidden))
    for target in FAMILIES:
        ours = api.compile(text, target=target)(logits)
        # DeepSeek asks for its experts in any order.
        orders = [
            np.argsort(x) if name == "DeepseekV3" else [range(x.shape[1])]
            for x in (ours[1], experts)
        ]
        for mine, theirs in zip(ours, (weights, experts), strict=True):
            assert_same(
                *(
                    np.take_along_axis(x, np.array(y), 1)
                    for x, y in zip((mine, theirs), orders, strict=True)
                )
            )


@pytest.mark.parametrize("name", ["Mixtral", "DeepseekV3"])
def test_the_layers_of_a_whole_model_fold(name, tmp_path, capsys):
    programs, _ = extracted(tiny(name), (torch.arange(6)[None],), tmp_path, capsys)
    # Each of DeepSeek's layers has a bias of its own.
    assert [x["count"] for x in programs] == ([2] if name == "Mixtral" else [1, 1])
    assert all(f"modeling_{name[:7].lower()}" in x["places"][0] for x in programs)
    assert all(len(x["inputs"]) == 1 and x["microseconds"]["a5"] > 0 for x in programs)


@pytest.mark.parametrize("name", WARPERS)
def test_warpers(name):
    def warp(scores):
        return WARPERS[name](None, scores)

    scores = 2 * torch.randn(3, 200, generator=torch.Generator().manual_seed(0))
    text = api.from_torch(warp, scores)
    for target in FAMILIES:
        check_kernel(text, target, [scores.numpy()], [warp(scores).numpy()])


class Detector(torch.nn.Module):
    """Keeps the best anchors, and then the best pairs of an anchor and a class among those."""

    def __init__(self):
        super().__init__()
        self.head = torch.nn.Conv2d(3, 4 + 5, 3, padding=1)

    def forward(self, image):
        return self.choose(self.head(image))

    def choose(self, maps):
        boxes, scores = maps.flatten(2).permute(0, 2, 1).split([4, 5], -1)
        scores = scores.sigmoid()
        anchors = scores.amax(-1).topk(10).indices.unsqueeze(-1)
        boxes = boxes.gather(1, anchors.repeat(1, 1, 4))
        scores, pairs = scores.gather(1, anchors.repeat(1, 1, 5)).flatten(1).topk(10)
        boxes = boxes[torch.arange(2)[:, None], pairs // 5]
        return torch.cat([boxes, scores[..., None], (pairs % 5)[..., None].float()], -1)


@pytest.mark.parametrize("suffix", [".pt2", ".onnx"])
def test_a_detector(suffix, tmp_path, capsys):
    torch.manual_seed(0)
    detector, image = Detector(), torch.randn(2, 3, 8, 8)
    (program,), (text,) = extracted(detector, (image,), tmp_path, capsys, suffix)
    assert len(program["selections"]) == 2 and "test_models.py" in program["places"][0]
    with torch.no_grad():
        for target in FAMILIES:
            check_kernel(text, target, [detector.head(image).numpy()], [detector(image).numpy()])
