"""Batches keep their structure."""

from collections import namedtuple

import numpy as np
import pytest

import dim0

Pair = namedtuple("Pair", "left right")
LISTS = [np.array(row, int) for row in ([1, 2, 3], [], [4], [5, 6, 7, 8, 9])]


def tree():
    return {
        "items": dim0.Items(LISTS),
        "more": [np.arange(4), Pair(np.eye(4), "a name")],
        "names": dim0.Items("abcd"),
        "scale": 2.0,
    }


def test_arrays_go_to_the_devices_and_the_rest_stays():
    placed = dim0.batch(tree())
    assert placed["items"].lengths.tolist() == [3, 0, 1, 5]
    assert type(placed["more"]) is list and placed["more"][1].right == "a name"
    assert placed["more"][1].left.tolist() == np.eye(4).tolist()
    assert (placed["names"], placed["scale"]) == (list("abcd"), 2.0)
    weigh = dim0.Kernel("d0_result = k * d0_sum(j, d0_length(x), x[j]);", "team_row")
    sums = dim0.map(weigh, x=placed["items"], k=dim0.split(placed["more"][0]), dtype=int)
    assert sums.tolist() == [0, 0, 8, 105]


def test_items_are_never_split_inside_even_if_their_lengths_match_the_rows():
    placed = dim0.batch((dim0.Items([np.ones((2, 3)), np.zeros((2, 3))]), np.arange(2)))
    assert placed[0].shape == (2, None, 3) and placed[0][1].tolist() == [[0] * 3] * 2


def test_items_with_fields_become_a_field_each():
    placed = dim0.batch(dim0.Items({"x": row, "y": (len(row), 0.5)} for row in LISTS))
    assert placed["x"][3].tolist() == [5, 6, 7, 8, 9]
    assert [one.tolist() for one in placed["y"]] == [[3, 0, 1, 5], [0.5] * 4]
    with pytest.raises(ValueError, match="item 1 does not have the fields of item 0"):
        dim0.batch(dim0.Items([{"x": 1}, {"y": 1}]))


def test_smaller_batches_have_the_same_structure():
    first, last = dim0.batches({**tree(), "placed": dim0.asarray([9, 8, 7, 6])}, rows=3)
    assert len(first["items"]) == 3 and first["more"][0].tolist() == [0, 1, 2]
    assert type(last["items"]) is dim0.Items and last["items"][0] is LISTS[3]
    assert last["more"][1].left.tolist() == [[0, 0, 0, 1]]
    assert (last["names"], last["scale"], last["placed"].tolist()) == (["d"], 2.0, [6])


@pytest.mark.parametrize("function", [dim0.batch, lambda given: dim0.batches(given, 2)])
def test_unequal_rows_are_refused_by_their_places(function):
    with pytest.raises(
        dim0.ShapeError, match=r"\['items'\] has 4 rows, but batch\['y'\]\[0\] has 3"
    ):
        function({**tree(), "y": (np.ones(3),)})
    with pytest.raises(ValueError, match="no array"):
        function([1, 2, 3])
