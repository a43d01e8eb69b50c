"""One contract that every network passes, and the paper's parameter counts."""

import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pmrseg.inference.acceleration import kernels
from pmrseg.inference.acceleration.fusion import fused
from pmrseg.nets import PMRNet, PolyResNet

BUILDERS = {
    "unet++": lambda classes: PMRNet(3, 1, 4, classes),
    "pmrnet 2 branches": lambda classes: PMRNet(2, 2, 4, classes),
    "pmrnet 3 branches": lambda classes: PMRNet(4, 3, 4, classes),
    "pmrnet more branches than layers": lambda classes: PMRNet(3, 4, 3, classes),
    "polyresnet": lambda classes: PolyResNet(width=8, classes=classes),
    "polyresnet odd width": lambda classes: PolyResNet(width=13, layers=3, classes=classes),
}


@pytest.fixture(params=BUILDERS)
def build(request):
    torch.manual_seed(0)
    return BUILDERS[request.param]


@pytest.mark.parametrize(
    ("layers", "branches", "paper"),
    [
        (5, 3, 31.20),
        (5, 4, 33.45),
        (6, 3, 125.20),
        (4, 4, 8.27),
        (4, 3, 7.71),
        (4, 2, 6.22),
        (3, 3, 1.85),
    ],
)
def test_pmrnet_has_the_papers_parameter_count(layers, branches, paper):
    with torch.device("meta"):
        network = PMRNet(layers=layers, branches=branches, width=32)
    assert sum(p.numel() for p in network.parameters()) / 2**20 == pytest.approx(paper, rel=0.003)


def test_one_branch_is_unet_plus_plus():
    with torch.device("meta"):
        assert round(sum(p.numel() for p in PMRNet(branches=1).parameters()) / 1e6, 2) == 9.16


def test_any_size_and_class_count(build):
    networks = {classes: build(classes).eval() for classes in (1, 3)}

    @given(st.integers(1, 70), st.integers(1, 70), st.sampled_from([1, 3]))
    def check(height, width, classes):
        with torch.no_grad():
            logits = networks[classes](torch.randn(1, 3, height, width))
        assert logits.shape == (1, classes, height, width)
        assert logits.isfinite().all()

    check()


def test_images_in_a_batch_do_not_mix(build):
    network, images = build(1).eval(), torch.randn(2, 3, 40, 40)
    torch.testing.assert_close(network(images)[1:], network(images[1:]))


def test_all_that_is_computed_reaches_the_output(build):
    network, used = build(2), set()
    for module in network.modules():
        module.register_forward_hook(lambda m, *_: used.update(m.parameters(recurse=False)))
    network(torch.randn(2, 3, 64, 64)).square().mean().backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in used)
    assert all(p.grad.any() for p in used if p.ndim == 4)


def test_it_can_learn(build):
    network, images = build(1), torch.randn(2, 3, 32, 32)
    optimiser, losses = torch.optim.Adam(network.parameters(), 0.02), []
    for _ in range(15):
        optimiser.zero_grad()
        losses.append((network(images) - images[:, :1]).square().mean())
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.6 * losses[0]


@pytest.mark.parametrize("shape", [(45, 50), (1, 1), (7, 200)])
def test_tuning_keeps_the_answer(build, shape, monkeypatch):
    network = build(2)
    for _ in range(5):
        network(torch.randn(2, 3, 64, 64) * 3 + 1)  # so that each norm has statistics to fold
    images = torch.randn(1, 3, *shape)
    fast = fused(network.eval())
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in fast.modules())
    monkeypatch.setattr(kernels, "_SMALL_INPUT", 0)  # as for a large image
    packed = images.contiguous(memory_format=torch.channels_last)
    torch.testing.assert_close(fast(packed), network(images), atol=1e-4, rtol=1e-4)
    # As on a GPU or an Apple computer, which lack oneDNN.
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    torch.testing.assert_close(fused(network)(packed), network(images), atol=1e-4, rtol=1e-4)


def test_the_packed_layout_gives_the_same_gradients(build):
    network, images, found = build(1).double(), torch.randn(2, 3, 64, 64).double(), []
    for layout in (torch.contiguous_format, torch.channels_last):
        own = copy.deepcopy(network).to(memory_format=layout)
        own(images.contiguous(memory_format=layout)).square().mean().backward()
        found.append([each.grad.clone() for each in own.parameters() if each.grad is not None])
        found[-1] += [
            norm.running_var.clone()
            for norm in own.modules()
            if isinstance(norm, torch.nn.BatchNorm2d)
        ]
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("network", [PMRNet, PolyResNet])
def test_impossible_sizes_say_what_would_work(network):
    with pytest.raises(ValueError, match="at least 2 layers"):
        network(layers=1)
