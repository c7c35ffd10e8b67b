"""Arrays in and out."""

import array
import pickle

import numpy as np
import pytest
from support import assert_same, normal

import dim0

TYPES = ["bool", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]
BASE = np.arange(24, dtype=np.int32).reshape(6, 4)
LARGE = (300, 100)


class OnlyDLPack:
    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()


def read_only(values):
    copy = values.copy()
    copy.flags.writeable = False
    return copy


def misaligned(values):
    return np.frombuffer(b"x" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (2,), (7, 3, 2)])
def test_every_type_and_shape_comes_back(dtype, shape):
    values = (abs(normal(*shape)) * 3).astype(dtype)
    made = dim0.asarray(np.asarray(values))
    assert (made.dtype, made.shape, made.nbytes) == (values.dtype, shape, values.nbytes)
    assert_same(made, np.asarray(values))
    assert_same(pickle.loads(pickle.dumps(made)), np.asarray(values))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (BASE[::2, ::-1], BASE[::2, ::-1]),
        (np.asfortranarray(BASE), BASE),
        (np.broadcast_to(BASE[0], (3, 4)), np.tile(BASE[0], (3, 1))),
        (read_only(BASE), BASE),
        (BASE.astype(">i4"), BASE),
        (misaligned(BASE), BASE),
        (BASE.astype(np.float16), BASE.astype(np.float32)),
        (BASE.tolist(), BASE.astype(np.int64)),
        (memoryview(BASE), BASE),
        (OnlyDLPack(BASE.T), BASE.T),
        (array.array("h", [1, -2]), np.int16([1, -2])),
        (b"\x01\xff", np.uint8([1, 255])),
    ],
)
def test_any_source_gives_its_values(source, expected):
    assert_same(dim0.asarray(source), expected)
    assert_same(dim0.array(source), expected)


@pytest.mark.parametrize(
    ("source", "error", "text"),
    [
        (np.ones(2, complex), TypeError, "complex128"),
        (["a"], TypeError, "U1"),
        (None, TypeError, "object"),
        (np.ma.masked_array([1], [True]), TypeError, "mask"),
        ([[1, 2], [3]], ValueError, "dim0.ragged"),
        (np.ones((1,) * 9), dim0.ShapeError, "not 9"),
    ],
)
def test_other_sources_are_refused(source, error, text):
    with pytest.raises(error, match=text):
        dim0.asarray(source)


def test_a_type_that_is_asked_for_loses_no_imaginary_part():
    with pytest.raises(TypeError, match="complex"):
        dim0.asarray(np.ones(2, complex), np.float64)


def test_asarray_shares_the_sources_memory_and_array_does_not():
    source = np.arange(10.0)
    borrowed, copied = dim0.asarray(source), dim0.array(source)
    borrowed += 1
    assert np.shares_memory(np.asarray(borrowed), source)
    assert np.shares_memory(np.from_dlpack(borrowed), source)
    assert not np.shares_memory(np.array(borrowed), source)
    assert source.tolist() == list(range(1, 11))
    assert copied.tolist() == list(range(10))


def test_large_results_reach_numpy_without_a_copy():
    if not dim0.current_runtime().devices[0].shares_host_memory:
        pytest.skip("the device has its own memory")
    x = dim0.array(normal(*LARGE))
    for made in (x, dim0.zeros(LARGE), x + x, x[5:], x.reshape(300, 10, -1)):
        first, second = made.__array__(copy=False), np.from_dlpack(made)
        assert np.shares_memory(first, second)
        assert not first.flags.writeable
        assert_same(made, first)
    assert_same(x + x, 2 * normal(*LARGE))


def test_a_view_outlives_its_array_and_its_runtime(runtime):
    view = np.asarray(dim0.full(LARGE, 7.0))
    runtime.close()
    assert (view == 7).all()


def test_a_copy_that_is_forbidden_is_refused():
    with pytest.raises(ValueError, match="need a copy"):
        dim0.zeros(3).__array__(copy=False)
    with pytest.raises(BufferError):
        dim0.zeros(3).__dlpack__(copy=False)


def test_read_only_memory_is_never_written():
    made = dim0.asarray(read_only(BASE))
    with pytest.raises(dim0.ArgumentError, match="read"):
        made[...] = 0
    assert np.from_dlpack(made).tolist() == BASE.tolist()


@pytest.mark.parametrize("make", [dim0.asarray, dim0.array])
def test_the_host_takes_turns_with_the_devices(make):
    made = make(np.zeros(7))
    made += 1
    with made.host() as values:
        values *= 5
    made += 1
    assert made.tolist() == [6] * 7


@pytest.mark.parametrize(
    "rows", [np.s_[1:4], np.s_[-2:], np.s_[4:2], np.s_[::-2], [5, -1, 0], [], BASE[:, 0] > 7]
)
def test_rows_are_chosen_as_in_numpy(rows):
    assert_same(dim0.array(BASE)[rows], BASE[rows])


def test_one_row_is_read_and_other_indices_are_refused():
    made = dim0.array(BASE)
    assert made[-1].tolist() == BASE[-1].tolist()
    assert [row.tolist() for row in made] == BASE.tolist()
    for index in (6, (0, 1), None, 1.0, True):
        with pytest.raises(IndexError):
            made[index]


def test_assignment_fills_writes_copies_and_broadcasts():
    made, expected = dim0.array(BASE), BASE.copy()
    for rows, values in [(0, 9), (np.s_[1:3], [1, 2, 3, 4]), (-1, BASE[0]), (np.s_[3:5], BASE[:2])]:
        made[rows] = expected[rows] = values
    made[1:] = made[:-1]
    expected[1:] = expected[:-1]
    made[:2] = dim0.asarray(BASE[5])
    expected[:2] = BASE[5]
    assert_same(made, expected)
    with pytest.raises(ValueError, match="broadcast"):
        made[:2] = BASE


def test_placement_and_type_change_by_a_copy():
    made = dim0.array(BASE)
    assert (made.is_shared, made.rows_held) == (False, [2, 2, 2])
    assert dim0.asarray(made) is made
    with pytest.raises(AttributeError):
        made.shape = (2,)
    assert dim0.asarray(made, shared=True).rows_held == [6, 6, 6]
    assert_same(dim0.asarray(made, "f8"), BASE.astype("f8"))


def test_random_values_follow_from_the_seed_alone(three_devices):
    with dim0.Runtime("0"):
        alone = dim0.random(5000, seed=3).numpy()
    assert_same(dim0.random(5000, seed=3), alone)
    assert abs(alone.mean() - 0.5) < 0.02 and abs(alone.var() - 1 / 12) < 0.01
    assert (dim0.random(5000, seed=3, stream=1).numpy() != alone).all()


def test_one_value_is_a_number():
    one = dim0.asarray(2.5)
    assert (one.item(), float(one), int(one), bool(one), f"{one:.2f}") == (
        2.5,
        2.5,
        2,
        True,
        "2.50",
    )
    with pytest.raises(ValueError, match="3 values"):
        bool(dim0.zeros(3))
    assert repr(dim0.ones(2, int)) == "dim0.Array(int64 (2,), split: [1 1])"


ROWS = [[1, 2, 3], [], [4], [5, 6, 7, 8, 9]]
ROW_SUM = dim0.Kernel("d0_result = d0_sum(j, d0_length(x), x[j]);", "team_row")


@pytest.mark.parametrize(
    "make",
    [
        lambda: dim0.ragged(ROWS),
        lambda: dim0.ragged(np.array(row, int) for row in ROWS),
        lambda: dim0.ragged(np.arange(1, 10), lengths=[3, 0, 1, 5]),
        lambda: dim0.ragged(dim0.asarray(np.arange(10)), offsets=[1, 4, 4, 5, 10]),
        lambda: pickle.loads(pickle.dumps(dim0.ragged(ROWS))),
        lambda: dim0.unpad(*dim0.ragged(ROWS).padded()),
    ],
)
def test_ragged_rows_keep_their_lengths(make):
    made = make()
    assert (made.shape, made.dtype, made.lengths.tolist()) == ((4, None), np.int64, [3, 0, 1, 5])
    assert [row.tolist() for row in made.tolist()] == ROWS
    assert dim0.map(ROW_SUM, x=made, dtype=int).tolist() == [6, 0, 4, 35]


def test_ragged_arrays_have_views_and_a_padded_form():
    made = dim0.ragged(ROWS)
    assert made[3].tolist() == ROWS[3] and made[1:3].lengths.tolist() == [0, 1]
    assert made.with_values(made.values * 2)[0].tolist() == [2, 4, 6]
    assert dim0.zeros_like(made, "f4", shape=(4, None, 2))[2].tolist() == [[0, 0]]
    dense, mask = made.padded(fill=-1)
    assert dense[2].tolist() == [4, -1, -1, -1, -1] and mask.numpy().sum() == 9
    assert dim0.ragged([]).tolist() == []
    with pytest.raises(ValueError, match="tolist"):
        np.asarray(made)


def test_rows_that_make_no_ragged_array_are_refused():
    with pytest.raises(ValueError, match=r"row 2 have the shape \(3,\), but those of row 0"):
        dim0.ragged([np.ones((1, 2)), [], np.ones((4, 3))])
    with pytest.raises(ValueError, match="add up to 3, but there are 4"):
        dim0.ragged(np.ones(4), lengths=[1, 2])
    with pytest.raises(ValueError, match="row 1 has the length -1"):
        dim0.ragged(np.ones(4), lengths=[5, -1])
    with pytest.raises(TypeError, match="integers"):
        dim0.ragged(np.ones(4), lengths=[1.5, 2.5])


def test_an_integer_on_the_device_is_an_index():
    a = dim0.array([3, 9, 4])
    a[a.argmin()] = 0
    assert (a[a.argmax()], "xyz"[a.argmax()], a.tolist()) == (9, "y", [0, 9, 4])
    with pytest.raises(IndexError, match="no row -4 among 3"):
        a[[0, -4]]
