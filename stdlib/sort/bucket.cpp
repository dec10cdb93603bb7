// A radix sort for a CPU. One pass on the most significant digit splits each long row into buckets that fit a core's
// cache, and then one job finishes each bucket from its least significant digit up. Digits are taken from the span
// between the least and the greatest key, so that narrow ranges need few passes and still fill many buckets.
// A group is one vector. Its lanes work out digits side by side, and do everything else in step, which on a CPU is
// plain scalar code.

#include "stdlib/sort/algorithms.h"
#include "stdlib/support.h"

namespace tfc::lib {
namespace {

constexpr int most_top_bits = 12;            ///< Of the digit that splits rows into buckets.
constexpr int most_low_bits = 11;            ///< Of a digit that sorts within a bucket.
constexpr int shortest_split_row = 1 << 12;  ///< A shorter row is one bucket.
constexpr int bucket_size_bits = 5;          ///< Buckets are planned to hold at least about 2^this keys.
/// Cores share the split of a row in chunks, of at least this many keys.
constexpr int least_chunk = 1 << 16;
constexpr int most_chunks = 32;
constexpr int longest_insertion = 40;  ///< Buckets up to this length get an insertion sort.

/// The range of the keys' codes. It gives each code as its distance from the least one.
class Span {
 public:
  Span(const Tensor& keys, const KeyOrder& order) : order_(order) {
    const Tensor codes = order.code(keys);
    const Tensor none_set = zeros({}, order.code_type());
    least_ = reduce(codes, ~none_set, minimum);
    const Tensor greatest = reduce(codes, none_set, maximum);
    bits_ = bit_length(where(greatest > least_, greatest - least_, 0));
  }

  /// How many low bits can differ.
  const Tensor& bits() const { return bits_; }
  Tensor code(const Tensor& key) const { return order_.code(key) - least_; }

  /// The bits of a key's code from `shift` up.
  /// `shift` is less than a code's width. The mask says so to the compiler, which then needs no test for it.
  Tensor above(const Tensor& key, const Tensor& shift) const {
    const DType type = order_.code_type();
    return (code(key) >> (shift.astype(type) & (8 * size_of(type) - 1))).astype(i32);
  }

 private:
  KeyOrder order_;
  Tensor least_;
  Tensor bits_;
};

void add_one(const Variable& counters, const Tensor& digit) { counters[digit] = counters[digit] + 1; }

using Digit = std::function<Tensor(const Tensor& key)>;

/// Calls `use` on each index of [begin, end) in order, with these digits of its key. The digits of a block of keys are
/// worked out first, a vector at a time.
template <class Keys>
void with_digits(const Thread& t, const Keys& keys, const Tensor& begin, const Tensor& end,
                 const std::vector<Digit>& digits, FunctionRef<void(const Tensor&, const Tensors&)> use) {
  constexpr int block = 256;
  constexpr int at_once = 4;
  const int lanes = target().subgroup_size;
  Buffers found;
  while (found.size() < digits.size()) found.push_back(group_buffer({block}, i32));
  for_(begin, end, block, [&](const Tensor& first) {
    const Tensor count = minimum(end - first, block);
    const auto find = [&](const Tensor& j) {
      for (size_t d = 0; d < digits.size(); ++d) found[d][j + t.lane] = digits[d](keys[first + j + t.lane]);
    };
    const Tensor whole = count & -lanes;
    for_(0, whole, lanes, find);
    if_(whole + t.lane < count, [&] { find(whole); });
    subgroup_barrier();
    const Tensor unrolled = count & -at_once;
    for_(0, unrolled, at_once,
         [&](const Tensor& j) { unroll(at_once, [&](int k) { use(first + j + k, entry(found, j + k)); }); });
    for_(unrolled, count, 1, [&](const Tensor& j) { use(first + j, entry(found, j)); });
  });
}

/// Stably moves entries [begin, end) to the places that `next` holds for their digits.
template <class Columns>
void distribute(const Thread& t, const Columns& from, const Buffers& to, const Tensor& begin, const Tensor& end,
                const Variable& next, const Digit& digit_of) {
  with_digits(t, from[0], begin, end, {digit_of}, [&](const Tensor& i, const Tensors& digit) {
    const Tensor place = next[digit[0]];
    next[digit[0]] = place + 1;
    set_entry(to, place, entry(from, i));
  });
}

/// Rows that are split into buckets, in order.
struct Buckets {
  Buffers columns;
  Tensor starts;    ///< [buckets, chunks]: where each chunk's share of each bucket starts.
  Tensor low_bits;  ///< How many bits can differ within a bucket.
};

Buckets split_rows(const Tensors& columns, const Rows& rows, const Span& span, int most_bits) {
  const Tensor top_bits = where(rows.length < shortest_split_row, 0,
                                minimum(maximum(bit_length(rows.length) - bucket_size_bits, 0), most_bits));
  const Tensor radix = 1 << top_bits;
  const Tensor chunks = maximum(minimum(floor_divide(rows.length, least_chunk), most_chunks), 1);
  const Tensor chunk_size = ceil_divide(rows.length, chunks);
  const Tensor low_bits = maximum(span.bits() - top_bits, 0);

  // With no top bits the shift may be out of range, but then the mask leaves nothing.
  const auto digit_of = [&](const Tensor& key) { return span.above(key, low_bits) & (radix - 1).astype(i32); };
  using Job = FunctionRef<void(const Thread&, const Tensor& first_bucket, const Tensor& chunk, const Tensor& begin,
                               const Tensor& end)>;
  const auto each_chunk = [&](const char* name, Job job) {
    const auto body = [&](const Thread& t) {
      const Tensor row = floor_divide(t.group, chunks);
      const Tensor chunk = t.group % chunks;
      job(t, row * radix, chunk, row * rows.length + chunk * chunk_size,
          row * rows.length + minimum((chunk + 1) * chunk_size, rows.length));
    };
    kernel(rows.count * chunks, target().subgroup_size, body, {.name = name, .unchecked = true});
  };

  const Variable counts = variable(empty({rows.count * radix * chunks}, i64));
  each_chunk("bucket_count",
             [&](const Thread& t, const Tensor& first, const Tensor& chunk, const Tensor& begin, const Tensor& end) {
               const Variable local = group_buffer({1 << most_bits}, i64);
               for_(radix, [&](const Tensor& digit) { local[digit] = 0; });
               with_digits(t, columns[0], begin, end, {digit_of},
                           [&](const Tensor&, const Tensors& digit) { add_one(local, digit[0]); });
               for_(radix, [&](const Tensor& digit) { counts[(first + digit) * chunks + chunk] = local[digit]; });
             });

  const Tensor starts = reshape(cumsum(counts, {.axis = 0, .exclusive = true}), {rows.count * radix, chunks});
  const Buffers split = unwritten_like(columns);
  each_chunk("bucket_split",
             [&](const Thread& t, const Tensor& first, const Tensor& chunk, const Tensor& begin, const Tensor& end) {
               const Variable next = group_buffer({1 << most_bits}, i64);
               for_(radix, [&](const Tensor& digit) { next[digit] = starts[{first + digit, chunk}]; });
               distribute(t, columns, split, begin, end, next, digit_of);
             });
  return {split, starts, low_bits};
}

void insertion_sort(const Buffers& data, const Tensor& begin, const Tensor& end, const Span& span) {
  for_(begin + 1, end, 1, [&](const Tensor& i) {
    const Tensors item = entry(data, i);
    const Tensor code = span.code(item[0]);
    const Variable hole = variable(i);
    while_([&] { return hole > begin; },
           [&] {
             const Tensors before = entry(data, hole - 1);
             if_(span.code(before[0]) <= code, [] { break_(); });
             set_entry(data, hole, before);
             hole.assign(hole - 1);
           });
    set_entry(data, hole, item);
  });
}

/// Sorts by the low `bits`. Passes come in pairs, to `spare` and back, and one read counts the digits of both.
void sort_by_digits(const Thread& t, const Buffers& data, const Buffers& spare, const Tensor& begin, const Tensor& end,
                    const Span& span, const Tensor& bits, int most_bits) {
  const Tensor widest = minimum(bit_length(end - begin), most_bits);  // More counters than keys would be a waste.
  const Tensor pairs = ceil_divide(bits, 2 * widest);
  const Tensor width = ceil_divide(bits, 2 * pairs);
  const Tensor radix = 1 << width;
  const std::array next{group_buffer({1 << most_bits}, i64), group_buffer({1 << most_bits}, i64)};

  for_(pairs, [&](const Tensor& pair) {
    const auto digit_of = [&](int pass) -> Digit {
      // A last digit that would start past the top looks at the top bit again, which changes no order.
      return [&, pass](const Tensor& key) {
        return span.above(key, minimum((2 * pair + pass) * width, bits - 1)) & (radix - 1).astype(i32);
      };
    };
    for_(radix, [&](const Tensor& digit) { unroll(2, [&](int pass) { next[pass][digit] = 0; }); });
    with_digits(t, data[0], begin, end, {digit_of(0), digit_of(1)}, [&](const Tensor&, const Tensors& digits) {
      unroll(2, [&](int pass) { add_one(next[pass], digits[pass]); });
    });
    unroll(2, [&](int pass) {
      loop(radix, begin, [&](const Tensor& digit, const Tensor& place) {
        const Tensor count = next[pass][digit];
        next[pass][digit] = place;
        return place + count;
      });
      distribute(t, pass == 0 ? data : spare, pass == 0 ? spare : data, begin, end, next[pass], digit_of(pass));
    });
  });
}

}  // namespace

Tensors bucket_sort(const Tensors& columns, const Rows& rows, const KeyOrder& order, std::optional<int> digit_bits) {
  const Span span(columns[0], order);
  const Buckets buckets = split_rows(columns, rows, span, digit_bits.value_or(most_top_bits));
  const Buffers spare = unwritten_like(columns);
  const Tensor count = buckets.starts.size(0);

  const auto finish = [&](const Thread& t) {
    const Tensor begin = buckets.starts[{t.group, 0}];
    const Tensor following = buckets.starts[{minimum(t.group + 1, count - 1), 0}];
    const Tensor end = where(t.group + 1 < count, following, rows.count * rows.length);
    if_(buckets.low_bits > 0, [&] {
      if_(
          end - begin <= longest_insertion, [&] { insertion_sort(buckets.columns, begin, end, span); },
          [&] {
            sort_by_digits(t, buckets.columns, spare, begin, end, span, buckets.low_bits,
                           digit_bits.value_or(most_low_bits));
          });
    });
  };
  kernel(count, target().subgroup_size, finish, {.name = "bucket_finish", .unchecked = true});
  return values_of(buckets.columns);
}

}  // namespace tfc::lib
