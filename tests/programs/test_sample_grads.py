"""The example of per-sample gradients, against their closed form in NumPy."""

import os

import numpy as np
from sampling import SAMPLE_GRADS, SamplingTest
from support import main, skip_all

FILES = "x.npy", "y.npy", "--init=init.safetensors"


class Results(SamplingTest):
    def test_writes_zarr_with_a_short_last_chunk(self):
        zarr = self.zarr3()
        self.make_problem(2001, 200, 2)
        for env in {}, {"DIM0_DEVICES": "0=2,0=1,0=3", "DIM0_MEMORY_LIMIT": "2M"}:
            with self.subTest(env):
                self.succeed(SAMPLE_GRADS, *FILES, "-o", "g.zarr", env=env)
                stored = zarr.open_array(self.folder / "g.zarr", mode="r")
                self.assertEqual((stored.shape, stored.chunks), ((2001, 402), (1000, 402)))
                self.assertEqual(stored.compressors, ())
                self.assert_right(stored[:])

    def test_takes_the_chunks_rows(self):
        zarr = self.zarr3()
        self.make_problem(23, 5, 3)
        self.succeed(SAMPLE_GRADS, *FILES, "--chunk=7", "-o", "g.zarr")
        stored = zarr.open_array(self.folder / "g.zarr", mode="r")
        self.assertEqual(stored.chunks, (7, 18))
        self.assert_right(stored[:])

    def test_follows_the_files_sizes_and_the_outputs_name(self):
        self.make_problem(2, 5, 3)
        self.succeed(SAMPLE_GRADS, *FILES, "-o", "g.npy", env={"DIM0_DEVICES": "0,0,0"})
        self.assert_right(self.load("g.npy"))
        np.savez(self.folder / "both.npz", x=self.x, y=self.y)
        self.succeed(SAMPLE_GRADS, "both.npz:x", "both.npz:y", FILES[2], "-o", "g.npz:g")
        with self.load("g.npz") as archive:
            self.assert_right(archive["g"])

    def test_makes_the_same_random_rows_each_time(self):
        self.succeed(SAMPLE_GRADS, "--rows=30", "-o", "few.npy")
        self.succeed(SAMPLE_GRADS, "--rows=50", "-o", "more.npy", env={"DIM0_DEVICES": "0,0"})
        few, more = self.load("few.npy"), self.load("more.npy")
        self.assertEqual(more.shape, (50, 402))
        np.testing.assert_allclose(more[:30], few, rtol=0, atol=1e-5)
        # Each output's gradient is its error times the inputs, and its bias's is the error.
        x = more[:, :400].reshape(50, 2, 200) / more[:, 400:, None]
        np.testing.assert_allclose(x[:, 0], x[:, 1], rtol=1e-5)
        self.assertTrue(0 <= x.min() < 0.01 and 0.99 < x.max() < 1.0001)

    def test_has_help(self):
        self.assertIn("Usage: sample_grads [--rows N", self.succeed(SAMPLE_GRADS, "--help"))


class Refusals(SamplingTest):
    def refuse_and_keep_output(self, *words, naming):
        (self.folder / "g.zarr").write_text("old")
        before = sorted(os.listdir(self.folder))
        self.refuse(SAMPLE_GRADS, *words, "-o", "g.zarr", naming=["sample_grads: ", *naming])
        self.assertEqual((self.folder / "g.zarr").read_text(), "old")
        self.assertEqual(sorted(os.listdir(self.folder)), before)

    def test_wrong_usage(self):
        self.refuse(SAMPLE_GRADS, status=2, naming=["-o FILE", "sample_grads --help"])
        for words, cause in (
            (["--rows=0"], "--rows takes"),
            (["--rows=1e6"], "--rows takes"),
            (["--rows=99999999999999999999"], "--rows takes"),
            (["--chunk=-1"], "--chunk takes"),
            (["--bogus"], "bogus"),
            (["x.npy"], "two files"),
            (["--rows=5", "x.npy", "y.npy"], "not both"),
        ):
            with self.subTest(words):
                self.refuse(SAMPLE_GRADS, *words, "-o", "g.npy", status=2, naming=[cause])

    def test_inputs_that_do_not_fit(self):
        self.make_problem(6, 5, 3)
        for y, causes in (
            (self.y[:4], ["x.npy has 6 rows", "y.npy has 4"]),
            (self.y.astype(float), ["y.npy", "float64", "float32"]),
            (self.y[:, 0], ["y.npy", "(rows, columns)"]),
            (self.y[:, :0], ["y.npy", "empty"]),
        ):
            with self.subTest(causes):
                self.save(y=y)
                self.refuse_and_keep_output(*FILES, naming=causes)
        self.refuse_and_keep_output("x.npy", "absent.npy", naming=["absent.npy"])

    def test_weights_of_another_model(self):
        self.make_problem(6, 5, 3)
        self.refuse_and_keep_output(FILES[2], naming=["init.safetensors", "weight"])

    def test_a_loss_that_is_not_finite(self):
        self.make_problem(6, 5, 3)
        self.x[4, 1] = np.nan
        self.save(x=self.x)
        self.refuse_and_keep_output(*FILES, naming=["loss"])

    def test_an_output_that_cannot_be_written(self):
        self.refuse(SAMPLE_GRADS, "-o", "absent/g.npy", naming=["absent/g.npy"])


if __name__ == "__main__":
    if not SAMPLE_GRADS.exists():
        skip_all("configure left out libdim0-nn")
    main()
