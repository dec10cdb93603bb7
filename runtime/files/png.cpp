#include <png.h>

#include <cmath>

#include "runtime/files/formats.h"
#include "runtime/memory/array.h"
#include "runtime/memory/element.h"
#include "runtime/support/fail.h"

namespace tfc::files {
namespace {

/// libpng expects this not to return, and keeps all that it has allocated in its own struct.
[[noreturn]] void on_error(png_structp, const char* message) { fail("{}", message); }
void on_warning(png_structp, const char*) {}

class Codec {
 public:
  explicit Codec(bool writes)
      : writes_(writes),
        png((writes ? png_create_write_struct : png_create_read_struct)(PNG_LIBPNG_VER_STRING, nullptr, on_error,
                                                                        on_warning)),
        info(png_create_info_struct(png)) {
    if (!info) throw std::bad_alloc();
  }
  ~Codec() {
    if (writes_) {
      png_destroy_write_struct(&png, &info);
    } else {
      png_destroy_read_struct(&png, &info, nullptr);
    }
  }
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;

 private:
  bool writes_;

 public:
  png_structp png;
  png_infop info;
};

std::vector<png_bytep> row_pointers(std::string& pixels, int64_t height) {
  std::vector<png_bytep> rows;
  for (int64_t y = 0; y < height; ++y)
    rows.push_back(reinterpret_cast<png_bytep>(&pixels[y * (pixels.size() / height)]));
  return rows;
}

/// u8 or big-endian u16.
std::string pixels_of(const HostArray& image) {
  const std::string_view data = image.data.view();
  if (image.dtype == u8 || image.dtype == u16) {
    std::string swapped(data);
    swap_bytes(swapped.data(), swapped.size(), size_of(image.dtype));
    return swapped;
  }
  std::string pixels(data.size() / size_of(image.dtype), '\0');
  for (int64_t i = 0; i < pixels.size(); ++i) {
    const double value = to_double(image.dtype, read_element(image.dtype, data.data(), i));
    if (is_integer(image.dtype) && (value < 0 || value > 255))
      fail("a pixel of {} is from 0 to 255, but got {}", name_of(image.dtype), value);
    pixels[i] = static_cast<char>(from_double(u8, is_integer(image.dtype) ? value : std::round(255 * value)));
  }
  return pixels;
}

}  // namespace

bool is_png(const Input& file) { return file.start(4) == "\x89PNG"; }

HostArray read_png(const Bytes& file) {
  const Codec codec(false);
  std::string_view left = file.view();
  png_set_read_fn(codec.png, &left, [](png_structp png, png_bytep to, size_t count) {
    auto& from = *static_cast<std::string_view*>(png_get_io_ptr(png));
    if (count > from.size()) fail("it is cut off");
    from.remove_prefix(from.copy(reinterpret_cast<char*>(to), count));
  });
  png_read_info(codec.png, codec.info);
  png_set_expand(codec.png);
  png_set_swap(codec.png);
  png_set_interlace_handling(codec.png);
  png_read_update_info(codec.png, codec.info);

  const DType dtype = png_get_bit_depth(codec.png, codec.info) == 16 ? u16 : u8;
  std::vector<int64_t> shape{png_get_image_height(codec.png, codec.info), png_get_image_width(codec.png, codec.info)};
  if (const int channels = png_get_channels(codec.png, codec.info); channels > 1) shape.push_back(channels);
  const size_t bytes = rt::checked_bytes(dtype, shape);
  check_expansion(file.size(), bytes);
  std::string pixels(bytes, '\0');
  png_read_image(codec.png, row_pointers(pixels, shape[0]).data());
  return {dtype, shape, std::move(pixels)};
}

std::string write_png(const HostArray& image) {
  if (is_complex(image.dtype)) fail("a picture cannot hold {}; take its real part, or its abs", name_of(image.dtype));
  const std::vector<int64_t>& shape = image.shape;
  int64_t channels = 0;  // For any other rank, which is refused.
  if (shape.size() == 2) channels = 1;
  if (shape.size() == 3) channels = shape[2];
  if (channels < 1 || channels > 4 || image.data.size() == 0 || std::max(shape[0], shape[1]) > PNG_USER_WIDTH_MAX)
    fail("a picture is [height, width] or [height, width, 1 to 4 channels], with sides of 1 to {}, but got {}",
         PNG_USER_WIDTH_MAX, rt::describe(image.dtype, shape));
  constexpr int layouts[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                             PNG_COLOR_TYPE_RGB_ALPHA};

  const Codec codec(true);
  std::string out, pixels = pixels_of(image);
  const auto append = [](png_structp png, png_bytep bytes, size_t count) {
    static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<const char*>(bytes), count);
  };
  png_set_write_fn(codec.png, &out, append, [](png_structp) {});
  png_set_IHDR(codec.png, codec.info, shape[1], shape[0], image.dtype == u16 ? 16 : 8, layouts[channels - 1],
               PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_write_info(codec.png, codec.info);
  png_write_image(codec.png, row_pointers(pixels, shape[0]).data());
  png_write_end(codec.png, nullptr);
  return out;
}

}  // namespace tfc::files
