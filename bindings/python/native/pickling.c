#include "bindings/python/native/pickling.h"

#include "bindings/python/native/objects.h"

PyObject* ProgramToBytes(rd_program program) {
  // The bytes last as long as their scope, so it is not the thread's own.
  const rd_scope scope = rd_scope_create(0);
  if (scope == 0) return PyErr_NoMemory();
  int64_t size = 0;
  PyThreadState* thread = PyEval_SaveThread();
  const char* data = rd_program_to_bytes(scope, program, &size);
  PyEval_RestoreThread(thread);
  PyObject* bytes = CheckScope(scope) ? PyBytes_FromStringAndSize(data, size) : NULL;
  rd_release(scope);
  return bytes;
}

PyObject* ProgramFromBytes(PyObject* bytes) {
  char* data = NULL;
  Py_ssize_t size = 0;
  if (PyBytes_AsStringAndSize(bytes, &data, &size) < 0) return NULL;
  rd_error error;
  PyThreadState* thread = PyEval_SaveThread();
  const rd_program program = rd_program_from_bytes(data, size, NULL, &error);
  PyEval_RestoreThread(thread);
  return CheckError(&error) ? FromHandle(program) : NULL;
}
