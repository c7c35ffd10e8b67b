"""The model of examples/ragged, from the example's own code, against PyTorch on padded batches."""

import ctypes as C
import os
import subprocess

import library as d0
import numpy as np
import torch
from comparing import Comparison, in_float64
from safetensors.torch import load_file, save_file
from torch import nn

EXAMPLE = C.CDLL(str(d0.BUILD / "tests/nn/.libs/ragged_model.so"))
RAGGED = -(2**31)
ItemSet = d0.struct(
    count=C.c_int64,
    offsets=C.POINTER(C.c_int64),
    entries=C.POINTER(C.c_float),
    entry_bytes=C.c_size_t,
    labels=C.POINTER(C.c_float),
)
# The second and third fit the arrays that the first has left.
BATCHES = [[5, 0, 49, 1, 17, 0, 8, 33, 2], [40, 30, 0, 49], [31, 44], [3, 6], [0, 4], [7], [0, 0]]


class Padded(nn.Module):
    def __init__(self):
        super().__init__()
        self.entry = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 64))
        self.attention = nn.MultiheadAttention(64, 4, batch_first=True)
        self.head = nn.Linear(64, 1)
        for bias in self.attention.in_proj_bias, self.attention.out_proj.bias:
            nn.init.uniform_(bias, -0.1, 0.1)

    def forward(self, items):
        lengths = torch.tensor([[len(item)] for item in items])
        x = nn.utils.rnn.pad_sequence([*items, torch.zeros(1, 32)], batch_first=True)[:-1]
        real = torch.arange(x.shape[1]) < lengths
        h = self.entry(x.to(self.head.weight.dtype))
        # An empty item attends to its padding, which the pooling drops.
        h, _ = self.attention(h, h, h, key_padding_mask=~real & (lengths > 0), need_weights=False)
        return self.head((h * real[..., None]).sum(1) / lengths.clamp(min=1))

    def loss(self, items, labels):
        logits = self(items)
        return nn.functional.binary_cross_entropy_with_logits(logits, labels.to(logits.dtype))

    def gradients(self, items, labels):
        return torch.autograd.grad(self.loss(items, labels), list(self.parameters()))


class Example(d0.Model):
    def __init__(self, runtime, module):
        self.runtime, self.handle, self.optimizer = runtime, C.c_void_p(), C.c_void_p()
        if EXAMPLE.ragged_model_create(C.byref(self.handle), runtime.handle, C.c_uint64(0)):
            raise d0.Refusal(d0.LIBRARY.d0_error_message().decode())
        self.tensors = {}
        for number in range(d0.LIBRARY.d0_model_tensor_count(self.handle)):
            info = d0.sized(d0.TensorInfo)
            d0.call("d0_model_describe", C.byref(info), self.handle, number)
            self.tensors[info.name.decode()] = info
        for name in self.tensors:
            self.write(name, module.state_dict()[name])

    def batch(self, items, labels):
        lengths, values = np.array([len(item) for item in items]), torch.cat(items).numpy()
        shape = d0.shape_of((len(items), RAGGED, 32))
        words = self.runtime.handle, d0.F32, shape, lengths, values, values.nbytes
        feeds = [
            d0.Feed(b"entries", d0.make("d0_ragged_from_lengths", *words)),
            d0.Feed(b"labels", self.runtime.array(labels)),
        ]
        return d0.Batch((d0.Feed * 2)(*feeds), 2)


def random_batch(lengths):
    return [torch.randn(n, 32) for n in lengths], torch.randint(2, (len(lengths), 1)).float()


def drawn_items(count, longest, state):
    drawn, extents = ItemSet(), map(C.c_int64, (count, 0, longest))
    if EXAMPLE.items_draw(C.byref(drawn), *extents, C.byref(state)):
        raise MemoryError
    entries = torch.tensor(drawn.entries[: drawn.entry_bytes // 4]).reshape(-1, 32)
    items = entries.tensor_split(drawn.offsets[1:count])
    labels = torch.tensor(drawn.labels[:count])[:, None]
    EXAMPLE.items_free(C.byref(drawn))
    return items, labels


class RaggedExample(Comparison):
    def check_passes(self, runtime, module, batches):
        exact = in_float64(module)
        with Example(runtime, module) as model:
            self.assertEqual(list(model.tensors), list(module.state_dict()))
            for items, labels in batches:
                d0.call("d0_model_forward", model.handle, model.batch(items, labels), d0.TRAINING)
                logits = d0.take(d0.make("d0_model_output", model.handle))
                self.assert_near(logits, exact(items), 1e-5, "the logits")
                self.assertAlmostEqual(model.loss(), exact.loss(items, labels).item(), delta=1e-6)
                d0.call("d0_model_backward", model.handle, None)
                for name, gradient in zip(model.tensors, exact.gradients(items, labels)):
                    self.assert_near(model.read(name, "_gradient"), gradient, 1e-5, name)

    def test_losses_and_gradients(self):
        self.on_each_runtime(self.check_passes, Padded(), list(map(random_batch, BATCHES)))

    def check_samples(self, runtime, module, items, labels):
        exact, rows = in_float64(module), []
        for item, label in zip(items, labels):
            rows.append(torch.cat([g.flatten() for g in exact.gradients([item], label[None])]))
        expected = torch.stack(rows)
        with Example(runtime, module) as model:
            batch, found = model.batch(items, labels), runtime.array(torch.ones(expected.shape))
            d0.call("d0_model_sample_gradients", found, model.handle, batch, d0.EVALUATION)
            norms = d0.take(d0.make("d0_model_sample_norms", model.handle, batch, d0.EVALUATION))
            for number, row in enumerate(d0.take(found)):
                self.assert_near(row, expected[number], 1e-5, f"item {number}")
        self.assert_near(norms, expected.norm(dim=1), 1e-5, "the norms")

    def test_sample_gradients(self):
        for lengths in BATCHES[0], [0, 4], [7]:
            self.on_each_runtime(self.check_samples, Padded(), *random_batch(lengths))

    def test_the_program_trains_as_pytorch_does_and_saves_what_it_loads(self):
        """Each batch has all the items, so their order is of no account."""
        module, state = Padded(), C.c_uint64(5)
        training, validation = drawn_items(12, 6, state), drawn_items(3, 6, state)
        self.assertIn(0, map(len, training[0]))
        save_file(module.state_dict(), self.folder / "start")
        words = ["--items=12", "--longest=6", "--seed=5", "--steps=4", "--init=start"]
        lines = subprocess.check_output(
            [d0.BUILD / "examples/ragged", *words, "--checkpoint=end"],
            cwd=self.folder,
            env={**os.environ, "DIM0_DEVICES": "0,0,0"},
            text=True,
        ).splitlines()
        self.assertEqual(len(lines), 4)

        exact = in_float64(module)
        adam = torch.optim.Adam(exact.parameters())
        for line in lines:
            printed = {k: float(v) for k, v in (part.split(": ") for part in line.split(", "))}
            adam.zero_grad()
            loss = exact.loss(*training)
            loss.backward()
            adam.step()
            self.assertAlmostEqual(printed["train_loss"], loss.item(), delta=6e-4)
            self.assertAlmostEqual(
                printed["valid_loss"], exact.loss(*validation).item(), delta=6e-4
            )
        saved = load_file(self.folder / "end").items()
        module.load_state_dict({k: v for k, v in saved if not k.startswith("optimizer.")})
        self.assert_near(module(training[0]).detach(), exact(training[0]), 1e-4, "the logits")
