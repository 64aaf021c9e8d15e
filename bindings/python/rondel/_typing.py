"""What the parameters of ops accept. Only type checkers import this."""

from collections.abc import Sequence
from types import EllipsisType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rondel._dim import Dim
from rondel._tensor import Tensor

Int: TypeAlias = int | np.integer[Any] | Dim
Ints: TypeAlias = Int | Sequence[Int]
Pairs: TypeAlias = Ints | Sequence[Ints]
Scalar: TypeAlias = float | np.bool_ | np.floating[Any] | Int
TensorLike: TypeAlias = Tensor | NDArray[Any]
Operand: TypeAlias = TensorLike | Scalar
IndexItem: TypeAlias = Int | np.bool_ | slice | EllipsisType | TensorLike | Sequence[Any] | None
Index: TypeAlias = IndexItem | tuple[IndexItem, ...]
