#include "jit/codegen/codegen.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "jit/codegen/cpu/x86_compiler.h"
#include "jit/codegen/image_cache.h"
#include "jit/codegen/large_stack.h"
#include "runtime/cpu/cpu_limits.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

using codegen::ImageCache;
using codegen::X86Compiler;

constexpr int64_t kCacheBytes = int64_t{64} << 20;
constexpr int kMaxThreads = 8;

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
  std::unique_ptr<X86Compiler> Borrow(CpuLevel level) {
    const std::lock_guard lock(mutex_);
    auto& idle = idle_[level];
    if (idle.empty()) return std::make_unique<X86Compiler>(level);
    std::unique_ptr<X86Compiler> compiler = std::move(idle.back());
    idle.pop_back();
    return compiler;
  }

  void Return(CpuLevel level, std::unique_ptr<X86Compiler> compiler) {
    const std::lock_guard lock(mutex_);
    if (idle_[level].size() < kMaxThreads) idle_[level].push_back(std::move(compiler));
  }

 private:
  Shared() {
    const auto unlock = [] { Get().mutex_.unlock(); };
    pthread_atfork([] { Get().mutex_.lock(); }, unlock, unlock);
  }

  std::mutex mutex_;
  ImageCache cache_{kCacheBytes};
  absl::flat_hash_map<CpuLevel, std::vector<std::unique_ptr<X86Compiler>>> idle_;
};

// One distinct kernel.
struct Job {
  const loop::Kernel* kernel = nullptr;
  ImageCache::Key key;
  std::shared_ptr<const CodeImage> image;
  absl::Status status;
};

absl::Status Run(Job& job, CpuLevel level) {
  RD_RETURN_IF_ERROR(loop::Verify(*job.kernel));
  std::unique_ptr<X86Compiler> compiler = Shared::Get().Borrow(level);
  RD_ASSIGN_OR_RETURN(CodeImage image, compiler->Compile(*job.kernel));
  Shared::Get().Return(level, std::move(compiler));
  job.image = std::make_shared<const CodeImage>(std::move(image));
  Shared::Get().Insert(job.key, job.image);
  return absl::OkStatus();
}

void RunAll(std::vector<Job*> jobs, CpuLevel level) {
  if (jobs.empty()) return;
  // Largest first, so that the threads finish together.
  std::ranges::stable_sort(jobs, std::greater(),
                           [](const Job* job) { return job->kernel->instructions.size(); });
  const int count = static_cast<int>(jobs.size());
  const int threads = count == 1 ? 1 : std::min({count, UsableCpuCount(), kMaxThreads});
  std::atomic<int> next = 0;
  codegen::RunOnLargeStacks(threads, [&] {
    for (int i = next++; i < count; i = next++) {
      jobs[i]->status = Run(*jobs[i], level);
      if (!jobs[i]->status.ok()) next = count;
    }
  });
}

}  // namespace

absl::StatusOr<std::vector<std::shared_ptr<const CodeImage>>> CompileKernels(
    absl::Span<const loop::Kernel> kernels, CpuLevel level) {
  std::vector<Job> jobs(kernels.size());
  std::vector<Job*> job_of_kernel;
  std::vector<Job*> missing;
  absl::flat_hash_map<Digest, Job*> job_of_digest;
  for (int i = 0; i < kernels.size(); ++i) {
    const auto [entry, is_new] = job_of_digest.try_emplace(DigestOf(kernels[i]), &jobs[i]);
    job_of_kernel.push_back(entry->second);
    if (!is_new) continue;
    jobs[i].kernel = &kernels[i];
    jobs[i].key = {entry->first, level};
    jobs[i].image = Shared::Get().Find(jobs[i].key);
    if (jobs[i].image == nullptr) missing.push_back(&jobs[i]);
  }
  RunAll(std::move(missing), level);

  std::vector<std::shared_ptr<const CodeImage>> images;
  for (const Job* job : job_of_kernel) {
    RD_RETURN_IF_ERROR(job->status);
    images.push_back(job->image);
  }
  return images;
}

absl::StatusOr<std::string> AssemblyOf(const loop::Kernel& kernel, CpuLevel level) {
  absl::StatusOr<std::string> text;
  RunOnLargeStack([&] {
    const absl::Status status = loop::Verify(kernel);
    text = status.ok() ? X86Compiler(level).Assembly(kernel) : status;
  });
  return text;
}

}  // namespace rondel
