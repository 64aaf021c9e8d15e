// rondel.h: loading programs, running them on host memory, and their memory and weights.
#include "c_api/programs.h"

#include <algorithm>
#include <functional>
#include <span>
#include <utility>

#include "c_api/boundary.h"
#include "c_api/callee.h"
#include "c_api/canceller.h"
#include "c_api/object_table.h"
#include "c_api/program_arrays.h"
#include "c_api/specs.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/program/load.h"
#include "runtime/program/program_bytes.h"
#include "runtime/recycler.h"
#include "runtime/weight_buffer.h"

namespace rondel::c_api {
namespace {

using Port = Signature::Port;

absl::Status CheckFillable(const rd_memory* memory) {
  RD_RETURN_IF_ERROR(NotNull(memory, "memory"));
  return ReadOptions(memory).status();
}

absl::Status FillMemory(const Program& program, absl::Span<const Binding> symbols,
                        rd_memory* memory) {
  RD_ASSIGN_OR_RETURN(const Program::Memory used, program.MemoryFor(symbols));
  const rd_memory filled = {memory->size, used.weights, used.arena, used.outputs};
  std::memcpy(memory, &filled, std::min(memory->size, sizeof(filled)));
  return absl::OkStatus();
}

absl::StatusOr<BufferRef> WeightFrom(const rd_array& array, const Port& port) {
  RD_ASSIGN_OR_RETURN(const ArgumentType given, ArgumentTypeFrom(array.spec));
  const TensorType type = {given.dtype, Shape(given.sizes.begin(), given.sizes.end())};
  if (type != port.type) {
    return (type.dtype != port.type.dtype ? TypeError : ValueError)(
        "expected ", port.type.ToString(), ", got ", type.ToString());
  }
  const int64_t bytes = type.ByteSize().constant();
  RD_RETURN_IF_ERROR(CheckMemory(array.data, array.bytes, bytes));
  if (type.dtype != DType::kBool) {
    RD_ASSIGN_OR_RETURN(BufferRef weight, AllocateWeight(bytes, port.device));
    RD_RETURN_IF_ERROR(CopyMemory(weight->data(), port.device, array.data, Device::kCpu, bytes));
    return weight;
  }
  RD_ASSIGN_OR_RETURN(BufferRef flags, Buffer::CopyOf(array.data, bytes));
  for (std::byte& flag : std::span(flags->data(), bytes)) flag = std::min(flag, std::byte{1});
  return OnDevice(std::move(flags), port.device);
}

}  // namespace

absl::StatusOr<LoadOptions> LoadOptionsFrom(const rd_load_options* options) {
  RD_ASSIGN_OR_RETURN(const rd_load_options given, ReadOptions(options));
  for (const auto& [name, value] : {std::pair("threads", given.threads),
                                    {"max_concurrency", given.max_concurrency},
                                    {"memory_limit", given.memory_limit}}) {
    if (value < 0) return ValueError(name, " is negative: ", value);
  }
  LoadOptions chosen = {
      .copy_weights = given.copy_weights != 0,
      .limits = {static_cast<int>(std::min<int64_t>(given.threads, kMaxThreadCount)),
                 given.max_concurrency, given.memory_limit},
      .fresh_seed = given.fresh_seed != 0};
  RD_ASSIGN_OR_RETURN(chosen.device, DeviceFromNumber(given.device));
  if (given.max_target != nullptr) {
    RD_ASSIGN_OR_RETURN(chosen.max_level, ParseCpuLevel(given.max_target));
  }
  return chosen;
}

namespace {

absl::StatusOr<rd_program> AddLoaded(SavedProgram saved, const LoadOptions& options) {
  RD_ASSIGN_OR_RETURN(std::shared_ptr<Program> program, Load(std::move(saved), options));
  if (options.fresh_seed) RD_RETURN_IF_ERROR(program->SeedAfresh());
  return AddObject(std::move(program));
}

absl::StatusOr<rd_program> LoadFile(const char* path, const rd_load_options* options) {
  RD_ASSIGN_OR_RETURN(const LoadOptions chosen, LoadOptionsFrom(options));
  RD_ASSIGN_OR_RETURN(SavedProgram saved, ReadSavedFile(path, chosen.copy_weights));
  return AddLoaded(std::move(saved), chosen);
}

absl::Status Run(rd_program program, const rd_array* inputs, int64_t input_count, rd_array* outputs,
                 int64_t output_count, const std::function<absl::Status()>* stop) {
  RD_ASSIGN_OR_RETURN(const auto opened, Callee::PinFor(program, inputs, input_count));
  ProgramCall call(*opened);
  call.stop = stop;
  RD_RETURN_IF_ERROR(BindArrays(*opened, call, inputs, input_count));
  RD_RETURN_IF_ERROR(PlaceInputs(*opened, call, inputs, input_count));
  RD_RETURN_IF_ERROR(PlaceOutputs(*opened, call, outputs, output_count));
  return call.RunOnHost();
}

}  // namespace

extern "C" {

RD_API rd_program rd_program_load(const char* path, const rd_load_options* options,
                                  rd_error* error) {
  rd_program handle = 0;
  Report(error, [&]() -> absl::Status {
    RD_RETURN_IF_ERROR(NotNull(path, "path"));
    const absl::StatusOr<rd_program> program = LoadFile(path, options);
    if (!program.ok()) {
      return ErrorKind{program.status().code()}("load(", path, "): ", program.status().message());
    }
    handle = *program;
    return absl::OkStatus();
  });
  return handle;
}

RD_API const void* rd_program_to_bytes(rd_scope scope, rd_program program, int64_t* bytes) {
  return ValueInBasicScope<const void*>(
      scope, [&](BasicScope& opened) -> absl::StatusOr<const void*> {
        RD_RETURN_IF_ERROR(NotNull(bytes, "bytes"));
        RD_ASSIGN_OR_RETURN(const auto sent, Pin<Program>(program));
        RD_ASSIGN_OR_RETURN(const Parcel parcel, sent->definition().origin != nullptr
                                                     ? ParcelOfLoaded(*sent)
                                                     : ParcelOfCompiled(program));
        RD_ASSIGN_OR_RETURN(std::string image, ToBytes(parcel));
        *bytes = std::ssize(image);
        return opened.Lend(std::move(image));
      });
}

RD_API rd_program rd_program_from_bytes(const void* data, int64_t bytes,
                                        const rd_load_options* options, rd_error* error) {
  rd_program handle = 0;
  Report(error, [&]() -> absl::Status {
    RD_ASSIGN_OR_RETURN(const auto given, SpanOf(static_cast<const char*>(data), bytes, "data"));
    RD_ASSIGN_OR_RETURN(Parcel parcel, FromBytes({given.data(), given.size()}));
    if (options != nullptr) {
      RD_ASSIGN_OR_RETURN(parcel.options, LoadOptionsFrom(options));
    }
    RD_ASSIGN_OR_RETURN(handle, AddLoaded(std::move(parcel.saved), parcel.options));
    return absl::OkStatus();
  });
  return handle;
}

RD_API rd_code rd_program_manual_seed(rd_program program, uint64_t seed, rd_error* error) {
  return Report(error, [&]() -> absl::Status {
    RD_ASSIGN_OR_RETURN(const auto opened, Pin<Program>(program));
    return opened->Seed(seed);
  });
}

RD_API rd_code rd_program_concurrency(rd_program program, int64_t* calls, rd_error* error) {
  return Report(error, [&]() -> absl::Status {
    RD_RETURN_IF_ERROR(NotNull(calls, "calls"));
    RD_ASSIGN_OR_RETURN(const auto opened, Callee::Pin(program));
    *calls = opened->state_count() > 0 ? 1 : opened->limits().concurrency;
    return absl::OkStatus();
  });
}

RD_API rd_code rd_program_run(rd_program program, const rd_array* inputs, int64_t input_count,
                              rd_array* outputs, int64_t output_count, rd_error* error) {
  return Report(error,
                [&] { return Run(program, inputs, input_count, outputs, output_count, nullptr); });
}

RD_API rd_code rd_program_run_until(rd_program program, rd_canceller canceller,
                                    const rd_array* inputs, int64_t input_count, rd_array* outputs,
                                    int64_t output_count, rd_error* error) {
  return Report(error, [&]() -> absl::Status {
    if (canceller == 0) return Run(program, inputs, input_count, outputs, output_count, nullptr);
    RD_ASSIGN_OR_RETURN(auto pinned, Pin<Canceller>(canceller));
    CancellerWatch watch(std::move(pinned));
    const std::function<absl::Status()> stop = std::ref(watch);
    return Run(program, inputs, input_count, outputs, output_count, &stop);
  });
}

RD_API rd_code rd_program_size_outputs(rd_program program, const rd_array* inputs,
                                       int64_t input_count, rd_array* outputs, int64_t output_count,
                                       rd_error* error) {
  return Report(error, [&]() -> absl::Status {
    RD_ASSIGN_OR_RETURN(const auto opened, Callee::PinFor(program, inputs, input_count));
    ProgramCall call(*opened);
    RD_RETURN_IF_ERROR(BindArrays(*opened, call, inputs, input_count));
    RD_RETURN_IF_ERROR(CheckOutputCount(*opened, outputs, output_count));
    // The caller is about to allocate these.
    RD_RETURN_IF_ERROR(call.within_limit());
    for (int i = 0; i < output_count; ++i) {
      FillSpec(opened->signature().outputs()[i], call.output(i).sizes.data(), outputs[i].spec);
      outputs[i].bytes = call.output(i).bytes;
    }
    return absl::OkStatus();
  });
}

RD_API rd_code rd_program_size_outputs_for(rd_program program, const char* names,
                                           const int64_t* values, int64_t value_count,
                                           rd_array* outputs, int64_t output_count,
                                           rd_error* error) {
  return Report(error, [&]() -> absl::Status {
    RD_ASSIGN_OR_RETURN(const auto opened, Pin<Program>(program));
    std::vector<AtomRef> guessed;
    RD_ASSIGN_OR_RETURN(const Bindings symbols,
                        BindNames(*opened, names, values, value_count, guessed));
    RD_RETURN_IF_ERROR(CheckOutputCount(*opened, outputs, output_count));
    for (int i = 0; i < output_count; ++i) {
      const Port& port = opened->signature().outputs()[i];
      Seat::Sizes sizes = {};
      for (int axis = 0; axis < port.type.rank(); ++axis) {
        const Dim& dim = port.type.shape[axis];
        for (const AtomRef& symbol : guessed) {
          if (dim.Mentions(*symbol)) return TypeError("the value of ", symbol->name, " is missing");
        }
        sizes[axis] = Evaluate(dim, symbols);
      }
      FillSpec(port, sizes.data(), outputs[i].spec);
      RD_ASSIGN_OR_RETURN(outputs[i].bytes, BytesOf(port.type, symbols));
    }
    return absl::OkStatus();
  });
}

RD_API void* rd_output_allocate(int64_t bytes) {
  return bytes < 0 ? nullptr : AllocateRecycled(bytes);
}

RD_API void rd_output_free(void* memory) { Recycle(memory); }

RD_API rd_code rd_program_memory(rd_program program, const rd_array* inputs, int64_t input_count,
                                 rd_memory* memory, rd_error* error) {
  return Report(error, [&]() -> absl::Status {
    RD_RETURN_IF_ERROR(CheckFillable(memory));
    RD_ASSIGN_OR_RETURN(const auto opened, Callee::PinFor(program, inputs, input_count));
    ProgramCall call(*opened);
    RD_RETURN_IF_ERROR(BindArrays(*opened, call, inputs, input_count));
    return FillMemory(*opened, call.symbols(), memory);
  });
}

RD_API rd_code rd_program_memory_for(rd_program program, const char* names, const int64_t* values,
                                     int64_t value_count, rd_memory* memory, rd_error* error) {
  return Report(error, [&]() -> absl::Status {
    RD_RETURN_IF_ERROR(CheckFillable(memory));
    RD_ASSIGN_OR_RETURN(const auto opened, Pin<Program>(program));
    std::vector<AtomRef> guessed;
    RD_ASSIGN_OR_RETURN(const Bindings symbols,
                        BindNames(*opened, names, values, value_count, guessed));
    return FillMemory(*opened, symbols, memory);
  });
}

RD_API rd_code rd_program_free_intermediates(rd_program program, rd_error* error) {
  return Report(error, [&]() -> absl::Status {
    RD_ASSIGN_OR_RETURN(const auto opened, Callee::Pin(program));
    if (opened.family() != nullptr) opened.family()->FreeIntermediates();
    opened->FreeIntermediates();
    return absl::OkStatus();
  });
}

RD_API rd_code rd_program_replace_weights(rd_program program, const int64_t* indices,
                                          const rd_array* arrays, int64_t count, rd_error* error) {
  return Report(error, [&]() -> absl::Status {
    RD_ASSIGN_OR_RETURN(const auto opened, Callee::Pin(program));
    RD_RETURN_IF_ERROR(SpanOf(arrays, count, "arrays").status());
    RD_ASSIGN_OR_RETURN(const auto chosen, SpanOf(indices, count, "indices"));
    const std::vector<Port>& ports = opened->definition().captured;
    std::vector<bool> is_chosen(ports.size());
    std::vector<Captured::Replacement> replacements;
    for (const int64_t index : chosen) {
      if (index < 0 || index >= std::ssize(ports)) {
        return IndexError("the program has no weight ", index);
      }
      if (is_chosen[index]) return ValueError("got the weight '", ports[index].name, "' twice");
      is_chosen[index] = true;
      absl::StatusOr<BufferRef> buffer = WeightFrom(arrays[replacements.size()], ports[index]);
      RD_RETURN_IF_ERROR(Blame("weight", ports[index], buffer.status()));
      replacements.emplace_back(index, *std::move(buffer));
    }
    return opened->Replace(replacements);
  });
}

}  // extern "C"
}  // namespace rondel::c_api
