#include "jit/codegen/cpu/link_image.h"

#include <cstring>
#include <optional>
#include <vector>

#include "llvm/Object/ELF.h"
#include "runtime/errors.h"

namespace rondel::codegen {
namespace {

namespace elf = llvm::ELF;
using File = llvm::object::ELF64LEFile;
using Section = File::Elf_Shdr;
using Symbol = File::Elf_Sym;

template <typename T>
absl::StatusOr<T> Checked(llvm::Expected<T> result) {
  if (!result) return InternalError("bad object file: ", llvm::toString(result.takeError()));
  return std::move(*result);
}

class Linker {
 public:
  Linker(const File& file, llvm::ArrayRef<Section> sections)
      : file_(file), sections_(sections), starts_(sections.size()) {}

  absl::StatusOr<CodeImage> Run() {
    for (int i = 0; i < sections_.size(); ++i) {
      if ((sections_[i].sh_flags & elf::SHF_ALLOC) != 0) RD_RETURN_IF_ERROR(Place(i));
    }
    for (const Section& section : sections_) {
      if (section.sh_type == elf::SHT_SYMTAB) RD_RETURN_IF_ERROR(ReadSymbols(section));
    }
    for (const Section& section : sections_) {
      if (section.sh_type == elf::SHT_RELA && starts_[section.sh_info]) {
        RD_RETURN_IF_ERROR(Relocate(section));
      }
    }
    return std::move(image_);
  }

 private:
  absl::Status Place(int index) {
    const Section& section = sections_[index];
    if ((section.sh_flags & elf::SHF_WRITE) != 0) return InternalError("a kernel has static data");
    RD_ASSIGN_OR_RETURN(const auto contents, Checked(file_.getSectionContents(section)));
    // Wide vector constants ask for more than any instruction needs.
    const uint64_t alignment = std::clamp<uint64_t>(section.sh_addralign, 1, CodeImage::kAlignment);
    image_.bytes.resize(llvm::alignTo(image_.bytes.size(), alignment));
    starts_[index] = static_cast<int64_t>(image_.bytes.size());
    image_.bytes.append(contents.begin(), contents.end());
    return absl::OkStatus();
  }

  absl::Status ReadSymbols(const Section& table) {
    RD_ASSIGN_OR_RETURN(const auto symbols, Checked(file_.symbols(&table)));
    RD_ASSIGN_OR_RETURN(const auto names, Checked(file_.getStringTableForSymtab(table)));
    for (const Symbol& symbol : symbols) {
      if (symbol.isUndefined() && symbol.st_name != 0) {
        RD_ASSIGN_OR_RETURN(const auto name, Checked(symbol.getName(names)));
        return InternalError("a kernel needs the external symbol '", name.str(), "'");
      }
      std::optional<int64_t>& address = addresses_.emplace_back();
      if (symbol.st_shndx >= starts_.size() || !starts_[symbol.st_shndx]) continue;
      address = *starts_[symbol.st_shndx] + symbol.st_value;
      if (symbol.getType() == elf::STT_FUNC) image_.entry = *address;
    }
    return absl::OkStatus();
  }

  absl::Status Relocate(const Section& table) {
    RD_ASSIGN_OR_RETURN(const auto relocations, Checked(file_.relas(table)));
    for (const File::Elf_Rela& relocation : relocations) {
      const uint32_t type = relocation.getType(/*isMips64EL=*/false);
      const std::optional<int64_t> address = addresses_[relocation.getSymbol(false)];
      if (!address || (type != elf::R_X86_64_PC32 && type != elf::R_X86_64_PLT32)) {
        return InternalError("a kernel has a relocation of type ",
                             file_.getRelocationTypeName(type).str());
      }
      const int64_t place = *starts_[table.sh_info] + relocation.r_offset;
      const auto distance = static_cast<int32_t>(*address + relocation.r_addend - place);
      std::memcpy(&image_.bytes[place], &distance, sizeof(distance));
    }
    return absl::OkStatus();
  }

  const File& file_;
  llvm::ArrayRef<Section> sections_;
  CodeImage image_;
  // Offsets in the image, for what is in it.
  std::vector<std::optional<int64_t>> starts_;     // By section.
  std::vector<std::optional<int64_t>> addresses_;  // By symbol.
};

}  // namespace

absl::StatusOr<CodeImage> LinkImage(absl::string_view object) {
  RD_ASSIGN_OR_RETURN(const File file, Checked(File::create({object.data(), object.size()})));
  RD_ASSIGN_OR_RETURN(const auto sections, Checked(file.sections()));
  return Linker(file, sections).Run();
}

}  // namespace rondel::codegen
