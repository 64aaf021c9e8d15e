// A program as a file. docs/format.md describes the bytes.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/cpu/cpu_level.h"
#include "runtime/program/program.h"

namespace rondel {

struct SavedCode {
  // Such as "x86-64-v4", or "sm_90" for code that uses a GPU.
  std::string Target() const;

  // Of its CPU kernels.
  CpuLevel level = CpuLevel::kV3;
  // The compute capability of its GPU kernels, or zero if it uses no GPU.
  int gpu = 0;
  // A GPU does the work of a graph that is for the CPU.
  bool is_offloaded = false;
  // Serialized, so that only the one that is used is ever parsed.
  std::string executable = {};
};

struct SavedProgram {
  // With its text, and no target.
  Program::Definition definition;
  // One for each captured tensor, on any device. Those that are read are part of the file.
  std::vector<BufferRef> values;
  std::vector<SavedCode> codes;
  // Those that the graph has tensors on.
  std::vector<Device> gpus;
};

absl::Status WriteSavedFile(const std::string& path, const SavedProgram& program);
// The bytes that such a file would have.
absl::Status AppendSavedImage(const SavedProgram& program, std::string& image);

// Checks every byte before it interprets any but the header's. `copy` is as for ReadFile.
absl::StatusOr<SavedProgram> ReadSavedFile(const std::string& path, bool copy);
// The same, from a copy that it makes of those bytes.
absl::StatusOr<SavedProgram> ReadSavedImage(absl::string_view image);

}  // namespace rondel
