#include <sndfile.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/files/elements.h"
#include "runtime/files/formats.h"
#include "runtime/memory/array.h"
#include "runtime/support/fail.h"

namespace tfc::files {
namespace {

using SoundHandle = std::unique_ptr<SNDFILE, int (*)(SNDFILE*)>;

/// The file as libsndfile reads it. That is C, so a read that fails leaves its exception here.
struct SoundSource {
  const Input& file;
  sf_count_t position = 0;
  std::exception_ptr failure{};

  sf_count_t size() const { return static_cast<sf_count_t>(file.size()); }

  sf_count_t seek(sf_count_t offset, int whence) {
    sf_count_t target = 0;
    sf_count_t origin = size();
    if (whence == SEEK_SET) origin = 0;
    if (whence == SEEK_CUR) origin = position;
    if (__builtin_add_overflow(origin, offset, &target) || target < 0) return -1;
    position = target;
    return position;
  }

  sf_count_t read(void* to, sf_count_t count) {
    count = std::min(count, size() - position);
    if (count <= 0) return 0;
    try {
      file.read(position, static_cast<char*>(to), count);
    } catch (...) {
      failure = std::current_exception();
      return 0;
    }
    position += count;
    return count;
  }
};

SoundHandle open_sound(SoundSource& source, SF_INFO& info) {
  SF_VIRTUAL_IO callbacks{
      .get_filelen = [](void* self) { return static_cast<SoundSource*>(self)->size(); },
      .seek = [](sf_count_t offset, int whence,
                 void* self) { return static_cast<SoundSource*>(self)->seek(offset, whence); },
      .read = [](void* to, sf_count_t count, void* self) { return static_cast<SoundSource*>(self)->read(to, count); },
      .write = nullptr,
      .tell = [](void* self) { return static_cast<SoundSource*>(self)->position; }};
  // libsndfile keeps the reason why a file did not open in a global.
  static std::mutex opening;
  const std::lock_guard lock(opening);
  SoundHandle sound(sf_open_virtual(&callbacks, SFM_READ, &info, &source), sf_close);
  if (source.failure) std::rethrow_exception(source.failure);
  if (!sound) fail("{}", sf_strerror(nullptr));
  return sound;
}

/// libsndfile reads many formats, and gives what there is of a file that is cut off.
void check_wav_header(const Input& file) {
  const std::string start = file.start(12);
  const bool is_riff = start.starts_with("RIFF");
  if (!(is_riff || start.starts_with("RIFX") || start.starts_with("RF64")) || !start.ends_with("WAVE"))
    fail("it is not a WAV file");
  // The length leaves out the first 8 bytes, though some programs count them. One that writes to a pipe cannot know it,
  // and claims 2 GiB or more.
  constexpr uint64_t unknown_length = 0x7FFF'0000;
  const uint64_t length = file.little_endian(4, 4);
  if (is_riff && length < unknown_length) file.require(0, length, "the sound");
}

}  // namespace

Sound read_wav(const Input& file, DType dtype) {
  check_wav_header(file);
  SoundSource source{file};
  SF_INFO info{};
  const SoundHandle sound = open_sound(source, info);
  std::vector<int64_t> shape{info.frames};
  if (info.channels > 1) shape.push_back(info.channels);
  check_expansion(file.size(), rt::checked_bytes(dtype, shape));

  const rt::Array samples = host_array(dtype, shape);
  const sf_count_t frames = dtype == f64
                                ? sf_readf_double(sound.get(), reinterpret_cast<double*>(samples.data), info.frames)
                                : sf_readf_float(sound.get(), reinterpret_cast<float*>(samples.data), info.frames);
  if (source.failure) std::rethrow_exception(source.failure);
  if (frames != info.frames) fail("it is cut off or damaged: {} of its {} frames can be read", frames, info.frames);
  return {samples, info.samplerate};
}

}  // namespace tfc::files
