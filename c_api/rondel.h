/* Rondel's C API: trace tensor code, compile it and run it. C99.
 *
 * Handles. Every object is a 64-bit handle. Zero is never valid, and a handle that was released is
 * an RD_ERROR_CLOSED, never a crash. Tensors belong to the scope that made them and die with it,
 * unless rd_keep hands them to the caller. Scopes, jits and programs belong to the caller.
 *
 * Errors. A function that takes a scope leaves its error there. The first error sticks: until
 * rd_scope_take_error clears it, such functions do nothing and return zero or that error's code, so
 * a whole model can be checked once, at its end. The other functions fill an rd_error, which may be
 * NULL.
 *
 * Threads. A scope may move between threads, but only one uses it at a time. Every other handle may
 * be used from any scope and any thread, at once. No state outlasts a call in its thread. The
 * process may fork or exit at any time.
 *
 * Pointers are borrowed for the length of the call. A returned string belongs to the scope and
 * lasts until that scope next returns a string, unless its function says that it is static.
 *
 * Compatibility. Enums only grow. A struct that starts with `size` only grows too: zero it, then
 * set `size` to its sizeof.
 *
 * The runtime-only library has the same functions. It loads, describes and runs saved programs, and
 * whatever needs a tensor or the compiler is an RD_ERROR_UNSUPPORTED there.
 *
 * rondel_ops.h adds a typed inline function for each op.
 */
#ifndef RONDEL_H_
#define RONDEL_H_

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__) && !defined(SWIG)
#define RD_API __attribute__((visibility("default")))
#else
#define RD_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Basic types ---- */

/* Rises only with a release that programs built for an earlier one cannot use. */
#define RD_ABI_VERSION 1

#define RD_MAX_RANK 16
#define RD_MAX_MESSAGE 1024

typedef int64_t rd_handle;
typedef rd_handle rd_scope;
typedef rd_handle rd_tensor;
typedef rd_handle rd_jit;
typedef rd_handle rd_program;
typedef rd_handle rd_replay;
typedef rd_handle rd_canceller;
typedef rd_handle rd_profile;

/* A size or an index. Any number from RD_MIN_LITERAL_DIM up stands for itself, and those below are
 * handles of symbolic expressions, so {batch, 50} is a shape. */
typedef int64_t rd_dim;
#define RD_MIN_LITERAL_DIM (-4611686018427387904LL)

/* Where a tensor lives. Zero is "cpu"; rd_device_parse gives the others. */
typedef int64_t rd_device;

typedef enum rd_code {
  RD_OK = 0,
  RD_ERROR_VALUE = 1,        /* a wrong shape, axis, number or file content */
  RD_ERROR_TYPE = 2,         /* a wrong dtype, or a wrong kind of argument */
  RD_ERROR_INDEX = 3,        /* an index out of range */
  RD_ERROR_MEMORY = 4,       /* an allocation failed */
  RD_ERROR_JIT = 5,          /* a capture that cannot be made */
  RD_ERROR_CLOSED = 6,       /* a handle that is released or never existed */
  RD_ERROR_IO = 7,           /* a file that cannot be read */
  RD_ERROR_UNSUPPORTED = 8,  /* a device or a CPU that this build cannot use */
  RD_ERROR_INTERNAL = 9,     /* a bug in Rondel */
  RD_ERROR_CANCELLED = 10,   /* a call that its canceller stopped */
  RD_ERROR_DEADLINE = 11,    /* a call that was still running at its deadline */
  RD_ERROR_KERNEL_CHECK = 12 /* a finding of the checker, which rd_finding_read takes apart */
} rd_code;

typedef struct rd_error {
  int32_t code;                 /* an rd_code */
  char message[RD_MAX_MESSAGE]; /* UTF-8, terminated */
} rd_error;

typedef enum rd_dtype {
  RD_BOOL = 0,
  RD_INT8 = 1,
  RD_INT16 = 2,
  RD_INT32 = 3,
  RD_INT64 = 4,
  RD_UINT8 = 5,
  RD_UINT16 = 6,
  RD_UINT32 = 7,
  RD_UINT64 = 8,
  RD_FLOAT16 = 9,
  RD_BFLOAT16 = 10,
  RD_FLOAT32 = 11,
  RD_FLOAT64 = 12
} rd_dtype;

/* A dtype, a device and a shape. */
typedef struct rd_spec {
  int64_t dtype; /* an rd_dtype */
  rd_device device;
  int64_t rank;
  rd_dim shape[RD_MAX_RANK];
} rd_spec;

/* The caller's memory, row-major with no gaps, in the machine's byte order. */
typedef struct rd_array {
  rd_spec spec; /* its dims are literal */
  void* data;
  int64_t bytes; /* how many there are at `data`; more than the shape needs is fine */
} rd_array;

/* Ranks that make an rd_array stand for something else, among the inputs of a program. */
#define RD_RANK_NUMBER (-2) /* the one number at `data`, of any dtype, for a scalar or a dim */
#define RD_RANK_ABSENT (-3) /* an input left out, which takes its default */

/* ---- The library. Any thread may call these. ---- */

/* Such as "0.1.0". Static. */
RD_API const char* rd_version(void);

/* The RD_ABI_VERSION that the library was built with. */
RD_API int64_t rd_abi_version(void);

/* Such as "float32", or NULL for a number that is no dtype. Static. */
RD_API const char* rd_dtype_name(int64_t dtype);

/* Bytes in one element, or 0 for a number that is no dtype. */
RD_API int64_t rd_dtype_size(int64_t dtype);

/* The limits of a dtype. The integer fields serve integers and the others floats. */
typedef struct rd_dtype_limits {
  int64_t min_integer;
  uint64_t max_integer;
  double max;
  double epsilon;
  double smallest_normal;
} rd_dtype_limits;
RD_API rd_code rd_dtype_get_limits(int64_t dtype, rd_dtype_limits* limits, rd_error* error);

/* The dtype in which an op on tensors of dtypes `a` and `b` computes. */
RD_API rd_code rd_dtype_promote(int64_t a, int64_t b, int64_t* result, rd_error* error);

/* Reads a name such as "cpu", "cpu:1", "cuda" or "cuda:1". Fails if this process cannot use it. */
RD_API rd_code rd_device_parse(const char* name, rd_device* device, rd_error* error);

/* The name of a device, or NULL for a number that is no device. Static. */
RD_API const char* rd_device_name(rd_device device);

/* Sets how many threads run a kernel, the caller included. Zero picks one for each usable core. */
RD_API rd_code rd_set_threads(int64_t count, rd_error* error);
RD_API int64_t rd_get_threads(void);

typedef enum rd_counter {
  RD_COUNTER_COMPILES = 0,        /* graphs compiled */
  RD_COUNTER_KERNELS = 1,         /* kernels run */
  RD_COUNTER_OPS = 2,             /* arithmetic operations of those kernels */
  RD_COUNTER_BYTES_MOVED = 3,     /* bytes of the elements that they read and wrote */
  RD_COUNTER_BYTES_LIVE = 4,      /* bytes now held in buffers and arenas */
  RD_COUNTER_HANDLES_LIVE = 5,    /* handles not yet released */
  RD_COUNTER_FALLBACK_COPIES = 6, /* partial writes that had to copy their destination first */
  /* Kernels whose code was asked for and in no cache, and those of them that are done with. Another
   * thread can follow a long compile by these. */
  RD_COUNTER_KERNELS_TO_COMPILE = 7,
  RD_COUNTER_KERNELS_COMPILED = 8
} rd_counter;

/* A process-wide counter, or -1 for a number that is no counter. */
RD_API int64_t rd_counter_value(int64_t counter);

/* Releases any handle that the caller owns, or a scope's tensor or bound dim early. Calls that are
 * using the object finish first. Does nothing for a literal or an unbound dim. */
RD_API rd_code rd_release(rd_handle handle);

/* ---- Scopes ---- */

/* Every handle made in the scope starts out kept: for languages that count references. */
#define RD_SCOPE_KEEP_ALL 1

/* Makes a scope, which the caller releases. Returns zero when memory has run out. */
RD_API rd_scope rd_scope_create(int64_t flags);

/* Clears the scope's error and returns it, or RD_OK. */
RD_API rd_code rd_scope_take_error(rd_scope scope, rd_error* error);

/* Hands a tensor or a bound dim from its scope to the caller, who releases it. A tensor that is
 * kept during a capture is one of that capture's outputs. */
RD_API rd_code rd_keep(rd_scope scope, rd_handle handle);

/* The tensors from the scope's last call that gives results, such as rd_apply or rd_program_call.
 * Only rd_load_safetensors and rd_program_weights give them names. */
RD_API int64_t rd_result_count(rd_scope scope);
RD_API rd_tensor rd_result(rd_scope scope, int64_t index);
RD_API const char* rd_result_name(rd_scope scope, int64_t index);

/* ---- Symbolic dims ----
 *
 * Unbound dims last as long as the process, and equal ones have the same handle. A bound dim, and
 * any expression that holds one, belongs to its scope like a tensor. */

/* A named integer from `min` to `max`, both included, which compiled code takes at run time. */
RD_API rd_code rd_dim_symbol(const char* name, int64_t min, int64_t max, rd_dim* dim,
                             rd_error* error);

/* The symbol with a value attached: an integer that changes with no new capture. */
RD_API rd_code rd_dim_bind(rd_scope scope, rd_dim symbol, int64_t value, rd_dim* dim);

/* Arithmetic on dims, literal or symbolic. Division and remainder round down, as Python's do. */
typedef enum rd_dim_op {
  RD_DIM_ADD = 0,
  RD_DIM_SUBTRACT = 1,
  RD_DIM_MULTIPLY = 2,
  RD_DIM_FLOOR_DIVIDE = 3,
  RD_DIM_REMAINDER = 4,
  RD_DIM_MIN = 5,
  RD_DIM_MAX = 6
} rd_dim_op;
RD_API rd_code rd_dim_apply(rd_scope scope, int64_t op, rd_dim a, rd_dim b, rd_dim* dim);

/* Says whether `a == b` or `a < b` holds, which for unbound dims may depend on their values. */
typedef enum rd_dim_relation { RD_DIM_EQUAL = 0, RD_DIM_LESS = 1 } rd_dim_relation;
typedef enum rd_answer { RD_NO = 0, RD_YES = 1, RD_UNKNOWN = 2 } rd_answer;
RD_API rd_code rd_dim_compare(rd_scope scope, int64_t relation, rd_dim a, rd_dim b,
                              int64_t* answer);

/* The expression with `value` in place of the unbound symbol `name`, if it holds one. */
RD_API rd_code rd_dim_substitute(rd_scope scope, rd_dim expression, const char* name, int64_t value,
                                 rd_dim* dim);

/* The number that a literal or a bound dim stands for. An unbound one is an RD_ERROR_JIT. */
RD_API rd_code rd_dim_value(rd_scope scope, rd_dim dim, int64_t* value);

/* Such as "batch + 1". */
RD_API const char* rd_dim_text(rd_scope scope, rd_dim dim);

/* ---- Tensors ---- */

/* Copies the caller's memory into a new tensor on `array->spec.device`. */
RD_API rd_tensor rd_tensor_from_array(rd_scope scope, const rd_array* array);

/* A tensor's dtype, device and shape, whose dims may be symbolic. Computes nothing. */
RD_API rd_code rd_tensor_spec(rd_scope scope, rd_tensor tensor, rd_spec* spec);

/* Makes every later write to the tensor, or to a view of it, an error. For a copy that stands in
 * for the user's own array, which such a write would not reach. */
RD_API rd_code rd_tensor_make_read_only(rd_scope scope, rd_tensor tensor);

/* Computes the tensor if it is pending, and copies its elements to `data` in row-major order. */
RD_API rd_code rd_tensor_read(rd_scope scope, rd_tensor tensor, void* data, int64_t bytes);

/* Reads a tensor in one call, if it is already computed, dense, of a literal shape and on the CPU,
 * and no capture is open. It then fills in the spec, copies the elements if `bytes` has room for
 * them, and sets `bytes` to their size. For any other tensor it sets the rank to RD_RANK_ABSENT. */
RD_API rd_code rd_tensor_read_if_ready(rd_scope scope, rd_tensor tensor, rd_array* array);

/* Copies a DLTensor of DLPack 1.x, with any strides, into a new tensor. */
RD_API rd_tensor rd_tensor_from_dlpack(rd_scope scope, const void* dl_tensor);

/* A read-only DLManagedTensorVersioned that shares the tensor's current value. The caller calls its
 * deleter. Later writes to the tensor do not change it. */
RD_API void* rd_tensor_to_dlpack(rd_scope scope, rd_tensor tensor);

/* Reads every tensor of a safetensors file into the scope's results. */
RD_API rd_code rd_load_safetensors(rd_scope scope, const char* path);

/* Restarts the process's random sequence. Inside a capture, each call does. */
RD_API rd_code rd_manual_seed(rd_scope scope, uint64_t seed);

/* ---- Ops ---- */

typedef enum rd_value_kind {
  RD_VALUE_NONE = 0,    /* an optional argument left out; in an index, a new axis */
  RD_VALUE_TENSOR = 1,  /* `integer` is an rd_tensor */
  RD_VALUE_BOOL = 2,    /* `integer` is 0 or 1 */
  RD_VALUE_INT = 3,     /* `integer` is a number; dtypes, devices and choices go as their numbers */
  RD_VALUE_UINT = 4,    /* `integer` holds the bits of a uint64_t */
  RD_VALUE_FLOAT = 5,   /* `real` is a number */
  RD_VALUE_DIM = 6,     /* `integer` is an rd_dim, literal or symbolic */
  RD_VALUE_LIST = 7,    /* `integer` items follow, which may be lists themselves */
  RD_VALUE_SLICE = 8,   /* three items follow: start, stop and step, each a number, dim or none */
  RD_VALUE_ELLIPSIS = 9 /* in an index, all the axes that it does not name */
} rd_value_kind;

/* One word of an op's arguments. */
typedef struct rd_value {
  int64_t kind; /* an rd_value_kind */
  union {
    int64_t integer;
    double real;
  } as;
} rd_value;

/* The number of the op with this name, as rondel_ops.h lists them, or -1. */
RD_API int64_t rd_op_find(const char* name);

/* Records an op. `words` holds its arguments in the order of its signature; optional ones at the
 * end may be left out. Returns its first result, or zero on an error or when it has none. An op
 * that writes to a tensor, or realizes one, has no result. */
RD_API rd_tensor rd_apply(rd_scope scope, int64_t op, const rd_value* words, int64_t word_count);

/* ---- Captures ----
 *
 * The caller runs the body between a begin and an end. The handles made in between die at the end,
 * but for the results and those that were kept. An end closes the capture even when it fails or the
 * scope holds an error; so does an abort, which is for a body that cannot go on. Neither is needed
 * after a begin that failed. */

typedef struct rd_jit_options {
  size_t size;
  int64_t max_captures; /* programs kept, the least recently used going first; zero means 64 */
  int64_t fullgraph;    /* if set, reading a value in the body is an RD_ERROR_JIT */
} rd_jit_options;

/* Makes the cache of one jitted function, which the caller releases. `options` may be NULL. */
RD_API rd_jit rd_jit_create(const rd_jit_options* options, rd_error* error);

/* Starts one call. The body works on the real `arguments`. Any other tensor that it reads counts as
 * a weight: work on weights alone is done once, until they change. Inside another capture, the body
 * becomes part of that one. */
RD_API rd_code rd_jit_begin(rd_scope scope, rd_jit jit, const rd_tensor* arguments, int64_t count);

/* Computes the results and the body's writes, with a cached program when one matches. The handles
 * in `results` stay valid, and belong to the scope unless they were kept. */
RD_API rd_code rd_jit_end(rd_scope scope, const rd_tensor* results, int64_t count);

/* Names the arguments of the call just begun, one a line, for rd_jit_explain and rd_jit_program. */
RD_API rd_code rd_jit_name_arguments(rd_scope scope, const char* names);

/* Gives the view of an argument for the body to use, in which `axis` has the size of a bound dim
 * called `name`, so that another size needs no new capture. Call it between the begin and the body,
 * once for each such axis, on the view that it last gave. The end makes the sizes of the results
 * and the kept tensors plain numbers again. */
RD_API rd_tensor rd_jit_dynamic_axis(rd_scope scope, rd_tensor argument, int64_t axis,
                                     const char* name);

/* Says where in the user's code the next read of a value is, such as "model.py:12", in case it
 * breaks the graph. Does nothing outside a jitted body. */
RD_API rd_code rd_jit_locate_read(rd_scope scope, const char* place);

typedef enum rd_jit_stat {
  RD_JIT_CAPTURES = 0, /* calls that needed a new program */
  RD_JIT_REPLAYS = 1,  /* calls that found one */
  RD_JIT_BODY_RUNS = 2,
  RD_JIT_GRAPH_BREAKS = 3, /* reads of a value in the body */
  RD_JIT_EVICTIONS = 4     /* programs dropped to stay within max_captures */
} rd_jit_stat;
RD_API rd_code rd_jit_get_stat(rd_jit jit, int64_t stat, int64_t* value, rd_error* error);

/* Lines of text: why the function captured again, where it broke the graph, why its body runs. */
RD_API const char* rd_jit_explain(rd_scope scope, rd_jit jit);

/* The warning, which names what varies, the first time that this is called after a program was
 * dropped. Otherwise NULL. */
RD_API const char* rd_jit_take_warning(rd_scope scope, rd_jit jit);

/* The last call as a program, which the caller releases. It takes the tensors that the call read
 * and that are not weights, and returns the values that it computed, results first. It writes
 * nothing. */
RD_API rd_program rd_jit_program(rd_scope scope, rd_jit jit);

/* ---- Skipping the body ----
 *
 * For a binding that can prove that the body would do just what it did before: nothing that the
 * body can reach has changed, but for tensors, and it has no effect but on tensors. */

/* Ends the call as rd_jit_end does. `reached` lists every tensor from outside that the body can
 * reach, arguments too. Sets `replay` to a handle that the caller releases, or to zero if the call
 * cannot be repeated, in which case rd_jit_explain says why. */
RD_API rd_code rd_jit_end_for_replay(rd_scope scope, const rd_tensor* results, int64_t count,
                                     const rd_tensor* reached, int64_t reached_count,
                                     rd_replay* replay);

/* Repeats that call on other `reached` tensors, with its writes, into the scope's results. Sets
 * `replayed` to zero, having changed nothing, if the body has to run instead: the tensors differ in
 * dtype, shape, device, view or aliasing, a capture is open, or the program was dropped. */
RD_API rd_code rd_jit_replay(rd_scope scope, rd_jit jit, rd_replay replay, const rd_tensor* reached,
                             int64_t reached_count, int64_t* replayed);

/* Tells rd_jit_explain why the binding runs the body. An empty reason says that it need not. */
RD_API rd_code rd_jit_set_body_reason(rd_scope scope, rd_jit jit, const char* reason);

/* ---- Compiling ---- */

/* Ways to look for a fault in the compiler. None of them changes a result. */
typedef enum rd_switch {
  RD_SWITCH_NO_FUSION = 1,   /* each op has a kernel of its own */
  RD_SWITCH_NO_PLANNING = 2, /* no memory is reused, in the arena or by a write in place */
  RD_SWITCH_POISON = 4,      /* one more kernel fills each intermediate with NaN before its use */
  RD_SWITCH_VERIFY = 8       /* the memory plan is checked, as RONDEL_VERIFY=1 has every plan */
} rd_switch;

typedef struct rd_compile_options {
  size_t size;
  const char* target; /* "x86-64-v3" or "x86-64-v4"; NULL is the best that this CPU runs */
  int64_t interpret;  /* if set, the program runs on the slow reference interpreter */
  int64_t switches;   /* a sum of rd_switch */
} rd_compile_options;

/* Starts recording a program. Other tensors that the body reads or writes are read or written by
 * each call, not now. `options` may be NULL. */
RD_API rd_code rd_compile_begin(rd_scope scope, const rd_compile_options* options);

/* Declares the next input or output. A NULL name gives input0, input1, ... or output0, ... */
RD_API rd_tensor rd_compile_input(rd_scope scope, const char* name, const rd_spec* spec);
RD_API rd_code rd_compile_output(rd_scope scope, const char* name, rd_tensor tensor);

/* Declares an input that the body may write to. Each call updates the caller's memory or tensor in
 * place, and calls on different ones run at once. */
RD_API rd_tensor rd_compile_writable_input(rd_scope scope, const char* name, const rd_spec* spec);

/* Declares an input that callers give as a number, and that the body sees as a tensor of rank zero.
 * `words` is its default: no word, or one number. */
RD_API rd_tensor rd_compile_scalar_input(rd_scope scope, const char* name, int64_t dtype,
                                         rd_device device, const rd_value* words,
                                         int64_t word_count);

/* Declares an integer input, such as a decoder's position, that gives a symbolic dim its value. The
 * body uses `dim` itself, in shapes, slices and arithmetic. `words` is its default, as above. */
RD_API rd_code rd_compile_dim_input(rd_scope scope, const char* name, rd_dim dim,
                                    const rd_value* words, int64_t word_count);

/* A function's result is a tree, whose nodes are listed with each one ahead of its children. */
typedef enum rd_node_kind {
  RD_NODE_OUTPUT = 0, /* the value is the index of an output, which may appear more than once */
  RD_NODE_TUPLE = 1,  /* as many items follow as the value says */
  RD_NODE_LIST = 2,   /* the same */
  RD_NODE_MAP = 3,    /* as many pairs follow as the value says: a key, then its item */
  RD_NODE_RECORD = 4, /* a map whose keys are the names of fields; the text names its type */
  RD_NODE_NONE = 5,
  RD_NODE_BOOL = 6,  /* the value is 0 or 1 */
  RD_NODE_INT = 7,   /* the value is the number */
  RD_NODE_FLOAT = 8, /* the value holds the bits of a double */
  RD_NODE_TEXT = 9
} rd_node_kind;

/* Declares the next node of the result. `text` may be NULL. With no node declared, the result is
 * the only output, or else a tuple of all the outputs. */
RD_API rd_code rd_compile_node(rd_scope scope, int64_t kind, int64_t value, const char* text);

/* Names a tensor from outside that the body may read or write, for rd_program_replace_weights. It
 * must not be a view. A hint yields to every other name, such as the one from a safetensors file,
 * and is ignored where a name would be an error. The rest are weight0, ... and state0, ... */
RD_API rd_code rd_compile_name_weight(rd_scope scope, rd_tensor tensor, const char* name,
                                      int64_t is_hint);

/* Compiles the recording into a program, which the caller releases. */
RD_API rd_program rd_compile_end(rd_scope scope);

/* Ends the innermost capture with no results. Writes that a jitted body made stand, as they would
 * in plain code. The scope's error is left as it is. */
RD_API rd_code rd_capture_abort(rd_scope scope);

/* ---- Branches, loops and vmap ----
 *
 * These are captures too, in plain code or inside any other, and rd_capture_abort abandons one. The
 * body is recorded once, so it cannot read a value. It may read and write tensors from outside. The
 * end gives the scope's results, which are new tensors, and every handle made inside dies there. */

/* `predicate` is one bool. The true branch is recorded up to the else, and the false one up to the
 * end. Their `results` agree in dtype, shape and device. Only the branch that is taken runs. With
 * no else, the false branch does nothing, and the end takes no results. */
RD_API rd_code rd_cond_begin(rd_scope scope, rd_tensor predicate);
RD_API rd_code rd_cond_else(rd_scope scope, const rd_tensor* results, int64_t count);
RD_API rd_code rd_cond_end(rd_scope scope, const rd_tensor* results, int64_t count);

/* The loop is entered if `predicate` holds. The begin gives copies of the `state` for the body, as
 * the scope's results. The end takes the next state, of the same dtypes, shapes and devices, and
 * whether to run the body again on it. It gives the last state. */
RD_API rd_code rd_while_begin(rd_scope scope, rd_tensor predicate, const rd_tensor* state,
                              int64_t count);
RD_API rd_code rd_while_end(rd_scope scope, rd_tensor predicate, const rd_tensor* state,
                            int64_t count);

/* Does what a loop over examples would. An input gives one example of a tensor, taken along `axis`,
 * and writes to it reach the tensor. The end stacks the examples of each output along its `axis`.
 */
RD_API rd_code rd_vmap_begin(rd_scope scope);
RD_API rd_tensor rd_vmap_input(rd_scope scope, rd_tensor tensor, int64_t axis);
RD_API rd_code rd_vmap_output(rd_scope scope, rd_tensor tensor, int64_t axis);
RD_API rd_code rd_vmap_end(rd_scope scope);

/* ---- Kernels ----
 *
 * A kernel is a capture too. Its body is recorded once, and runs at each step of a grid. It sees
 * memory through references, which are tensors that only it may use. Indexing one loads a value,
 * and writing to one stores. The ops from `program_id` on, in rondel_ops.h, do the rest. Branches
 * and loops work as anywhere, and tensors from outside may be read. Names are for messages, and may
 * be NULL. */

typedef enum rd_check_copies {
  RD_COPIES_ON_WAIT = 0, /* an asynchronous copy moves its data as late as it may */
  RD_COPIES_ON_START = 1 /* or as early */
} rd_check_copies;

/* What a load gives from memory that nothing has written. */
typedef enum rd_check_uninitialized {
  RD_UNINITIALIZED_ERROR = 0, /* a finding */
  RD_UNINITIALIZED_NAN = 1,   /* NaN, or the dtype's largest value if it has none */
  RD_UNINITIALIZED_ZERO = 2
} rd_check_uninitialized;

typedef struct rd_check_options {
  size_t size;
  int64_t ignore_races;
  int64_t copies;              /* an rd_check_copies */
  int64_t uninitialized;       /* an rd_check_uninitialized */
  int64_t skip_floating_point; /* no float arithmetic runs, and its results are infinity */
  int64_t seed;                /* of the order in which parallel steps run */
} rd_check_options;

/* Unless `check` is NULL, the checker runs the kernel, on the CPU. */
RD_API rd_code rd_kernel_begin(rd_scope scope, const char* name, const rd_check_options* check);

/* Adds an axis to the grid, of `size` steps, or of as many as the one integer in `tensor` unless
 * that is zero. Steps run in row-major order, but along a parallel axis in any order or at once. */
RD_API rd_code rd_kernel_axis(rd_scope scope, rd_dim size, rd_tensor tensor, int64_t is_parallel);

/* A reference to the tensor. If it is writable, stores reach the tensor when the kernel ends. */
RD_API rd_tensor rd_kernel_input(rd_scope scope, const char* name, rd_tensor tensor,
                                 int64_t is_writable);

/* A reference to the next result. It starts uninitialised, or else as a copy of `initial`, whose
 * memory it takes if nothing needs the old values. The kernel runs on the device of its inputs and
 * outputs, among which scalars and the specs of "cpu" have no say. */
RD_API rd_tensor rd_kernel_output(rd_scope scope, const char* name, const rd_spec* spec,
                                  rd_tensor initial);

/* A reference to uninitialised memory that lasts from step to step. Each combination of the
 * parallel axes' indices has its own. Semaphores are the same, and take only the spec's shape. */
RD_API rd_tensor rd_kernel_scratch(rd_scope scope, const char* name, const rd_spec* spec);
RD_API rd_tensor rd_kernel_semaphores(rd_scope scope, const char* name, const rd_spec* spec);

/* Says where in the user's code the body's next ops are, such as "model.py:12". Does nothing
 * outside a kernel. */
RD_API rd_code rd_kernel_locate(rd_scope scope, const char* place);

/* Gives the outputs as the scope's results. */
RD_API rd_code rd_kernel_end(rd_scope scope);

typedef enum rd_finding_kind {
  RD_FINDING_RACE = 0, /* two accesses, one of them a write, that nothing orders */
  RD_FINDING_UNINITIALIZED = 1,
  RD_FINDING_OUT_OF_BOUNDS = 2,
  RD_FINDING_UNMATCHED_WAIT = 3, /* a wait with no copy to wait for */
  RD_FINDING_UNFINISHED_COPY = 4 /* a copy that nothing waits for */
} rd_finding_kind;

typedef enum rd_access_kind {
  RD_ACCESS_READ = 0,
  RD_ACCESS_WRITE = 1,
  RD_ACCESS_COPY_READ = 2, /* by an asynchronous copy, whose start gives the step and the place */
  RD_ACCESS_COPY_WRITE = 3,
  RD_ACCESS_WAIT = 4
} rd_access_kind;

#define RD_MAX_FINDING_TEXT 256

typedef struct rd_access {
  int64_t kind; /* an rd_access_kind */
  int64_t grid_rank;
  int64_t step[RD_MAX_RANK];
  char place[RD_MAX_FINDING_TEXT]; /* UTF-8, terminated, and maybe empty */
} rd_access;

typedef struct rd_finding {
  size_t size;
  int64_t kind; /* an rd_finding_kind */
  char kernel[RD_MAX_FINDING_TEXT];
  char reference[RD_MAX_FINDING_TEXT];
  int64_t rank;
  int64_t element[RD_MAX_RANK]; /* its index in the whole array, not in a block */
  int64_t access_count;         /* a race has two, and a result that was left unwritten none */
  rd_access first;
  rd_access second;
} rd_finding;

/* Takes apart the message of an RD_ERROR_KERNEL_CHECK. Any thread may call it. */
RD_API rd_code rd_finding_read(const char* message, rd_finding* finding, rd_error* error);

/* ---- Custom ops ---- */

#define RD_MAX_CUSTOM_ARGUMENTS 32

/* Gets an array in host memory for each argument, on the thread of the call that runs it, and maybe
 * on several at once. What it writes must depend on nothing but what it reads. It must not use a
 * scope or a tensor. Returns RD_OK, or another rd_code with a message in `error`. */
typedef int32_t (*rd_custom_function)(void* context, const rd_array* arrays, int64_t count,
                                      rd_error* error);

/* Registers an op for the life of the process, from any thread. `access` has a letter for each
 * argument: it reads it ('r'), writes all of it ('w'), or updates it ('u'). Another op of that name
 * is an error, but the same one again is not. A saved program finds its ops by name as it loads. */
RD_API rd_code rd_custom_register(const char* name, const char* access, rd_custom_function function,
                                  void* context, rd_error* error);

/* The same, for a symbol of a shared library, which stays loaded. Its context is NULL. */
RD_API rd_code rd_custom_load(const char* name, const char* access, const char* library,
                              const char* symbol, rd_error* error);

/* Records a call. The op writes to the tensors, which may be views and on any device. What it reads
 * has the values from before the call. */
RD_API rd_code rd_custom_call(rd_scope scope, const char* name, const rd_tensor* arguments,
                              int64_t count);

/* While this is set, every custom op of the process works on copies. One that changes an argument
 * that it only reads, or the bytes around any argument, is an RD_ERROR_VALUE. */
RD_API rd_code rd_custom_set_checking(int64_t is_checking);

/* ---- Cancelling ----
 *
 * A call asks its canceller while it waits for another call, before each trip of a loop, and
 * between steps until it first changes state. If it is stopped after that, its error names the
 * state. */

/* Called about every 20 ms by a call that is running, on its thread. Anything but zero cancels. */
typedef int64_t (*rd_poll_function)(void* context);

/* Makes a canceller with no deadline, which the caller releases. `poll` may be NULL. Any number of
 * calls may share one. */
RD_API rd_canceller rd_canceller_create(rd_poll_function poll, void* context, rd_error* error);

/* Stops the calls that use it, now and until it is reset. */
RD_API rd_code rd_canceller_cancel(rd_canceller canceller, rd_error* error);

/* Takes back any cancel, and sets the deadline that far from now. A negative time means none. */
RD_API rd_code rd_canceller_reset(rd_canceller canceller, int64_t nanoseconds, rd_error* error);

/* Makes whatever the scope computes ask the canceller. Zero is none. It works despite an error. */
RD_API rd_code rd_scope_set_canceller(rd_scope scope, rd_canceller canceller);

/* ---- Programs. Any number of threads may call one at once. ---- */

/* Runs the program on host memory, whatever its devices. Each output needs `data` and `bytes`, and
 * has its spec filled in. Outputs and writable inputs must overlap nothing else. A scalar or a dim
 * is given with RD_RANK_NUMBER. Inputs at the end that have defaults may be left out, and others
 * given as RD_RANK_ABSENT. Once it has met these sizes, a call allocates nothing. */
RD_API rd_code rd_program_run(rd_program program, const rd_array* inputs, int64_t input_count,
                              rd_array* outputs, int64_t output_count, rd_error* error);

/* The same, until the canceller stops it. Zero is none. */
RD_API rd_code rd_program_run_until(rd_program program, rd_canceller canceller,
                                    const rd_array* inputs, int64_t input_count, rd_array* outputs,
                                    int64_t output_count, rd_error* error);

/* Fills in the spec and the `bytes` that each output needs, from the inputs' specs. Runs nothing.
 */
RD_API rd_code rd_program_size_outputs(rd_program program, const rd_array* inputs,
                                       int64_t input_count, rd_array* outputs, int64_t output_count,
                                       rd_error* error);

/* As malloc and free, from any thread, for callers that give each call's outputs away. Up to 128
 * MiB of large blocks are kept for reuse, until rd_program_free_intermediates, so that their pages
 * are not faulted in again. The memory is malloc's own, aligned to 64 bytes. */
RD_API void* rd_output_allocate(int64_t bytes);
RD_API void rd_output_free(void* memory);

typedef struct rd_memory {
  size_t size;
  int64_t weights; /* captured tensors, and what is prepared from them */
  int64_t arena;   /* intermediates, for each concurrent call */
  int64_t outputs;
} rd_memory;

/* The bytes that a call with inputs of these specs uses. Runs nothing. */
RD_API rd_code rd_program_memory(rd_program program, const rd_array* inputs, int64_t input_count,
                                 rd_memory* memory, rd_error* error);

/* As rd_program_size_outputs and rd_program_memory, from the values of the symbolic dims. `names`
 * has one a line. A dim that is itself an input may be left out, unless an output's shape is asked
 * for and holds it: it counts as its upper bound. */
RD_API rd_code rd_program_size_outputs_for(rd_program program, const char* names,
                                           const int64_t* values, int64_t value_count,
                                           rd_array* outputs, int64_t output_count,
                                           rd_error* error);
RD_API rd_code rd_program_memory_for(rd_program program, const char* names, const int64_t* values,
                                     int64_t value_count, rd_memory* memory, rd_error* error);

/* Frees the arenas that no call is using. The next call makes one again. */
RD_API rd_code rd_program_free_intermediates(rd_program program, rd_error* error);

/* Copies host arrays into the weights or the state with these indices among RD_PROGRAM_WEIGHTS, all
 * at once: each call sees either all the old values or all the new. Dtypes and shapes stay, and
 * nothing is compiled. The tensors that a compiled program captured get the values too. */
RD_API rd_code rd_program_replace_weights(rd_program program, const int64_t* indices,
                                          const rd_array* arrays, int64_t count, rd_error* error);

/* Restarts the random sequence of a program that draws numbers. A loaded one has a generator of its
 * own, and a compiled one shares the process's. */
RD_API rd_code rd_program_manual_seed(rd_program program, uint64_t seed, rd_error* error);

/* How many calls run at once, while others wait: 1 if the program has state, else its
 * max_concurrency. Zero means any number. For callers that would rather wait in their own way. */
RD_API rd_code rd_program_concurrency(rd_program program, int64_t* calls, rd_error* error);

/* Runs the program on tensors, into the scope's results. Inside a capture it is inlined. */
RD_API rd_code rd_program_call(rd_scope scope, rd_program program, const rd_tensor* inputs,
                               int64_t count);

/* The same, with a word for each input: a tensor; a number for a scalar; an integer or an rd_dim
 * for a dim; or RD_VALUE_NONE for its default. */
RD_API rd_code rd_program_call_words(rd_scope scope, rd_program program, const rd_value* words,
                                     int64_t word_count);

/* The same on host memory, given as for rd_program_run, which is not used once this returns. No
 * input may be writable. The results are also stored in `outputs`, which has room for each. */
RD_API rd_code rd_program_call_arrays(rd_scope scope, rd_program program, const rd_array* inputs,
                                      int64_t input_count, rd_tensor* outputs,
                                      int64_t output_count);

typedef enum rd_program_part {
  RD_PROGRAM_INPUTS = 0,
  RD_PROGRAM_OUTPUTS = 1,
  RD_PROGRAM_KERNELS = 2, /* those that each call runs; only for rd_program_count */
  RD_PROGRAM_WEIGHTS = 3, /* the captured tensors, those that it writes included */
  RD_PROGRAM_NODES = 4,   /* of the result; a node's name is its text, and it has no spec */
  RD_PROGRAM_BATCHES = 5  /* steps that are submitted together; they have no name or spec */
} rd_program_part;

/* How many items a part has; and the name and the spec of one. A scalar or a dim has rank zero. */
RD_API rd_code rd_program_count(rd_scope scope, rd_program program, int64_t part, int64_t* count);
RD_API const char* rd_program_name(rd_scope scope, rd_program program, int64_t part, int64_t index);
RD_API rd_code rd_program_spec(rd_scope scope, rd_program program, int64_t part, int64_t index,
                               rd_spec* spec);

/* The index of the input, output or weight with this name. If there is none, the error lists those
 * that there are. */
RD_API rd_code rd_program_find(rd_program program, int64_t part, const char* name, int64_t* index,
                               rd_error* error);

typedef enum rd_input_kind {
  RD_INPUT_TENSOR = 0,
  RD_INPUT_WRITABLE = 1,
  RD_INPUT_SCALAR = 2,
  RD_INPUT_DIM = 3
} rd_input_kind;

/* Numbers that describe one item. Each belongs to the part that its name starts with. */
typedef enum rd_attribute {
  RD_ATTRIBUTE_INPUT_KIND = 0,         /* an rd_input_kind */
  RD_ATTRIBUTE_INPUT_DIM = 1,          /* the rd_dim of an RD_INPUT_DIM, and otherwise zero */
  RD_ATTRIBUTE_INPUT_DEFAULT_KIND = 2, /* an rd_value_kind, which is RD_VALUE_NONE if it has none */
  RD_ATTRIBUTE_INPUT_DEFAULT_BITS = 3, /* the `as.integer` of that rd_value */
  RD_ATTRIBUTE_WEIGHT_IS_STATE = 4,    /* 1 if calls write it */
  RD_ATTRIBUTE_NODE_KIND = 5,          /* an rd_node_kind */
  RD_ATTRIBUTE_NODE_VALUE = 6,
  RD_ATTRIBUTE_BATCH_STEPS = 7
} rd_attribute;
RD_API rd_code rd_program_attribute(rd_scope scope, rd_program program, int64_t attribute,
                                    int64_t index, int64_t* value);

/* What the program's code was made for, such as "x86-64-v4" or "sm_90"; or "interpreter". */
RD_API const char* rd_program_target(rd_scope scope, rd_program program);

/* The program's graph and signature, as text. It holds all but the values of the weights. */
RD_API const char* rd_program_text(rd_scope scope, rd_program program);

/* The tensors that the program has captured, as the scope's results, with their names. */
RD_API rd_code rd_program_weights(rd_scope scope, rd_program program);

/* Compiles such a text into a program, which the caller releases. It captures those of the
 * `weights` that the text names; `names` has one a line. A fault in the text is an RD_ERROR_VALUE
 * that gives its line and column. `options` may be NULL. */
RD_API rd_program rd_program_parse(rd_scope scope, const char* text, const char* names,
                                   const rd_tensor* weights, int64_t count,
                                   const rd_compile_options* options);

/* The assembly of its kernels for a target, which this machine need not be able to run. NULL is the
 * program's own target. */
RD_API const char* rd_program_code(rd_scope scope, rd_program program, const char* target);

/* ---- Profiles and pictures ---- */

/* Times each step on inputs like those of rd_program_run, and gives the medians of `runs` calls as
 * a profile, which the caller releases. Zero runs means as many as fit in a fifth of a second. The
 * calls work on copies of the state and of writable inputs, so they change nothing. */
RD_API rd_profile rd_program_profile(rd_program program, const rd_array* inputs,
                                     int64_t input_count, int64_t runs, rd_error* error);

typedef enum rd_figure {
  RD_FIGURE_STEPS = 0,            /* how many there are */
  RD_FIGURE_RUNS = 1,             /* how many calls were timed */
  RD_FIGURE_CALL_NANOSECONDS = 2, /* of an ordinary call, whose steps go in batches */
  RD_FIGURE_STEP_NANOSECONDS = 3, /* this and the rest are of one step, run alone */
  RD_FIGURE_STEP_DEVICE = 4,
  RD_FIGURE_STEP_OPS = 5,
  RD_FIGURE_STEP_BYTES_MOVED = 6, /* of the elements that it reads and writes */
  RD_FIGURE_STEP_BYTES_LIVE = 7   /* of the intermediates that are in use meanwhile */
} rd_figure;

/* A figure of the profile or of the step `index`; and what that step computes. */
RD_API rd_code rd_profile_figure(rd_scope scope, rd_profile profile, int64_t figure, int64_t index,
                                 int64_t* value);
RD_API const char* rd_profile_label(rd_scope scope, rd_profile profile, int64_t index);

/* A table of the steps with their time, GFLOP/s and GB/s; and JSON that Perfetto opens. */
RD_API const char* rd_profile_table(rd_scope scope, rd_profile profile);
RD_API const char* rd_profile_trace(rd_scope scope, rd_profile profile);

/* The program's graph, in Graphviz's DOT. */
RD_API const char* rd_program_draw_graph(rd_scope scope, rd_program program);

/* The memory plan, in SVG: each intermediate's lifetime against its offset. The dims are given as
 * for rd_program_memory_for. */
RD_API const char* rd_program_draw_memory(rd_scope scope, rd_program program, const char* names,
                                          const int64_t* values, int64_t value_count);

/* ---- Saved programs. A file holds native code, so trust it as you would a shared library. ---- */

/* Writes the program, with its weights and its current state, replacing any file at `path` in one
 * step. `targets` has names between commas, such as "x86-64-v3,sm_90". NULL means both CPU levels,
 * and the GPU of a program whose tensors are on one. */
RD_API rd_code rd_program_save(rd_scope scope, rd_program program, const char* path,
                               const char* targets);

typedef struct rd_load_options {
  size_t size;
  rd_device device;        /* a GPU to run on; zero leaves the program on the devices that it had */
  int64_t threads;         /* the most that one call uses; zero means all of rd_get_threads */
  int64_t max_concurrency; /* calls beyond this many wait; zero means no limit */
  int64_t memory_limit;    /* a call whose rd_memory adds up to more fails; zero means no limit */
  const char*
      max_target;       /* uses no code above this CPU level; NULL is the best that this CPU runs */
  int64_t copy_weights; /* if set, the file is read rather than mapped, and may then change */
  int64_t fresh_seed; /* if set, each load and each forked child draws random numbers of its own */
} rd_load_options;

/* Checks a saved file and makes a program of it, which the caller releases. It uses the best code
 * that this machine runs; if none fits, the full library compiles the graph. While the program
 * lives, its file may be deleted or saved over, but not changed in place. `options` may be NULL. */
RD_API rd_program rd_program_load(const char* path, const rd_load_options* options,
                                  rd_error* error);

/* The program as `*bytes` bytes, which last as a returned string does. They hold what
 * rd_program_save writes, with the current weights and state, and the load options. A loaded
 * program keeps the code of all its file's targets. */
RD_API const void* rd_program_to_bytes(rd_scope scope, rd_program program, int64_t* bytes);

/* As rd_program_load, from a copy that it makes of such bytes or of a saved file's. With NULL
 * `options`, it uses those that the bytes hold. */
RD_API rd_program rd_program_from_bytes(const void* data, int64_t bytes,
                                        const rd_load_options* options, rd_error* error);

/* ---- ONNX. A file holds no code, and needs no trust. ---- */

/* Compiles a model into a program, which the caller releases. Its result is a tuple of the model's
 * outputs, and its weights are the initializers, which it copies. External data must lie in the
 * model's folder. `options` may be NULL. Dynamic axes become symbolic dims, and `names` lists some
 * of them, one a line. `values` has two for each name: its least size and its greatest, which fix
 * it if they are equal. What is valid but beyond Rondel is an RD_ERROR_UNSUPPORTED. */
RD_API rd_program rd_program_load_onnx(const char* path, const rd_load_options* options,
                                       const char* names, const int64_t* values,
                                       int64_t value_count, rd_error* error);

/* The same, from the bytes of such a file, which can have no external data. */
RD_API rd_program rd_program_load_onnx_bytes(const void* data, int64_t bytes,
                                             const rd_load_options* options, const char* names,
                                             const int64_t* values, int64_t value_count,
                                             rd_error* error);

/* A line for each operator of a model that Rondel lacks, with three fields between tabs: its name,
 * how many nodes use it, and why it cannot be loaded. Compiles nothing. */
RD_API const char* rd_onnx_unsupported(rd_scope scope, const char* path);

/* A line for each row of the importer's table, in order of name, with four fields between tabs: an
 * operator, the first and the last opset that the row serves, and a note on its limits. */
RD_API const char* rd_onnx_operators(rd_scope scope);

/* A model in which the values of an input decide a shape is compiled for each such value that it
 * meets, and keeps the most recent. It is called like any program, but rd_program_size_outputs and
 * rd_program_memory read the data of those inputs too, and the spec of an output has the rank
 * RD_RANK_ABSENT. What needs one graph, such as rd_program_save, is an RD_ERROR_UNSUPPORTED.
 *
 * This gives the ordinary program that would serve a call with these inputs, which the caller
 * releases. It does not take the inputs whose values it has. An ordinary program gives itself. */
RD_API rd_program rd_program_specialize(rd_program program, const rd_array* inputs,
                                        int64_t input_count, rd_error* error);

/* Sets `answer` to 1 for a program that is compiled for each value, and otherwise to 0. */
RD_API rd_code rd_program_specializes(rd_program program, int64_t* answer, rd_error* error);

#ifdef __cplusplus
}
#endif

#endif /* RONDEL_H_ */
