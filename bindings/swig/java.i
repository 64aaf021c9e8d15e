/* How rondel.h crosses into Java. There are no proxy classes: a struct is a long[], text is UTF-8
 * bytes, raw memory is an address, and a failure is thrown before the call returns. */

%module Native

%pragma(java) moduleclassmodifiers = "final class"
%pragma(java) jniclassclassmodifiers = "final class"
%pragma(java) constantsmodifiers = "interface"

%include "enumsimple.swg"
%javaconst(1);
%javaconstvalue("Long.MIN_VALUE / 2") RD_MIN_LITERAL_DIM;

/* Every function loads the library first, so each attempt that fails says why. */
%define LOADING(PATTERN, STATEMENT)
%typemap(javaout) PATTERN {
    NativeLibrary.require();
    STATEMENT;
  }
%enddef

LOADING(void, $jnicall)
LOADING(int, return $jnicall)
LOADING(long long, return $jnicall)
LOADING(enum SWIGTYPE, return $jnicall)

%apply long long { int64_t, uint64_t };

%{
#include <stdlib.h>
#include <string.h>

/* The layouts that the Java side relies on. */
_Static_assert(RD_MIN_LITERAL_DIM == INT64_MIN / 2, "RD_MIN_LITERAL_DIM");
_Static_assert(sizeof(rd_spec) == (3 + RD_MAX_RANK) * sizeof(jlong), "rd_spec");
_Static_assert(sizeof(rd_array) == sizeof(rd_spec) + 2 * sizeof(jlong), "rd_array");
_Static_assert(sizeof(rd_value) == 2 * sizeof(jlong), "rd_value");
_Static_assert(sizeof(rd_dtype_limits) == 5 * sizeof(jlong), "rd_dtype_limits");
_Static_assert(sizeof(rd_access) == (2 + RD_MAX_RANK) * sizeof(jlong) + RD_MAX_FINDING_TEXT,
               "rd_access");
_Static_assert(sizeof(rd_finding) == (4 + RD_MAX_RANK) * sizeof(jlong) + 2 * RD_MAX_FINDING_TEXT +
                                         2 * sizeof(rd_access),
               "rd_finding");

static jbyteArray to_bytes(JNIEnv* env, const char* text) {
  if (!text) return NULL;
  const jsize length = (jsize)strlen(text);
  const jbyteArray bytes = (*env)->NewByteArray(env, length);
  if (bytes) (*env)->SetByteArrayRegion(env, bytes, 0, length, (const jbyte*)text);
  return bytes;
}

/* Each early return leaves the virtual machine's own exception pending. */
static void throw_error(JNIEnv* env, const rd_error* error) {
  if ((*env)->ExceptionCheck(env)) return;
  const jclass type = (*env)->FindClass(env, "rondel/RondelException");
  if (!type) return;
  const jmethodID of = (*env)->GetStaticMethodID(env, type, "of", "(I[B)Lrondel/RondelException;");
  if (!of) return;
  const jbyteArray message = to_bytes(env, error->message);
  if (!message) return;
  const jobject exception = (*env)->CallStaticObjectMethod(env, type, of, error->code, message);
  if (!(*env)->ExceptionCheck(env)) (*env)->Throw(env, exception);
}

static void throw_scope_error(JNIEnv* env, rd_scope scope) {
  rd_error error;
  error.code = rd_scope_take_error(scope, &error);
  if (error.code != RD_OK) throw_error(env, &error);
}
%}

%define JAVA_TYPE(PATTERN, JNI_TYPE, TYPE)
%typemap(jni) PATTERN JNI_TYPE
%typemap(jtype) PATTERN TYPE
%typemap(jstype) PATTERN TYPE
%typemap(javain) PATTERN "$javainput"
LOADING(PATTERN, return $jnicall)
%enddef

%typemap(in, numinputs = 0) JNIEnv* "$1 = jenv;"

/* ---- Errors ---- */

%ignore rd_error;
%ignore rd_scope_take_error;
%typemap(in, numinputs = 0) rd_error* (rd_error failure) "failure.code = RD_OK; $1 = &failure;"
%typemap(argout) rd_error* "if ($1->code != RD_OK) throw_error(jenv, $1);"
%typemap(argout) rd_scope scope "throw_scope_error(jenv, $1);"

/* ---- Handles stay reachable, and so safe from the cleaner, until the call returns. ---- */

%define HANDLE(PATTERN)
%typemap(jstype) PATTERN "Handle"
%typemap(javain, post = "      java.lang.ref.Reference.reachabilityFence($javainput);") PATTERN
  "$javainput.value"
%enddef

HANDLE(rd_scope scope)
HANDLE(rd_tensor tensor)
HANDLE(rd_tensor predicate)
HANDLE(rd_tensor initial)
HANDLE(rd_canceller canceller)
HANDLE(rd_jit jit)
HANDLE(rd_program program)
HANDLE(rd_dim a)
HANDLE(rd_dim b)
HANDLE(rd_dim dim)
HANDLE(rd_dim size)
HANDLE(rd_dim symbol)

/* ---- Structs and out-parameters ---- */

%define LONGS(PATTERN, RELEASE_MODE)
JAVA_TYPE(PATTERN, "jlongArray", "long[]")
%typemap(in) PATTERN {
  $1 = ($1_ltype)(*jenv)->GetLongArrayElements(jenv, $input, NULL);
  if (!$1) return $null;
}
%typemap(freearg) PATTERN
  "(*jenv)->ReleaseLongArrayElements(jenv, $input, (jlong*)$1, RELEASE_MODE);"
%enddef

%define FLAT(TYPE)
%ignore TYPE;
LONGS(TYPE*, 0)
LONGS(const TYPE*, JNI_ABORT)
%enddef

FLAT(int64_t)
FLAT(rd_array)
FLAT(rd_compile_options)
FLAT(rd_dtype_limits)
FLAT(rd_finding)
FLAT(rd_jit_options)
FLAT(rd_load_options)
FLAT(rd_memory)
FLAT(rd_spec)
%ignore rd_access;

/* Null asks for no checker. */
%ignore rd_check_options;
JAVA_TYPE(const rd_check_options*, "jlongArray", "long[]")
%typemap(in) const rd_check_options* (rd_check_options given) {
  $1 = $input ? &given : NULL;
  if ($1) (*jenv)->GetLongArrayRegion(jenv, $input, 0, sizeof given / sizeof(jlong), (jlong*)$1);
}

/* An op's words are the start of a longer array, and nearly always fit on the stack. */
%ignore rd_value;
%ignore rd_value_as;
JAVA_TYPE(const rd_value*, "jlongArray", "long[]")
%typemap(in) const rd_value* (rd_value few[64]) "$1 = few;"
%typemap(check) (const rd_value* words, int64_t word_count) {
  if ($2 > 64 && !($1 = malloc($2 * sizeof(rd_value)))) {
    SWIG_JavaThrowException(jenv, SWIG_JavaOutOfMemoryError, "no room for an op's arguments");
    return $null;
  }
  (*jenv)->GetLongArrayRegion(jenv, $input, 0, (jsize)(2 * $2), (jlong*)$1);
}
%typemap(freearg) (const rd_value* words, int64_t word_count) "if ($2 > 64) free($1);"

/* Most ops have so few words that they are faster passed one by one than read from an array. */
HANDLE(rd_scope recorder)
%inline %{
#define FEW_WORDS 4
static rd_tensor apply_few(JNIEnv* env, rd_scope recorder, int64_t op, int64_t count, int64_t kind0,
                           int64_t bits0, int64_t kind1, int64_t bits1, int64_t kind2,
                           int64_t bits2, int64_t kind3, int64_t bits3) {
  const rd_value words[] = {{kind0, {bits0}}, {kind1, {bits1}}, {kind2, {bits2}}, {kind3, {bits3}}};
  const rd_tensor result = rd_apply(recorder, op, words, count);
  if (!result) throw_scope_error(env, recorder);
  return result;
}
%}

/* ---- Text. JNI's own strings are not UTF-8 beyond the basic plane. ---- */

JAVA_TYPE(const char*, "jbyteArray", "byte[]")
%typemap(jstype) const char* "String"
%typemap(javain) const char* "Utf8.encode($javainput)"
LOADING(const char*, return Utf8.decode($jnicall))
%typemap(in) const char* {
  $1 = $input ? (char*)(*jenv)->GetByteArrayElements(jenv, $input, NULL) : NULL;
  if ($input && !$1) return $null;
}
%typemap(freearg) const char*
  "if ($1) (*jenv)->ReleaseByteArrayElements(jenv, $input, (jbyte*)$1, JNI_ABORT);"
%typemap(out) const char* "$result = to_bytes(jenv, $1);"

/* ---- Raw memory ---- */

JAVA_TYPE(void*, "jlong", "long")
%typemap(in) void* "$1 = (void*)$input;"
%typemap(out) void* "$result = (jlong)$1;"

JAVA_TYPE(rd_custom_function, "jlong", "long")
JAVA_TYPE(rd_poll_function, "jlong", "long")
%typemap(in) rd_custom_function, rd_poll_function "$1 = ($1_ltype)$input;"

void* malloc(int64_t bytes);
void free(void* address);

%inline %{
static void* buffer_address(JNIEnv* env, jobject direct_buffer) {
  return (*env)->GetDirectBufferAddress(env, direct_buffer);
}

/* These two pin a primitive array only for as long as the copy takes. */
static void copy_from_array(JNIEnv* env, void* to, jobject array, int64_t bytes) {
  void* elements = (*env)->GetPrimitiveArrayCritical(env, array, NULL);
  if (!elements) return;
  memcpy(to, elements, bytes);
  (*env)->ReleasePrimitiveArrayCritical(env, array, elements, JNI_ABORT);
}

static void copy_to_array(JNIEnv* env, jobject array, void* from, int64_t bytes) {
  void* elements = (*env)->GetPrimitiveArrayCritical(env, array, NULL);
  if (!elements) return;
  memcpy(elements, from, bytes);
  (*env)->ReleasePrimitiveArrayCritical(env, array, elements, 0);
}
%}

%include "dlpack.i"
%include "java_calls.i"
