"""d0_mpi_open: threads, communicators, large counts, and the sharing of a machine."""

import os
import shutil

from ranks import RankTest, ranks_main
from support import BUILD, LAYER

LIBRARY = BUILD / "tests/mpi/library"
SUM = str(sum(range(1000)))


class Communication(RankTest):
    def lines(self, count, scenario):
        return self.on_ranks(["0"] * count, LIBRARY, scenario)[0].splitlines()

    def test_too_low_a_thread_level_is_refused(self):
        refusal, *late = sorted(self.lines(2, "funneled"))
        self.assertRegex(refusal, "D0_ERR_UNSUPPORTED.*MPI_THREAD_FUNNELED.*MPI_THREAD_MULTIPLE")
        self.assertEqual(late, ["MPI has been finalised, and cannot start again"] * 2)

    def test_serialized_serves_one_runtime_at_a_time(self):
        *sums, refusal, reopening = sorted(self.lines(2, "serialized"))
        self.assertEqual((sums, reopening), ([SUM, SUM], "D0_OK: "))
        self.assertIn("a second runtime needs MPI_THREAD_MULTIPLE", refusal)

    def test_runtimes_and_the_programs_own_messages_keep_apart(self):
        self.assertEqual(
            sorted(self.lines(3, "communicators")),
            [
                f"0 of 3, 0 of 2, heard 2: {SUM} {SUM}",
                f"1 of 3, 0 of 1, heard 0: {SUM} {SUM}",
                f"2 of 3, 1 of 2, heard 1: {SUM} {SUM}",
                "D0_ERR_ARGUMENT: the communicator is MPI_COMM_NULL",
            ],
        )

    def test_a_rank_that_exits_ends_the_job(self):
        self.assertEqual(self.on_ranks(["0", "0"], LIBRARY, "exit", status=7)[0], "")

    def test_a_parcel_has_more_than_2_to_the_31_bytes(self):
        if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 12 << 30:
            self.skipTest("it needs 12 GB of memory")
        self.assertEqual(self.lines(2, "huge"), [f"{2**31 + 3072} bytes, 0 wrong"] * 2)


class Sharing(RankTest):
    MEMORY = 600 << 20

    def devices(self, ranks, *prefix):
        """For each rank, the index, compute units, weight and memory of each device."""
        lines = sorted(self.on_ranks(ranks, *prefix, LIBRARY, "devices")[0].splitlines())
        return [[tuple(map(float, one.split(":"))) for one in line.split()[1:]] for line in lines]

    def cards(self, *seen, route="STRICT_GPU_UUID", asked="auto"):
        """Each rank sees simulated GPUs of these identities. Gives the places of those it keeps."""
        ranks = [
            {
                "OPENCL_LAYERS": LAYER,
                "POCL_DEVICES": " ".join("basic" for _ in own.split(",")),
                "STRICT_GPU_MEMORY": self.MEMORY,
                "DIM0_DEVICES": asked,
                route: own,
            }
            for own in seen
        ]
        found = self.devices(ranks)
        return [[(one[0], one[2], one[3] / self.MEMORY) for one in own] for own in found]

    def test_cards_that_all_see_are_dealt_out(self):
        self.assertEqual(self.cards("1,2,3", "1,2,3"), [[(0, 1, 1), (2, 1, 1)], [(1, 1, 1)]])
        addresses = "amd=0000:01:00.0,amd=0000:02:00.0"
        found = self.cards(addresses, addresses, route="STRICT_GPU_PCI", asked="gpu")
        self.assertEqual(found, [[(0, 1, 1)], [(1, 1, 1)]])

    def test_a_mask_leaves_each_rank_its_own(self):
        self.assertEqual(self.cards("1", "2,3"), [[(0, 1, 1)], [(0, 1, 1), (1, 1, 1)]])
        self.assertEqual(self.cards("1,2", "2,3", "3"), [[(0, 1, 1)], [(0, 1, 1)], [(0, 1, 1)]])
        self.assertEqual(self.cards("0", "0"), [[(0, 1, 1)], [(0, 1, 1)]])

    def test_ranks_beyond_the_cards_share_one(self):
        self.assertEqual(
            self.cards("1,2", "1,2", "1,2"), [[(0, 0.5, 0.5)], [(1, 1, 1)], [(0, 0.5, 0.5)]]
        )

    def test_a_card_that_is_named_is_kept(self):
        self.assertEqual(self.cards("1,2", "1,2", asked="1"), [[(1, 1, 0.5)], [(1, 1, 0.5)]])

    def test_the_cores_are_divided(self):
        cores = sorted(os.sched_getaffinity(0))[:2]
        if len(cores) < 2 or not shutil.which("taskset"):
            self.skipTest("it needs two cores and taskset")
        both = ["taskset", "-c", ",".join(map(str, cores))]
        rank = {"POCL_MAX_PTHREAD_COUNT": 2, "POCL_CPU_MAX_CU_COUNT": 2, "POCL_MEMORY_LIMIT": 3}
        for count in 2, 3:
            expected = [(0, 1, round(1 / count, 6), (3 << 30) // count)]
            self.assertEqual(self.devices([rank] * count, *both), [expected] * count)


if __name__ == "__main__":
    ranks_main(LIBRARY)
