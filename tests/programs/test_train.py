"""examples/train on a few images."""

import os
import pty
import signal
import time

import numpy as np
from annealing import allow_ctrl_c
from support import safetensors_bytes
from test_progress import read_all, rendered
from training import TrainTest, cifar_bytes, figures, read_tensors, train_main

ENDLESS = f"--epochs={10**15}"


def as_seen(grey):
    padded = np.pad(grey, ((0, 0), (2, 2), (2, 2)))
    return padded[:, None].repeat(3, axis=1)


def convnet_logits(tensors, images):
    x = images / 127.5 - 1
    for layer, stride in enumerate([2, 1, 2, 1, 2, 1], 1):
        padded = np.pad(x, ((0, 0), (0, 0), (1, 1), (1, 1)))
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))
        weight, bias = tensors[f"conv{layer}.weight"], tensors[f"conv{layer}.bias"]
        x = np.einsum("nchwij,ocij->nohw", windows[:, :, ::stride, ::stride], weight, optimize=True)
        x = np.maximum(x + bias[:, None, None], 0)
    x = x.reshape(len(x), -1)
    for layer in 1, 2, 3:
        logits = x @ tensors[f"fc{layer}.weight"].T + tensors[f"fc{layer}.bias"]
        x = np.maximum(logits, 0)
    return logits


def cross_entropy(logits, labels):
    return np.mean(np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(len(labels)), labels])


class Results(TrainTest):
    def save_tensors(self, name, tensors):
        members = {key: ("F32", value.shape, value.tobytes()) for key, value in tensors.items()}
        (self.folder / name).write_bytes(safetensors_bytes(members))

    def test_both_formats_give_numpys_figures(self):
        grey, labels, test_grey, test_labels = self.write_idx(zipped=True)
        self.assertEqual(self.train("--steps=0", "--checkpoint=start"), [])
        # Larger weights than the initial ones, so that the logits depend on the image.
        tensors = {key: 2.7 * value for key, value in read_tensors(self.folder / "start").items()}
        self.save_tensors("init", tensors)
        logits = convnet_logits(tensors, as_seen(test_grey))
        expected = [
            0,
            cross_entropy(convnet_logits(tensors, as_seen(grey)), labels),
            cross_entropy(logits, test_labels),
            np.mean(logits.argmax(axis=1) == test_labels),
        ]
        words = ["--init=init", "--epochs=1", "--batch=3", "--lr=0"]
        [line] = self.train(*words, "--checkpoint=idx")
        np.testing.assert_allclose(figures(line), expected, atol=6e-4)

        batches = self.folder / "cifar/cifar-10-batches-bin"
        batches.mkdir(parents=True)
        for i in range(5):
            record = cifar_bytes(as_seen(grey[i : i + 1]), labels[i : i + 1])
            (batches / f"data_batch_{i + 1}.bin").write_bytes(record)
        (batches / "test_batch.bin").write_bytes(cifar_bytes(as_seen(test_grey), test_labels))
        self.assertEqual(self.train(*words, "--checkpoint=other", "--data=cifar"), [line])
        self.assert_same_file("other", "idx")

        [line] = self.train(*words, "--no-shuffle", "--steps=1", "--data", batches)
        expected[1] = cross_entropy(convnet_logits(tensors, as_seen(grey[:3])), labels[:3])
        np.testing.assert_allclose(figures(line), expected, atol=6e-4)

    def test_reproducible_gives_the_same_bytes_on_any_devices(self):
        self.write_idx(training=66, validation=1)
        words = ["--reproducible", "--batch=65", "--epochs=1"]
        lines = self.train(*words, "--checkpoint=0", env={"DIM0_DEVICES": "0"})
        for devices in "0,0", "0,0,0":
            env = {"DIM0_DEVICES": devices}
            self.assertEqual(self.train(*words, "--checkpoint", devices, env=env), lines)
            self.assert_same_file(devices, "0")

    def test_resnet18_starts_as_torchvisions(self):
        self.write_idx()
        self.train("--model=resnet18", "--steps=0", "--checkpoint=state")
        tensors = read_tensors(self.folder / "state")
        parameters = [value for name, value in tensors.items() if "running" not in name]
        self.assertEqual((len(parameters), sum(map(np.size, parameters))), (62, 11_181_642))
        self.assertEqual(tensors["layer3.0.downsample.0.weight"].shape, (256, 128, 1, 1))
        for name, fan_out in ("conv1.weight", 64 * 49), ("layer4.0.conv1.weight", 512 * 9):
            normal = tensors[name] * np.sqrt(fan_out / 2)
            moments = [np.mean(normal**power) for power in (1, 2, 4)]
            np.testing.assert_allclose(moments, [0, 1, 3], atol=0.05, rtol=0.05)
        self.refuse(*self.WORDS, "--init=state", naming=["state", "conv1."])

    def test_resnet18_refuses_a_batch_of_one_before_it_trains(self):
        self.write_idx(training=5)
        words = [*self.WORDS, "--model=resnet18"]
        for asked in ["--batch=2", "--steps=3"], ["--batch=1"]:
            self.refuse(*words, *asked, naming=["1 image", "batch norm", "--batch"])


class Checkpoints(TrainTest):
    SAVING = ["--batch=2", "--checkpoint=state"]
    RESUMING = [*SAVING, "--resume"]

    def setUp(self):
        super().setUp()
        self.write_idx(training=5, validation=1)

    def start_training(self, *words):
        """Returns the process and its first line."""
        process = self.start(*self.WORDS, *words, ENDLESS, preexec_fn=allow_ctrl_c, bufsize=0)
        self.addCleanup(process.kill)
        return process, process.stdout.readline()

    def test_resuming_gives_the_bits_and_lines_of_an_unbroken_run(self):
        lines = self.train("--batch=2", "--steps=8", "--seed=3", "--checkpoint=whole")
        self.assertEqual([figures(line)[0] for line in lines], [0, 1, 2])
        out, err = self.finish(self.start(*self.WORDS, *self.RESUMING, "--steps=3", "--seed=3"))
        self.assertIn("starting afresh", err)
        self.assertEqual(out.decode().splitlines(), lines[:1])
        [so_far] = self.train(*self.RESUMING, "--steps=4", "--init=absent")
        self.assertEqual(figures(so_far)[0], 1)
        self.assertEqual(self.train(*self.RESUMING, "--steps=8", "--epochs=3"), lines[1:])
        self.assert_same_file("state", "whole")
        for total in "--steps=7", "--epochs=2":
            self.refuse(*self.WORDS, *self.RESUMING, total, naming=[total.replace("=", " ")])
        self.assert_same_file("state", "whole")

    def test_a_signal_saves_and_no_line_is_lost(self):
        lines = []
        for number in signal.SIGINT, signal.SIGTERM:
            process, first = self.start_training(*self.RESUMING)
            process.send_signal(number)
            out, err = self.finish(process, status=-number)
            self.assertRegex(err, r"saved step \d+ in state")
            lines += (first + out).decode().splitlines()
        epochs = f"--epochs={len(lines) + 1}"
        lines += self.train(*self.RESUMING, epochs)
        self.assertEqual(self.train("--batch=2", epochs, "--checkpoint=whole"), lines)
        self.assert_same_file("state", "whole")

    def test_a_kill_during_a_save_leaves_a_whole_file(self):
        words = ["--checkpoint=state", "--resume"]
        lines = self.train(*words, "--epochs=1")
        for delay in 0, 0.005, 0.02:
            process, first = self.start_training(*words)  # a save follows each line
            time.sleep(delay)
            process.kill()
            out, _ = self.finish(process, status=-signal.SIGKILL)
            lines += (first + out).decode().splitlines()
        epochs = f"--epochs={len(set(lines)) + 1}"
        lines += self.train(*words, epochs)
        self.assertEqual(self.train(epochs, "--checkpoint=whole"), list(dict.fromkeys(lines)))
        self.assert_same_file("state", "whole")

    def test_a_loss_that_turns_nan_leaves_the_last_checkpoint(self):
        self.train(*self.SAVING, "--epochs=1")
        before = self.content("state")
        for total in ENDLESS, "--steps=4":  # the second meets it in validation
            self.refuse(*self.WORDS, *self.RESUMING, total, "--lr=1e30", naming=["loss is NaN"])
            self.assertTrue(self.content("state") == before)

    def test_a_damaged_checkpoint_is_refused_and_kept(self):
        (self.folder / "state").write_bytes(b"no checkpoint")
        self.refuse(*self.WORDS, *self.RESUMING, naming=["state"])
        self.assertEqual(self.content("state"), b"no checkpoint")

    def test_an_empty_file_counts_as_no_checkpoint(self):
        (self.folder / "state").touch()
        _, err = self.finish(self.start(*self.WORDS, *self.RESUMING, "--steps=0"))
        self.assertIn("starting afresh", err)
        self.assertIn("fc3.bias", read_tensors(self.folder / "state"))

    def test_an_epoch_whose_line_is_lost_is_not_saved(self):
        with open("/dev/full", "wb") as full:
            self.refuse(*self.WORDS, *self.SAVING, stdout=full, naming=["standard output"])
        self.assertEqual(os.listdir(self.folder), ["data"])


class Bar(TrainTest):
    def test_a_terminal_gets_one_which_is_then_erased(self):
        self.write_idx(training=5000, validation=1)
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        words = [*self.WORDS, "--batch=1", ENDLESS]
        process = self.start(*words, stderr=terminal, preexec_fn=allow_ctrl_c)
        self.addCleanup(process.kill)
        os.close(terminal)
        shown = ""
        while "steps/s" not in shown:
            shown += os.read(screen, 4096).decode()
        process.send_signal(signal.SIGINT)
        self.finish(process, status=-signal.SIGINT)
        shown += read_all(screen)
        self.assertRegex(shown, r"\r\[ +\] +0%.*loss \d")
        self.assertEqual(rendered(shown)[-1], "")


if __name__ == "__main__":
    train_main()
