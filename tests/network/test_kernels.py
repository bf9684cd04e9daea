import pytest
import torch
from torch.nn import functional

from rerankner.network.modules import kernels


def output_and_gradients(function, *inputs):
    inputs = [each.clone().requires_grad_() for each in inputs]
    output = function(*inputs).float()
    return [output, *torch.autograd.grad(output.square().mean(), inputs)]


@pytest.mark.parametrize(("is_half", "tolerance"), [(False, 1e-5), (True, 2e-2)])
def test_a_linear_layer_is_torchs_own_though_its_rows_are_padded(monkeypatch, is_half, tolerance):
    monkeypatch.setattr(kernels, "_onednn_is_faster", torch.backends.mkldnn.is_available)
    torch.manual_seed(0)
    inputs = torch.randn(3, 91, 256), torch.randn(256, 256), torch.randn(256)
    with torch.autocast("cpu", enabled=is_half):
        ours = output_and_gradients(kernels.linear, *inputs)
    for found, expected in zip(ours, output_and_gradients(functional.linear, *inputs), strict=True):
        assert (found - expected).norm() < tolerance * expected.norm()


def test_lengths_are_rounded_to_few_shapes_and_by_little():
    rounded = {length: kernels.round_length(length) for length in range(1, 8193)}
    assert all(length <= up <= max(length + 15, 1.07 * length) for length, up in rounded.items())
    assert len(set(rounded.values())) < 100


def test_dropout_keeps_the_mean_and_follows_the_seed():
    def dropped(seed):
        torch.manual_seed(seed)
        return kernels.dropout(torch.ones(300, 400), 0.25, training=True)

    assert dropped(0).unique().tolist() == pytest.approx([0, 4 / 3])
    assert dropped(0).mean() == pytest.approx(1, abs=0.01)
    assert torch.equal(dropped(0), dropped(0))
    assert ((dropped(0) == 0) & (dropped(1) == 0)).float().mean() == pytest.approx(0.25**2, abs=0.01)
    assert kernels.dropout(torch.ones(5), 0.25, training=False).tolist() == [1] * 5


def test_attention_in_bfloat16_is_near_the_fused_kernels():
    torch.manual_seed(0)
    inputs, visible = torch.randn(3, 2, 4, 7, 8), torch.arange(7) < torch.tensor([7, 3])[:, None, None, None]
    expected = functional.scaled_dot_product_attention(*inputs, visible)
    torch.testing.assert_close(kernels.attention(*inputs.bfloat16(), visible).float(), expected, atol=0.05, rtol=0)
