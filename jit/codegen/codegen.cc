#include "jit/codegen/codegen.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "jit/codegen/cpu/x86_compiler.h"
#include "jit/codegen/cuda/ptx_compiler.h"
#include "jit/codegen/image_cache.h"
#include "jit/codegen/large_stack.h"
#include "runtime/counters.h"
#include "runtime/cpu/cpu_limits.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

using codegen::Compiler;
using codegen::ImageCache;

constexpr int64_t kCacheBytes = int64_t{64} << 20;
constexpr int kMaxThreads = 8;

std::string TargetOf(const loop::Kernel& kernel, Targets targets) {
  return kernel.is_for_gpu() ? absl::StrCat("sm_", targets.gpu) : NameOf(targets.cpu);
}

std::unique_ptr<Compiler> CompilerFor(const loop::Kernel& kernel, Targets targets) {
  if (kernel.is_for_gpu()) return std::make_unique<codegen::PtxCompiler>(targets.gpu);
  return std::make_unique<codegen::X86Compiler>(targets.cpu);
}

// What outlives a call. Never destroyed, as threads may still compile while the process exits.
class Shared {
 public:
  static Shared& Get() {
    static Shared* const shared = new Shared;
    return *shared;
  }

  std::shared_ptr<const CodeImage> Find(const ImageCache::Key& key) {
    const std::lock_guard lock(mutex_);
    return cache_.Find(key);
  }

  void Insert(const ImageCache::Key& key, std::shared_ptr<const CodeImage> image) {
    const std::lock_guard lock(mutex_);
    cache_.Insert(key, std::move(image));
  }

  // Setting a compiler up costs as much as a small kernel, so idle ones are kept.
  std::unique_ptr<Compiler> Borrow(const loop::Kernel& kernel, Targets targets) {
    const std::lock_guard lock(mutex_);
    auto& idle = idle_[TargetOf(kernel, targets)];
    if (idle.empty()) return CompilerFor(kernel, targets);
    std::unique_ptr<Compiler> compiler = std::move(idle.back());
    idle.pop_back();
    return compiler;
  }

  void Return(const std::string& target, std::unique_ptr<Compiler> compiler) {
    const std::lock_guard lock(mutex_);
    if (idle_[target].size() < kMaxThreads) idle_[target].push_back(std::move(compiler));
  }

 private:
  std::mutex mutex_;
  ImageCache cache_{kCacheBytes};
  absl::flat_hash_map<std::string, std::vector<std::unique_ptr<Compiler>>> idle_;
};

// One distinct kernel.
struct Job {
  const loop::Kernel* kernel = nullptr;
  ImageCache::Key key;
  std::shared_ptr<const CodeImage> image;
  absl::Status status;
};

absl::Status Run(Job& job, Targets targets) {
  RD_RETURN_IF_ERROR(loop::Verify(*job.kernel));
  std::unique_ptr<Compiler> compiler = Shared::Get().Borrow(*job.kernel, targets);
  RD_ASSIGN_OR_RETURN(CodeImage image, compiler->Compile(*job.kernel));
  Shared::Get().Return(job.key.second, std::move(compiler));
  job.image = std::make_shared<const CodeImage>(std::move(image));
  Shared::Get().Insert(job.key, job.image);
  return absl::OkStatus();
}

void RunAll(std::vector<Job*> jobs, Targets targets) {
  if (jobs.empty()) return;
  // Largest first, so that the threads finish together.
  std::ranges::stable_sort(jobs, std::greater(),
                           [](const Job* job) { return job->kernel->instructions.size(); });
  const int count = static_cast<int>(jobs.size());
  const int threads = count == 1 ? 1 : std::min({count, UsableCpuCount(), kMaxThreads});
  std::atomic<int> next = 0;
  Count(Counter::kKernelsToCompile, count);
  codegen::RunOnLargeStacks(threads, [&] {
    for (int i = next++; i < count; i = next++) {
      jobs[i]->status = Run(*jobs[i], targets);
      const int dropped = jobs[i]->status.ok() ? 0 : std::max(count - next.exchange(count), 0);
      Count(Counter::kKernelsCompiled, 1 + dropped);
    }
  });
}

}  // namespace

absl::StatusOr<std::vector<std::shared_ptr<const CodeImage>>> CompileKernels(
    absl::Span<const loop::Kernel> kernels, Targets targets) {
  std::vector<Job> jobs(kernels.size());
  std::vector<Job*> job_of_kernel;
  std::vector<Job*> missing;
  absl::flat_hash_map<Digest, Job*> job_of_digest;
  for (int i = 0; i < kernels.size(); ++i) {
    const auto [entry, is_new] = job_of_digest.try_emplace(DigestOf(kernels[i]), &jobs[i]);
    job_of_kernel.push_back(entry->second);
    if (!is_new) continue;
    jobs[i].kernel = &kernels[i];
    jobs[i].key = {entry->first, TargetOf(kernels[i], targets)};
    jobs[i].image = Shared::Get().Find(jobs[i].key);
    if (jobs[i].image == nullptr) missing.push_back(&jobs[i]);
  }
  RunAll(std::move(missing), targets);

  std::vector<std::shared_ptr<const CodeImage>> images;
  for (const Job* job : job_of_kernel) {
    RD_RETURN_IF_ERROR(job->status);
    images.push_back(job->image);
  }
  return images;
}

absl::StatusOr<std::string> AssemblyOf(const loop::Kernel& kernel, Targets targets) {
  absl::StatusOr<std::string> text;
  RunOnLargeStack([&] {
    const absl::Status status = loop::Verify(kernel);
    text = status.ok() ? CompilerFor(kernel, targets)->Assembly(kernel) : status;
  });
  return text;
}

}  // namespace rondel
