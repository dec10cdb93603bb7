#pragma once

#include <pthread.h>

#include <utility>

namespace tfc::rt {

/// This thread's own T, made at first use. `Tag` tells several of one type apart.
///
/// A `thread_local T` would be destroyed before the destructors of the host's statics and earlier thread-locals run,
/// and those may still use tfc. A pthread key is cleaned up after all thread-locals, and never at the process's exit.
template <class T, class Tag = T>
T& per_thread() {
  thread_local T* own = nullptr;
  if (own) return *own;
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, [](void*) { delete std::exchange(own, nullptr); });
    return made;
  }();
  own = new T();
  pthread_setspecific(key, own);
  return *own;
}

}  // namespace tfc::rt
