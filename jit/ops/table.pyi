"""Every op, in the order that numbers them. Add new ones at the end, and never remove one.

Nothing imports this file. table.py parses it, and generators turn it into the engine's dispatcher
and the typed functions of each language.

rd_apply takes one value for each parameter, in order. A value is one rd_value word, and after a
LIST or a SLICE word, its items. The types of parameters are spelled so:

    Tensor    TENSOR.
    Operand   TENSOR, or any Scalar.
    Tensors   LIST of TENSORs. So is `*name: Tensor`.
    Scalar    BOOL, INT, UINT, FLOAT or DIM. The kind matters: it picks the default dtype.
    int       INT, UINT, or a DIM whose value is known.
    float     FLOAT, or any int.
    bool      BOOL, or an INT that is 0 or 1.
    Dim       INT, UINT or DIM.
    Ints      LIST of ints. One int stands for a list of one.
    Shape     LIST of Dims. One Dim stands for a list of one.
    Pairs     LIST of equally long LISTs of Dims; the same Dims in one flat LIST; or one Dim.
    DType     INT: an rd_dtype.
    Device    INT: an rd_device.
    Literal   INT: the choice's place in the list, from 0.
    Index     LIST of what stands between the brackets, or one such item that is not a LIST.
              An item is an INT, DIM, BOOL, TENSOR, SLICE, ELLIPSIS, NONE for a new axis, or a LIST
              of INTs or BOOLs, maybe nested, for an array. `x[[0, 1]]` is thus a LIST in a LIST.

Arguments at the end may be left out, and take their defaults. NONE also gives the default, except
that for a parameter of type `... | None` it always means None. The two differ only for the axis of
`concat`.

An op's results are those of its scope: none, one tensor, the fields of a named tuple, or a list.
`@method` makes an op a method of its first parameter too, and `@nn` puts it in the nn namespace.
"""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypeAlias, TypeVar

_Op = TypeVar("_Op", bound=Callable[..., object])

def method(op: _Op) -> _Op: ...
def nn(op: _Op) -> _Op: ...

class Tensor: ...
class DType: ...
class Device: ...
class Index: ...
class Symbolic: ...

Dim: TypeAlias = int | Symbolic
Scalar: TypeAlias = bool | float | Dim
Operand: TypeAlias = Tensor | Scalar
Tensors: TypeAlias = Sequence[Tensor]
Ints: TypeAlias = int | Sequence[int]
Shape: TypeAlias = Dim | Sequence[Dim]
Pairs: TypeAlias = Shape | Sequence[Shape]

class TopKResult(NamedTuple):
    values: Tensor
    indices: Tensor

class UniqueAllResult(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor

class UniqueCountsResult(NamedTuple):
    values: Tensor
    counts: Tensor

class UniqueInverseResult(NamedTuple):
    values: Tensor
    inverse_indices: Tensor

# Creation

def arange(
    start: Scalar,
    /,
    stop: Scalar | None = None,
    step: Scalar = 1,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """Numbers from start, in steps, up to but not including stop. One bound is the stop."""

def empty(shape: Shape, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """A tensor whose elements are yet to be written."""

def empty_like(x: Tensor, /, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """A tensor like x whose elements are yet to be written."""

def eye(
    n_rows: Dim,
    n_cols: Dim | None = None,
    /,
    *,
    k: Dim = 0,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """A matrix with ones on the k-th diagonal and zeros elsewhere."""

def full(
    shape: Shape, fill_value: Scalar, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """A tensor whose every element is fill_value."""

def full_like(
    x: Tensor, /, fill_value: Scalar, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """A tensor like x whose every element is fill_value."""

def linspace(
    start: Scalar,
    stop: Scalar,
    /,
    num: Dim,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    endpoint: bool = True,
) -> Tensor:
    """Evenly spaced numbers from start to stop."""

def meshgrid(*arrays: Tensor, indexing: Literal["xy", "ij"] = "xy") -> list[Tensor]:
    """The coordinates of the grid that some vectors span."""

def ones(shape: Shape, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """A tensor of ones."""

def ones_like(x: Tensor, /, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """A tensor of ones like x."""

@method
def tril(x: Tensor, /, *, k: Dim = 0) -> Tensor:
    """Each matrix with zeros above its k-th diagonal."""

@method
def triu(x: Tensor, /, *, k: Dim = 0) -> Tensor:
    """Each matrix with zeros below its k-th diagonal."""

def zeros(shape: Shape, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """A tensor of zeros."""

def zeros_like(x: Tensor, /, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """A tensor of zeros like x."""

# Conversions and writes

@method
def astype(
    x: Tensor, dtype: DType, /, *, copy: bool = True, device: Device | None = None
) -> Tensor:
    """Converts to a dtype. Floats saturate into integers, and NaN gives 0."""

@method
def bitcast(x: Tensor, dtype: DType, /) -> Tensor:
    """The same bits as another dtype. If its size differs, the last axis is rescaled."""

@method
def clone(x: Tensor, /) -> Tensor:
    """A copy that later writes to x do not change."""

@method
def to(x: Tensor, device: Device, /) -> Tensor:
    """A copy on a device, or x itself if it is there already."""

@method
def realize(x: Tensor, /) -> None:
    """Computes x now. Inside a capture, marks a kernel boundary."""

@method
def assign(x: Tensor, value: Operand, /) -> None:
    """Writes value into x, which every view sees. A cast to a lower kind is an error."""

# Indexing

def getitem(x: Tensor, index: Index, /) -> Tensor:
    """x[index], as in NumPy: a view, unless the index holds a tensor, list or bool."""

def setitem(x: Tensor, index: Index, value: Operand, /) -> None:
    """x[index] = value. Of equal indices, the last wins."""

@method
def take(x: Tensor, indices: Tensor, /, *, axis: int | None = None) -> Tensor:
    """The elements at some indices of an axis, or with no axis, of the flattened x."""

@method
def take_along_axis(x: Tensor, indices: Tensor, /, *, axis: int = -1) -> Tensor:
    """For each line along an axis, the elements at that line's own indices."""

# Element by element

@method
def abs(x: Tensor, /) -> Tensor:
    """The absolute value."""

def acos(x: Tensor, /) -> Tensor:
    """The inverse cosine."""

def acosh(x: Tensor, /) -> Tensor:
    """The inverse hyperbolic cosine."""

def asin(x: Tensor, /) -> Tensor:
    """The inverse sine."""

def asinh(x: Tensor, /) -> Tensor:
    """The inverse hyperbolic sine."""

def atan(x: Tensor, /) -> Tensor:
    """The inverse tangent."""

def atanh(x: Tensor, /) -> Tensor:
    """The inverse hyperbolic tangent."""

def bitwise_invert(x: Tensor, /) -> Tensor:
    """Flips every bit of an integer, or negates a bool."""

@method
def ceil(x: Tensor, /) -> Tensor:
    """Rounds up."""

@method
def cos(x: Tensor, /) -> Tensor:
    """The cosine."""

def cosh(x: Tensor, /) -> Tensor:
    """The hyperbolic cosine."""

@method
def erf(x: Tensor, /) -> Tensor:
    """The error function."""

@method
def exp(x: Tensor, /) -> Tensor:
    """e to the power x."""

def expm1(x: Tensor, /) -> Tensor:
    """exp(x) - 1, accurate near 0."""

@method
def floor(x: Tensor, /) -> Tensor:
    """Rounds down."""

@method
def isfinite(x: Tensor, /) -> Tensor:
    """Whether x is neither infinite nor NaN."""

@method
def isinf(x: Tensor, /) -> Tensor:
    """Whether x is infinite."""

@method
def isnan(x: Tensor, /) -> Tensor:
    """Whether x is NaN."""

@method
def log(x: Tensor, /) -> Tensor:
    """The natural logarithm."""

def log1p(x: Tensor, /) -> Tensor:
    """log(1 + x), accurate near 0."""

def log2(x: Tensor, /) -> Tensor:
    """The logarithm to base 2."""

def log10(x: Tensor, /) -> Tensor:
    """The logarithm to base 10."""

def logical_not(x: Tensor, /) -> Tensor:
    """Whether x is zero."""

def negative(x: Tensor, /) -> Tensor:
    """-x."""

def positive(x: Tensor, /) -> Tensor:
    """+x."""

@method
def reciprocal(x: Tensor, /) -> Tensor:
    """1 / x."""

@method
def round(x: Tensor, /) -> Tensor:
    """Rounds to the nearest whole number, ties to even."""

@method
def rsqrt(x: Tensor, /) -> Tensor:
    """1 / sqrt(x)."""

@method
def sign(x: Tensor, /) -> Tensor:
    """-1, 0 or 1 by the sign of x, or NaN for NaN."""

def signbit(x: Tensor, /) -> Tensor:
    """Whether the sign bit is set, as it is in -0.0."""

@method
def sin(x: Tensor, /) -> Tensor:
    """The sine."""

def sinh(x: Tensor, /) -> Tensor:
    """The hyperbolic sine."""

@method
def sqrt(x: Tensor, /) -> Tensor:
    """The square root."""

@method
def square(x: Tensor, /) -> Tensor:
    """x times x."""

def tan(x: Tensor, /) -> Tensor:
    """The tangent."""

@method
def tanh(x: Tensor, /) -> Tensor:
    """The hyperbolic tangent."""

@method
def trunc(x: Tensor, /) -> Tensor:
    """Rounds toward zero."""

def add(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 + x2."""

def atan2(x1: Operand, x2: Operand, /) -> Tensor:
    """The angle of the point (x2, x1), from -pi to pi."""

def bitwise_and(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 & x2."""

def bitwise_left_shift(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 << x2. A count that is negative or too large gives 0."""

def bitwise_or(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 | x2."""

def bitwise_right_shift(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 >> x2. A count that is negative or too large leaves only the sign."""

def bitwise_xor(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 ^ x2."""

def copysign(x1: Operand, x2: Operand, /) -> Tensor:
    """The magnitude of x1 with the sign of x2."""

def divide(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 / x2. Integers give float32."""

def equal(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 == x2."""

def floor_divide(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 / x2, rounded down. An integer over 0 gives 0."""

def greater(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 > x2."""

def greater_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 >= x2."""

def hypot(x1: Operand, x2: Operand, /) -> Tensor:
    """The length of the vector (x1, x2), without overflow on the way."""

def less(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 < x2."""

def less_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 <= x2."""

def logaddexp(x1: Operand, x2: Operand, /) -> Tensor:
    """log(exp(x1) + exp(x2)), without overflow on the way."""

def logical_and(x1: Operand, x2: Operand, /) -> Tensor:
    """Whether both are nonzero."""

def logical_or(x1: Operand, x2: Operand, /) -> Tensor:
    """Whether either is nonzero."""

def logical_xor(x1: Operand, x2: Operand, /) -> Tensor:
    """Whether exactly one is nonzero."""

def maximum(x1: Operand, x2: Operand, /) -> Tensor:
    """The larger of the two, or NaN if either is."""

def minimum(x1: Operand, x2: Operand, /) -> Tensor:
    """The smaller of the two, or NaN if either is."""

def multiply(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 times x2."""

def nextafter(x1: Operand, x2: Operand, /) -> Tensor:
    """The float next to x1 in the direction of x2."""

def not_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 != x2."""

def pow(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 to the power x2."""

def remainder(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 % x2, with the sign of x2. An integer modulo 0 gives 0."""

def subtract(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 - x2."""

@method
def clip(x: Tensor, /, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Limits x to a range, keeping its dtype. NaN passes through."""

def nan_to_num(
    x: Tensor, /, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replaces NaN and the infinities, the latter by default with the dtype's extremes."""

def where(condition: Tensor, x1: Operand, x2: Operand, /) -> Tensor:
    """x1 where the condition holds, and x2 elsewhere."""

# Linear algebra

@method
def matmul(x1: Tensor, x2: Tensor, /) -> Tensor:
    """The matrix product. Leading axes broadcast, and a vector counts as a row or column."""

def matrix_transpose(x: Tensor, /) -> Tensor:
    """A view with the last two axes swapped."""

def tensordot(x1: Tensor, x2: Tensor, /, *, axes: Pairs = 2) -> Tensor:
    """Sums products over the last and first n axes, or over two lists of axes."""

def vecdot(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """The dot products of the vectors along an axis."""

# Manipulation

def broadcast_arrays(*arrays: Tensor) -> list[Tensor]:
    """Views of the tensors, all broadcast to one shape."""

@method
def broadcast_to(x: Tensor, /, shape: Shape) -> Tensor:
    """A view that repeats x to fill a shape. Repeated elements cannot be written."""

def concat(arrays: Tensors, /, *, axis: int | None = 0) -> Tensor:
    """Joins tensors along an axis, or with an axis of None, after flattening them."""

@method
def expand_dims(x: Tensor, /, axis: int = 0) -> Tensor:
    """A view with a new axis of size 1."""

@method
def flip(x: Tensor, /, *, axis: Ints | None = None) -> Tensor:
    """A view with some axes reversed, by default all."""

@method
def moveaxis(x: Tensor, source: Ints, destination: Ints, /) -> Tensor:
    """A view with some axes in new places."""

def pad(x: Tensor, /, pad_width: Pairs, *, value: Scalar = 0) -> Tensor:
    """Surrounds x with a value. Takes (before, after) for each axis, or one for all."""

@method
def permute_dims(x: Tensor, /, axes: Ints) -> Tensor:
    """A view whose axis i is axes[i] of x."""

@method
def repeat(x: Tensor, repeats: Operand, /, *, axis: int | None = None) -> Tensor:
    """Repeats each element along an axis, or with no axis, of the flattened x."""

@method
def reshape(x: Tensor, /, shape: Shape, *, copy: bool | None = None) -> Tensor:
    """A view with another shape, in which one size may be -1. A copy only if asked for."""

def roll(x: Tensor, /, shift: Shape, *, axis: Ints | None = None) -> Tensor:
    """Shifts elements around some axes, or with no axis, around the flattened x."""

@method
def squeeze(x: Tensor, /, axis: Ints) -> Tensor:
    """A view without some axes of size 1."""

def stack(arrays: Tensors, /, *, axis: int = 0) -> Tensor:
    """Joins tensors of one shape along a new axis."""

def tile(x: Tensor, repetitions: Shape, /) -> Tensor:
    """Repeats the whole of x along each axis."""

def unstack(x: Tensor, /, *, axis: int = 0) -> list[Tensor]:
    """A view for each index of an axis."""

# Searching, sets and sorting

@method
def argmax(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The index of the first NaN, or else of the first largest element."""

@method
def argmin(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The index of the first NaN, or else of the first smallest element."""

def count_nonzero(x: Tensor, /, *, axis: Ints | None = None, keepdims: bool = False) -> Tensor:
    """How many elements are not zero."""

@method
def nonzero(x: Tensor, /) -> list[Tensor]:
    """For each axis, the indices of the nonzero elements. Computes x to count them."""

def searchsorted(
    x1: Tensor,
    x2: Operand,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each element of x2 would go in the sorted vector x1."""

def unique_all(x: Tensor, /) -> UniqueAllResult:
    """The sorted distinct values, where each first occurs, x's indices in them, and counts."""

def unique_counts(x: Tensor, /) -> UniqueCountsResult:
    """The sorted distinct values, and how often each occurs."""

def unique_inverse(x: Tensor, /) -> UniqueInverseResult:
    """The sorted distinct values, and the index in them of each element of x."""

def unique_values(x: Tensor, /) -> Tensor:
    """The sorted distinct values. Each NaN is distinct. Computes x to count them."""

@method
def argsort(
    x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> Tensor:
    """The indices that sort an axis. Always stable, and NaN counts as the largest."""

def sort(x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """A sorted copy. Always stable, and NaN counts as the largest."""

@method
def top_k(x: Tensor, /, k: Dim, *, axis: int = -1, largest: bool = True) -> TopKResult:
    """The k largest or smallest elements, best first. Stable, and NaN counts as the largest."""

# Statistics

@method
def all(x: Tensor, /, *, axis: Ints | None = None, keepdims: bool = False) -> Tensor:
    """Whether every element is nonzero."""

@method
def any(x: Tensor, /, *, axis: Ints | None = None, keepdims: bool = False) -> Tensor:
    """Whether some element is nonzero."""

@method
def cumulative_prod(
    x: Tensor,
    /,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    include_initial: bool = False,
) -> Tensor:
    """The running product along an axis, which only a vector may leave out."""

@method
def cumulative_sum(
    x: Tensor,
    /,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    include_initial: bool = False,
) -> Tensor:
    """The running sum along an axis, which only a vector may leave out."""

def diff(
    x: Tensor,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """The differences between neighbours along an axis, taken n times."""

@method
def max(x: Tensor, /, *, axis: Ints | None = None, keepdims: bool = False) -> Tensor:
    """The largest element, or NaN if there is one. An error over no elements."""

@method
def mean(x: Tensor, /, *, axis: Ints | None = None, keepdims: bool = False) -> Tensor:
    """The arithmetic mean."""

@method
def min(x: Tensor, /, *, axis: Ints | None = None, keepdims: bool = False) -> Tensor:
    """The smallest element, or NaN if there is one. An error over no elements."""

@method
def prod(
    x: Tensor, /, *, axis: Ints | None = None, dtype: DType | None = None, keepdims: bool = False
) -> Tensor:
    """The product. Bools and integers widen to 64 bits unless dtype says otherwise."""

@method
def std(
    x: Tensor, /, *, axis: Ints | None = None, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    """The square root of the variance."""

@method
def sum(
    x: Tensor, /, *, axis: Ints | None = None, dtype: DType | None = None, keepdims: bool = False
) -> Tensor:
    """The sum. Bools and integers widen to 64 bits unless dtype says otherwise."""

@method
def var(
    x: Tensor, /, *, axis: Ints | None = None, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    """The sum of squared deviations from the mean, over their count less the correction."""

# Random numbers

def rand(shape: Shape, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """Uniform floats from 0 up to but not including 1."""

def randn(shape: Shape, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """Normal floats of mean 0 and variance 1."""

def randint(
    low: Dim, high: Dim, shape: Shape, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """Uniform integers from low up to but not including high."""

def multinomial(weights: Tensor, /, num_samples: Dim = 1, *, replacement: bool = False) -> Tensor:
    """Draws indices of the last axis in proportion to their weights: [..., num_samples]."""

# Neural networks

@nn
def relu(x: Tensor, /) -> Tensor:
    """maximum(x, 0)."""

@nn
def sigmoid(x: Tensor, /) -> Tensor:
    """1 / (1 + exp(-x))."""

@nn
def silu(x: Tensor, /) -> Tensor:
    """x times sigmoid(x)."""

@nn
def gelu(x: Tensor, /, *, approximate: Literal["none", "tanh"] = "none") -> Tensor:
    """x times the normal distribution function of x, or its approximation with tanh."""

@nn
def softplus(x: Tensor, /) -> Tensor:
    """log(1 + exp(x)), without overflow on the way."""

@nn
def softmax(x: Tensor, /, axis: int = -1) -> Tensor:
    """exp(x), scaled to sum to 1 along an axis."""

@nn
def log_softmax(x: Tensor, /, axis: int = -1) -> Tensor:
    """log(softmax(x)), without underflow on the way."""

@nn
def layer_norm(
    x: Tensor,
    /,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    eps: float = 1e-5,
    axis: Ints = -1,
) -> Tensor:
    """Gives some axes mean 0 and variance 1. The weight and bias have those axes' shape."""

@nn
def rms_norm(
    x: Tensor, /, weight: Tensor | None = None, *, eps: float = 1e-6, axis: Ints = -1
) -> Tensor:
    """Gives some axes a mean square of 1. The weight has those axes' shape."""

@nn
def linear(x: Tensor, /, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x @ weight.T + bias, for x [..., in], weight [out, in] and bias [out]."""

@nn
def embedding(table: Tensor, ids: Tensor) -> Tensor:
    """The table's row for each id. A negative id is an error."""

@nn
def embedding_bag(
    table: Tensor, ids: Tensor, offsets: Tensor, mode: Literal["sum", "mean", "max"] = "sum"
) -> Tensor:
    """Row i reduces the rows of ids[offsets[i]:offsets[i + 1]]. An empty bag gives zeros."""

@nn
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    causal: bool = False,
    *,
    scale: float | None = None,
) -> Tensor:
    """Scaled dot-product attention of q [..., m, d] over k [..., n, d] and v [..., n, e].

    A bool mask is true where a query may attend, and a float mask is added to the scores. A causal
    mask aligns the last query with the last key. A row with every key masked gives zeros. The scale
    defaults to 1 / sqrt(d). On axis -3, q may have several heads for each head of k and v.
    """

@nn
def conv2d(
    x: Tensor,
    /,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlates x [n, c, h, w] with weight [out, c / groups, kh, kw], and adds bias [out].

    The stride, padding and dilation are one number or (height, width). The padding may also be
    (top, bottom, left, right).
    """

@nn
def max_pool2d(
    x: Tensor,
    /,
    kernel_size: Ints,
    *,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
) -> Tensor:
    """The largest in each window of the last two axes. The stride defaults to the window."""

@nn
def avg_pool2d(
    x: Tensor,
    /,
    kernel_size: Ints,
    *,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window of the last two axes. The stride defaults to the window."""

# Inside a kernel

def program_id(axis: int) -> Tensor:
    """The current step's index along an axis of the kernel's grid, as an int64 scalar."""

def num_programs(axis: int) -> Tensor:
    """The number of steps along an axis of the kernel's grid, as an int64 scalar."""

def block_of(ref: Tensor, shape: Shape, /, *block_index: Tensor) -> Tensor:
    """A reference to one block of a kernel's whole array. A size of -1 is 1, and drops its axis.

    Where the block passes the array's edge, loads give zeros and stores do nothing.
    """

def at(ref: Tensor, index: Index, /) -> Tensor:
    """A reference to ref[index], which loads nothing."""

def load_masked(ref: Tensor, index: Index, mask: Tensor, other: Operand | None = None) -> Tensor:
    """ref[index] where the mask is true. Elsewhere it touches no memory, and gives other or 0."""

def store_masked(ref: Tensor, index: Index, value: Operand, mask: Tensor) -> None:
    """ref[index] = value where the mask is true. Elsewhere it touches no memory."""

def start_copy(source: Tensor, destination: Tensor, semaphore: Tensor, /) -> None:
    """Begins to copy one reference to another. Until a wait, the copy may be using both."""

def wait_copy(semaphore: Tensor, /) -> None:
    """Waits for the oldest unfinished copy that was started on the semaphore."""
