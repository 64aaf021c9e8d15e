#pragma once

#include <string>

namespace rondel::cache {

// The linker's hash of the library or program that holds this code, or "" if it recorded none.
std::string BuildId();

}  // namespace rondel::cache
