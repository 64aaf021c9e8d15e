/* How rondel.h crosses into Go. Its structs are mirrored by plain Go structs in
 * bindings/go/internal/native and passed by pointer, so there are no proxies to free. */

%module native

%apply long long { int64_t };
%apply unsigned long long { uint64_t };
%typemap(gotype) int64_t "int64"
%typemap(gotype) uint64_t "uint64"

%define POINTER(C_TYPE, GO_TYPE)
%typemap(gotype) C_TYPE*, const C_TYPE* GO_TYPE
%typemap(in) C_TYPE*, const C_TYPE* "$1 = ($1_ltype)$input;"
%enddef

%define MIRRORED(C_TYPE, GO_TYPE)
%ignore C_TYPE;
POINTER(C_TYPE, GO_TYPE)
%enddef

POINTER(int64_t, "*int64")
POINTER(void, "*byte")
%typemap(gotype) rd_custom_function, rd_poll_function "*byte"
%typemap(in) rd_custom_function, rd_poll_function "$1 = ($1_ltype)$input;"
MIRRORED(rd_array, "*Array")
MIRRORED(rd_check_options, "*CheckOptions")
MIRRORED(rd_compile_options, "*CompileOptions")
MIRRORED(rd_dtype_limits, "*Limits")
MIRRORED(rd_error, "*Error")
MIRRORED(rd_finding, "*Finding")
MIRRORED(rd_jit_options, "*JitOptions")
MIRRORED(rd_load_options, "*LoadOptions")
MIRRORED(rd_memory, "*Memory")
MIRRORED(rd_spec, "*Spec")
MIRRORED(rd_value, "*Value")
%ignore rd_access;
%ignore rd_value_as;

/* Text is a pointer to terminated bytes, which may be nil. */
%typemap(gotype) const char* "*byte"
%typemap(in) const char* "$1 = ($1_ltype)$input;"
%typemap(freearg) const char* ""
%typemap(out) const char*, void* "$result = (void*)$1;"
%typemap(goout) const char* ""

%include "dlpack.i"
