"""What examples/train refuses before it opens a device."""

import gzip

import numpy as np
from training import IDX_NAMES, TRAIN, TrainTest, cifar_bytes, idx_bytes, train_main


class Usage(TrainTest):
    def test_help(self):
        self.assertRegex(self.succeed(TRAIN, "--help"), r"^Usage: train --model convnet\|resnet18")
        with open("/dev/full", "wb") as full:
            self.refuse(TRAIN, "--help", stdout=full, naming=["standard output", "No space"])

    def test_wrong_usage(self):
        self.refuse(TRAIN, "--data=data", status=2, naming=["--model is missing"])
        self.refuse(TRAIN, "--model=convnet", status=2, naming=["--data is missing"])
        for line, cause in [
            ("--model vgg", "convnet or resnet18"),
            ("--epochs -1", "--epochs takes"),
            ("--steps 1e3", "--steps takes"),
            ("--batch 0", "--batch takes"),
            ("--batch 9223372036854775808", "--batch takes"),
            ("--lr -1", "--lr takes"),
            ("--lr nan", "--lr takes"),
            ("--lr 1e39", "--lr takes"),
            ("--lr=", "--lr takes"),
            ("--seed 18446744073709551616", "--seed takes"),
            ("--seed", "--seed"),
            ("--resume", "needs --checkpoint"),
            ("--fast", "--fast"),
            ("folder", "options only"),
        ]:
            with self.subTest(line):
                self.refuse(*self.WORDS, *line.split(), status=2, naming=[cause])


class BadFiles(TrainTest):
    def test_no_data(self):
        self.refuse(*self.WORDS, naming=["data: No such file"])
        (self.folder / "data").touch()
        self.refuse(*self.WORDS, naming=["not a folder"])
        self.refuse(*self.WORDS, "--data=.", naming=["data_batch_1.bin", IDX_NAMES[0]])

    def test_idx(self):
        images = idx_bytes(np.ones((5, 28, 28)))
        for file, content, cause in [
            (0, images[:-1], ""),
            (0, gzip.compress(images)[:-12], ""),
            (0, idx_bytes(np.ones((5, 33, 28))), "up to 32 x 32"),
            (0, idx_bytes(np.ones((5, 784))), "up to 32 x 32"),
            (1, idx_bytes(np.ones(4)), "5 images"),
            (1, idx_bytes(np.ones((5, 1))), "1 axis"),
            (1, idx_bytes(np.array([0, 9, 3, 10, 1])), "image 3 has the label 10"),
            (1, b"\0\0\x0c\x01\0\0\0\x05" + bytes(20), "int32"),
            (2, cifar_bytes(np.ones((2, 3072)), [0, 1]), "cifar10, not idx"),
            (3, idx_bytes(np.array([255, 0])), "image 0 has the label 255"),
            (3, None, "No such file"),
        ]:
            with self.subTest(file=file, cause=cause):
                self.write_idx()
                path = self.folder / "data" / IDX_NAMES[file]
                path.unlink()
                if content:
                    path.write_bytes(content)
                self.refuse(*self.WORDS, naming=[IDX_NAMES[file], cause])

    def test_cifar(self):
        images = self.rng.integers(256, size=(40, 3072))
        good = cifar_bytes(images, [1] * 40)
        names = ["data_batch_1.bin", "data_batch_2.bin", "data_batch_3.bin", "test_batch.bin"]
        for name, content, cause in [
            (names[0], good[:-1], "truncated"),
            (names[1], None, "No such file"),
            (names[2], cifar_bytes(images, [1] * 39 + [10]), "record 39 has the label 10"),
            (names[3], None, "No such file"),
        ]:
            with self.subTest(name):
                for each in names:
                    (self.folder / each).write_bytes(good)
                (self.folder / name).unlink()
                if content:
                    (self.folder / name).write_bytes(content)
                self.refuse(*self.WORDS, "--data=.", naming=[name, cause])

    def test_a_file_that_is_no_checkpoint_is_not_replaced(self):
        self.write_idx()
        (self.folder / "notes").write_text("no checkpoint")
        for name in "notes", f"data/{IDX_NAMES[0]}":
            with self.subTest(name):
                before = self.content(name)
                self.refuse(*self.WORDS, "--steps=0", "--checkpoint", name, naming=[name])
                self.assertEqual(self.content(name), before)

    def test_a_checkpoint_that_cannot_be_written(self):
        self.write_idx()
        for path in "absent/state", "data":
            with self.subTest(path):
                _, err = self.finish(self.start(*self.WORDS, "--checkpoint", path), status=1)
                self.assertRegex(err, rf"^train: .*{path}.*\n$")


if __name__ == "__main__":
    train_main()
