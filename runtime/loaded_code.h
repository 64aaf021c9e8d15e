#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "runtime/cpu/mapped_code.h"
#include "runtime/device.h"
#include "runtime/executable.h"
#include "runtime/host_runner.h"

namespace rondel {
namespace cuda {
class Module;
}  // namespace cuda

// An executable's kernels, each ready on the devices whose steps use it.
class LoadedCode {
 public:
  // Fails if a device or a custom op is not available. `make_runner` is for regions.
  static absl::StatusOr<LoadedCode> Load(const Executable& executable,
                                         HostRunner::MakeRunner make_runner,
                                         HostRunner::MakeChecker make_checker);

  KernelFunction OnCpu(int kernel) const { return mapped_->function(cpu_images_[kernel]); }
  const cuda::Module& OnGpu(int kernel, Device gpu) const { return *modules_.at({kernel, gpu}); }
  const HostRunner& OnHost(const Step& step) const { return *hosts_.at(step.host.get()); }
  // Those of all the host steps.
  const std::vector<const Runner*>& regions() const { return regions_; }

 private:
  std::unique_ptr<MappedCode> mapped_;
  // By kernel, its place among the mapped images, or -1.
  std::vector<int> cpu_images_;
  absl::flat_hash_map<std::pair<int, Device>, std::shared_ptr<cuda::Module>> modules_;
  absl::flat_hash_map<const HostStep*, std::unique_ptr<HostRunner>> hosts_;
  std::vector<const Runner*> regions_;
};

}  // namespace rondel
