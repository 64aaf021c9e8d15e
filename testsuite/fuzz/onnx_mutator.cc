// Changes one field of a protobuf, at any depth, and keeps the lengths around it right. With no
// schema, a string is a message if it reads as one.
#include <string_view>
#include <vector>

#include "testsuite/fuzz/mutator.h"

namespace rondel::fuzz {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

struct Field {
  uint64_t tag;
  // With no length.
  std::string payload;
};

std::string Varint(uint64_t number) {
  std::string bytes;
  for (; number >= 128; number >>= 7) bytes += static_cast<char>(number | 128);
  return bytes + static_cast<char>(number);
}

uint64_t TakeVarint(std::string_view& bytes) {
  uint64_t number = 0;
  for (int shift = 0; !bytes.empty() && shift < 64; shift += 7) {
    const uint64_t byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    number |= (byte & 127) << shift;
    if (byte < 128) break;
  }
  return number;
}

// None if it is no message.
std::vector<Field> Split(std::string_view bytes) {
  std::vector<Field> fields;
  while (!bytes.empty()) {
    const uint64_t tag = TakeVarint(bytes);
    const uint64_t type = tag % 8;
    if (type == kVarint && !bytes.empty()) {
      fields.push_back({tag, Varint(TakeVarint(bytes))});
      continue;
    }
    const uint64_t size = type == kDelimited ? TakeVarint(bytes)
                          : type == kFixed32 ? 4
                          : type == kFixed64 ? 8
                                             : UINT64_MAX;
    if (size > bytes.size()) return {};
    fields.push_back({tag, std::string(bytes.substr(0, size))});
    bytes.remove_prefix(size);
  }
  return fields;
}

}  // namespace

std::string Mutate(const std::string& bytes, std::minstd_rand& random) {
  std::vector<Field> fields = Split(bytes);
  if (fields.empty()) {
    // It may be the int64s of a tensor.
    const int64_t number = AwkwardNumber(random);
    if (bytes.empty() || bytes.size() % 8 != 0) return bytes;
    return std::string(bytes).replace(random() % (bytes.size() / 8) * 8, 8,
                                      reinterpret_cast<const char*>(&number), 8);
  }
  // A larger field has more to change.
  auto chosen = fields.begin() + static_cast<int64_t>(random() % fields.size());
  const auto rival = fields.begin() + static_cast<int64_t>(random() % fields.size());
  if (rival->payload.size() > 4 * chosen->payload.size() + 16) chosen = rival;
  switch (random() % 32) {
    case 0:
      fields.erase(chosen);
      break;
    case 1:
      fields.insert(chosen, Field(*chosen));
      break;
    case 2:
      std::swap(*chosen, *rival);
      break;
    default:
      if (chosen->tag % 8 == kVarint) chosen->payload = Varint(AwkwardNumber(random));
      if (chosen->tag % 8 == kDelimited) chosen->payload = Mutate(chosen->payload, random);
  }
  std::string message;
  for (const auto& [tag, payload] : fields) {
    message += Varint(tag) + (tag % 8 == kDelimited ? Varint(payload.size()) : "") + payload;
  }
  return message;
}

}  // namespace rondel::fuzz
