// Buffers in a mapped file, whose pages can leave the process and come back when they are next
// read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "runtime/buffer.h"

namespace rondel {

// As Buffer::Borrow, for part of a private mapping of a file that nothing has written to.
BufferRef BorrowMapped(std::byte* data, int64_t bytes, std::shared_ptr<const void> mapping);

// Unmaps the pages of such a buffer, if the file still holds its contents. Does nothing to another.
void LetPagesGo(const BufferRef& buffer);

}  // namespace rondel
