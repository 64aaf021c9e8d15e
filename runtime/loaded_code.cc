#include "runtime/loaded_code.h"

#include "runtime/buffer.h"
#include "runtime/cuda/module.h"
#include "runtime/errors.h"
#include "runtime/host_step.h"

namespace rondel {

absl::StatusOr<LoadedCode> LoadedCode::Load(const Executable& executable,
                                            HostRunner::MakeRunner make_runner,
                                            HostRunner::MakeChecker make_checker) {
  LoadedCode code;
  code.cpu_images_.assign(executable.code.size(), -1);
  std::vector<std::shared_ptr<const CodeImage>> images;
  std::vector<cuda::Module*> modules;
  for (const std::vector<Step>* steps : {&executable.prepare, &executable.run}) {
    for (const Step& step : *steps) {
      RD_RETURN_IF_ERROR(CheckAvailable(step.device));
      if (step.kernel == Step::kCopy) RD_RETURN_IF_ERROR(CheckAvailable(step.source));
      if (step.kernel == Step::kHost) {
        std::unique_ptr<HostRunner>& host = code.hosts_[step.host.get()];
        if (host != nullptr) continue;
        RD_ASSIGN_OR_RETURN(host, HostRunner::Create(step, make_runner, make_checker));
        for (const HostRunner::Region& region : host->regions()) {
          code.regions_.push_back(region.runner.get());
        }
      }
      if (step.kernel < 0) continue;
      if (IsGpu(step.device)) {
        std::shared_ptr<cuda::Module>& module = code.modules_[{step.kernel, step.device}];
        if (module != nullptr) continue;
        RD_ASSIGN_OR_RETURN(cuda::Gpu* const gpu, cuda::Gpu::Open(step.device));
        module = cuda::Module::Find(*gpu, executable.code[step.kernel]);
        modules.push_back(module.get());
      } else if (code.cpu_images_[step.kernel] < 0) {
        code.cpu_images_[step.kernel] = static_cast<int>(images.size());
        images.push_back(executable.code[step.kernel]);
      }
    }
  }
  RD_RETURN_IF_ERROR(cuda::Module::LoadAll(modules));
  RD_ASSIGN_OR_RETURN(code.mapped_, MappedCode::Map(images));
  return code;
}

}  // namespace rondel
