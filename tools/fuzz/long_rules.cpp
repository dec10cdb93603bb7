// The statements of long programs. All but the invariants are continuous, so devices that round differently stay close,
// and they are valid Python, so that tools/compare/with_pytorch_programs.py can run them too.

#include "tools/fuzz/rules.h"

namespace tfc::fuzz {
namespace {

using enum Rounding;
constexpr int plain = Rule::unlimited;
constexpr int multiplies = Rule::multiplies;
constexpr int averages = Rule::averages;
constexpr int totals = Rule::totals;
/// A gradient has no place for an invariant's bools.
constexpr int invariant = Rule::invariant | Rule::no_gradient;

// clang-format off
/// Products next to sums, which a compiler may or may not contract.
constexpr Rule arithmetic[] = {
    {"f*", sums, "{@factor} * $a", plain, 1},
    {"f*", sums, "{$a * {@factor} + 0.1|0.7 - $a|$a / 3}", plain, 1},
    {"f* s~", sums, "$a {+|-} $b", plain, 1},
    {"f* s~", sums, "$b {+|-} $a", plain, 1},
    {"f* s~", sums, "{0.6 * $a + 0.3 * $b|lerp($a, $b, 0.3)}", plain, 0.7},
    {"f* s~", sums, "$a * $b", multiplies, 1},
    {"f* s~ s~", sums, "{$a * $b + $c|$c - $a * $b}", multiplies, 1},
    {"f*", sums, "$a * $a", multiplies, 2},
};

constexpr Rule smooth[] = {
    {"f*", approximate, "{tanh|sin|sigmoid|erf|atan}($a)", plain, 1.2},
    {"f*", approximate, "{silu($a)|gelu($a)|exp(-abs($a))}", plain, 1.2},
    {"f*", approximate, "{sqrt|rsqrt|log}($a * $a + 1)", plain, 1},
    {"f* s~", approximate, "$a / ($b * $b + 1)", multiplies, 1},
    {"f* s~", approximate, "logaddexp($a, $b)", plain, 1},
};

constexpr Rule selections[] = {
    {"f*", none, "{-$a|abs($a)|relu($a)|clip($a, -1, 0.75)}", plain, 1},
    {"f* s~", none, "{minimum($a, $b)|maximum($a, $b)|where($a > $b, $a, $b)}", plain, 1},
    {"f*", sums, "where($a > 0, $a, 0.1 * $a)", plain, 1},
    {"f+ s~", none, "where(arange($a.shape[-1]) % 3 > 0, $a, $b)", plain, 1},
};

constexpr Rule folds[] = {
    {"f+", none, "{max|min}($a, axis={{@end}|None}, keepdims=True)", plain, 1},
    {"f+", sums, "$a - {max|min}($a, axis={@end}, keepdims=True)", plain, 2},
    {"f+", sums, "mean($a, axis={{@end}|None}, keepdims=True)", averages, 1},
    {"f+", sums, "$a - mean($a, axis={@end}, keepdims=True)", averages, 2},
    {"f+ s~", sums, "mean($a * $b, axis={@end}, keepdims=True)", averages | multiplies, 1},
    {"f+", sums, "{sum($a, axis={@end}, keepdims=True)|cumsum($a, axis={@end})}", totals, 1},
    {"f+", approximate, "{softmax|log_softmax}($a, axis={@end})", averages, 2},
    {"f+", approximate, "layer_norm($a, eps=0.5)", averages | multiplies, 8},
    {"fm sk", sums, "$a @ $b", totals | multiplies | Rule::quadratic, 1},
};

/// These make a kernel compute a value at other positions than its other users do.
constexpr Rule movements[] = {
    {"f+", none, "{flip($a, axis={@end})|roll($a, {1|-2}, axis={@end})}", plain, 1},
    {"f+", none, "{$a[:1]|$a[..., -1:]|$a[(arange(len($a)) * 7 + 3) % len($a)]}", plain, 1},
    {"fm", none, "{$a.mT|reshape($a.mT, $a.shape)|tril($a)}", plain, 1},
    {"f+ s=", none, "concat([$a[1:], $b[:1]])", plain, 1},
    {"f+ s=", sums, "scatter($a, arange(len($a)) // 2, $b, op='add')", plain, 2},
    {"f* s~", sums, "loop(2, $a, lambda i, t: 0.3 * t + $b)", plain, 1.3},
};

/// What holds exactly if every use of a value sees the same bits. No tolerance can see that.
constexpr Rule invariants[] = {
    // A maximum is one of the elements, and none is above it.
    {"f+", none, "$r_k = {@end}\n$r = any($a == {max|min}($a, axis=$r_k, keepdims=True), axis=$r_k)", invariant, 0},
    {"f+", none, "{$a - max($a, axis={{@end}|None}, keepdims=True)|min($a, axis={@end}, keepdims=True) - $a} <= 0", invariant, 0},
    {"f+", none, "$r_k = {@end}\n$r = max($a - max($a, axis=$r_k, keepdims=True), axis=$r_k) == 0", invariant, 0},
    {"f+", none, "take_along_axis($a, argmax($a, axis=-1, keepdims=True)) == max($a, axis=-1, keepdims=True)", invariant, 0},
    // The same for a sum whose product has another use in only one of the passes over the row.
    {"f+ s~", none, "$r_k = {@end}\n$r_p = {@factor} * $a\n$r_s = $b + $r_p\n"
                    "$r = any(($r_s == max($r_s, axis=$r_k, keepdims=True)) & ($r_p * $r_p >= 0), axis=$r_k)", invariant, 0},
    // At this scale, one rounding between an element and its maximum overflows `exp`.
    {"f+", none, "softmax($a.astype(f32) * 1e20, axis={@end}) <= 1", invariant, 0},
    // A selection's gradient sums to its cotangent. Only the shares of tied elements are rounded.
    {"f+", none, "$r_k = {@end}\n$r_g = grad(lambda t: 3 * {max|min}(t, axis=$r_k))($a)\n"
                 "$r = abs(sum($r_g, axis=$r_k) - 3) <= where(any($r_g == 3, axis=$r_k), 0, 0.1)", invariant, 0},
    {"f* s=", none, "sum(grad(lambda p, q: 3 * {maximum|minimum}(p, q), [0, 1])($a, $b)) == 3", invariant, 0},
    // One value, reached in two ways or in two kernels.
    {"f+", none, "{roll($a, -1, axis=0) == concat([$a[1:], $a[:1]])|flip($a, axis=0) == take($a, -1 - arange(len($a)), mode='wrap')}", invariant, 0},
    {"f+", none, "$a - scatter(zeros_like($a), arange(len($a)), $a, unique=True) == 0", invariant, 0},
    {"fm", none, "max(max($a, axis=0)) == max(max($a, axis=-1))", invariant, 0},
    {"f* s~", none, "{$a - $a == 0|$a + $b == $b + $a|($a - $b <= 0) == ($a <= $b)|$a - maximum($a, $b) <= 0}", invariant, 0},
};
// clang-format on

constexpr RuleGroup long_groups[] = {{"arithmetic", 30, arithmetic}, {"smooth", 4, smooth},
                                     {"selections", 7, selections},  {"folds", 5, folds},
                                     {"movements", 4, movements},    {"invariants", 7, invariants}};

}  // namespace

std::span<const RuleGroup> long_rule_groups() { return long_groups; }

}  // namespace tfc::fuzz
