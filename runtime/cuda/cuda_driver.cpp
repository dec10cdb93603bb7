#include "runtime/cuda/cuda_driver.h"

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <optional>
#include <utility>

#include "runtime/cuda/blas.h"
#include "runtime/cuda/launch_queue.h"
#include "runtime/fail.h"
#include "runtime/memory_pool.h"

namespace tfc::rt {
namespace {

/// Copies up to this size go by way of pinned memory, so that the host need not wait for an upload.
constexpr size_t most_staged_bytes = size_t{1} << 20;
constexpr int64_t group_bytes_without_asking = 48 << 10;

/// The Plan that this thread is running, or 0.
thread_local uint64_t running_plan = 0;

std::byte* allocate_pinned(size_t bytes) {
  void* block = nullptr;
  cu::check(cu::api().allocate_pinned(&block, bytes, 0), "allocate pinned memory");
  return static_cast<std::byte*>(block);
}

/// Makes a context current while it lives. The current context is also the host program's choice of GPU, so one that
/// was there before is put back.
class ContextScope {
 public:
  explicit ContextScope(cu::Context context) {
    cu::check(cu::api().get_context(&outer_), "use the GPU from this thread");
    if (outer_ == context) {
      outer_ = nullptr;
    } else {
      cu::check(cu::api().set_context(context), "use the GPU from this thread");
    }
  }
  ~ContextScope() {
    if (outer_) cu::api().set_context(outer_);
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  cu::Context outer_ = nullptr;
};

cu::Event new_event(unsigned flags) {
  cu::Event event = nullptr;
  cu::check(cu::api().create_event(&event, flags), "create an event");
  return event;
}

/// Pinned memory in parts that take turns. A part is used again once the GPU has read all that was in it.
class UploadRing {
 public:
  UploadRing() : memory_(allocate_pinned(parts * most_staged_bytes)) {
    for (cu::Event& event : drained_) event = new_event(cu::event_without_timing);
  }

  const void* stage(const void* from, size_t bytes, cu::Stream stream) {
    if (used_ + bytes > most_staged_bytes) {
      cu::check(cu::api().record_event(drained_[part_], stream), "record an event");
      cu::check(cu::api().wait_for_event(drained_[(part_ + 1) % parts]), "wait for the GPU");
      part_ = (part_ + 1) % parts;
      used_ = 0;
    }
    std::byte* staged = memory_ + part_ * most_staged_bytes + used_;
    used_ += (bytes + 63) / 64 * 64;
    return std::memcpy(staged, from, bytes);
  }

 private:
  static constexpr size_t parts = 4;

  std::byte* memory_;
  std::array<cu::Event, parts> drained_{};
  size_t part_ = 0;
  size_t used_ = 0;
};

class CudaDriver;

struct CudaKernel final : LoadedKernel {
  explicit CudaKernel(CudaDriver& driver) : driver(driver) {}
  ~CudaKernel() override;

  CudaDriver& driver;
  cu::Module module = nullptr;
  GpuFunction function;
};

class CudaDriver final : public Driver {
  /// While it lives, the stream has all earlier work and is this thread's.
  class Turn {
   public:
    explicit Turn(CudaDriver& driver) : lock_(driver.mutex_), context_(driver.context_) { driver.launches_.flush(); }

   private:
    std::lock_guard<std::mutex> lock_;
    ContextScope context_;
  };

 public:
  /// The context is current.
  CudaDriver(int index, cu::Context context, cu::Stream stream) : index_(index), context_(context), stream_(stream) {
    cu::check(api_.allocate(&status_, status_bytes), "allocate the status buffer");
    cu::check(api_.fill(status_, 0, status_bytes, stream_), "clear the status buffer");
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
    const Turn turn(*this);
    const bool staged = bytes <= most_staged_bytes;
    cu::check(api_.upload(to, staged ? uploads_.stage(from, bytes, stream_) : from, bytes, stream_), "copy to the GPU");
    if (!staged) wait();
  }

  void download(void* to, const void* from, size_t bytes) override {
    const Turn turn(*this);
    const bool staged = bytes <= most_staged_bytes;
    if (bytes > 0) cu::check(api_.download(staged ? downloaded_ : to, from, bytes, stream_), "copy from the GPU");
    wait_and_raise();
    if (staged && bytes > 0) std::memcpy(to, downloaded_, bytes);
  }

  void copy(void* to, const void* from, size_t bytes) override {
    if (bytes == 0) return;
    const Turn turn(*this);
    cu::check(api_.copy(to, from, bytes, stream_), "copy on the GPU");
  }

  void zero(void* to, size_t bytes) override {
    if (bytes == 0) return;
    const Turn turn(*this);
    cu::check(api_.fill(to, 0, bytes, stream_), "clear memory");
  }

  // Held launches of all threads share one queue, since a block that one has released may be another's at once.
  void launch(const LoadedKernel& loaded, int64_t groups, int64_t, std::span<const uint64_t> arguments) override {
    if (groups > INT_MAX) fail("a GPU launches at most {} groups, but this kernel needs {}", INT_MAX, groups);
    const GpuFunction& function = static_cast<const CudaKernel&>(loaded).function;
    const std::lock_guard lock(mutex_);
    const ContextScope scope(context_);
    may_have_failed_ = may_have_failed_ || std::ranges::count(arguments, reinterpret_cast<uint64_t>(status_)) > 0;
    if (running_plan != 0) return launches_.hold(running_plan, function, static_cast<unsigned>(groups), arguments);
    launches_.flush();
    launches_.launch(function, static_cast<unsigned>(groups), arguments);
  }

  bool multiply(const MatrixProduct& product) override {
    if (!Blas::available()) return false;
    const Turn turn(*this);
    if (!blas_) blas_.emplace(stream_);
    return blas_->multiply(product);
  }

  void begin_run(uint64_t plan) override { running_plan = replays_ ? plan : 0; }
  void end_run() override {
    if (std::exchange(running_plan, 0) == 0) return;
    const Turn turn(*this);
  }

  void* status() override { return status_; }
  void synchronize() override {
    const Turn turn(*this);
    wait_and_raise();
  }

  // The pool hands a released block out again at once, so the new stream must not overtake the old.
  void use_stream(std::optional<void*> given) {
    const Turn turn(*this);
    const cu::Stream next = given ? static_cast<cu::Stream>(*given) : own_stream_;
    if (next == stream_) return;
    cu::check(api_.record_event(handover_, stream_), "record an event");
    cu::check(api_.queue_after_event(next, handover_, 0), "use the caller's stream");
    stream_ = next;
    launches_.set_stream(next);
    if (blas_) blas_->set_stream(next);
  }

  double seconds_of(FunctionRef<void()> queue) {
    const std::lock_guard timing(timing_mutex_);
    const ContextScope scope(context_);
    const auto mark = [&](cu::Event event) {
      const Turn turn(*this);
      cu::check(api_.record_event(event, stream_), "record an event");
    };
    mark(started_);
    queue();
    mark(finished_);
    cu::check(api_.wait_for_event(finished_), "wait for the GPU");
    float milliseconds = 0;
    cu::check(api_.milliseconds_between(&milliseconds, started_, finished_), "time a kernel");
    return milliseconds / 1e3;
  }

  std::shared_ptr<LoadedKernel> load(std::string_view image, const std::string& entry, int group_size,
                                     int64_t group_bytes) {
    const ContextScope scope(context_);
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
    wait();
    launches_.forget(kernel.function.handle);
    api_.unload_module(kernel.module);
  } catch (const Error&) {
    return;
  }

 private:
  void wait() const { cu::check(api_.wait_for_stream(stream_), "finish its queued work"); }

  void wait_and_raise() {
    if (!std::exchange(may_have_failed_, false)) return wait();
    cu::check(api_.download(failure_, status_, sizeof(Failure), stream_), "read the status buffer");
    wait();
    if (failure_->token == 0) return;
    cu::check(api_.fill(status_, 0, status_bytes, stream_), "clear the status buffer");
    raise_deferred(*failure_);
  }

  void* acquire(size_t bytes) const {
    const ContextScope scope(context_);
    void* block = nullptr;
    const cu::Status status = api_.allocate(&block, bytes);
    if (status == cu::out_of_memory) return nullptr;
    cu::check(status, "allocate memory");
    return block;
  }

  void give_back(void* block) {
    const Turn turn(*this);
    wait();
    cu::check(api_.free(block), "free memory");
  }

  const cu::Api& api_ = cu::api();
  int index_;
  cu::Context context_;
  cu::Stream stream_;
  cu::Stream own_stream_ = stream_;
  cu::Event handover_ = new_event(cu::event_without_timing);
  std::mutex timing_mutex_;  ///< Guards the next two.
  cu::Event started_ = new_event(0), finished_ = new_event(0);
  bool replays_ = true;
  void* status_ = nullptr;
  MemoryPool pool_{[this](size_t bytes) { return acquire(bytes); }, [this](void* block) { give_back(block); }};

  std::mutex mutex_;  ///< Guards the stream and all below. The pool's own is taken first.
  LaunchQueue launches_{stream_};
  UploadRing uploads_;
  std::byte* downloaded_ = allocate_pinned(most_staged_bytes);
  Failure* failure_ = reinterpret_cast<Failure*>(allocate_pinned(sizeof(Failure)));
  bool may_have_failed_ = false;
  std::optional<Blas> blas_;
};

CudaKernel::~CudaKernel() {
  if (module) driver.unload(*this);
}

/// The machine's GPUs, or why there are none.
struct Gpus {
  Gpus() {
    const cu::Api& api = cu::api();
    if (!api.library.usable()) {
      problem = fmt::format("NVIDIA's driver for CUDA 12 or later is missing ({})", api.library.problem());
      return;
    }
    try {
      cu::check(api.init(0), "start");
      cu::check(api.device_count(&count), "count the GPUs");
    } catch (const Error& error) {
      problem = error.message();
    }
    drivers = std::vector<std::atomic<CudaDriver*>>(count);
  }

  int count = 0;
  std::string problem;
  std::mutex mutex;
  std::vector<std::atomic<CudaDriver*>> drivers;
};

Gpus& gpus() {
  static auto& all = *new Gpus;
  return all;
}

int device_handle(int index) {
  if (!gpus().problem.empty()) fail("cannot use cuda: {}", gpus().problem);
  if (index < 0 || index >= gpus().count) fail("cannot use cuda:{}: the number of GPUs is {}", index, gpus().count);
  int device = 0;
  cu::check(cu::api().device_get(&device, index), "find the GPU");
  return device;
}

CudaDriver& started_driver(int index) {
  Gpus& all = gpus();
  if (index >= 0 && index < all.count && all.drivers[index]) return *all.drivers[index];
  const int device = device_handle(index);
  const std::lock_guard lock(all.mutex);
  if (!all.drivers[index]) {
    cu::Context context = nullptr;
    cu::Stream stream = nullptr;
    cu::check(cu::api().retain_primary_context(&context, device), "start the GPU");
    const ContextScope scope(context);
    // It stays in order with the default stream, where a host program most likely writes the memory that it lends.
    cu::check(cu::api().create_stream(&stream, 0), "create a stream");
    all.drivers[index] = new CudaDriver(index, context, stream);
  }
  return *all.drivers[index];
}

}  // namespace

int gpu_count() { return gpus().count; }

Driver& cuda_driver(int index) { return started_driver(index); }

void use_cuda_stream(int index, std::optional<void*> stream) { started_driver(index).use_stream(stream); }

double gpu_seconds(int index, FunctionRef<void()> queue) { return started_driver(index).seconds_of(queue); }

GpuProperties gpu_properties(int index) {
  const int device = device_handle(index);
  const auto attribute = [&](int which) {
    int value = 0;
    cu::check(cu::api().device_attribute(&value, which, device), "describe the GPU");
    return value;
  };
  char name[256] = {};
  size_t memory = 0;
  cu::check(cu::api().device_name(name, sizeof name - 1, device), "describe the GPU");
  cu::check(cu::api().device_memory(&memory, device), "describe the GPU");
  return {name, 10 * attribute(cu::attribute_major) + attribute(cu::attribute_minor),
          attribute(cu::attribute_processors), attribute(cu::attribute_most_shared_memory),
          static_cast<int64_t>(memory)};
}

std::shared_ptr<LoadedKernel> load_cuda_kernel(int index, std::string_view image, const std::string& entry,
                                               int group_size, int64_t group_bytes) {
  return started_driver(index).load(image, entry, group_size, group_bytes);
}

}  // namespace tfc::rt
