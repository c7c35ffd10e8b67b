"""A million and one per-sample gradients go to Zarr in little memory. Needs 2.5 GB of disk."""

from sampling import SAMPLE_GRADS, SamplingTest
from support import OPTIMISED, main

ROWS = 1_000_001
INPUT_BYTES = ROWS * (200 + 2) * 4
MOST_FURTHER_BYTES = 500e6
ROWS_A_READ = 20_000


class MillionSamples(SamplingTest):
    environment = OPTIMISED

    def write(self, *words):
        """Returns the store, and the peak of resident bytes."""
        zarr = self.zarr3()
        _, _, peak = self.measure(SAMPLE_GRADS, *words, "--chunk=1000", "-o", "g.zarr")
        print(f"\n{words}: peak memory {peak / 1e6:.0f} MB; inputs {INPUT_BYTES / 1e6:.0f} MB")
        stored = zarr.open_array(self.folder / "g.zarr", mode="r")
        self.assertEqual((stored.shape, stored.chunks), ((ROWS, 402), (1000, 402)))
        return stored, peak

    def test_from_files_which_are_streamed_too(self):
        self.make_problem(ROWS, 200, 2)
        stored, peak = self.write("x.npy", "y.npy", "--init=init.safetensors")
        self.assertLess(peak, MOST_FURTHER_BYTES)
        for first in range(0, ROWS, ROWS_A_READ):
            rows = slice(first, first + ROWS_A_READ)
            self.assert_right(stored[rows], rows)

    def test_from_random_rows(self):
        stored, peak = self.write(f"--rows={ROWS}")
        self.assertLess(peak - INPUT_BYTES, MOST_FURTHER_BYTES)
        self.assertTrue(stored[-1].all())

    def test_rows_of_eleven_million(self):
        self.make_problem(5, 3300, 3400)
        words = "x.npy", "y.npy", "--init=init.safetensors", "-o", "g.npy"
        self.succeed(SAMPLE_GRADS, *words, env={"DIM0_DEVICES": "0,0"})
        gradients = self.load("g.npy")
        for row in range(5):
            self.assert_right(gradients[row : row + 1], slice(row, row + 1))


if __name__ == "__main__":
    main()
