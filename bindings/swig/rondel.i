/* The one SWIG interface to rondel.h. Each language's file names its module and says how the C
 * types cross, before the header is read. */

%{
#include "rondel.h"
%}

#if defined(SWIGPYTHON)
%include "bindings/swig/python.i"
#elif defined(SWIGJAVA)
%include "bindings/swig/java.i"
#elif defined(SWIGGO)
%include "bindings/swig/go.i"
#endif

/* These serve hand-written native code. */
%ignore rd_output_allocate;
%ignore rd_output_free;
%ignore rd_program_call_arrays;
%ignore rd_tensor_read_if_ready;

%include "c_api/rondel.h"
