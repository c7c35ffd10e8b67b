"""The optimisers, on supplied gradients."""

import library as d0
import torch
from comparing import Comparison, in_float64
from torch import nn, optim
from translate import translate

STEPS = 12

# dim0's method and settings, then PyTorch's.
CASES = [
    (d0.SGD, {}, optim.SGD, {}),
    (
        d0.SGD,
        {"momentum": 0.9, "weight_decay": 0.1},
        optim.SGD,
        {"momentum": 0.9, "weight_decay": 0.1},
    ),
    (d0.SGD, {"momentum": 0.8, "flags": 1}, optim.SGD, {"momentum": 0.8, "nesterov": True}),
    (d0.ADAM, {}, optim.Adam, {}),
    (
        d0.ADAM,
        {"beta1": 0.5, "beta2": 0.9, "epsilon": 0.01, "weight_decay": 0.2},
        optim.Adam,
        {"betas": (0.5, 0.9), "eps": 0.01, "weight_decay": 0.2},
    ),
    (d0.ADAMW, {}, optim.AdamW, {}),
]


class Optimizers(Comparison):
    def check_steps(self, runtime, method, settings, their_kind, their_settings):
        module = nn.Sequential(nn.Conv2d(3, 5, 2))
        for parameter in module.parameters():
            parameter.data /= 10  # so that their rounding does not hide the steps'
        exact = in_float64(module)
        theirs = their_kind(exact.parameters(), **their_settings)
        x = torch.zeros(1, 3, 2, 2)
        with translate(runtime, module, x, module(x)) as model:
            model.optimize(method, **settings)
            for step in range(STEPS):
                if step == STEPS // 2:
                    theirs.param_groups[0]["lr"] = 0.004
                    d0.call("d0_optimizer_set_learning_rate", model.optimizer, 0.004)
                for name, parameter in exact.named_parameters():
                    gradient = torch.randn(parameter.shape) * 10 ** (-3 * torch.rand(1))
                    parameter.grad = gradient.double()
                    model.write(name, gradient, "_gradient")
                theirs.step()
                d0.call("d0_optimizer_step", model.optimizer)
                for name, parameter in exact.named_parameters():
                    self.assert_near(model.read(name), parameter, 5e-7, f"{name}, step {step}")

    def test_steps(self):
        for case in CASES:
            with self.subTest(case=case):
                self.on_each_runtime(self.check_steps, *case)
