#include "runtime/wire.h"

#include <vector>

#include "runtime/dim_internal.h"

namespace rondel {
namespace {

// Of atoms within atoms. Reading recurses, and the caller's stack may be small.
constexpr int kMaxDepth = 64;

}  // namespace

// The sign goes to the lowest bit, and each byte holds seven, so that small values take one byte.
void WireWriter::WriteInteger(int64_t value) {
  uint64_t bits = (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63);
  for (; bits >= 0x80; bits >>= 7) bytes_ += static_cast<char>(bits | 0x80);
  bytes_ += static_cast<char>(bits);
}

void WireWriter::WriteString(absl::string_view text) {
  WriteInteger(std::ssize(text));
  bytes_.append(text.data(), text.size());
}

void WireWriter::WriteDim(const Dim& dim) {
  WriteInteger(dim.constant());
  WriteInteger(std::ssize(dim.terms()));
  for (const Term& term : dim.terms()) {
    WriteInteger(term.coefficient);
    WriteInteger(std::ssize(term.factors));
    for (const AtomRef& factor : term.factors) WriteAtom(*factor);
  }
}

void WireWriter::WriteAtom(const Atom& atom) {
  WriteInteger(static_cast<int>(atom.kind));
  if (atom.is_symbol()) WriteString(atom.name);
  if (atom.kind == Atom::Kind::kSymbol) {
    WriteInteger(atom.bounds.min);
    WriteInteger(atom.bounds.max);
    WriteInteger(atom.bound_value.has_value());
    if (atom.bound_value) WriteInteger(*atom.bound_value);
    return;
  }
  WriteDim(atom.a);
  if (!atom.is_symbol()) WriteDim(atom.b);
}

void WireReader::Fail() {
  ok_ = false;
  rest_ = {};
}

int64_t WireReader::ReadInteger() {
  uint64_t bits = 0;
  for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    bits |= static_cast<uint64_t>(byte & 0x7f) << shift;
    if (byte < 0x80) return static_cast<int64_t>((bits >> 1) ^ -(bits & 1));
  }
  Fail();
  return 0;
}

int64_t WireReader::ReadLength() {
  const int64_t length = ReadInteger();
  if (length >= 0 && length <= std::ssize(rest_)) return length;
  Fail();
  return 0;
}

std::string WireReader::ReadString() {
  const int64_t length = ReadLength();
  std::string text(rest_.substr(0, length));
  rest_.remove_prefix(length);
  return text;
}

Dim WireReader::ReadDim(int depth) {
  if (depth > kMaxDepth) Fail();
  const int64_t constant = ReadInteger();
  std::vector<Term> terms;
  for (int64_t terms_left = ReadLength(); terms_left > 0 && ok_; --terms_left) {
    Term& term = terms.emplace_back(Term{ReadInteger(), {}});
    for (int64_t factors_left = ReadLength(); factors_left > 0 && ok_; --factors_left) {
      const Dim atom = ReadAtom(depth);
      if (atom.is_constant()) Fail();
      if (ok_) term.factors.push_back(atom.terms().front().factors.front());
    }
  }
  return ok_ ? Dim(constant, std::move(terms)) : Dim();
}

Dim WireReader::ReadAtom(int depth) {
  const int64_t number = ReadInteger();
  if (number < 0 || number > static_cast<int>(Atom::Kind::kMax)) return 0;
  const auto kind = static_cast<Atom::Kind>(number);
  if (kind == Atom::Kind::kSymbol) {
    std::string name = ReadString();
    const int64_t min = ReadInteger();
    const int64_t max = ReadInteger();
    const Dim symbol = Dim::Symbol(std::move(name), min, max);
    return ReadInteger() != 0 ? Dim::BoundSymbol(*symbol.AsSymbol(), ReadInteger()) : symbol;
  }
  if (kind == Atom::Kind::kIndex) {
    std::string name = ReadString();
    return Dim::Index(std::move(name), ReadDim(depth + 1));
  }
  const Dim a = ReadDim(depth + 1);
  return dim_internal::Opaque(kind, a, ReadDim(depth + 1));
}

}  // namespace rondel
