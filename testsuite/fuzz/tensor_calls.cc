// The library, scopes, dims and tensors.
#include <array>

#include "dlpack/dlpack.h"
#include "testsuite/fuzz/calls.h"

namespace rondel::fuzz {
namespace {

void KeepDim(Caller& c, rd_dim dim) {
  if (dim < RD_MIN_LITERAL_DIM) c.Remember(Kind::kDim, dim);
}

void AskAboutTheLibrary(Caller& c) {
  rd_dtype_limits limits;
  rd_version();
  rd_abi_version();
  rd_dtype_name(c.Number(13));
  rd_dtype_size(c.Number(13));
  rd_dtype_get_limits(c.Number(13), c.Maybe(&limits), c.error());
  rd_dtype_promote(c.Number(13), c.Number(13), c.integer(), c.error());
  rd_device_parse(c.Below(2) == 0 ? c.Name() : c.OneOf({"cpu", "cpu:1", "cpu:", "cpu:-1"}),
                  c.integer(), c.error());
  rd_device_name(c.Number(2));
  rd_get_threads();
  rd_counter_value(c.Number(9));
  rd_op_find(c.Name());
}

void ThroughDlpack(Caller& c) {
  auto* const shared =
      static_cast<DLManagedTensorVersioned*>(rd_tensor_to_dlpack(c.scope(), c.tensor()));
  c.Keep(rd_tensor_from_dlpack(c.scope(), shared != nullptr ? &shared->dl_tensor : nullptr));
  if (shared != nullptr) shared->deleter(shared);
}

}  // namespace

const std::vector<Call> kTensorCalls = {
    AskAboutTheLibrary,
    ThroughDlpack,
    [](Caller& c) { rd_set_threads(c.Number(3), c.error()); },
    [](Caller& c) { rd_release(c.Handle(static_cast<Kind>(c.Below(kKindCount)))); },
    [](Caller& c) { c.Remember(Kind::kScope, rd_scope_create(c.Number(1) & ~RD_SCOPE_KEEP_ALL)); },
    [](Caller& c) { rd_scope_take_error(c.Handle(Kind::kScope), c.error()); },
    [](Caller& c) { rd_keep(c.scope(), c.Handle(c.OneOf({Kind::kTensor, Kind::kDim}))); },
    [](Caller& c) {
      rd_result_count(c.scope());
      rd_result(c.scope(), c.Number(2));
      rd_result_name(c.scope(), c.Number(2));
    },
    [](Caller& c) {
      rd_dim dim = 0;
      rd_dim_symbol(c.Name(), c.Number(2), c.Below(4) + 3, c.Maybe(&dim), c.error());
      KeepDim(c, dim);
    },
    [](Caller& c) {
      rd_dim dim = 0;
      rd_dim_bind(c.scope(), c.Handle(Kind::kDim), c.Number(4), c.Maybe(&dim));
      KeepDim(c, dim);
    },
    [](Caller& c) {
      rd_dim dim = 0;
      rd_dim_apply(c.scope(), c.Number(7), c.Handle(Kind::kDim), c.Size(), c.Maybe(&dim));
      KeepDim(c, dim);
    },
    [](Caller& c) {
      rd_dim_compare(c.scope(), c.Number(2), c.Handle(Kind::kDim), c.Size(), c.integer());
      rd_dim_substitute(c.scope(), c.Handle(Kind::kDim), c.Name(), c.Number(4), c.integer());
      rd_dim_text(c.scope(), c.Handle(Kind::kDim));
      rd_dim_value(c.scope(), c.Handle(Kind::kDim), c.integer());
    },
    [](Caller& c) {
      const rd_array array = c.Array();
      c.Keep(rd_tensor_from_array(c.scope(), c.Maybe(&array)));
    },
    [](Caller& c) { rd_tensor_spec(c.scope(), c.tensor(), c.Spec()); },
    [](Caller& c) { rd_tensor_make_read_only(c.scope(), c.tensor()); },
    [](Caller& c) {
      const rd_array room = c.Array({RD_INT64, 0, 1, {c.OneOf<int64_t>({kMaxElements, 2})}});
      rd_tensor_read(c.scope(), c.tensor(), room.data, room.bytes);
    },
    [](Caller& c) {
      rd_array room = c.Array();
      rd_tensor_read_if_ready(c.scope(), c.tensor(), c.Maybe(&room));
    },
    [](Caller& c) { rd_load_safetensors(c.scope(), c.path()); },
    [](Caller& c) { rd_manual_seed(c.scope(), c.Number(2)); },
    [](Caller& c) { rd_output_free(rd_output_allocate(c.Number(4))); },
    [](Caller& c) {
      const rd_poll_function stops = [](void* /*context*/) -> int64_t { return 1; };
      c.Remember(Kind::kCanceller,
                 rd_canceller_create(c.Below(2) == 0 ? nullptr : stops, nullptr, c.error()));
    },
    [](Caller& c) { rd_canceller_cancel(c.Handle(Kind::kCanceller), c.error()); },
    [](Caller& c) { rd_canceller_reset(c.Handle(Kind::kCanceller), c.Number(2), c.error()); },
    [](Caller& c) { rd_scope_set_canceller(c.scope(), c.Handle(Kind::kCanceller)); },
};

}  // namespace rondel::fuzz
