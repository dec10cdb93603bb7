#include "stdlib/sort/digits.h"

#include "stdlib/support.h"

namespace tfc::lib {

void across_group(const Thread& t, int threads, int count, FunctionRef<void(const Tensor&)> body) {
  unroll((count + threads - 1) / threads, [&](int round) {
    const Tensor i = t.thread + round * threads;
    if ((round + 1) * threads <= count) {
      body(i);
    } else {
      if_(i < count, [&] { body(i); });
    }
  });
}

Tensor digit_starts(const Tensor& keys, const Rows& rows, const Digits& digits, DType dtype) {
  const int threads = target().max_group_size;
  const int items = tuned("histogram_items", 8);
  const int chunk = threads * items;
  const int bins = digits.passes() * digits.radix();
  // With a copy of the counters for each lane, there are no bank conflicts, even if all keys have the same digit.
  int copies = tuned("histogram_copies", target().subgroup_size);
  while (copies > 1 && int64_t{size_of(i32)} * bins * copies > target().group_memory) copies /= 2;
  const Tensor groups_per_row =
      maximum(minimum(ceil_divide(rows.length, chunk), tuned("histogram_groups", 1) * target().processors), 1);
  const Variable counts = variable(zeros({rows.count, bins}, dtype));

  const auto histogram = [&](const Thread& t) {
    const Variable local = group_buffer({bins * copies}, i32);
    for_(t.thread, bins * copies, threads, [&](const Tensor& i) { local[i] = 0; });
    barrier();
    const auto count = [&](const Tensor& key) {
      unroll(digits.passes(), [&](int pass) {
        atomic_add(local, (digits.of(key, pass) + pass * digits.radix()) * copies + t.lane % copies, 1);
      });
    };
    const Tensor row = floor_divide(t.group, groups_per_row);
    const Tensor row_start = row * rows.length;
    for_(t.group % groups_per_row * chunk, rows.length, groups_per_row * chunk, [&](const Tensor& first) {
      const Tensor mine = first + t.thread;
      const auto whole_chunk = [&] {
        Tensors loaded;
        unroll(items, [&](int k) { loaded.push_back(keys[row_start + mine + k * threads]); });
        if_(t.thread == 0, [&] { prefetch(keys, row_start + first + groups_per_row * chunk, chunk); });
        for (const Tensor& key : loaded) count(key);
      };
      if_(first + chunk <= rows.length, whole_chunk,
          [&] { for_(mine, rows.length, threads, [&](const Tensor& i) { count(keys[row_start + i]); }); });
    });
    barrier();
    across_group(t, threads, bins, [&](const Tensor& bin) {
      Tensor total = zeros({}, i32);
      unroll(copies, [&](int copy) { total += local[bin * copies + ((t.lane + copy) & (copies - 1))]; });
      atomic_add(counts, {row, bin}, total.astype(dtype));
    });
  };
  kernel(rows.count * groups_per_row, threads, histogram, {.name = "radix_histogram", .unchecked = true});
  return cumsum(reshape(counts, {rows.count, digits.passes(), digits.radix()}),
                {.axis = 2, .dtype = dtype, .exclusive = true});
}

}  // namespace tfc::lib
