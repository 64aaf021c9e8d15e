// DLPack's capsules. These need the GIL, and raise an exception when they return 0 or NULL.
#pragma once

#include <Python.h>

// Borrows the DLTensor of a capsule, versioned or not, which stays the capsule's to delete.
int ToDlTensor(PyObject* capsule, const void** dl_tensor);

// Takes over a DLManagedTensorVersioned. NULL gives None.
PyObject* FromDlExport(void* managed);
