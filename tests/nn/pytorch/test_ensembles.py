"""Ensembles and their example, against loops over the same modules in PyTorch."""

import copy
import os
import re
import subprocess
from collections import OrderedDict

import library as d0
import torch
from comparing import KERNEL_SHAPES, Comparison, in_float64
from ensembles import ALL_SUBMODELS, Ensemble, Member
from safetensors.torch import load_file, save_file
from torch import nn, optim
from translate import loss_for

# With the usual epsilon, Adam would magnify the rounding of a gradient near 0 into a whole step.
ADAM = {"lr": 0.01, "eps": 1e-4}
NORMAL = 2


def wide():
    return nn.Sequential(
        nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1)
    )


def slim():
    return nn.Sequential(nn.Linear(16, 24), nn.Tanh(), nn.Linear(24, 1))


def regression(module, rows, outputs=1):
    return Member(module, torch.randn(rows, module[0].in_features), torch.randn(rows, outputs))


def classifier(rows):
    layers = nn.Conv2d(2, 3, 2, bias=False), nn.BatchNorm2d(3), nn.Flatten(), nn.Linear(18, 4)
    return Member(nn.Sequential(*layers), torch.randn(rows, 2, 3, 4), torch.randint(4, (rows,)))


def on_trunk(trunk, outputs, rows):
    layers = OrderedDict(trunk=trunk, tanh=nn.Tanh(), head=nn.Linear(trunk.out_features, outputs))
    return regression(nn.Sequential(layers), rows, outputs)


def tensors_of(modules, shared):
    """As in a checkpoint, where the shared ones stand once, and not under a sub-model's name."""
    tensors = {}
    for key, tensor in modules.state_dict(keep_vars=True).items():
        own = key.partition(".")[2]
        tensors[own if own.startswith(shared) else key] = tensor
    return tensors


def weights_in(path):
    return {key: value for key, value in load_file(path).items() if "optimizer." not in key}


class Steps(Comparison):
    def check_pass(self, ensemble, modules, members):
        losses = []
        for number, (module, member) in enumerate(zip(modules.values(), members.values())):
            output = module(in_float64(member.x))
            losses.append(loss_for(member.target)(output, in_float64(member.target)))
            self.assert_near(ensemble.read("_output", output, number), output, 1e-5, number)
            self.assertAlmostEqual(ensemble.loss(number) / losses[-1].item(), 1, delta=1e-5)
        self.assertAlmostEqual(ensemble.loss(ALL_SUBMODELS) / sum(losses).item(), 1, delta=1e-5)
        modules.zero_grad()
        sum(losses).backward()
        for number, module in enumerate(modules.values()):
            for name, parameter in module.named_parameters():
                gradient = ensemble.read("_gradient", parameter, number, name)
                # A bias's gradient is a sum that may all but cancel, hence the absolute part.
                allowed = 1e-5 * parameter.grad.norm() + 5e-7
                self.assertLessEqual((gradient - parameter.grad).norm(), allowed, (number, name))

    def check_checkpoint(self, ensemble, tensors, adam):
        d0.call("d0_ensemble_save", self.folder / "run", ensemble.handle)
        saved = load_file(self.folder / "run")
        self.assertEqual(weights_in(self.folder / "run").keys(), tensors.keys())
        for key, tensor in tensors.items():
            self.assert_near(saved[key], tensor, 1e-5, key)
            for moment in ("exp_avg", "exp_avg_sq") if tensor.requires_grad else ():
                found = saved[f"optimizer.state.{key}.{moment}"]
                self.assert_near(found, adam.state[tensor][moment], 1e-4, (key, moment))

    def check_steps(self, runtime, members, stacked, shared=()):
        modules = in_float64(nn.ModuleDict({name: each.module for name, each in members.items()}))
        adam = optim.Adam(modules.parameters(), **ADAM)
        with Ensemble(runtime, members, shared, **ADAM) as ensemble:
            self.assertEqual([ensemble.is_stacked(i) for i in range(len(members))], stacked)
            for _ in range(4):
                d0.call("d0_ensemble_step", ensemble.handle)
                self.check_pass(ensemble, modules, members)
                adam.step()
            for number, module in enumerate(modules.values()):
                for name, tensor in module.state_dict().items():
                    self.assert_near(ensemble.read("", tensor, number, name), tensor, 1e-5, name)
            self.check_checkpoint(ensemble, tensors_of(modules, shared), adam)

    def test_stacks(self):
        # The first has fewer sub-models than there are devices.
        members = {f"wide{rows}": regression(wide(), rows) for rows in (5, 37)}
        members |= {f"slim{rows}": regression(slim(), rows) for rows in (1, 64, 19, 8, 3)}
        self.on_each_runtime(self.check_steps, members, [True] * 7)

    def test_tasks(self):
        members = {"a": classifier(6), "b": regression(slim(), 9), "c": classifier(11)}
        members["d"] = regression(wide(), 1)
        self.on_each_runtime(self.check_steps, members, [False] * 4)

    def test_fewer_submodels_than_devices(self):
        self.on_each_runtime(self.check_steps, {"only": regression(slim(), 7)}, [False])

    def test_a_shared_part(self):
        trunk = nn.Linear(6, 5)
        members = {f"like{rows}": on_trunk(trunk, 2, rows) for rows in (4, 17, 9, 1)}
        members |= {"odd": on_trunk(trunk, 3, 12), "apart": regression(slim(), 5)}
        self.on_each_runtime(self.check_steps, members, [True] * 4 + [False] * 2, ("trunk",))

    def test_weights_go_to_and_from_a_module_dict(self):
        members = {"a": regression(slim(), 3), "b": classifier(4), "c": regression(slim(), 2)}
        theirs = nn.ModuleDict({"a": slim(), "b": classifier(4).module, "c": slim()})
        ours = nn.ModuleDict({name: copy.deepcopy(each.module) for name, each in members.items()})
        save_file(theirs.state_dict(), self.folder / "theirs")
        with Ensemble(self.runtime(3, KERNEL_SHAPES[0]), members, **ADAM) as ensemble:
            d0.call("d0_ensemble_load_weights", self.folder / "theirs", ensemble.handle)
            d0.call("d0_ensemble_save_weights", self.folder / "ours", ensemble.handle)
            d0.call("d0_ensemble_step", ensemble.handle)
            ours.load_state_dict(load_file(self.folder / "ours"), strict=True)
            torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=0)
            self.check_pass(ensemble, in_float64(theirs), members)


class Example(Comparison):
    SEED, ROUNDS, STEPS = 3, 3, 2

    def draw(self, rows, width, stream):
        runtime = self.runtime(1, KERNEL_SHAPES[0]).handle
        array = d0.make("d0_array_create", runtime, d0.F32, d0.shape_of((rows, width)), d0.SPLIT)
        d0.call("d0_array_random", array, NORMAL, self.SEED, stream)
        return d0.take(array).double()

    def data_of_pair(self, j):
        u, noise, v = (self.draw(64 + 8 * j, n, 4 * j + i) for i, n in enumerate((32, 1, 16)))
        return u, v, u[:, :1] * u[:, 1:2] + torch.sin(2 * v[:, :1]) + 0.1 * noise

    def backfit(self, modules):
        """Returns each round's loss and residual, and the optimiser."""
        data = [self.data_of_pair(j) for j in range(len(modules) // 2)]
        inputs = [x for u, v, _ in data for x in (u, v)]
        adam, figures = optim.Adam(modules.parameters()), []

        @torch.no_grad()
        def retarget():
            fitted = [module(x) for module, x in zip(modules, inputs)]
            left = [y - fitted[2 * j] - fitted[2 * j + 1] for j, (_, _, y) in enumerate(data)]
            targets = [own + left[i // 2] / 2 for i, own in enumerate(fitted)]
            return targets, sum(each.square().mean() for each in left).item()

        targets, _ = retarget()
        for _ in range(self.ROUNDS):
            for _ in range(self.STEPS):
                adam.zero_grad()
                jobs = zip(modules, inputs, targets)
                loss = sum(nn.functional.mse_loss(module(x), y) for module, x, y in jobs)
                loss.backward()
                adam.step()
            targets, residual = retarget()
            figures.append((loss.item(), residual))
        return torch.tensor(figures), adam

    def check_example(self, pairs, devices, kernel_shape):
        modules = nn.ModuleList(kind() for _ in range(pairs) for kind in (wide, slim))
        save_file(modules.state_dict(), self.folder / "start")
        start, exact = in_float64(modules), in_float64(modules)
        figures, adam = self.backfit(exact)

        words = [f"--pairs={pairs}", f"--rounds={self.ROUNDS}", f"--steps={self.STEPS}"]
        words += [f"--seed={self.SEED}", "--init=start", "--checkpoint=run"]
        settings = {"DIM0_DEVICES": ",".join("0" * devices), "DIM0_KERNEL_SHAPE": kernel_shape}
        if kernel_shape == "gpu":  # It builds a CLBlast of its own, for a few small products.
            settings["POCL_EXTRA_BUILD_FLAGS"] = "-cl-opt-disable"
        done = subprocess.run(
            [d0.BUILD / "examples/ensemble", *words],
            cwd=self.folder,
            env=os.environ | settings,
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        lines = re.findall(r"loss: (\S+), residual: (\S+)", done.stdout)
        printed = torch.tensor([list(map(float, line)) for line in lines])
        torch.testing.assert_close(printed, figures, rtol=2e-5, atol=0)

        modules.load_state_dict(weights_in(self.folder / "run"), strict=True)
        saved = load_file(self.folder / "run")
        for (key, final), first in zip(exact.named_parameters(), start.parameters()):
            self.assert_near((saved[key] - first).detach(), final - first, 1e-3, key)
            # The average of all its gradients so far.
            average = saved[f"optimizer.state.{key}.exp_avg"]
            self.assert_near(average, adam.state[final]["exp_avg"], 1e-4, key)

    def test_agrees_with_its_loop_in_pytorch(self):
        for kernel_shape in KERNEL_SHAPES:
            for pairs, devices in (4, 1), (4, 3), (2, 3), (1, 3):
                with self.subTest(pairs=pairs, devices=devices, kernel_shape=kernel_shape):
                    self.check_example(pairs, devices, kernel_shape)
