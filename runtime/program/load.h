// From a saved file to a program that runs here.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/cpu/cpu_level.h"
#include "runtime/program/saved_file.h"

namespace rondel {

struct LoadOptions {
  // A GPU to run on, or the CPU for the devices that the program had.
  Device device = Device::kCpu;
  std::optional<CpuLevel> max_level = std::nullopt;
  bool copy_weights = false;
  Program::Limits limits = {};
  bool fresh_seed = false;
};

// What a loaded program keeps of its file and its load, so that it can be sent elsewhere.
struct Origin {
  std::vector<SavedCode> codes;
  std::vector<Device> gpus;
  LoadOptions options;
};

// A saved file, with its tensors on their devices.
struct Unpacked {
  Program::Definition definition;
  std::vector<BufferRef> state;
  std::vector<BufferRef> weights;
  // The most that code may need here; `gpu` is zero if the program is to use none.
  CpuLevel level = CpuLevel::kV3;
  int gpu = 0;
  // The GPU that is to do the work of a graph for the CPU.
  std::optional<Device> offload = std::nullopt;
  // The best of the file's code, or why none fits.
  absl::StatusOr<std::unique_ptr<Runner>> runner = nullptr;
};

absl::StatusOr<Unpacked> Unpack(SavedProgram saved, const LoadOptions& options);

// With no compiler. The program is prepared, so its first call is as quick as any.
absl::StatusOr<std::shared_ptr<Program>> LoadProgram(SavedProgram saved,
                                                     const LoadOptions& options);

}  // namespace rondel
