// Selects the best k keys of each row, in the order that a stable sort would give them. For the smallest k, that is a
// reduction over short sorted lists. Otherwise one pass finds the k chunks of the row that can hold those keys, and
// only they are searched. Neither method does more work for unlucky keys, such as sorted or equal ones.

#include "stdlib/sort/short_rows.h"
#include "stdlib/support.h"
#include "tfc/sort.h"

namespace tfc {
namespace {

using namespace lib;

/// Merging two lists of k words takes k^2 comparisons, so a reduction suits only the smallest k.
constexpr int most_reduced = 4;
constexpr int64_t longest_reduced_row = int64_t{1} << 32;

/// In rows up to this length, a key of 16 bits and its position make a word of 32, which takes a third of the work.
constexpr int64_t longest_narrow_row = 1 << 16;
bool has_narrow_words(const KeyOrder& order) { return order.bits() <= 16; }

/// The first n words of the merge of two sorted lists of n, without branches. Word i is the earliest of a[i], b[i] and
/// each later(a[j], b[i - 1 - j]): the last words of all ways to take i + 1 from the lists' fronts. If `b` is one word
/// and padding, that folds to an insertion.
std::vector<Word> merge_fronts(const std::vector<Word>& a, const std::vector<Word>& b) {
  std::vector<Word> merged;
  for (size_t i = 0; i < a.size(); ++i) {
    Word word = earlier(a[i], b[i]);
    for (size_t j = 0; j < i; ++j) word = earlier(word, later(a[j], b[i - 1 - j]));
    merged.push_back(word);
  }
  return merged;
}

/// For each row, the positions of its best `count` keys, from one reduction over lists of that many words.
Tensors reduce_to_best(const Tensor& keys, int count, const PositionWords& format) {
  const Word padding = format.padding();
  const auto words_in = [&](const Tensors& fields) {
    std::vector<Word> words;
    for (auto field = fields.begin(); field != fields.end(); field += std::ssize(padding))
      words.emplace_back(field, field + std::ssize(padding));
    return words;
  };
  const auto fields_of = [](const std::vector<Word>& words) {
    Tensors fields;
    for (const Word& word : words) fields.insert(fields.end(), word.begin(), word.end());
    return fields;
  };

  std::vector<Word> list(count, padding);
  const Tensors empty_list = fields_of(list);
  list[0] = format.encode(keys, arange(keys.size(-1)));
  const auto merge = [&](const Tensors& a, const Tensors& b) {
    return fields_of(merge_fronts(words_in(a), words_in(b)));
  };
  const Tensors best = reduce(broadcast_arrays(fields_of(list)), empty_list, merge, {.commutative = true});

  Tensors positions;
  for (const Word& word : words_in(best)) positions.push_back(format.position(word));
  return positions;
}

/// For k from `least` to `most_reduced`. The length of the lists is fixed while tracing, so each k has a branch.
Tensor select_by_reduction(const Tensor& keys, const Dim& k, const PositionWords& format, int least = 1) {
  const auto with_least = [&] {
    const Tensors positions = reduce_to_best(keys, least, format);
    Tensor side_by_side = zeros({}, format.decoded_type());
    for (int i = 0; i < least; ++i) side_by_side = where(arange(k) == i, expand_dims(positions[i], -1), side_by_side);
    return side_by_side.astype(i64);
  };
  if (least == most_reduced) return with_least();
  return cond(k <= least, with_least, [&] { return select_by_reduction(keys, k, format, least + 1); });
}

Tensor select_by_reduction(const Tensor& keys, const Dim& k, const KeyOrder& order) {
  const auto with_position_bits = [&](int bits) {
    return [&, bits] { return select_by_reduction(keys, k, PositionWords(order, bits)); };
  };
  if (!has_narrow_words(order)) return with_position_bits(32)();
  return cond(keys.size(-1) <= longest_narrow_row, with_position_bits(16), with_position_bits(32));
}

/// Positions past a row's end give 0.
Tensor take_in_rows(const Tensor& x, const Tensor& positions) {
  return take_along_axis(x, positions, {.axis = -1, .mode = "drop"});
}

/// The positions of the best keys, from a reduction or a sort over whole rows.
Tensor select_directly(const Tensor& keys, const Dim& k, const KeyOrder& order) {
  const auto by_sorting = [&] {
    return take(argsort(keys, {.descending = order.descending()}), arange(k), {.axis = -1, .mode = "drop"});
  };
  const Tensor is_few = k <= most_reduced && keys.size(-1) <= longest_reduced_row;
  return cond(is_few, [&] { return select_by_reduction(keys, k, order); }, by_sorting);
}

/// Chunks of c keys leave sorts of n / c and of k * c, so the best c is the square root of n / k. But a root would hide
/// from the compiler how long those rows can be. This rougher choice folds to a constant whenever k is much less than
/// n, even if only n's length class is known.
Dim choose_chunk_length(const Dim& length, const Dim& k) {
  constexpr int usual = 16;
  constexpr int for_long_rows = 64;
  // 1 if the usual chunks would be too many for a short row, and else 0.
  const Tensor is_long = clip(length - usual * longest_short_row, 0, 1);
  // Together, the k best chunks are at most a quarter of the row.
  const Tensor longest = floor_divide(length, 4 * maximum(k, 1));
  return maximum(minimum(usual + is_long * (for_long_rows - usual), longest), 1);
}

/// Cuts each row into chunks, and ranks those by their best keys, which takes one pass. The k best keys lie in the k
/// best chunks, so only those are sorted. Where k is too near the row's length, a chunk is one key.
Tensor select_by_chunks(const Tensor& keys, const Dim& k, const KeyOrder& order) {
  const Dim chunk_length = choose_chunk_length(keys.size(-1), k);
  // A score is an inverted code, so higher is better. The zeros that pad the last chunk, and that reads past the row's
  // end give, are then the worst.
  const Tensor scores = order.code(keys) ^ low_bits(order.bits());
  const Tensor narrow_scores = scores.astype(unsigned_of_size(size_of(keys.dtype())));
  const auto best_of = [&](const Tensor& x) { return select_directly(x, k, KeyOrder(x.dtype(), true)); };
  const Tensor chunks = split_dim(narrow_scores, chunk_length, -1);
  const Tensor best_chunks = best_of(reduce(chunks, 0, maximum));

  const auto search_best_chunks = [&] {
    // Ties among the candidates go by position only if their chunks are in order.
    const Tensor starts = sort(best_chunks) * chunk_length;
    const Tensor positions = merge_dim(expand_dims(starts, -1) + arange(chunk_length), -1);
    const Tensor candidates = take_in_rows(narrow_scores, positions);
    return take_in_rows(positions, best_of(candidates));
  };
  return cond(chunk_length == 1, [&] { return best_chunks; }, search_best_chunks);
}

/// Up to this length a reduction over whole rows is faster than ranking chunks first. It does several comparisons for
/// each key, which keeps up with memory on a CPU, and on a GPU if the words are narrow.
int64_t longest_unchunked_row(const KeyOrder& order) {
  if (!on_gpu()) return longest_reduced_row;
  return has_narrow_words(order) ? longest_narrow_row : tuned("topk_unchunked", 256);
}

/// Along the last axis.
Tensor best_positions(const Tensor& keys, const Dim& k, const KeyOrder& order) {
  return cond(
      k <= most_reduced && keys.size(-1) <= longest_unchunked_row(order),
      [&] { return select_by_reduction(keys, k, order); }, [&] { return select_by_chunks(keys, k, order); });
}

}  // namespace

std::pair<Tensor, Tensor> topk(const Operand& x, const Dim& k, const TopkOptions& options) {
  const Tensors both = fused_many(Key("topk", options.axis, options.largest), x.where, {x, k}, [&](const Tensors& in) {
    const int axis = checked_axis("topk", in[0], options.axis);
    const Dim length = in[0].size(axis);
    check(in[1] >= 0, "topk got k = {}, which is negative", {in[1]});
    check(in[1] <= length, "topk got k = {} for an axis of size {}", {in[1], length});
    const Tensor keys = moveaxis(stop_gradient(in[0]), axis, -1);
    const KeyOrder order(keys.dtype(), options.largest);
    const Dim count = as_size(in[1]);
    const Tensor positions = is_in_thread()
                                 ? take(argsort(keys, {.descending = options.largest}), arange(count), {.axis = -1})
                                 : best_positions(keys, count, order);
    const Tensor best = moveaxis(positions, -1, axis);
    return Tensors{take_along_axis(in[0], best, {.axis = axis, .mode = "drop"}), best};
  });
  return {both[0], both[1]};
}

}  // namespace tfc
