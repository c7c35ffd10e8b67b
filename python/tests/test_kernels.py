"""Expressions, kernels and operators, against NumPy."""

import operator
import pickle
import threading

import numpy as np
import pytest
from support import assert_close, assert_same, normal

import dim0
from dim0 import raw

A, B, W = (normal(*shape, seed=i, dtype="f8") for i, shape in enumerate([(7, 5), (7, 5), (5,)]))


def test_the_first_example(tmp_path):
    np.save(tmp_path / "a.npy", A)
    a, b = dim0.load(tmp_path / "a.npy"), dim0.asarray(B)
    energy = dim0.sum("fabs(a * w - b)", a=a, b=b, w=W).item()
    assert energy == pytest.approx(np.abs(A * W - B).sum(), rel=1e-14)
    with dim0.Runtime("0"):
        assert dim0.sum("fabs(a * w - b)", a=A, b=B, w=W).item() == energy


@pytest.mark.parametrize("op", ["sum", "prod", "min", "max", "mean", "argmin", "argmax"])
def test_reductions_follow_numpy(op):
    assert_close(getattr(dim0, op)(A).numpy(), getattr(np, op)(A), 1e-14)


def test_axes_are_numpys_where_dim0_has_them():
    a = dim0.array(A.reshape(7, 5, 1))
    for axis, own in [(0, 0), ((1, 2), "rows"), ((1, 2), (-1, -2)), (None, (0, 1, 2))]:
        assert_close(a.sum(own), A.reshape(7, 5, 1).sum(axis), 1e-14)
    assert np.sum(a).item() == a.sum().item()
    with pytest.raises(ValueError, match="not over 1 of 3"):
        a.sum(1)


def test_a_repeated_reduction_sees_new_values_and_new_shapes():
    def misfit(a, w, k, n):
        found = dim0.sum("a * w * k + n", a=dim0.array(a), w=dim0.array(w), k=k, n=n, dtype=float)
        assert found.item() == pytest.approx((a * w * k + n).sum(), rel=1e-13)

    for a, w, k, n in [(A, W, 0.1, 1), (B, -W, 0.3, -2), (A, B, 0.1, 1), (A, W, 0.1, 2**63)]:
        misfit(a, w, k, n)
        misfit(a, w, k, n)


def test_an_operation_of_your_own():
    values = np.arange(1, 100, dtype=np.int32) ** 3
    found = dim0.reduce(dim0.Op("a ^ b", "0"), values)
    assert found.item() == np.bitwise_xor.reduce(values)


def test_lower_rank_or_one_row_is_shared_unless_told_otherwise():
    ones, lengths = np.ones((4, 4), np.int64), np.arange(1, 5)
    inside = "d0_index(1) < n ? x : 0"
    assert_same(dim0.map(inside, x=ones, n=dim0.split(lengths)), np.tril(ones))
    assert_same(dim0.map(inside, x=ones, n=lengths), ones)
    assert_same(dim0.map("x * n", x=ones, n=lengths[None]), ones * lengths)
    assert_same(dim0.map("x * n", x=ones[:1], n=lengths[None]), lengths[None])


def test_a_python_float_takes_the_arrays_type():
    assert dim0.map("x * k", x=np.float32([1]), k=0.1).dtype == np.float32
    assert dim0.map("x * k", x=np.float32([1]), k=np.float64(0.1)).item() == 0.1
    assert dim0.map("x * k", x=np.int32([1]), k=2**40).item() == 2**40


def test_numpy_arguments_are_captured_at_the_call():
    values = np.ones(100_000)
    total = dim0.sum(values)
    values[:] = 0
    assert total.item() == 100_000


def test_a_mapping_binds_names_that_keywords_cannot():
    assert dim0.sum("axis * out", {"axis": [1, 2], "out": 3}).item() == 9


def test_a_result_goes_where_it_is_told():
    rows, total = dim0.zeros(7), dim0.zeros(())
    assert dim0.sum(A, axis=1, out=rows) is rows and dim0.sum(A, out=total) is total
    assert_close(rows, A.sum(1), 1e-14)
    assert_close(total, A.sum(), 1e-14)


SOFTMAX = dim0.Kernel(
    """
    d0_for (j, d0_size(x))
        e[j] = exp(scaled(x[j], t[0]));
    total = d0_sum(j, d0_size(x), e[j]);
    d0_for (j, d0_size(x))
        y[j] = e[j] / total;
    """,
    "team_row",
    helpers="double scaled(double x, double t) { return x / t; }",
)


def test_a_row_kernel_with_every_kind_of_argument_survives_pickling():
    y, largest = dim0.zeros(A.shape), dim0.zeros(())
    event = pickle.loads(pickle.dumps(SOFTMAX)).submit(
        x=A,
        t=dim0.table([2.0]),
        e=dim0.scratch(5, float),
        y=dim0.out(y),
        total=dim0.reduced(largest, "max"),
    )
    ended = []
    has_ended = threading.Event()
    event.on_done(lambda error: (ended.append(error), has_ended.set()))
    assert event.device_seconds() > 0 and event.done and has_ended.wait(60) and ended == [None]
    assert_close(y, np.exp(A / 2) / np.exp(A / 2).sum(1, keepdims=True), 1e-14)
    assert_close(largest, np.exp(A / 2).sum(1).max(), 1e-14)


def test_options_choose_rows_and_numbers():
    x, bump = dim0.zeros(5, int), dim0.Kernel("x += 1 + d0_step;")
    for flag in (False, True):
        chosen = dim0.only_row(dim0.asarray(3))
        bump(chosen, dim0.when(dim0.asarray(flag)), dim0.seed(0, step=6), x=dim0.inout(x))
    assert x.tolist() == [0, 0, 0, 7, 0]
    assert dim0.sum("d0_row", dim0.domain(1000)).item() == 499_500


def test_a_raw_kernel_takes_its_arguments_by_position():
    source = """
        kernel void axpy(int n, float a, float2 shift, global const float *x, global float *y) {
            int i = get_global_id(0);
            if (i < n)
                y[i] += a * x[i] + shift.y;
        }"""
    axpy, x, y = raw.Kernel(source, "axpy"), np.arange(70, dtype="f4"), dim0.ones(70, "f4")
    shift = raw.struct(np.float32([0, 10]))
    pickle.loads(pickle.dumps(axpy))(
        raw.piece_rows(), 2.0, shift, x, dim0.inout(y), raw.work_group(8)
    )
    assert_same(y, 2 * x + 11)


def test_errors_carry_the_librarys_message():
    with pytest.raises(dim0.CompileError, match="undeclared identifier 'c'"):
        dim0.sum("a * c", a=A)
    with pytest.raises(dim0.ShapeError, match="7.*6|6.*7") as caught:
        dim0.sum("a * b", a=A, b=B[1:])
    assert isinstance(caught.value, ValueError)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: dim0.sum("a", A), TypeError, "by name"),
        (lambda: dim0.sum("a", a="text"), TypeError, "argument 'a'"),
        (lambda: dim0.sum("a\0 + 1", a=A), ValueError, "null character"),
        (lambda: dim0.sum(A, b=B), TypeError, "takes no arguments"),
        (lambda: dim0.sum("a", a=A, seed=dim0.seed(1)), TypeError, "without a name"),
        (lambda: dim0.sum(A, out=np.zeros(())), TypeError, "'out' must be a dim0.Array"),
        (lambda: dim0.reduce("median", A), ValueError, "not 'median'"),
        (lambda: dim0.out(A), TypeError, "writes to a dim0.Array"),
        (lambda: dim0.Kernel("", "row"), ValueError, "'serial_row'"),
        (lambda: dim0.max(np.zeros(0)), dim0.Error, "max"),
    ],
)
def test_misuse_is_named(call, error, text):
    with pytest.raises(error, match=text):
        call()


def test_arrays_of_two_runtimes_do_not_mix_but_can_be_copied():
    here = dim0.array(A)
    with dim0.Runtime("0"):
        with pytest.raises(ValueError, match="'b' belongs to another runtime"):
            dim0.sum("a + b", a=dim0.array(A), b=here)
        assert_same(dim0.array(here), A)


I8, U8 = np.int8([[127], [-128], [3]]), np.uint8([255, 2])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("function", "a", "b"),
    [
        (operator.add, I8, 1),
        (operator.mul, I8, U8),
        (operator.sub, 2.5, A.astype("f4")),
        (operator.truediv, I8, np.int32(2)),
        (operator.add, U8 > 3, U8 > 1),
        (operator.lt, U8, -1),
        (operator.gt, A.astype("f4"), 0.1),
        (operator.eq, W, A),
        (operator.xor, U8, 7),
        (operator.floordiv, I8, np.int8([-1, 0, -2, 5])[None]),
        (operator.mod, I8, np.int8([-1, 0, -2, 5])[None]),
        (operator.floordiv, A, -0.1),
        (operator.mod, A, -0.1),
        (operator.pow, I8, 3),
        (operator.pow, A, 2),
    ],
)
def test_operators_have_numpys_types_and_values(function, a, b):
    if np.ndim(b) > np.ndim(a):
        assert_same(function(a, dim0.array(b)), function(a, b))
    else:
        assert_same(function(dim0.array(a), b), function(a, b))


def test_large_integers_compare_exactly():
    largest = dim0.array([2**63 - 1, -1])
    assert (largest < 2**63).tolist() == (largest > -(2**70)).tolist() == [True, True]
    assert (largest == np.uint64([2**63, 2**64 - 1])).tolist() == [False, False]


@pytest.mark.parametrize("rows", [1, 3, 100])
def test_broadcasting_does_not_depend_on_the_placement(rows):
    matrix, vector = normal(rows, 100, dtype="f8"), np.arange(100.0)
    whole = dim0.array(matrix, shared=True)
    assert_same(whole + dim0.array(vector), matrix + vector)
    whole += vector
    whole += dim0.array(matrix)
    assert_same(whole, matrix + vector + matrix)


def test_a_row_form_splits_a_vector_beside_a_shared_matrix():
    scale = dim0.Kernel("d0_result = x * m[3];", "serial_row")
    m = dim0.array([[1.0, 2], [3, 4]], shared=True)
    assert dim0.map(scale, x=[1.0, 2, 3], m=m, dtype=float).tolist() == [4, 8, 12]


def test_numpy_updates_its_own_arrays_in_place():
    same = values = np.ones(2)
    values += dim0.array([1.0, 4.0])
    assert values is same and values.tolist() == [2, 5]
    assert np.sqrt(dim0.array([1.0, 4.0])).tolist() == [1, 2]
    with pytest.raises(TypeError):
        np.add(values, 1, out=dim0.zeros(2))


def test_products_have_numpys_type_and_may_be_in_place():
    same = a = dim0.array(A)
    a @= np.eye(5, dtype=int)[::-1]
    assert a is same
    assert_same(a, A[:, ::-1])
    with pytest.raises(dim0.ShapeError):
        a @= np.ones((5, 1))


def test_unary_operators_and_those_in_place():
    for function in (operator.neg, abs, operator.invert):
        assert_same(function(dim0.array(I8)), function(I8))
    same = a = dim0.array(A)
    a *= W
    assert a is same
    assert_same(a, A * W)
    with pytest.raises(TypeError, match="float64, which int8 cannot hold"):
        operator.itruediv(dim0.array(I8), 2)
    with pytest.raises(dim0.ShapeError):
        operator.iadd(dim0.array(W), A)
    assert (a == "text") is False


def test_products():
    a, b = dim0.array(A), dim0.array(B)
    assert_close(a @ B.T, A @ B.T, 1e-14)
    assert_close(a @ W, A @ W, 1e-14)
    assert_close(A[:, 0] @ b, A[:, 0] @ B, 1e-14)
    assert_close(dim0.array([A, B]) @ B.T, np.array([A, B]) @ B.T, 1e-14)
    gram = dim0.ones((5, 5), shared=True)
    dim0.linalg.matmul(a, b, out=gram, alpha=2, beta=3, transpose_a=True, grain=2)
    assert_close(gram, 2 * A.T @ B + 3, 1e-14)
    assert_close(dim0.linalg.dot(a, b), np.vdot(A, B), 1e-14)
    assert_close(dim0.linalg.norm(a), np.linalg.norm(A), 1e-14)
    dim0.linalg.axpy(a, 2, B)
    assert_close(a, A + 2 * B, 1e-14)
    with pytest.raises(dim0.ShapeError):
        a @ b
