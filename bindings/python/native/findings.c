#include "bindings/python/native/findings.h"

#include <string.h>

static PyObject* FromIndex(const int64_t* index, int64_t rank) {
  PyObject* tuple = PyTuple_New(rank);
  for (int64_t axis = 0; tuple != NULL && axis < rank; ++axis) {
    PyObject* item = PyLong_FromLongLong(index[axis]);
    if (item == NULL || PyTuple_SetItem(tuple, axis, item) < 0) Py_CLEAR(tuple);
  }
  return tuple;
}

static PyObject* FromText(const char* text) {
  return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

static PyObject* FromAccess(const rd_access* access) {
  return Py_BuildValue("LNN", (long long)access->kind, FromIndex(access->step, access->grid_rank),
                       FromText(access->place));
}

PyObject* FromFinding(const rd_finding* finding) {
  PyObject* both = Py_BuildValue("NN", FromAccess(&finding->first), FromAccess(&finding->second));
  if (both == NULL) return NULL;
  PyObject* accesses = PyTuple_GetSlice(both, 0, finding->access_count);
  Py_DECREF(both);
  return Py_BuildValue("LNNNN", (long long)finding->kind, FromText(finding->kernel),
                       FromText(finding->reference), FromIndex(finding->element, finding->rank),
                       accesses);
}
