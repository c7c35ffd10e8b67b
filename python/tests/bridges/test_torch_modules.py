"""from_module, against the modules themselves."""

import copy
import pickle

import numpy as np
import pytest
import torch
import torchvision
from support import FIXTURES, assert_close
from torch import nn
from torch.nn import functional as F

import dim0


def module_of(forward, **parts):
    made = type("Net", (nn.Module,), {"forward": forward})()
    for name, part in parts.items():
        setattr(made, name, part)
    return made


def images(self, x):
    x = F.max_pool2d(F.relu(self.norm(self.conv(x))), 2)
    x = torch.cat([x, self.same(x).tanh() + x], dim=1)
    return self.head(torch.cat([x.view(x.size(0), -1), x.mean((2, 3))], -1))


def tokens(self, words, padding):
    x = self.norm(self.table(words))
    x, _ = self.attention(x, x, x, key_padding_mask=padding)
    return self.decoder(F.gelu(x).mean(1))


def twice_and_in_place(self, x):
    x = self.layer(self.layer(x))
    F.relu(x, inplace=True)
    return F.dropout(x.softmax(-1) + x, 0.0, self.training).reshape(x.shape[0], 4)


def added_in_place(self, x, extra=None, *, is_squashed=True):
    kept = h = self.layer(x)
    h += x if extra is None else extra
    return (h + kept).tanh() if is_squashed else h


def cases():
    torch.manual_seed(0)
    table, decoder = nn.Embedding(9, 8), nn.Linear(8, 9, bias=False)
    decoder.weight = table.weight
    return {
        "one layer": (nn.Linear(4, 3), [torch.randn(5, 4)]),
        "images": (
            module_of(
                images,
                conv=nn.Conv2d(2, 3, (3, 2), stride=(1, 2), padding=(1, 0), bias=False),
                norm=nn.BatchNorm2d(3, momentum=0.3, eps=1e-3),
                same=nn.Conv2d(3, 3, 3, padding="same"),
                head=nn.Sequential(nn.Identity(), nn.Sigmoid(), nn.Linear(42, 3)),
                unused=nn.PReLU(),
            ),
            [torch.randn(5, 2, 6, 8)],
        ),
        "tokens": (
            module_of(
                tokens,
                table=table,
                norm=nn.LayerNorm(8),
                attention=nn.MultiheadAttention(8, 2, batch_first=True),
                decoder=decoder,
            ),
            [torch.randint(9, (5, 4)), torch.arange(4) > torch.tensor([[0], [3], [1], [2], [3]])],
        ),
        "added in place": (
            module_of(added_in_place, layer=nn.Linear(4, 4)),
            [torch.randn(5, 4), torch.randn(5, 4)],
        ),
        "twice": (module_of(twice_and_in_place, layer=nn.Linear(4, 4)), [torch.randn(5, 4)]),
    }


@pytest.mark.parametrize("name", cases())
def test_a_model_has_the_modules_output_gradients_and_statistics(name):
    module, inputs = cases()[name]
    labels = torch.tensor([0, 2, 1, 1, 0])
    model = pickle.loads(pickle.dumps(dim0.torch.from_module(module, loss=nn.CrossEntropyLoss())))
    model.forward((*inputs, labels))
    model.backward()
    loss = F.cross_entropy(module(*inputs), labels)
    loss.backward()
    assert model.loss() == pytest.approx(loss.item(), rel=1e-5)
    gradients = model.gradients()
    expected = {key: one.grad for key, one in module.named_parameters() if one.grad is not None}
    assert gradients.keys() == expected.keys()
    assert_close(
        *(np.concatenate([np.ravel(one[key]) for key in expected]) for one in (gradients, expected))
    )
    assert_close(model(*inputs), module.eval()(*inputs).detach())


def test_resnet18_goes_there_and_back():
    torch.manual_seed(0)
    module, x = torchvision.models.resnet18(num_classes=10), torch.randn(4, 3, 32, 32)
    with dim0.Runtime("0"):
        model = dim0.torch.from_module(module, x)
        model.forward(x)
        assert_close(model.output(), module(x).detach(), 2e-3)
        other = torchvision.models.resnet18(num_classes=10)
        dim0.torch.to_module(model, other)
    for name, tensor in module.state_dict().items():
        assert_close(other.state_dict()[name], tensor, 1e-3 if "running" in name else 0)


def test_conversion_leaves_the_module_as_it_was():
    module, inputs = cases()["images"]
    module.norm.eval()
    before = copy.copy(vars(module))
    model = dim0.torch.from_module(module, inputs)
    assert vars(module) == before and module.training and not module.norm.training
    module.conv.weight.data.zero_()
    assert model.state_dict()["conv.weight"].any()


@pytest.mark.parametrize("loss", [None, "mse"])
def test_an_optional_argument_that_the_example_lacks_keeps_its_default(loss):
    module, (x, y) = cases()["added in place"]
    model = dim0.torch.from_module(module, (x, y) if loss else x, loss=loss)
    assert model.input_names == (["x", "target"] if loss else ["x"])
    assert_close(model(x), module(x).detach())


@pytest.mark.parametrize("has_example", [False, True])
def test_weights_are_copied_again_though_some_are_unused(has_example):
    module, inputs = cases()["images"]
    model = dim0.torch.from_module(module, inputs if has_example else None)
    module.conv.reset_parameters()
    model.load_state_dict(module.state_dict())
    assert_close(model(*inputs), module.eval()(*inputs).detach())
    with pytest.raises(dim0.ArgumentError, match="no tensor 'other'"):
        model.load_state_dict({**module.state_dict(), "other": torch.ones(1)})


def changed(change):
    module = nn.Sequential(nn.Linear(4, 4))
    change(module[0])
    return module


class Reversal(torch.autograd.Function):
    forward = staticmethod(lambda _, x: x)
    backward = staticmethod(lambda _, gradient: -gradient)


def stale_view_of_a_view(self, x):
    flat = F.dropout(x, 0.0, self.training).flatten(1)
    x += x
    return flat


def stale_view(self, x):
    flat = x.flatten(1)
    F.relu(x, inplace=True)
    return flat


@pytest.mark.parametrize(
    ("module", "text"),
    [
        (nn.Sequential(nn.Linear(4, 4), nn.SiLU()), "no layer for SiLU '1'"),
        (nn.LSTM(4, 4), "no layer for LSTM"),
        (nn.Sequential(nn.Conv2d(4, 4, 1, groups=2)), "Conv2d '0' with groups=2"),
        (nn.BatchNorm1d(4, momentum=None), "momentum=None"),
        (nn.MaxPool2d(2, ceil_mode=True), "ceil_mode"),
        (nn.AdaptiveAvgPool2d(3), "does not divide"),
        (nn.Softmax(1), "last dimension"),
        (changed(lambda part: part.register_forward_hook(print)), "Linear '0' with a hook"),
        (changed(lambda part: part.register_full_backward_hook(print)), "'0' with a hook"),
        (changed(lambda part: part.bias.register_hook(print)), "'0.bias' with a hook"),
        (changed(lambda part: setattr(part, "forward", abs)), "forward that was replaced"),
        (module_of(lambda self, x: torch.no_grad()(F.relu)(x)), "no_grad"),
        (module_of(lambda self, x, use=Reversal.apply: use(x)), "autograd.Function Reversal"),
        (module_of(stale_view_of_a_view), "changed in place"),
        (module_of(lambda self, x: torch.sin(x)), "no layer for sin"),
        (module_of(lambda self, x: x.permute(0, 2, 1, 3)), "Tensor.permute"),
        (module_of(lambda self, x: x * 2), "mul"),
        (module_of(lambda self, x: x + 1), "add with a number"),
        (module_of(lambda self, x: x[:, 0]), "getitem"),
        (module_of(lambda self, x: x.view(-1, 4)), "flat rows"),
        (module_of(lambda self, x: (x, x)), "not one tensor"),
        (
            module_of(lambda self, x: x @ self.w, w=nn.Parameter(torch.eye(4))),
            "matmul on the tensor 'w'",
        ),
        (module_of(lambda self, x: x if x.sum() > 0 else -x), "cannot trace Net"),
        (module_of(lambda self, x: x.relu() if self.training else x), "self.training"),
        (module_of(lambda self, x: F.dropout(x)), "training=self.training"),
        (module_of(stale_view), "changed in place"),
    ],
)
def test_what_dim0_lacks_is_refused_by_name(module, text):
    with pytest.raises(dim0.UnsupportedError, match=text):
        dim0.torch.from_module(module, torch.ones(2, 4, 4, 4))


@pytest.mark.parametrize(
    ("loss", "text"),
    [(nn.L1Loss(), "L1Loss"), (nn.MSELoss(reduction="sum"), "reduction='sum'"), ("hinge", "hinge")],
)
def test_so_is_a_loss(loss, text):
    with pytest.raises(dim0.UnsupportedError, match=text):
        dim0.torch.from_module(nn.Linear(1, 1), loss=loss)


def test_frozen_parameters_are_not_trained_in_silence():
    module = nn.Linear(2, 2)
    module.bias.requires_grad_(False)
    with pytest.raises(dim0.UnsupportedError, match="bias is frozen"):
        dim0.nn.Optimizer(dim0.torch.from_module(module), dim0.nn.SGD())


def test_nor_is_a_part_in_evaluation():
    module = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2).eval())
    module[0].bias.requires_grad_(False)
    layer = dim0.torch.Layer(dim0.torch.from_module(module, torch.ones(3, 2)))
    assert [one.requires_grad for one in layer.parameters()] == [True, False, True, True]
    with pytest.raises(dim0.UnsupportedError, match="BatchNorm1d '1' is in evaluation"):
        layer(torch.ones(3, 2))
    with pytest.raises(dim0.UnsupportedError, match="BatchNorm1d '1' is in evaluation"):
        dim0.torch.from_module(module).forward(torch.ones(3, 2))
    with pytest.raises(dim0.UnsupportedError, match="BatchNorm1d '1' is in evaluation"):
        dim0.nn.Optimizer(dim0.torch.from_module(module.requires_grad_()), dim0.nn.SGD())


def test_any_tensor_is_a_source():
    for tensor in (torch.ones(2, requires_grad=True), torch.ones(2, dtype=torch.bfloat16)):
        made = dim0.asarray(tensor)
        assert (made.dtype, made.tolist()) == (np.float32, [1, 1])


def test_tensors_pass_without_a_copy():
    tensor = torch.arange(6.0)
    made = dim0.asarray(tensor)
    made += 1
    assert torch.from_dlpack(made).data_ptr() == tensor.data_ptr() and tensor[0] == 1
    assert dim0.asarray(tensor.view(2, 3).T).tolist() == tensor.view(2, 3).T.tolist()


def test_models_that_0_1_pickled_before_their_first_batch():
    stored = pickle.loads((FIXTURES / "0.1" / "traced.pickle").read_bytes())
    assert len(stored) >= 4
    for model, inputs, pytorchs_output in stored.values():
        assert_close(model(*inputs), pytorchs_output)
