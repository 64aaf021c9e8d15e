#include "jit/cache/build_id.h"

#include <link.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "absl/types/span.h"

namespace rondel::cache {
namespace {

std::string IdAmongNotes(const char* notes, const Elf64_Phdr& segment) {
  const size_t alignment = segment.p_align == 8 ? 8 : 4;
  const auto aligned = [&](size_t offset) { return (offset + alignment - 1) & -alignment; };
  for (size_t offset = 0; offset + sizeof(Elf64_Nhdr) <= segment.p_memsz;) {
    const auto& note = *reinterpret_cast<const Elf64_Nhdr*>(notes + offset);
    const size_t name = offset + sizeof(note);
    const size_t contents = aligned(name + note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
        std::strcmp(notes + name, ELF_NOTE_GNU) == 0) {
      return {notes + contents, note.n_descsz};
    }
    offset = aligned(contents + note.n_descsz);
  }
  return "";
}

// Returns nonzero at the object that holds this function, which ends the search.
int VisitObject(dl_phdr_info* object, size_t, void* result) {
  const absl::Span<const Elf64_Phdr> segments(object->dlpi_phdr, object->dlpi_phnum);
  const uintptr_t here = reinterpret_cast<uintptr_t>(&VisitObject) - object->dlpi_addr;
  const auto holds_this_code = [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz;
  };
  if (std::ranges::none_of(segments, holds_this_code)) return 0;
  std::string& id = *static_cast<std::string*>(result);
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_NOTE || !id.empty()) continue;
    id = IdAmongNotes(reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr), segment);
  }
  return 1;
}

}  // namespace

std::string BuildId() {
  std::string id;
  dl_iterate_phdr(VisitObject, &id);
  return id;
}

}  // namespace rondel::cache
