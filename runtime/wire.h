// Integers, strings and dims as bytes. Equal values give equal bytes, in every process.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"
#include "runtime/dim.h"

namespace rondel {

class WireWriter {
 public:
  void WriteInteger(int64_t value);
  void WriteString(absl::string_view text);
  void WriteDim(const Dim& dim);

  std::string Finish() && { return std::move(bytes_); }

 private:
  void WriteAtom(const Atom& atom);

  std::string bytes_;
};

// Takes any bytes. After the first fault it gives only zeros, so a caller checks once, at the end.
class WireReader {
 public:
  explicit WireReader(absl::string_view bytes) : rest_(bytes) {}

  int64_t ReadInteger();
  // The length of a list, which can be no more than the bytes that are left.
  int64_t ReadLength();
  std::string ReadString();
  Dim ReadDim() { return ReadDim(0); }

  void Fail();
  bool ok() const { return ok_; }
  bool at_end() const { return rest_.empty(); }

 private:
  Dim ReadDim(int depth);
  // A dim that is one atom, unless the bytes are faulty.
  Dim ReadAtom(int depth);

  absl::string_view rest_;
  bool ok_ = true;
};

}  // namespace rondel
