#include "runtime/program/saved_file.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <tuple>
#include <utility>

#include "absl/functional/function_ref.h"
#include "runtime/errors.h"
#include "runtime/mapped_buffer.h"
#include "runtime/program/files.h"
#include "runtime/record.h"

// Compiles the hash in, so that there is nothing to link.
#define XXH_INLINE_ALL
#include "xxhash.h"

namespace rondel {

// Files hold these, so a new field goes at the end of its tie.
auto FieldsOf(MaybeConst<Number> auto& number) {
  auto& [dtype, bits] = number;
  return std::tie(dtype, bits);
}
auto FieldsOf(MaybeConst<Signature::Port> auto& port) {
  auto& [name, type, device, kind, dim, default_value] = port;
  return std::tie(name, type, device, kind, dim, default_value);
}
auto FieldsOf(MaybeConst<ResultNode> auto& node) {
  auto& [kind, value, text] = node;
  return std::tie(kind, value, text);
}
auto FieldsOf(MaybeConst<SavedCode> auto& code) {
  auto& [level, gpu, is_offloaded, executable] = code;
  return std::tie(level, gpu, is_offloaded, executable);
}

namespace {

using Port = Signature::Port;

// Rises only with a change that an earlier release would misread rather than refuse.
constexpr uint64_t kVersion = 1;
constexpr std::array<char, 8> kMagic = {'\x89', 'R', 'O', 'N', 'D', 'E', 'L', '\n'};

struct Header {
  std::array<char, 8> magic = kMagic;
  uint64_t version = kVersion;
  // Of all that follows it, seeded with the version.
  uint64_t checksum = 0;
  uint64_t file_bytes = 0;
  uint64_t manifest_bytes = 0;
};

struct SavedAssertion {
  Dim non_negative;
  absl::StatusCode code = absl::StatusCode::kInvalidArgument;
  std::string message = {};
};

struct Manifest {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<SavedAssertion> assertions;
  ResultTree result;
  std::vector<Port> captured;
  // Of each captured tensor, from the start of the data.
  std::vector<int64_t> offsets;
  std::string graph;
  std::vector<SavedCode> codes;
  std::vector<Device> gpus;
};

auto FieldsOf(MaybeConst<SavedAssertion> auto& assertion) {
  auto& [non_negative, code, message] = assertion;
  return std::tie(non_negative, code, message);
}
auto FieldsOf(MaybeConst<Manifest> auto& manifest) {
  auto& [inputs, outputs, assertions, result, captured, offsets, graph, codes, gpus] = manifest;
  return std::tie(inputs, outputs, assertions, result, captured, offsets, graph, codes, gpus);
}

int64_t Aligned(int64_t offset) { return (offset + Buffer::kAlignment - 1) & -Buffer::kAlignment; }

int64_t DataStart(const Header& header) {
  return Aligned(static_cast<int64_t>(sizeof(Header) + header.manifest_bytes));
}

uint64_t ChecksumOf(absl::string_view file, uint64_t version) {
  file.remove_prefix(offsetof(Header, file_bytes));
  return XXH64(file.data(), file.size(), version);
}

absl::string_view AsBytes(const void* data, int64_t size) {
  return {static_cast<const char*>(data), static_cast<size_t>(size)};
}

absl::StatusOr<Header> CheckWhole(absl::string_view file) {
  Header header;
  const absl::string_view start = file.substr(0, kMagic.size());
  if (start != AsBytes(kMagic.data(), std::ssize(start))) {
    return ValueError("it is not a saved Rondel program");
  }
  if (file.size() < sizeof(Header)) {
    return ValueError("the file is cut short: it has only ", file.size(), " bytes");
  }
  std::memcpy(&header, file.data(), sizeof(Header));
  if (header.version > kVersion) {
    return ValueError("the file has format version ", header.version,
                      ", and this release reads up to version ", kVersion,
                      ": it is from a newer release, or damaged");
  }
  if (header.file_bytes != file.size()) {
    return ValueError("the file is ", file.size() < header.file_bytes ? "cut short or " : "",
                      "damaged: it has ", file.size(), " bytes, and should have ",
                      header.file_bytes);
  }
  if (header.checksum != ChecksumOf(file, header.version) || header.manifest_bytes > file.size() ||
      DataStart(header) > std::ssize(file)) {
    return ValueError("the file is damaged: its checksum does not match");
  }
  return header;
}

// Whether this release knows what every number in the manifest stands for.
bool IsKnown(const Manifest& manifest) {
  for (const auto* ports : {&manifest.inputs, &manifest.outputs, &manifest.captured}) {
    for (const Port& port : *ports) {
      if (port.type.rank() > kMaxRank || port.kind > Signature::Kind::kDim) {
        return false;
      }
    }
  }
  for (const ResultNode& node : manifest.result) {
    if (node.kind > ResultNode::Kind::kText) return false;
  }
  return manifest.offsets.size() == manifest.captured.size() &&
         std::ranges::all_of(manifest.gpus, IsGpu);
}

// Gives each piece of the image its offset, the last byte first. The gaps are zeros, and the
// header, which it returns, has no checksum yet.
absl::StatusOr<Header> WriteImage(
    const SavedProgram& program,
    absl::FunctionRef<absl::Status(int64_t, absl::string_view)> write) {
  const Signature& signature = program.definition.signature;
  Manifest manifest = {.inputs = signature.inputs(),
                       .outputs = signature.outputs(),
                       .result = signature.result(),
                       .captured = program.definition.captured,
                       .graph = program.definition.text,
                       .codes = program.codes,
                       .gpus = program.gpus};
  for (const auto& [non_negative, failure] : signature.assertions()) {
    manifest.assertions.push_back({non_negative, failure.code(), std::string(failure.message())});
  }
  int64_t data_bytes = 0;
  for (const BufferRef& value : program.values) {
    manifest.offsets.push_back(data_bytes);
    data_bytes = Aligned(data_bytes + value->size());
  }
  RecordWriter writer;
  writer.Write(manifest);
  const std::string manifest_bytes = std::move(writer).Finish();
  Header header = {.manifest_bytes = manifest_bytes.size()};
  const int64_t file_bytes = DataStart(header) + data_bytes;
  header.file_bytes = file_bytes;

  RD_RETURN_IF_ERROR(write(file_bytes - 1, absl::string_view("\0", 1)));
  RD_RETURN_IF_ERROR(write(0, AsBytes(&header, sizeof(header))));
  RD_RETURN_IF_ERROR(write(sizeof(header), manifest_bytes));
  for (size_t i = 0; i < program.values.size(); ++i) {
    BufferRef value = program.values[i];
    if (IsGpu(value->device())) {
      RD_ASSIGN_OR_RETURN(value, OnDevice(value, Device::kCpu));
    }
    RD_RETURN_IF_ERROR(
        write(DataStart(header) + manifest.offsets[i], AsBytes(value->data(), value->size())));
  }
  return header;
}

absl::StatusOr<SavedProgram> ReadImage(const FileContents& file) {
  RD_ASSIGN_OR_RETURN(const Header header, CheckWhole(file.bytes));
  RecordReader reader(file.bytes.substr(sizeof(Header), header.manifest_bytes));
  Manifest manifest;
  reader.Read(manifest);
  if (!reader.finished() || !IsKnown(manifest)) {
    return ValueError("the file holds something that only a newer release can read");
  }

  const absl::string_view data = file.bytes.substr(DataStart(header));
  std::vector<BufferRef> values;
  for (size_t i = 0; i < manifest.captured.size(); ++i) {
    RD_ASSIGN_OR_RETURN(const int64_t bytes, BytesOf(manifest.captured[i].type, {}));
    const int64_t offset = manifest.offsets[i];
    if (offset < 0 || offset % Buffer::kAlignment != 0 || offset > std::ssize(data) - bytes) {
      return ValueError("the weight '", manifest.captured[i].name, "' lies outside the file");
    }
    auto* const start = reinterpret_cast<std::byte*>(const_cast<char*>(data.data())) + offset;
    values.push_back((file.is_mapped ? BorrowMapped : Buffer::Borrow)(start, bytes, file.owner));
  }
  std::vector<Assertion> assertions;
  assertions.reserve(manifest.assertions.size());
  for (const auto& [non_negative, code, message] : manifest.assertions) {
    assertions.push_back({non_negative, absl::Status(code, message)});
  }
  RD_ASSIGN_OR_RETURN(Signature signature,
                      Signature::Create(std::move(manifest.inputs), std::move(manifest.outputs),
                                        std::move(assertions), std::move(manifest.result)));
  return SavedProgram{
      {std::move(signature), std::move(manifest.captured), "", std::move(manifest.graph)},
      std::move(values),
      std::move(manifest.codes),
      std::move(manifest.gpus)};
}

}  // namespace

std::string SavedCode::Target() const {
  return gpu != 0 ? absl::StrCat("sm_", gpu) : NameOf(level);
}

absl::Status WriteSavedFile(const std::string& path, const SavedProgram& program) {
  NewFile file(path);
  RD_RETURN_IF_ERROR(file.Open());
  const auto write = [&](int64_t offset, absl::string_view bytes) {
    return file.Write(offset, bytes);
  };
  RD_ASSIGN_OR_RETURN(Header header, WriteImage(program, write));
  RD_ASSIGN_OR_RETURN(const FileContents written, file.ReadBack());
  header.checksum = ChecksumOf(written.bytes, kVersion);
  RD_RETURN_IF_ERROR(file.Write(0, AsBytes(&header, sizeof(header))));
  return file.Commit();
}

absl::Status AppendSavedImage(const SavedProgram& program, std::string& image) {
  const size_t start = image.size();
  const auto write = [&](int64_t offset, absl::string_view bytes) {
    image.resize(std::max(image.size(), start + offset + bytes.size()));
    bytes.copy(image.data() + start + offset, bytes.size());
    return absl::OkStatus();
  };
  RD_ASSIGN_OR_RETURN(Header header, WriteImage(program, write));
  header.checksum = ChecksumOf(absl::string_view(image).substr(start), kVersion);
  return write(0, AsBytes(&header, sizeof(header)));
}

absl::StatusOr<SavedProgram> ReadSavedFile(const std::string& path, bool copy) {
  RD_ASSIGN_OR_RETURN(const FileContents file, ReadFile(path, copy));
  return ReadImage(file);
}

absl::StatusOr<SavedProgram> ReadSavedImage(absl::string_view image) {
  RD_ASSIGN_OR_RETURN(const FileContents copy, CopyContents(image));
  return ReadImage(copy);
}

}  // namespace rondel
