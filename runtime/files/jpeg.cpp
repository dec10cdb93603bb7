// jpeglib.h uses FILE and size_t without including their header.
// clang-format off
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <memory>
#include <vector>

#include "runtime/files/elements.h"
#include "runtime/files/formats.h"
#include "runtime/memory/array.h"
#include "runtime/support/fail.h"

namespace tfc::files {
namespace {

/// Each scan of a progressive picture is a pass over all its pixels, and takes only a few bytes. Encoders write 10.
constexpr int most_jpeg_scans = 500;

/// libjpeg expects this not to return, and keeps all that it has allocated in its own struct.
[[noreturn]] void on_jpeg_error(j_common_ptr decoder) {
  char message[JMSG_LENGTH_MAX];
  decoder->err->format_message(decoder, message);
  fail("{}", message);
}

/// After most of its warnings libjpeg makes up the rest of the picture, so those are errors here.
void on_jpeg_message(j_common_ptr decoder, int level) {
  const int code = decoder->err->msg_code;
  const bool is_harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
                           code == JWRN_NOT_SEQUENTIAL;
  if (level >= 0 || is_harmless) return;
  if (code == JWRN_JPEG_EOF) fail("it is cut off");
  on_jpeg_error(decoder);
}

void on_jpeg_progress(j_common_ptr decoder) {
  if (reinterpret_cast<j_decompress_ptr>(decoder)->input_scan_number > most_jpeg_scans)
    fail("it has more than {} scans", most_jpeg_scans);
}

/// Files hold CMYK as Adobe writes it, where 255 is no ink.
void inks_to_rgb(const std::vector<JSAMPLE>& inks, JSAMPLE* rgb) {
  for (size_t pixel = 0; pixel < inks.size(); pixel += 4)
    for (size_t channel = 0; channel < 3; ++channel) *rgb++ = (inks[pixel + channel] * inks[pixel + 3] + 127) / 255;
}

}  // namespace

bool is_jpeg(const Input& file) { return file.start(2) == "\xFF\xD8"; }

rt::Array read_jpeg(const Bytes& file) {
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{.progress_monitor = on_jpeg_progress};
  jpeg_decompress_struct decoder{};
  decoder.err = jpeg_std_error(&errors);
  errors.error_exit = on_jpeg_error;
  errors.emit_message = on_jpeg_message;
  jpeg_create_decompress(&decoder);
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> closer(&decoder, jpeg_destroy_decompress);
  decoder.progress = &progress;
  jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(file.view().data()), file.size());
  jpeg_read_header(&decoder, TRUE);

  const bool is_cmyk = decoder.out_color_space == JCS_CMYK;
  std::vector<int64_t> shape{decoder.image_height, decoder.image_width};
  if (decoder.out_color_space != JCS_GRAYSCALE) {
    if (!is_cmyk) decoder.out_color_space = JCS_RGB;
    shape.push_back(3);
  }
  check_expansion(file.size(), rt::checked_bytes(u8, shape));
  jpeg_start_decompress(&decoder);

  const rt::Array picture = host_array(u8, shape);
  std::vector<JSAMPLE> inks(is_cmyk ? 4 * shape[1] : 0);
  while (decoder.output_scanline < decoder.output_height) {
    auto* const row = reinterpret_cast<JSAMPLE*>(picture.data + decoder.output_scanline * picture.strides[0]);
    JSAMPROW decoded = is_cmyk ? inks.data() : row;
    jpeg_read_scanlines(&decoder, &decoded, 1);
    if (is_cmyk) inks_to_rgb(inks, row);
  }
  return picture;
}

}  // namespace tfc::files
