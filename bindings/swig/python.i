/* How the C API looks from Python: the private module rondel._native, which _native.pyi describes.
 * A handle is an object that releases it, an out parameter is the result, and an error is raised
 * before the call returns, so none ever sticks to a scope. */

%module native

%{
#include "bindings/python/native/arrays.h"
#include "bindings/python/native/caller.h"
#include "bindings/python/native/capsules.h"
#include "bindings/python/native/dispatcher.h"
#include "bindings/python/native/findings.h"
#include "bindings/python/native/interrupts.h"
#include "bindings/python/native/ndarrays.h"
#include "bindings/python/native/objects.h"
#include "bindings/python/native/pickling.h"
#include "bindings/python/native/steps.h"
#include "bindings/python/native/words.h"
%}

%init %{
  if (!ImportNumpy() || !AddHandleTypes(m) || !AddStepsType(m) || !AddDispatcherType(m) ||
      !AddCallerType(m)) {
    return -1;
  }
%}

%rename("%(strip:[rd_])s", %$isfunction) "";
%rename("$ignore", %$isclass) "";
%rename("$ignore", %$ismember, %$not %$isenumitem) "";
%ignore rd_canceller_create;
%ignore rd_jit_replay;
%ignore rd_keep;
%ignore rd_program_call;
%ignore rd_program_from_bytes;
%ignore rd_program_memory;
%ignore rd_program_run;
%ignore rd_program_to_bytes;
%ignore rd_release;
%ignore rd_result;
%ignore rd_result_count;
%ignore rd_scope_take_error;

/* ---- Errors ---- */

%define %give(OBJECT)
  Py_DECREF($result);
  $result = OBJECT;
  if ($result == NULL) SWIG_fail;
%enddef

%typemap(out) rd_code { $result = Py_NewRef(Py_None); }
%typemap(in, numinputs=0) rd_error* error (rd_error filled) { filled.code = RD_OK; $1 = &filled; }
%typemap(argout) rd_error* error { if (!CheckError($1)) { %give(NULL) } }
%typemap(argout) rd_scope scope { if (!CheckScope($1)) { %give(NULL) } }

/* ---- Numbers, strings and handles ---- */

%typemap(in) int64_t, rd_device { if (!ToInt64($input, &$1)) SWIG_fail; }
%typemap(in) uint64_t {
  $1 = PyLong_AsUnsignedLongLongMask($input);
  if (PyErr_Occurred()) SWIG_fail;
}
%typemap(in) const char* { if (!ToString($input, (const char**)&$1)) SWIG_fail; }
%typemap(freearg) const char* "";
%typemap(in) rd_dim { if (!ToDim($input, &$1)) SWIG_fail; }
%typemap(in) void* context, rd_custom_function {
  $1 = ($1_ltype)PyLong_AsVoidPtr($input);
  if (PyErr_Occurred()) SWIG_fail;
}
%typemap(in) rd_canceller, rd_scope, rd_tensor, rd_jit, rd_program, rd_profile {
  if (!ToHandle($input, &$1)) SWIG_fail;
}

%typemap(in) rd_tensor initial { $1 = 0; if ($input != Py_None && !ToHandle($input, &$1)) SWIG_fail; }
/* A grid's axis has one size, which is a dim or a tensor. */
%typemap(in) (rd_dim size, rd_tensor tensor) {
  $1 = $2 = 0;
  if (!(IsTensor($input) ? ToHandle($input, &$2) : ToDim($input, &$1))) SWIG_fail;
}

%typemap(out) int64_t { $result = PyLong_FromLongLong($1); if ($result == NULL) SWIG_fail; }
%typemap(out) rd_tensor { $result = FromTensor($1); if ($result == NULL) SWIG_fail; }
%typemap(out) rd_canceller, rd_scope, rd_jit, rd_program, rd_profile {
  $result = FromHandle($1);
  if ($result == NULL) SWIG_fail;
}

%define %out_parameter(TYPE, OBJECT)
%typemap(in, numinputs=0) TYPE* (TYPE filled) { memset(&filled, 0, sizeof filled); $1 = &filled; }
%typemap(argout) TYPE* { %give(OBJECT) }
%enddef

%out_parameter(int64_t, PyLong_FromLongLong(*$1))
%out_parameter(rd_dim, FromDim(*$1))
%out_parameter(rd_replay, FromHandle(*$1))
%out_parameter(rd_spec, FromSpec($1))
%out_parameter(rd_dtype_limits,
               Py_BuildValue("LKddd", (long long)$1->min_integer, (unsigned long long)$1->max_integer,
                             $1->max, $1->epsilon, $1->smallest_normal))
%out_parameter(rd_memory, Py_BuildValue("LLL", (long long)$1->weights, (long long)$1->arena,
                                        (long long)$1->outputs))
%out_parameter(rd_finding, FromFinding($1))
%typemap(check) rd_memory*, rd_finding* { $1->size = sizeof *$1; }

/* ---- Structs, which are tuples of their fields ---- */

%typemap(in) const rd_spec* (rd_spec given) {
  if (!ToSpec($input, &given)) SWIG_fail;
  $1 = &given;
}
%typemap(argout) const rd_spec* "";

%typemap(in) const rd_jit_options* (rd_jit_options given = {sizeof(rd_jit_options)}) {
  if (!PyArg_ParseTuple($input, "O&O&", ToInt64, &given.max_captures, ToInt64, &given.fullgraph)) {
    SWIG_fail;
  }
  $1 = &given;
}

%typemap(in) const rd_compile_options* (rd_compile_options given = {sizeof(rd_compile_options)}) {
  if (!PyArg_ParseTuple($input, "O&O&O&", ToString, &given.target, ToInt64, &given.interpret,
                        ToInt64, &given.switches)) {
    SWIG_fail;
  }
  $1 = &given;
}

%typemap(in) const rd_load_options* (rd_load_options given = {sizeof(rd_load_options)}) {
  if (!PyArg_ParseTuple($input, "O&O&O&O&O&O&|O&", ToInt64, &given.device, ToInt64, &given.threads,
                        ToInt64, &given.max_concurrency, ToInt64, &given.memory_limit, ToString,
                        &given.max_target, ToInt64, &given.copy_weights, ToInt64,
                        &given.fresh_seed)) {
    SWIG_fail;
  }
  $1 = &given;
}

%typemap(in) const rd_check_options* (rd_check_options given = {sizeof(rd_check_options)}) {
  if ($input != Py_None &&
      !PyArg_ParseTuple($input, "O&O&O&O&O&", ToInt64, &given.ignore_races, ToInt64, &given.copies,
                        ToInt64, &given.uninitialized, ToInt64, &given.skip_floating_point, ToInt64,
                        &given.seed)) {
    SWIG_fail;
  }
  $1 = $input == Py_None ? NULL : &given;
}

/* ---- Sequences ---- */

%typemap(in) (const int64_t* values, int64_t value_count) {
  if (!ToInt64s($input, &$1, &$2)) SWIG_fail;
}
%typemap(freearg) (const int64_t* values, int64_t value_count) { PyMem_Free($1); }
%typemap(argout) const int64_t* "";

%typemap(in) (const rd_value* words, int64_t word_count) (Words packed) {
  $1 = NULL;
  if (!PackWords($input, &packed)) SWIG_fail;
  $1 = packed.data;
  $2 = packed.count;
}
%typemap(freearg) (const rd_value* words, int64_t word_count) { if ($1) FreeWords(&packed$argnum); }

%typemap(in) (const rd_tensor* arguments, int64_t count) {
  if (!ToHandles($input, &$1, &$2)) SWIG_fail;
}
%typemap(freearg) (const rd_tensor* arguments, int64_t count) { PyMem_Free($1); }
%typemap(argout) (const rd_tensor* arguments, int64_t count) "";
%apply (const rd_tensor* arguments, int64_t count) {
  (const rd_tensor* results, int64_t count), (const rd_tensor* inputs, int64_t count),
  (const rd_tensor* state, int64_t count), (const rd_tensor* weights, int64_t count),
  (const rd_tensor* reached, int64_t reached_count)
}

/* ---- Host memory ---- */

%typemap(in) (void* data, int64_t bytes) (Py_buffer view = {0}) {
  if (PyObject_GetBuffer($input, &view, PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE) < 0) SWIG_fail;
  $1 = view.buf;
  $2 = view.len;
}
%typemap(freearg) (void* data, int64_t bytes) { PyBuffer_Release(&view$argnum); }

%typemap(in) (const void* data, int64_t bytes) (Py_buffer view = {0}) {
  if (PyObject_GetBuffer($input, &view, PyBUF_SIMPLE) < 0) SWIG_fail;
  $1 = view.buf;
  $2 = view.len;
}
%typemap(freearg) (const void* data, int64_t bytes) { PyBuffer_Release(&view$argnum); }

%typemap(in) const rd_array* array (rd_array given, Py_buffer view = {0}) {
  if (!BorrowArray($input, PyBUF_SIMPLE, &given, &view)) SWIG_fail;
  $1 = &given;
}
%typemap(freearg) const rd_array* array { PyBuffer_Release(&view$argnum); }

%define %arrays(PARAMETERS, FLAGS)
%typemap(in) PARAMETERS (Arrays borrowed = {0}) {
  if (!BorrowArrays($input, FLAGS, &borrowed)) SWIG_fail;
  $1 = borrowed.arrays;
  $2 = borrowed.count;
}
%typemap(freearg) PARAMETERS { ReturnArrays(&borrowed$argnum); }
%enddef

%arrays((const rd_array* inputs, int64_t input_count), PyBUF_SIMPLE)
%arrays((rd_array* outputs, int64_t output_count), PyBUF_WRITABLE)
%typemap(argout) (rd_array* outputs, int64_t output_count) {
  if (result == RD_OK) { %give(FromArraySpecs($1, $2)) }
}

/* A tuple of two lists, of the same length. */
%typemap(in) (const int64_t* indices, const rd_array* arrays, int64_t count) (Arrays borrowed = {0}) {
  if (!ToInt64s(PyTuple_GetItem($input, 0), &$1, &$3) ||
      !BorrowArrays(PyTuple_GetItem($input, 1), PyBUF_SIMPLE, &borrowed)) {
    SWIG_fail;
  }
  $2 = borrowed.arrays;
}
%typemap(freearg) (const int64_t* indices, const rd_array* arrays, int64_t count) {
  PyMem_Free($1);
  ReturnArrays(&borrowed$argnum);
}

%typemap(in) const void* dl_tensor { if (!ToDlTensor($input, (const void**)&$1)) SWIG_fail; }
%typemap(out) void* rd_tensor_to_dlpack {
  $result = FromDlExport($1);
  if ($result == NULL) SWIG_fail;
}

/* ---- Calls that may compile, run, copy or wait let other threads run ---- */

%define %without_gil(FUNCTION)
%exception FUNCTION {
  Py_BEGIN_ALLOW_THREADS
  $action
  Py_END_ALLOW_THREADS
}
%enddef

%without_gil(rd_apply_for_results)
%without_gil(rd_apply_waiting)
%without_gil(rd_capture_abort)
%without_gil(rd_compile_end)
%without_gil(rd_cond_end)
%without_gil(rd_custom_call)
%without_gil(rd_custom_load)
%without_gil(rd_jit_dynamic_axis)
%without_gil(rd_jit_end)
%without_gil(rd_jit_end_for_replay)
%without_gil(rd_jit_program)
%without_gil(rd_kernel_end)
%without_gil(rd_load_safetensors)
%without_gil(rd_onnx_unsupported)
%without_gil(rd_program_call_words)
%without_gil(rd_program_close)
%without_gil(rd_program_code)
%without_gil(rd_program_free_intermediates)
%without_gil(rd_program_load)
%without_gil(rd_program_load_onnx)
%without_gil(rd_program_load_onnx_bytes)
%without_gil(rd_program_manual_seed)
%without_gil(rd_program_profile)
%without_gil(rd_program_parse)
%without_gil(rd_program_replace_weights)
%without_gil(rd_program_run_until)
%without_gil(rd_program_save)
%without_gil(rd_program_size_outputs)
%without_gil(rd_program_specialize)
%without_gil(rd_set_threads)
%without_gil(rd_tensor_from_array)
%without_gil(rd_tensor_from_dlpack)
%without_gil(rd_tensor_read)
%without_gil(rd_tensor_to_dlpack)
%without_gil(rd_vmap_end)
%without_gil(rd_while_end)

/* These give the scope's results as a tuple. */
%typemap(out) rd_tensor rd_apply_for_results, rd_code rd_load_safetensors,
              rd_code rd_program_call_words, rd_code rd_program_weights, rd_code rd_cond_end,
              rd_code rd_while_begin, rd_code rd_while_end, rd_code rd_vmap_end,
              rd_code rd_kernel_end {
  $result = CheckScope(arg1) ? FromResults(arg1) : NULL;
  if ($result == NULL) SWIG_fail;
}

%inline %{
/* rd_apply keeps the GIL, as most ops only record. This one is for those that may compute. */
static rd_tensor rd_apply_waiting(rd_scope scope, int64_t op, const rd_value* words,
                                  int64_t word_count) {
  return rd_apply(scope, op, words, word_count);
}

static rd_tensor rd_apply_for_results(rd_scope scope, int64_t op, const rd_value* words,
                                      int64_t word_count) {
  return rd_apply(scope, op, words, word_count);
}

static rd_code rd_program_input_dim(rd_scope scope, rd_program program, int64_t index, rd_dim* dim) {
  return rd_program_attribute(scope, program, RD_ATTRIBUTE_INPUT_DIM, index, dim);
}

static PyObject* rd_read_if_ready(PyObject* tensor) {
  return IsTensor(tensor) || RaiseExpected("a tensor", tensor) ? ReadIfReady(tensor) : NULL;
}

static PyObject* rd_dlpack_as_copy(PyObject* capsule, int versioned) {
  return AsDlCopy(capsule, versioned);
}

static void rd_program_close(rd_program program) { rd_release(program); }

static PyObject* rd_program_pickle(rd_program program) { return ProgramToBytes(program); }
static PyObject* rd_program_unpickle(PyObject* bytes) { return ProgramFromBytes(bytes); }

static int64_t rd_python_op_address(void) { return (int64_t)CallPythonOp; }

static void rd_configure(PyObject* tensor_class, PyObject* dim_class, PyObject* error_classes,
                         PyObject* convert_argument) {
  SetClasses(tensor_class, dim_class, error_classes);
  SetArgumentConverter(convert_argument);
}

static rd_canceller rd_interruptible_canceller(rd_error* error) {
  return rd_canceller_create(PollSignals, NULL, error);
}

static void rd_configure_interrupts(PyObject* scope_variable, PyObject* canceller_variable,
                                    uint64_t main_thread) {
  ConfigureInterrupts(scope_variable, canceller_variable, main_thread);
}

static void rd_configure_dispatcher(PyObject* peek_scope, PyObject* current_scope,
                                    PyObject* convert_array) {
  ConfigureDispatcher(peek_scope, current_scope, convert_array);
}
%}
