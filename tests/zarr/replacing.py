"""Nothing is lost when a store is put in place, and nothing is left lying about."""

import itertools
import os
import shutil
import signal

import numpy as np
from metadata import v3_metadata, write_files
from support import Driver, Killed, Refusal, StoreTest, snapshot

OLD = np.arange(1, 4, dtype="int32")
NEW = np.arange(11, 14, dtype="int32")
OPTIONS = {"step": 1, "chunk_rows": 2, "sync": True}


class Replacing(StoreTest):
    def entries(self):
        return sorted(os.listdir(self.folder))

    def test_an_array_or_a_file_is_replaced_whole(self):
        (self.folder / "a.zarr").write_bytes(b"a file")
        for lacks_exchange, version, rows in itertools.product((False, True), (2, 3), (9, 2)):
            self.dim0.ask("faults", 0, False, lacks_exchange)
            values = self.random((rows, 2), "int8")
            self.dim0.save("a.zarr", values, version=version, chunk_rows=1)
            self.assert_stored("a.zarr", values)
            self.assertEqual(len(snapshot(self.folder)), rows + 1)
            self.assertEqual(self.entries(), ["a.zarr"])

    def test_other_directories_are_never_replaced(self):
        array = {"zarr.json": v3_metadata(), "c/0": bytes(16)}
        for cause, files in [
            ("a directory", {}),
            ("a directory", {"thesis.tex": b"x"}),
            ("a directory", {"zarr.json": b"{"}),
            ("a directory", {"zarr.json": {"my": "settings"}}),
            ("a group", {"zarr.json": {"zarr_format": 3, "node_type": "group"}}),
            ("a group", {".zgroup": {"zarr_format": 2}}),
            ("'notes.txt'", {**array, "notes.txt": b"x"}),
            ("'2024'", {**array, "2024": b"x"}),
            ("'zarr.json'", {**array, "c/1/zarr.json": b"{}"}),
        ]:
            with self.subTest(files=files):
                path = self.new_path()
                path.mkdir()
                write_files(path, files)
                before = snapshot(self.folder)
                self.assert_refused(["will not replace", cause], self.dim0.begin, path)
                self.assertEqual(snapshot(self.folder), before)

    def test_a_store_that_cannot_be_emptied_is_not_replaced(self):
        if os.geteuid() == 0:
            self.skipTest("root may empty any directory")
        self.dim0.save("a.zarr", OLD)
        (self.folder / "a.zarr/c").chmod(0o555)
        self.assert_refused(["a.zarr", "Permission denied"], self.dim0.begin, "a.zarr")
        self.assertEqual(self.entries(), ["a.zarr"])

    def test_a_group_is_not_made_inconsistent(self):
        v2, v3 = {"zarr_format": 2}, {"zarr_format": 3, "node_type": "group"}
        listing = {"consolidated_metadata": {"kind": "inline", "metadata": {}}}
        for version, cause, files in [
            (3, "zarr2 group", {"in/.zgroup": v2}),
            (2, "zarr3 group", {"in/zarr.json": v3}),
            (2, "consolidated", {".zgroup": v2, ".zmetadata": {}, "in/.zgroup": v2}),
            (3, "consolidated", {"zarr.json": {**v3, **listing}, "in/zarr.json": v3}),
        ]:
            path = self.new_path()
            write_files(path, files)
            self.assert_refused([cause], self.dim0.begin, path / "in/x", version)
            self.dim0.ask("discard")
            self.assertEqual(len(os.listdir(path / "in")), 1)
        write_files(path, {"zarr.json": {**v3, "consolidated_metadata": None}})
        self.dim0.save(path / "in/x", NEW)
        self.assert_stored(path, NEW, "in/x")

    def test_a_file_that_arrives_before_the_commit_is_kept(self):
        self.dim0.save("a.zarr", OLD)
        self.dim0.begin("a.zarr")
        self.dim0.add(NEW)
        self.dim0.put(0, NEW)
        write_files(self.folder, {"a.zarr/notes.txt": b"x"})
        self.assert_refused(["'notes.txt'"], self.dim0.ask, "commit")
        self.assert_stored("a.zarr", OLD)
        self.assertEqual(self.entries(), ["a.zarr"])

    def test_a_store_that_lost_a_chunk_is_not_committed(self):
        self.dim0.begin("a.zarr", chunk_rows=1)
        self.dim0.add(NEW)
        self.dim0.put(0, NEW)
        next(self.folder.glob(".dim0-*/new/c/1")).unlink()
        self.assert_refused(["chunk c/1"], self.dim0.ask, "commit")
        self.assertEqual(self.entries(), [])

    def test_paths_that_cannot_be_written(self):
        os.mkfifo(self.folder / "fifo")
        os.symlink("loop", self.folder / "loop")
        write_files(self.folder, {"file": b"x"})
        for path, cause in [
            ("absent/a.zarr", "No such file"),
            ("file/a.zarr", "Not a directory"),
            ("file/", "not a directory"),
            ("fifo", "neither a file nor"),
            ("loop", "symbolic links"),
            (".", "end in its name"),
            ("", "end in its name"),
            ("x" * 300, "too long"),
        ]:
            self.assert_refused([path, cause], self.dim0.begin, path)
        self.assertEqual(self.entries(), ["fifo", "file", "loop"])

    def test_slashes_links_and_permissions(self):
        real = self.folder / "far/real é.zarr"
        real.parent.mkdir()
        os.symlink("real é.zarr/", self.folder / "far/step")
        os.symlink("far/step", self.folder / "link")
        self.dim0.save("link/", OLD)
        real.chmod(0o750)
        for path in ["link", "link//", f"{real}/"]:
            values = self.random((3,), "int8")
            self.dim0.save(path, values)
            self.assert_stored(real, values)
        self.assertTrue((self.folder / "link").is_symlink())
        self.assertEqual(real.stat().st_mode & 0o777, 0o750)
        self.assertEqual(sorted(os.listdir(real.parent)), ["real é.zarr", "step"])

    def test_links_in_the_old_store_are_not_followed(self):
        write_files(self.folder, {"a.zarr/zarr.json": v3_metadata(), "shared/0": bytes(16)})
        os.symlink("../shared", self.folder / "a.zarr/c")
        self.dim0.save("a.zarr", NEW)
        self.assertEqual(snapshot(self.folder / "shared"), {"0": bytes(16)})

    def test_a_living_writer_is_left_alone(self):
        other = self.start()
        other.begin("a.zarr")
        other.add(NEW)
        other.put(0, NEW)
        self.dim0.save("a.zarr", OLD)
        other.ask("commit")
        self.assert_stored("a.zarr", NEW)
        self.assertEqual(self.entries(), ["a.zarr"])

    def test_sync_covers_everything_before_the_rename(self):
        log = self.folder / "log"
        self.start(log).save("a.zarr", NEW.reshape(3, 1), **OPTIONS)
        lines = log.read_text().splitlines()
        rename = lines.index(f"rename {self.folder}")
        synced = {line.partition("/new")[2].lstrip("/") for line in lines[:rename]}
        store = self.folder / "a.zarr"
        self.assertEqual(synced, {"", *(str(p.relative_to(store)) for p in store.rglob("*"))})
        self.assertEqual(lines[rename + 1], f"sync {self.folder}")

    def assert_all_stores_whole(self):
        for metadata in self.folder.rglob("zarr.json"):
            if metadata.stat().st_size:
                values = self.dim0.load(metadata.parent).tolist()
                self.assertIn(values, [OLD.tolist(), NEW.tolist()])

    def test_a_kill_at_every_step(self):
        for lacks_exchange in (False, True):
            outcomes = set()
            for step in itertools.count(1):
                self.dim0.save("a.zarr", OLD, chunk_rows=2)
                victim = Driver(self.folder)
                victim.ask("faults", step, True, lacks_exchange)
                try:
                    victim.save("a.zarr", NEW, **OPTIONS)
                    self.assertEqual(victim.close(), 0)
                    break
                except Killed:
                    self.assertEqual(victim.close(), -signal.SIGKILL)
                self.assert_all_stores_whole()
                self.assertTrue(lacks_exchange or (self.folder / "a.zarr").exists())
                # Any later writer in the folder clears up, and puts back a store that was aside.
                self.dim0.begin("other.zarr")
                self.dim0.ask("discard")
                self.assertEqual(self.entries(), ["a.zarr"])
                outcomes.add(tuple(self.dim0.load("a.zarr")))
            self.assertEqual(outcomes, {tuple(OLD), tuple(NEW)})

    def test_a_full_disk_at_every_step(self):
        for lacks_exchange, has_old in [(False, True), (True, True), (False, False)]:
            refusals = 0
            for step in itertools.count(1):
                shutil.rmtree(self.folder / "a.zarr", ignore_errors=True)
                if has_old:
                    self.dim0.save("a.zarr", OLD, chunk_rows=2)
                before = snapshot(self.folder)
                self.dim0.ask("faults", step, False, lacks_exchange)
                try:
                    self.dim0.save("a.zarr", NEW, **OPTIONS)
                    self.assert_same(self.dim0.load("a.zarr"), NEW)
                except Refusal as refusal:
                    refusals += 1
                    self.assertRegex(str(refusal), "D0_ERR_IO: a.zarr: .*No space left")
                    self.dim0.ask("discard")
                    self.assertEqual(snapshot(self.folder), before)
                steps_to_spare = int(self.dim0.ask("faults", 0, False, False))
                self.assert_all_stores_whole()
                self.dim0.begin("other.zarr")
                self.dim0.ask("discard")
                self.assertLessEqual(set(self.entries()), {"a.zarr"})
                if steps_to_spare > 0:
                    break
            self.assertGreater(refusals, 20)
