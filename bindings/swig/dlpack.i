/* What a holder of a DLManagedTensorVersioned needs, for languages that cannot follow C pointers.
 * The layout is spelled out so that building a binding takes no header but rondel.h. */

%{
typedef struct managed_tensor {
  /* Every version of DLPack starts so. */
  uint32_t major, minor;
  void* context;
  void (*deleter)(struct managed_tensor*);
  /* The rest is version 1. */
  uint64_t flags;
  struct {
    char* data;
    int32_t device_type, device_id, rank, dtype;
    int64_t *shape, *strides;
    uint64_t byte_offset;
  } tensor;
} managed_tensor;
%}

%inline %{
/* The DLTensor inside, or NULL if its major version is not 1. */
static void* dlpack_tensor(void* managed) {
  managed_tensor* self = managed;
  return self->major == 1 ? &self->tensor : NULL;
}

static void* dlpack_first_element(void* managed) {
  const managed_tensor* self = managed;
  return self->tensor.data + self->tensor.byte_offset;
}

static int dlpack_is_read_only(void* managed) { return ((managed_tensor*)managed)->flags & 1; }

static void dlpack_delete(void* managed) {
  managed_tensor* self = managed;
  if (self->deleter) self->deleter(self);
}
%}
