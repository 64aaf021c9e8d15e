// rondel.h: the release's version, which the build defines from release/version.bzl.
#include "c_api/rondel.h"

RD_API const char* rd_version() { return RONDEL_VERSION; }
