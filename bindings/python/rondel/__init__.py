"""Rondel records tensor code, fuses it, compiles it and replays it.

Functions, arguments and promotion follow the Python array API standard, without complex numbers.
"""

from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from rondel import _creation, _errors, _native, _scope, _tensor, _type_functions
from rondel import nn as nn
from rondel._canceller import Canceller as Canceller
from rondel._compile import compile as compile
from rondel._compile import parse as parse
from rondel._control import call_op as call_op
from rondel._control import cond as cond
from rondel._control import fori_loop as fori_loop
from rondel._control import vmap as vmap
from rondel._control import when as when
from rondel._control import while_loop as while_loop
from rondel._creation import asarray as asarray
from rondel._creation import from_dlpack as from_dlpack
from rondel._creation import load_safetensors as load_safetensors
from rondel._custom_ops import load_op as load_op
from rondel._custom_ops import register_op as register_op
from rondel._custom_ops import set_op_checking as set_op_checking
from rondel._dim import Dim as Dim
from rondel._dtypes import DType as DType
from rondel._dtypes import bfloat16 as bfloat16
from rondel._dtypes import bool as bool
from rondel._dtypes import float16 as float16
from rondel._dtypes import float32 as float32
from rondel._dtypes import float64 as float64
from rondel._dtypes import int8 as int8
from rondel._dtypes import int16 as int16
from rondel._dtypes import int32 as int32
from rondel._dtypes import int64 as int64
from rondel._dtypes import uint8 as uint8
from rondel._dtypes import uint16 as uint16
from rondel._dtypes import uint32 as uint32
from rondel._dtypes import uint64 as uint64
from rondel._errors import Access as Access
from rondel._errors import CancelledError as CancelledError
from rondel._errors import ClosedError as ClosedError
from rondel._errors import DeadlineError as DeadlineError
from rondel._errors import Error as Error
from rondel._errors import ExportError as ExportError
from rondel._errors import FileError as FileError
from rondel._errors import InternalError as InternalError
from rondel._errors import InvalidTypeError as InvalidTypeError
from rondel._errors import InvalidValueError as InvalidValueError
from rondel._errors import JitError as JitError
from rondel._errors import KernelCheckError as KernelCheckError
from rondel._errors import OutOfMemoryError as OutOfMemoryError
from rondel._errors import OutOfRangeError as OutOfRangeError
from rondel._errors import UnsupportedError as UnsupportedError
from rondel._jit import Jit as Jit
from rondel._jit import JitStats as JitStats
from rondel._jit import jit as jit
from rondel._kernel import AsyncCopy as AsyncCopy
from rondel._kernel import Block as Block
from rondel._kernel import Check as Check
from rondel._kernel import Semaphore as Semaphore
from rondel._kernel import async_copy as async_copy
from rondel._kernel import ds as ds
from rondel._kernel import kernel as kernel
from rondel._onnx import load_onnx as load_onnx
from rondel._ops import *  # noqa: F403
from rondel._process import Counters as Counters
from rondel._process import counters as counters
from rondel._process import get_threads as get_threads
from rondel._process import manual_seed as manual_seed
from rondel._process import set_threads as set_threads
from rondel._profile import Profile as Profile
from rondel._program import Memory as Memory
from rondel._program import Program as Program
from rondel._program import load as load
from rondel._spec import Scalar as Scalar
from rondel._spec import Spec as Spec
from rondel._tensor import Tensor as Tensor
from rondel._type_functions import FloatInfo as FloatInfo
from rondel._type_functions import IntegerInfo as IntegerInfo
from rondel._type_functions import can_cast as can_cast
from rondel._type_functions import finfo as finfo
from rondel._type_functions import iinfo as iinfo
from rondel._type_functions import isdtype as isdtype
from rondel._type_functions import result_type as result_type

__array_api_version__ = _tensor.ARRAY_API_VERSION
__array_namespace_info__ = _type_functions.NamespaceInfo
__version__ = _native.version()
newaxis = None

_native.configure(Tensor, Dim, _errors.CLASSES, _creation.convert_argument)
_native.configure_dispatcher(_scope.peek_scope, _scope.current_scope, _creation.convert_array)

# Tracebacks and pickles show the public names.
for _class in (Dim, Tensor, ExportError, *_errors.CLASSES):
    _class.__module__ = __name__
