#include "runtime/cuda/cuda_driver.h"

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/cuda/blas.h"
#include "runtime/cuda/launch_queue.h"
#include "runtime/cuda/pending_releases.h"
#include "runtime/cuda/thread_state.h"
#include "runtime/cuda/upload_ring.h"
#include "runtime/cuda/work_stream.h"
#include "runtime/device/hosted_call.h"
#include "runtime/memory/memory_pool.h"
#include "runtime/support/fail.h"
#include "runtime/threads/threads.h"

namespace tfc::rt {
namespace {

/// A kernel that needs more group memory than this must opt in, by an attribute of its function.
constexpr int64_t group_bytes_without_asking = 48 << 10;

/// The Plan that this thread is running, or 0.
thread_local uint64_t running_plan = 0;

class CudaDriver;

struct CudaKernel final : LoadedKernel {
  explicit CudaKernel(CudaDriver& driver) : driver(driver) {}
  ~CudaKernel() override;

  CudaDriver& driver;
  cu::Module module = nullptr;
  GpuFunction function;
};

class CudaDriver final : public Driver {
  /// While it lives, this thread may put work on the stream, which has all earlier work. The caller locks.
  class StreamUse {
   public:
    explicit StreamUse(CudaDriver& driver) : context_(driver.context_), stream_(driver.stream_) {
      stream_.begin_use();
      try {
        driver.launches_.flush();
      } catch (...) {
        stream_.end_use();
        throw;
      }
    }
    ~StreamUse() { stream_.end_use(); }

   private:
    ContextScope context_;
    WorkStream& stream_;
  };

  /// Takes the driver's lock, and then begins a StreamUse.
  class LockedStreamUse {
   public:
    explicit LockedStreamUse(CudaDriver& driver) : lock_(driver.mutex_), use_(driver) {}

   private:
    std::lock_guard<std::mutex> lock_;
    StreamUse use_;
  };

 public:
  /// The context is current.
  CudaDriver(int index, cu::Context context) : index_(index), context_(context) {
    cu::check(api_.allocate(&status_, status_bytes), "allocate the status buffer");
    cu::check(api_.fill(status_, 0, status_bytes, stream_.get()), "clear the status buffer");
    const char* graphs = std::getenv("TFC_CUDA_GRAPHS");
    replays_ = !graphs || std::string_view(graphs) != "0";
  }

  Device device() const override { return {Device::Kind::cuda, index_}; }
  bool has_host_memory() const override { return false; }
  bool defers_failures() const override { return true; }

  void* allocate(size_t bytes) override {
    void* block = pool_.allocate(bytes);
    if (!block) fail("out of memory: cannot allocate {} bytes on {}", bytes, device().name());
    return block;
  }
  void release(void* block, size_t bytes) override { pool_.release(block, bytes); }

  void upload(void* to, const void* from, size_t bytes) override {
    if (bytes == 0) return;
    const LockedStreamUse use(*this);
    if (stream_.is_use_captured()) return upload_at_each_replay(to, from, bytes);
    const bool staged = bytes <= most_staged_bytes;
    cu::check(api_.upload(to, staged ? uploads_.stage(from, bytes, stream_.get()) : from, bytes, stream_.get()),
              "copy to the GPU");
    if (!staged) stream_.wait();
  }

  void download(void* to, const void* from, size_t bytes) override {
    const LockedStreamUse use(*this);
    refuse_captured_wait();
    const bool staged = bytes <= most_staged_bytes;
    if (bytes > 0) cu::check(api_.download(staged ? downloaded_ : to, from, bytes, stream_.get()), "copy from the GPU");
    wait_and_raise();
    if (staged && bytes > 0) std::memcpy(to, downloaded_, bytes);
  }

  void copy(void* to, const void* from, size_t bytes) override {
    if (bytes == 0) return;
    const LockedStreamUse use(*this);
    cu::check(api_.copy(to, from, bytes, stream_.get()), "copy on the GPU");
  }

  void zero(void* to, size_t bytes) override {
    if (bytes == 0) return;
    const LockedStreamUse use(*this);
    cu::check(api_.fill(to, 0, bytes, stream_.get()), "clear memory");
  }

  // All threads hold their launches in one queue. The pool may hand a block that one thread has released to another at
  // once, so the first thread's launches must reach the GPU first.
  void launch(const LoadedKernel& loaded, int64_t groups, int64_t, std::span<const uint64_t> arguments) override {
    if (groups > INT_MAX) fail("a GPU launches at most {} groups, but this kernel needs {}", INT_MAX, groups);
    const GpuFunction& function = static_cast<const CudaKernel&>(loaded).function;
    const std::lock_guard lock(mutex_);
    const bool takes_status_buffer = std::ranges::count(arguments, reinterpret_cast<uint64_t>(status_)) > 0;
    if (takes_status_buffer) {
      may_have_failed_ = true;
      is_post_due_ = true;
    }
    if (running_plan == 0) {
      const StreamUse use(*this);
      return launches_.launch(function, static_cast<unsigned>(groups), arguments);
    }
    if (!launches_.can_hold(running_plan)) flush();
    launches_.hold(running_plan, function, static_cast<unsigned>(groups), arguments);
  }

  bool multiply(const MatrixProduct& product) override {
    const std::lock_guard lock(mutex_);
    if (blas_ && !blas_->has_started()) return false;
    const StreamUse use(*this);
    if (!blas_) blas_.emplace(cuda_driver_version());
    return blas_->multiply(product, stream_.get());
  }

  std::array<uint64_t, TensorMap::words> encode(const TensorMap& map) override {
    // A copy only moves bits, so the unsigned type of each width serves. CUDA numbers those 0, 1 and 2.
    const int type = std::countr_zero(static_cast<unsigned>(map.element_bytes));
    const unsigned box[] = {static_cast<unsigned>(128 / std::max<int64_t>(map.element_bytes, 1)),
                            static_cast<unsigned>(map.lines), 1, 1, 1};
    constexpr unsigned steps[] = {1, 1, 1, 1, 1};
    alignas(64) std::array<uint64_t, TensorMap::words> encoded{};
    const ContextScope scope(context_);
    cu::check(api_.encode_tensor_map(encoded.data(), type, static_cast<unsigned>(map.rank), map.data, map.extents,
                                     map.strides + 1, box, steps, 0, cu::swizzle_128_bytes, cu::promote_128_bytes, 0),
              "describe a tensor for copies");
    return encoded;
  }

  void begin_run(uint64_t plan) override {
    const HostedCall* host = HostedCall::current();
    if (!replays_ || (host && host->is_captured())) return;
    if (stream_.is_lent()) prepare_to_hold_launches();
    running_plan = plan;
  }
  void end_run() override {
    if (std::exchange(running_plan, 0) == 0) return;
    const LockedStreamUse use(*this);  // Issues the held launches.
  }

  void* status() override { return status_; }
  void synchronize() override {
    {
      const LockedStreamUse use(*this);
      refuse_captured_wait();
      wait_and_raise();
    }
    run_due_releases();
  }

  void raise_failures() override {
    std::unique_lock lock(mutex_);
    if (!may_have_failed_ && !has_been_captured_) return;
    lock.unlock();
    synchronize();
  }

  void after_queued_work(std::function<void()> release) noexcept override {
    try {
      {
        const LockedStreamUse use(*this);
        if (stream_.is_use_captured()) return;  // The graph may read the memory at any later time.
        releases_.add(release, stream_.get());
      }
      run_due_releases();
    } catch (const Error&) {
      finish_work();
      release();
    }
  }

  // It fails only once CUDA has shut down or the GPU has faulted, and then no work runs any more.
  void finish_work() noexcept override try {
    const std::lock_guard lock(mutex_);
    const ContextScope scope(context_);
    stream_.wait_for_own_work();
  } catch (const Error&) {
    return;
  }

  void change_stream(FunctionRef<void(WorkStream&)> change) {
    const std::lock_guard lock(mutex_);
    const ContextScope scope(context_);
    if (!stream_.is_capturing()) flush();
    change(stream_);
  }

  void join_stream() { const LockedStreamUse use(*this); }

  void order_stream(cu::Stream other) {
    const LockedStreamUse use(*this);
    stream_.precede(other);
  }

  void queue_after(cu::Event event) {
    const LockedStreamUse use(*this);
    cu::check(api_.queue_after_event(stream_.get(), event, 0), "wait for another stream");
  }

  cu::Context context() const { return context_; }

  cu::Stream stream() {
    const std::lock_guard lock(mutex_);
    return stream_.get();
  }

  bool begin_hosted_work(cu::Stream host_stream) {
    if (stream() != host_stream) change_stream([&](WorkStream& work) { work.lend(nullptr, host_stream); });
    const std::lock_guard lock(mutex_);
    const ContextScope scope(context_);
    if (stream_.is_capturing()) {
      has_been_captured_ = true;
      return true;
    }
    if (std::atomic_ref(posted_->token) == 0) return false;
    const StreamUse use(*this);
    wait_and_raise();
    return false;
  }

  /// A host framework never waits through tfc, so nothing would raise a failed check. This queues a copy of the status
  /// into `posted_`, where the framework's next op can read it without waiting.
  void post_status() {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(is_post_due_, false)) return;
    const StreamUse use(*this);
    cu::check(api_.download(posted_, status_, sizeof(Failure), stream_.get()), "read the status buffer");
  }

  void release_after_all_streams(std::shared_ptr<const void> memory) {
    // Declared before the lock, and so destroyed after it: releasing the memory calls this driver, which locks again.
    std::vector<std::shared_ptr<const void>> released;
    const std::lock_guard lock(mutex_);
    awaiting_all_streams_.push_back(std::move(memory));
    const ContextScope scope(context_);
    if (stream_.is_capturing()) return;
    cu::check(api_.wait_for_context(), "finish its queued work");
    released.swap(awaiting_all_streams_);
  }

  double seconds_of(FunctionRef<void()> queue) {
    const std::lock_guard timing(timing_mutex_);
    const ContextScope scope(context_);
    const auto mark = [&](cu::Event event) {
      const LockedStreamUse use(*this);
      cu::check(api_.record_event(event, stream_.get()), "record an event");
    };
    mark(started_);
    queue();
    mark(finished_);
    const RelaxedCaptureScope relaxed;
    cu::check(api_.wait_for_event(finished_), "wait for the GPU");
    float milliseconds = 0;
    cu::check(api_.milliseconds_between(&milliseconds, started_, finished_), "time a kernel");
    return milliseconds / 1e3;
  }

  std::shared_ptr<LoadedKernel> load(std::string_view image, const std::string& entry, int group_size,
                                     int64_t group_bytes) {
    const ContextScope scope(context_);
    const RelaxedCaptureScope relaxed;
    auto kernel = std::make_shared<CudaKernel>(*this);
    GpuFunction& function = kernel->function;
    function = {nullptr, static_cast<unsigned>(group_size), static_cast<unsigned>(group_bytes)};
    // PTX must end in a zero.
    cu::check(api_.load_module(&kernel->module, std::string(image).c_str()), "load a kernel");
    cu::check(api_.get_function(&function.handle, kernel->module, entry.c_str()), "find a kernel's entry point");
    if (group_bytes > group_bytes_without_asking)
      cu::check(api_.set_function_attribute(function.handle, cu::function_most_dynamic_shared_memory,
                                            static_cast<int>(group_bytes)),
                "give a kernel its group memory");
    return kernel;
  }

  /// Ignores errors, since CUDA may have shut down before a static function is destroyed.
  void unload(const CudaKernel& kernel) noexcept try {
    const std::lock_guard lock(mutex_);
    const ContextScope scope(context_);
    const RelaxedCaptureScope relaxed;
    stream_.wait_for_own_work();
    launches_.forget(kernel.function.handle);
    api_.unload_module(kernel.module);
  } catch (const Error&) {
    return;
  }

 private:
  /// The caller locks.
  void flush() { const StreamUse use(*this); }

  void prepare_to_hold_launches() {
    const std::lock_guard lock(mutex_);
    const ContextScope scope(context_);
    // Once a launch is held it is too late to refuse it.
    stream_.refuse_capture();
    // Another thread may issue the held launches on its own stream, where they must follow this thread's earlier work.
    if (stream_.is_per_thread()) flush();
  }

  /// A captured upload reads its source at every replay of the graph, so the source is a copy that is never freed.
  void upload_at_each_replay(void* to, const void* from, size_t bytes) {
    const RelaxedCaptureScope relaxed;
    const void* lasting = std::memcpy(cu::new_pinned_memory(bytes), from, bytes);
    cu::check(api_.upload(to, lasting, bytes, stream_.get()), "copy to the GPU");
  }

  void refuse_captured_wait() const {
    if (stream_.is_use_captured())
      fail("a CUDA graph cannot hold this function, since data decide a size, branch or loop between its kernels");
  }

  void run_due_releases() {
    std::unique_lock lock(mutex_);
    const ContextScope scope(context_);
    const std::vector<PendingReleases::Release> due = releases_.take_due();
    lock.unlock();
    for (const PendingReleases::Release& release : due) release();
  }

  void wait_and_raise() {
    if (!std::exchange(may_have_failed_, false) && !has_been_captured_) return stream_.wait();
    cu::check(api_.download(failure_, status_, sizeof(Failure), stream_.get()), "read the status buffer");
    stream_.wait();
    posted_->token = 0;
    if (failure_->token == 0) return;
    cu::check(api_.fill(status_, 0, status_bytes, stream_.get()), "clear the status buffer");
    raise_deferred(*failure_);
  }

  void* acquire(size_t bytes) const {
    const ContextScope scope(context_);
    const RelaxedCaptureScope relaxed;
    void* block = nullptr;
    const cu::Status status = api_.allocate(&block, bytes);
    if (status == cu::out_of_memory) return nullptr;
    cu::check(status, "allocate memory");
    return block;
  }

  void give_back(void* block) {
    const LockedStreamUse use(*this);
    const RelaxedCaptureScope relaxed;
    stream_.wait();
    cu::check(api_.free(block), "free memory");
  }

  const cu::Api& api_ = cu::api();
  int index_;
  cu::Context context_;
  std::mutex timing_mutex_;  ///< Guards the next two.
  cu::Event started_ = cu::new_event(0), finished_ = cu::new_event(0);
  bool replays_ = true;
  void* status_ = nullptr;
  MemoryPool pool_{[this](size_t bytes) { return acquire(bytes); }, [this](void* block) { give_back(block); }};

  std::mutex mutex_;  ///< Guards the stream and all below. The pool's own is taken first.
  WorkStream stream_;
  LaunchQueue launches_{stream_};
  UploadRing uploads_;
  std::byte* downloaded_ = cu::new_pinned_memory(most_staged_bytes);
  Failure* failure_ = reinterpret_cast<Failure*>(cu::new_pinned_memory(sizeof(Failure)));
  Failure* posted_ = new (cu::new_pinned_memory(sizeof(Failure))) Failure{};
  bool may_have_failed_ = false;    ///< A kernel has taken the status buffer since the last wait.
  bool is_post_due_ = false;        ///< One has since the last `post_status`.
  bool has_been_captured_ = false;  ///< A host's graph may then fail a check at any time.
  PendingReleases releases_;
  std::optional<Blas> blas_;
  std::vector<std::shared_ptr<const void>> awaiting_all_streams_;
};

CudaKernel::~CudaKernel() {
  if (module) driver.unload(*this);
}

CudaDriver& started_driver(int index) {
  static auto& drivers = *new std::vector<std::atomic<CudaDriver*>>(gpu_count());
  static std::mutex starting;
  if (index >= 0 && index < std::ssize(drivers) && drivers[index]) return *drivers[index];
  const int device = gpu_handle(index);
  const std::lock_guard lock(starting);
  if (!drivers[index]) {
    cu::Context context = nullptr;
    without_signals([&] { cu::check(cu::api().retain_primary_context(&context, device), "start the GPU"); });
    const ContextScope scope(context);
    const RelaxedCaptureScope relaxed;
    drivers[index] = new CudaDriver(index, context);
  }
  return *drivers[index];
}

}  // namespace

Driver& cuda_driver(int index) { return started_driver(index); }

void use_cuda_stream(int index, std::optional<void*> stream, const void* lender) {
  std::optional<cu::Stream> handle;
  if (stream) handle = static_cast<cu::Stream>(*stream);
  started_driver(index).change_stream([&](WorkStream& work) { work.lend(lender, handle); });
}

// These two serve destructors, which have nobody to report to. A GPU that has faulted says so at its next use.
void take_back_cuda_stream(int index, const void* lender) noexcept try {
  started_driver(index).change_stream([&](WorkStream& work) { work.take_back(lender); });
} catch (const Error&) {
  return;
}

void release_after_all_streams(int index, std::shared_ptr<const void> memory) noexcept try {
  started_driver(index).release_after_all_streams(std::move(memory));
} catch (const Error&) {
  return;
}

void join_cuda_stream(int index) { started_driver(index).join_stream(); }

void order_cuda_stream(int index, void* stream) { started_driver(index).order_stream(static_cast<cu::Stream>(stream)); }

void queue_after_cuda_event(int index, void* event) {
  started_driver(index).queue_after(static_cast<cu::Event>(event));
}

void with_cuda_context(int index, FunctionRef<void()> work) {
  const ContextScope scope(started_driver(index).context());
  const RelaxedCaptureScope relaxed;
  work();
}

void* cuda_stream(int index) { return started_driver(index).stream(); }

bool begin_hosted_work(int index, void* stream) {
  return started_driver(index).begin_hosted_work(static_cast<cu::Stream>(stream));
}

void end_hosted_work(int index) noexcept try { started_driver(index).post_status(); } catch (const Error&) {
  return;
}

double gpu_seconds(int index, FunctionRef<void()> queue) { return started_driver(index).seconds_of(queue); }

std::shared_ptr<LoadedKernel> load_cuda_kernel(int index, std::string_view image, const std::string& entry,
                                               int group_size, int64_t group_bytes) {
  return started_driver(index).load(image, entry, group_size, group_bytes);
}

}  // namespace tfc::rt
