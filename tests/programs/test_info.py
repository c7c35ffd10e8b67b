"""`dim0 info`, on a machine without an OpenCL driver."""

import json
import re

import numpy as np
from support import DIM0, ProgramTest, main, safetensors_bytes

MEMBERS = {
    "fc:w": ("F32", (2, 3), bytes(24)),
    "half": ("BF16", (), bytes(2)),
    "tiny": ("F8_E4M3", (4,), bytes(4)),
}


class Info(ProgramTest):
    def setUp(self):
        super().setUp()
        self.environment = {"OCL_ICD_VENDORS": str(self.folder)}
        (self.folder / "--m ö").write_bytes(safetensors_bytes(MEMBERS, {"epoch": "3"}))

    def listing(self, word):
        return json.loads(self.succeed(DIM0, "info", "--json", "--", word))

    def test_json(self):
        listing = self.listing("--m ö")
        self.assertEqual((listing["format"], listing["metadata"]), ("safetensors", {"epoch": "3"}))
        weight, half, tiny = sorted(listing["members"], key=lambda member: member["key"])
        fields = "key", "type", "stored_type", "shape"
        self.assertEqual([weight[name] for name in fields], ["fc:w", "float32", "float32", [2, 3]])
        self.assertEqual([half[name] for name in fields], ["half", "float32", "bfloat16", []])
        self.assertEqual(set(tiny), {"key", "error"})
        self.assertIn("F8_E4M3", tiny["error"])

    def test_text(self):
        text = self.succeed(DIM0, "info", "./--m ö")
        for line in [
            r"format: safetensors$",
            r"  fc:w: float32 \[2, 3\]",
            r"  half: bfloat16 \[\], loaded as float32",
            r"  tiny: unreadable: .*F8_E4M3",
            r"metadata:\n  epoch: 3$",
        ]:
            self.assertRegex(text, f"(?m)^{line}")

    def test_a_key_picks_one_member(self):
        self.assertEqual([each["key"] for each in self.listing("--m ö:fc:w")["members"]], ["fc:w"])
        self.refuse(DIM0, "info", "./--m ö:fc", naming=['"fc"', '"half"'])

    def test_layout_and_a_format_without_names(self):
        self.save(a=np.zeros((3, 2), ">i2", order="F"))
        [member] = self.listing("a.npy")["members"]
        self.assertEqual((member["key"], member["type"]), ("", "int16"))
        self.assertRegex(member["layout"], "order F.*big-endian")
        self.assertIn(
            f"\n  int16 [3, 2]; {member['layout']}\n", self.succeed(DIM0, "info", "a.npy")
        )

    def test_nothing_to_list(self):
        np.savez(self.folder / "empty.npz")
        self.assertEqual(
            self.listing("empty.npz"), {"format": "npz", "members": [], "metadata": {}}
        )
        self.refuse(DIM0, "info", "gone", naming=["gone", "No such file"])

    def test_control_characters_are_escaped_everywhere(self):
        odd = 'é\x1b[2J\r\n\t\x7f\x9b\u202e"\\'
        members = {odd: ("U8", (1,), b"1"), odd + "2": ("F8_E4M3", (1,), b"1")}
        (self.folder / "odd").write_bytes(safetensors_bytes(members, {odd: odd}))
        self.assertEqual(self.listing("odd")["metadata"], {odd: odd})
        text = self.succeed(DIM0, "info", "odd")
        self.assertIn(r'é\x1b[2J\x0d\x0a\x09\x7f\xc2\x9b\xe2\x80\xae"\: uint8', text)
        _, error = self.finish(self.start(DIM0, "reduce", "sum", "a", "a=odd"), status=1)
        self.assertEqual((text.count("\n"), error.count("\n")), (6, 1))
        for shown in text, error, self.succeed(DIM0, "info", "odd", "--json"):
            self.assertEqual(re.findall("[\0-\t\v-\x1f\x7f-\x9f\u202e]", shown), [])


if __name__ == "__main__":
    main()
