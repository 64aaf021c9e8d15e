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

%include "c_api/rondel.h"
