// Matrix Market's text format: a banner, comments that start with %, a line of sizes, and then a line for each entry.
//
//   %%MatrixMarket matrix coordinate real symmetric
//   3 3 2
//   1 1 4.0
//   3 1 -1.5       and so also 1 3 -1.5
//
// An `array` file has no indices, and lists its values column by column.

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "runtime/files/formats.h"
#include "runtime/files/tables/cells.h"
#include "runtime/files/text.h"
#include "runtime/support/fail.h"

namespace tfc::files {
namespace {

template <class T>
HostArray host_array_of(const std::vector<T>& values, std::vector<int64_t> shape) {
  return {dtype_of<T>(), std::move(shape),
          std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T))};
}

class MatrixMarketReader {
 public:
  explicit MatrixMarketReader(const Bytes& file) : text_(as_utf8(file).whole()), rest_(text_.view()) {}

  MatrixMarket read() {
    read_banner();
    read_sizes();
    if (is_sparse_) {
      read_coordinates();
    } else {
      read_array();
    }
    if (next_data_line()) refuse("there are more entries than the {} that line {} announces", count_, sizes_line_);

    const std::vector<int64_t> shape =
        is_sparse_ ? std::vector<int64_t>{std::ssize(rows_)} : std::vector<int64_t>{width_, height_};
    MatrixMarket matrix{height_, width_};
    matrix.values = field_ == Field::integer ? host_array_of(integers_, shape) : host_array_of(reals_, shape);
    if (field_ == Field::complex) matrix.imaginary = host_array_of(imaginary_, shape);
    if (is_sparse_) matrix.places = {host_array_of(rows_, shape), host_array_of(columns_, shape)};
    return matrix;
  }

 private:
  enum class Field : uint8_t { real, integer, complex, pattern };
  enum class Symmetry : uint8_t { general, symmetric, skew, hermitian };
  /// One value. `field_` says which of its members are used.
  struct Entry {
    int64_t integer = 0;
    double real = 0, imaginary = 0;
  };

  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) const {
    fail("line {}: {}", line_, fmt::format(message, std::forward<Args>(args)...));
  }

  /// Short and printable, for a message.
  static std::string shown(std::string_view word) {
    constexpr size_t longest = 40;
    std::string text(word.substr(0, longest));
    std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
    return "'" + text + (word.size() > longest ? "...'" : "'");
  }

  /// Splits the next line that is not blank into `words_`.
  bool next_line() {
    constexpr std::string_view no_break_space = "\xC2\xA0";
    words_.clear();
    while (words_.empty() && !rest_.empty()) {
      ++line_;
      size_t start = 0, at = 0;
      const auto end_word = [&](size_t gap) {
        if (at > start) words_.push_back(rest_.substr(start, at - start));
        at += gap;
        start = at;
      };
      while (at < rest_.size() && rest_[at] != '\n' && rest_[at] != '\r') {
        // Old editors end a file with Ctrl-Z.
        if (rest_[at] == ' ' || rest_[at] == '\t' || rest_[at] == '\x1A') {
          end_word(1);
        } else if (rest_[at] == no_break_space[0] && rest_.substr(at).starts_with(no_break_space)) {
          end_word(no_break_space.size());
        } else {
          ++at;
        }
      }
      end_word(rest_.substr(at).starts_with("\r\n") ? 2 : 1);
      rest_.remove_prefix(std::min(at, rest_.size()));
    }
    return !words_.empty();
  }

  /// The same without comments, which may also follow the numbers.
  bool next_data_line() {
    while (next_line()) {
      words_.erase(std::ranges::find(words_, '%', &std::string_view::front), words_.end());
      if (!words_.empty()) return true;
    }
    return false;
  }

  std::string lower_word(size_t which) const {
    std::string word(which < words_.size() ? words_[which] : "");
    for (char& c : word) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return word;
  }

  template <class T>
  T keyword(size_t which, std::initializer_list<std::pair<std::string_view, T>> meanings, const char* choices) const {
    for (const auto& [word, meaning] : meanings)
      if (word == lower_word(which)) return meaning;
    refuse("the banner needs {}, but has {}", choices, which < words_.size() ? shown(words_[which]) : "no such word");
  }

  void read_banner() {
    if (!next_line()) fail("it is empty");
    if (lower_word(0) != "%%matrixmarket" && lower_word(0) != "%matrixmarket")
      refuse("a Matrix Market file starts with %%MatrixMarket, but this one with {}", shown(words_[0]));
    keyword<bool>(1, {{"matrix", true}}, "the word matrix");
    is_sparse_ = keyword<bool>(2, {{"coordinate", true}, {"array", false}}, "coordinate or array");
    using enum Field;
    field_ = keyword<Field>(3,
                            {{"real", real},
                             {"double", real},
                             {"integer", integer},
                             {"unsigned-integer", integer},
                             {"complex", complex},
                             {"pattern", pattern}},
                            "real, integer, complex or pattern");
    using enum Symmetry;
    symmetry_ = keyword<Symmetry>(
        4, {{"general", general}, {"symmetric", symmetric}, {"skew-symmetric", skew}, {"hermitian", hermitian}},
        "general, symmetric, skew-symmetric or hermitian");
    if (field_ == pattern && !is_sparse_) refuse("a pattern needs the coordinate format");
  }

  Number number(size_t which) const {
    if (const std::optional<Number> plain = number_in(words_[which], ' ')) return *plain;
    // Fortran writes 1.0D+00.
    std::string respelled(words_[which]);
    std::ranges::replace_if(respelled, [](char c) { return c == 'D' || c == 'd'; }, 'e');
    if (const std::optional<Number> fortran = number_in(respelled, ' ')) return *fortran;
    refuse("{} is not a number", shown(words_[which]));
  }

  double real(size_t which) const {
    const Number found = number(which);
    return to_double(f64, convert(found.dtype, f64, found.bits));
  }

  /// Programs that keep everything in doubles write 3 as 3.000e+00.
  int64_t integer(size_t which) const {
    if (const Number found = number(which); found.dtype == i64) return static_cast<int64_t>(found.bits);
    const double value = real(which);
    if (value != std::floor(value) || std::abs(value) > 0x1p53)
      refuse("{} is not an integer of up to 64 bits", shown(words_[which]));
    return static_cast<int64_t>(value);
  }

  void expect_words(size_t count, const char* what) const {
    if (words_.size() != count) refuse("{} needs {} numbers, but this line has {}", what, count, words_.size());
  }

  void read_sizes() {
    if (!next_data_line()) refuse("the file ends before its line of sizes");
    sizes_line_ = line_;
    expect_words(is_sparse_ ? 3 : 2, "the line of sizes");
    for (size_t which = 0; which < words_.size(); ++which)
      if (integer(which) < 0 || integer(which) > INT32_MAX)
        refuse("the size {} is not from 0 to 2^31 - 1", integer(which));
    height_ = integer(0);
    width_ = integer(1);
    if (symmetry_ != Symmetry::general && height_ != width_)
      refuse("a matrix with a symmetry must be square, but this one is {} by {}", height_, width_);
    const int64_t triangle = height_ * (symmetry_ == Symmetry::skew ? height_ - 1 : height_ + 1) / 2;
    const int64_t dense_count = symmetry_ == Symmetry::general ? height_ * width_ : triangle;
    count_ = is_sparse_ ? integer(2) : dense_count;
    // Memory is taken before the entries are read, so a few bytes must not ask for much.
    if (!is_sparse_ && count_ > std::ssize(rest_)) refuse("the file is too short for {} entries", count_);
    if (is_sparse_ && static_cast<size_t>(height_) > expansion_limit(text_.size()) / sizeof(int32_t))
      refuse("{} rows are too many for a file of {} bytes", height_, text_.size());
  }

  /// Reads the line of the next entry. `done` entries have been read so far.
  Entry next_entry(int64_t done) {
    if (!next_data_line())
      refuse("the file ends after {} of the {} entries that line {} announces", done, count_, sizes_line_);
    const size_t first = is_sparse_ ? 2 : 0;
    expect_words(first + (field_ != Field::pattern) + (field_ == Field::complex), "an entry");
    if (field_ == Field::pattern) return {.real = 1};
    if (field_ == Field::integer) return {.integer = integer(first)};
    return {.real = real(first), .imaginary = field_ == Field::complex ? real(first + 1) : 0};
  }

  Entry mirrored(const Entry& entry) const {
    if (symmetry_ == Symmetry::hermitian) return {entry.integer, entry.real, -entry.imaginary};
    if (symmetry_ != Symmetry::skew) return entry;
    if (entry.integer == INT64_MIN) refuse("the negative of {} has more than 64 bits", entry.integer);
    return {-entry.integer, -entry.real, -entry.imaginary};
  }

  void resize(size_t count) {
    if (field_ == Field::integer) {
      integers_.resize(count);
    } else {
      reals_.resize(count);
    }
    if (field_ == Field::complex) imaginary_.resize(count);
  }

  void put(size_t place, const Entry& entry) {
    if (field_ == Field::integer) {
      integers_[place] = entry.integer;
    } else {
      reals_[place] = entry.real;
    }
    if (field_ == Field::complex) imaginary_[place] = entry.imaginary;
  }

  void append(int32_t row, int32_t column, const Entry& entry) {
    rows_.push_back(row);
    columns_.push_back(column);
    resize(rows_.size());
    put(rows_.size() - 1, entry);
  }

  int32_t index(size_t which, const char* name, int64_t size) const {
    const int64_t given = integer(which);
    if (given < 1 || given > size) refuse("the {} {} is not from 1 to {}", name, given, size);
    return static_cast<int32_t>(given - 1);
  }

  void read_coordinates() {
    bool has_lower = false, has_upper = false;
    for (int64_t done = 0; done < count_; ++done) {
      const Entry entry = next_entry(done);
      const int32_t row = index(0, "row", height_), column = index(1, "column", width_);
      append(row, column, entry);
      if (symmetry_ == Symmetry::general) continue;
      if (row == column) {
        if (symmetry_ == Symmetry::skew && (entry.integer != 0 || entry.real != 0 || entry.imaginary != 0))
          refuse("a skew-symmetric matrix has zeros on its diagonal");
        continue;
      }
      // Were both halves listed, mirroring would double them.
      has_lower |= row > column;
      has_upper |= row < column;
      if (has_lower && has_upper)
        refuse("a file with a symmetry lists one triangle, but this one has entries on both sides of the diagonal");
      append(column, row, mirrored(entry));  // NOLINT(readability-suspicious-call-argument)
    }
  }

  void read_array() {
    resize(height_ * width_);
    for (int64_t done = 0, column = 0; done < count_; ++column) {
      const int64_t top = symmetry_ == Symmetry::general ? 0 : column + (symmetry_ == Symmetry::skew);
      for (int64_t row = top; row < height_; ++row) {
        const Entry entry = next_entry(done++);
        put(column * height_ + row, entry);
        if (symmetry_ != Symmetry::general && row != column) put(row * height_ + column, mirrored(entry));
      }
    }
  }

  const Bytes text_;
  std::string_view rest_;
  std::vector<std::string_view> words_;
  int64_t line_ = 0, sizes_line_ = 0;

  bool is_sparse_ = false;
  Field field_ = Field::real;
  Symmetry symmetry_ = Symmetry::general;
  int64_t height_ = 0, width_ = 0, count_ = 0;

  std::vector<int32_t> rows_, columns_;
  std::vector<int64_t> integers_;
  std::vector<double> reals_, imaginary_;
};

}  // namespace

MatrixMarket read_matrix_market(const Bytes& file) { return MatrixMarketReader(file).read(); }

}  // namespace tfc::files
