// A statement must give the same result on every device, whatever its operands hold. So indices wrap, divisors stay
// away from 0, and `+ 0` hides the sign of a zero, which the order of a reduction may decide. The helpers that they
// call are in script.cpp.

#include "tools/fuzz/rules.h"

namespace tfc::fuzz {
namespace {

using enum Rounding;
constexpr int no_gradient = Rule::no_gradient;
constexpr int no_vmap = Rule::no_vmap;
constexpr int quadratic = Rule::quadratic;
constexpr int cubic = Rule::cubic;
constexpr int deterministic = Rule::deterministic;
constexpr int unwidened = Rule::unwidened;
constexpr int folds_rows = Rule::folds_rows;

// clang-format off
constexpr Rule elementwise[] = {
    {"n* n~", sums, "$a {+|-|*} $b"},
    {"f* s~", sums, "$b {+|-|*} $a"},
    {"f* s= s~", sums, "{$a * $b + $c|$c - $a * $b|fma($a, $b, $c)}"},
    {"n*", sums, "{$a + 1|3 - $a|$a * 2|$a * 0.5|$a * 0|$a + $a|$a - $a.size}"},
    {"n*", none, "{-$a|abs($a)|relu($a)|clip($a, -1, 2)|maximum($a, 0)|minimum(1, $a)}"},
    {"n* n~", none, "{minimum|maximum}($a, $b)"},
    {"N*", none, "{sign|floor|ceil|trunc|round|fract}($a)"},
    {"A* A~", none, "$a {@compare} $b"},
    {"N*", none, "$a {@compare} {0|1|-2|0.5|300}"},
    {"F*", none, "{isnan|isinf|isfinite}($a)"},
    {"F* S~", none, "{copysign($a, plain($b))|signbit(plain($a))|nextafter(plain($a), plain($b))}", no_gradient},
    {"F* S~", none, "{plain($a) / plain($b)|sqrt(plain($a))|$a % $b|fmod($a, $b)}", no_gradient},
    {"a* a~ b~", none, "where($c, $a, $b)"},
    {"N* a~", none, "where($a > 0, $b, {0|1|$a})"},
    {"b* b~", none, "{$a & $b|$a ^ $b|bitwise_or($a, $b)|~$a|logical_and($a, $b)|logical_or($a, $b)}"},
    {"A*", none, "$a.astype({@dtype})"},
    {"n*", none, "$a.astype({@float})"},
    {"N*", none, "bitcast(plain($a), {@integer})", no_gradient},
    {"i* i~", none, "{$a // $b|$a % $b|$a & $b|$a ^ $b|bitwise_or($a, $b)|$a << $b|$a >> $b|mulhi($a, $b)|fmod($a, $b)}"},
    {"i*", none, "$a {//|%|<<|>>|&} {1|2|3|7|16|-3|100}"},
    {"i*", none, "{popcount($a)|clz($a)|reverse_bits($a)|~$a|$a ** 3|pcg($a)}"},
    {"n*", approximate, "{tanh|sin|cos|atan|erf|sigmoid|asinh|sinpi|cospi|silu|gelu|square}($a)"},
    {"f*", approximate, "{exp|exp2|expm1|sinh|cosh|tan}(tanh($a))"},
    {"f*", approximate, "{sqrt|rsqrt|cbrt|log|log2|log10|log1p|acosh|reciprocal}(square($a) + 2)"},
    {"f*", approximate, "{asin|acos|atanh}(sin($a) * 0.5)"},
    {"f* s~", approximate, "{$a / (square($b) + 1)|atan2($a, cos($b) + 2)|hypot($a, cos($b) + 2)|logaddexp($a, $b)}"},
    {"f* s~", approximate, "{(sin($a) + 2) ** cos($b)|lerp($a, $b, 0.75)|smoothstep(-4, 4, $a + $b)}"},
};

constexpr Rule views[] = {
    {"am", none, "{$a.T|$a.mT|moveaxis($a, 0, -1)|swapaxes($a, 0, 1)}"},
    {"am", none, "{flatten($a)|reshape($a, $a.shape[::-1])|merge_dim($a, {1|-1})}"},
    {"a+", none, "{$a[{@slice}]|$a[..., {@slice}]|$a[{@slice}, {@slice}]|$a[len($a) // 2:]}"},
    {"a+", none, "{$a[0]|$a[-1]|$a[..., 1]|$a[:, None]|$a[None]|$a[..., None]|$a[len($a) // 2]}"},
    {"a+", none, "{flip($a)|flip($a, axis={@axis})|roll($a, {1|-2|5|len($a) // 2}, axis={None|{@axis}})}"},
    {"n+", none, "pad($a, {1|(0, 3)|(2, 0)}, {value=2|value=0|mode={'edge'|'wrap'|'reflect'|'symmetric'}})"},
    {"a+ a=", none, "{concat|stack}([$a, $b{|, $a}], axis={@axis})"},
    {"a+", none, "concat([$a[{@slice}], $a[{@slice}]])"},
    {"a* a~", none, "broadcast_to($b, $a.shape)"},
    {"a+", none, "{tile($a, [2])|tile($a, [3, 1])|repeat($a, {2|3}, axis={@axis})}"},
    {"a+", none, "split_dim($a, {2|3|4|16}, {@axis})"},
    {"am", none, "{tril|triu}($a, {0|1|-1})"},
    {"a1 a1", none, "where(arange(len($a))[:, None] {@compare} arange(len($b)), $a[:, None], $b)", quadratic},
    {"n+", sums, "{diff($a, axis={@axis})|$a + arange($a.shape[-1]).astype($a.dtype)|$a * eye_like($a)}"},
    {"am", none, "indices($a.shape)[{0|1|-1}]"},
};

constexpr Rule positions[] = {
    {"a+", none, "(lambda i: {@formula})(indices($a.shape)[{0|-1}])"},
    {"n+", none, "(lambda i: where({@formula} {@compare} {{@number}|{@formula}}, $a, 1))(indices($a.shape)[{0|-1}])"},
    {"a+", none, "(lambda i: take($a, {@formula}, axis={@axis}, {@mode}))(arange(len($a) + {0|3}))", quadratic},
    {"n+", none, "(lambda i: scatter($a, {@formula}, $a, op={'min'|'max'}, {@mode}))(arange(len($a)))"},
    {"n1", none, "tabulate([len($a)], lambda i: cond({@formula} {@compare} {@number}, lambda: take($a, {@formula}, {@mode}), lambda: $a[i]))"},
    {"a+", none, "$a[{@bound}:{@bound}:{1|1|2|-1|-3}]"},
    {"n+ i0", sums, "sum({$a[$b:]|$a[:$b]|$a[$b:$b + 3]|roll($a, $b, axis=0)[:2]|$a[..., $b::-2].T}, axis=0)", no_vmap},
    {"n2", sums, "(lambda i, j: sum(where({j|j + 1|j * 2} {@compare} {@formula}, $a, 0), axis={0|1}))(*indices($a.shape))"},
    {"f2", none, "(lambda i, j: max(where((j >= i - {0|2|40}) & (j {<|<=} i + {0|3}), $a, {-inf|0|-9}), axis={0|1}))(*indices($a.shape))"},
};

constexpr Rule reductions[] = {
    {"a+", sums, "sum($a, {@axes})"},
    {"f+", sums, "sum($a, {@axes})"},
    {"f+ s~", sums, "sum($a * $b, {@axes})"},
    {"n+", sums, "$a - sum($a, axis={@axis}, keepdims=True)"},
    {"a+", none, "{min|max}($a, {@axes})"},
    {"A+", none, "{argmin|argmax|any|all}($a, {@axes})"},
    {"i+", none, "prod($a * 2 + 1, {@axes})"},
    {"f+", approximate, "prod(1 + sin($a) / ($a.size + 1), {@axes})"},
    {"n+", approximate, "{mean|var|norm}($a, {@axes})"},
    {"f+", approximate, "{softmax|log_softmax}($a, axis={@axis})"},
    {"fm s~", approximate, "mean($a * tanh(mean($a * $b, axis=-1, keepdims=True)), axis=-2)"},
    {"F+", approximate, "layer_norm($a, eps=0.5)"},
    {"f+ s~", approximate, "{mse_loss|l1_loss|huber_loss|bce_with_logits}($a, $b)"},
    {"f2 ir", approximate, "cross_entropy($a, wrapped($b, $a.shape[1]))"},
    {"n2 ir", sums, "sum(where(arange($a.shape[1]) {<|<=|>=} $b[:, None], $a, 0), axis=1)"},
    {"n2 ir ir", sums, "reduce($a, 0, lambda p, q: p + q, begin=$b, end=$c.astype(i64) * 9)", unwidened},
    {"i+", none, "reduce($a, 0, lambda p, q: {p ^ q|p + q + p * q}, axis={@axis}, commutative={True|False})"},
    {"i+ s=", none, "reduce(($a, $b), (1, 0), compose, axis={@axis})[1]"},
};

constexpr Rule scans[] = {
    {"a+", sums, "cumsum($a, axis={None|{@axis}}, {@direction}, exclusive={False|True})"},
    {"i+", none, "cumprod($a * 2 + 1, axis={@axis}, {@direction})"},
    {"f+", approximate, "cumprod(1 + sin($a) / ($a.size + 1), axis={@axis}, {@direction})", Rule::running},
    {"f+", none, "scan($a, -inf, maximum, axis={@axis}, {@direction})"},
    {"i+ s=", none, "scan(($a, $b), (1, 0), compose, axis={@axis}, {@direction})[1]"},
    {"f+ s=", approximate, "scan((sin($a) * 0.5, $b), (1, 0), compose, axis={@axis}, {@direction})[1]", unwidened},
    {"n1", sums, "scan($a, 0, lambda p, q: p + q, begin=arange(len($a)) // 5 * 5)", unwidened},
};

constexpr Rule products[] = {
    {"n+ sk", sums, "$a @ $b", quadratic},
    {"fm sk", sums, "{relu($a @ $b + 1)|$b.T @ $a.mT|$a @ $b[:, 0]}", quadratic},
    {"fm s=", sums, "{$a @ $b.mT|$a.mT @ $b|vecdot($a, $b)|einsum('...ij,...kj->...ki', $a, $b)}", quadratic},
    {"n1 n1", sums, "outer($a, $b)", quadratic},
    {"Fm S=", approximate, "attention(sin($a), cos($b), plain(sin($b)), causal={True|False})", quadratic},
    {"f3", sums, "conv2d($a[None], ramp([2, len($a), {1|2|3}, {1|3}], $a.dtype), stride={1|2}, padding={0|1|2}, dilation={1|2})"},
    {"f3", sums, "conv2d(stack([$a, -$a]), ramp([2 * len($a), 1, {1|3}, {2|3}], $a.dtype), stride={1|2}, padding={1|2}, groups=len($a))"},
    {"F3", sums, "conv2d(sign(conv2d(stack([$a, -$a]), ramp([8, len($a), 3, 3], $a.dtype), padding=1)), ramp([{4|16}, {8|8}, {1|3}, 2], $a.dtype), stride={1|2}, padding=1)"},
    {"f3", sums, "conv_transpose2d($a[None], ramp([len($a), {1|8}, {2|3}, {1|4}], $a.dtype), stride={1|2|3}, dilation={1|2})"},
    {"f3", sums, "conv1d($a, ramp([3, $a.shape[1], {1|2|5}], $a.dtype), stride={1|3}, padding=2)"},
    {"Fm S=", sums, "matmul(sign($a).astype({bf16|f16}), sign($b).mT.astype({bf16|f16}), dtype=f32).astype($a.dtype)", quadratic | no_gradient},
    {"Nm S=", sums, "{sum|max|argmin}(abs(matmul($a.astype(i8), $b.mT.astype(i8), dtype=i32)), axis={-1|-2})", quadratic | no_gradient},
    {"f2", approximate, "loop({1|3}, cos($a[:1]), lambda i, t: sin(t @ sin($a).T @ sin($a) / ($a.size + 1)))", quadratic},
    {"Nm S=", sums, "matmul($a.mT.astype({i8|u8}), $b.astype(i8), dtype=i32)", quadratic | no_gradient},
    {"Fm Sk", sums, "sign($a @ $b) * ($a @ flip($b, axis=-1))", quadratic},
    {"fm", none, "max_pool2d($a, {2|3}, stride={None|1|2}, padding={0|1})"},
    {"fm", approximate, "avg_pool2d($a, {2|3}, stride={None|1|2}, padding={0|1})"},
};

/// Two products with work on the pairs between them. The queries are made from `$a`, and the keys and values from `$b`.
/// Those have no NaN, which a chain may skip where a mask hides it.
#define PAIRS "$r_q, $r_k = sin($a), plain(cos($b)).mT\n$r_v = sin($r_k * 2)[..., :{1|3|16|40|1000}]\n$r_s = $r_q @ $r_k.mT / ($a.shape[-1] + 1)\n" \
              "i, j = indices([$a.shape[-2], $b.shape[-1]])\n"
constexpr Rule chains[] = {
    {"Fm Sk", approximate, PAIRS "$r = softmax(where(~(~{@sees} & (j > 0)), {@score}, -inf), axis=-1).astype($a.dtype) @ $r_v", cubic},
    {"Fm Sk", approximate, PAIRS "$r = softmax({@score}, axis={-1|-2}).astype($a.dtype) @ $r_v", cubic},
    {"Fm Sk", approximate, PAIRS "$r = where({@sees}, {silu|tanh|square|exp}({@score}), 0).astype($a.dtype) @ $r_v / ($b.shape[-1] + 1)", cubic},
    {"Fm Sk", approximate, PAIRS "$r = {logsumexp|mean}(where({@sees}, {@score}, -2), axis={-1|-2})", cubic},
    {"Fm Sk", approximate, PAIRS "$r = max({@score}, axis={-1|-2})", cubic | no_gradient},
    {"Fm Sk", approximate, PAIRS "$r = (softmax({@score}) - 0.5 * softmax(tanh($r_q) @ $r_k.mT / ($a.shape[-1] + 1))).astype($a.dtype) @ $r_v", cubic},
    {"Fm Sk", approximate, PAIRS "$r = dropout(softmax({@score}), 0.25, seed=3).astype($a.dtype) @ $r_v", cubic},
    {"Fm Sk", approximate, PAIRS "$r = attention($r_q, $r_k, $r_v, causal={True|False}, mask={@sees})", cubic},
    {"F3", approximate, "attention(concat([sin($a), cos($a)]), cos($a)[:, {:|1:|::2}][:, :3], plain(sin($a))[:, {1:|::2}][:, :3])", cubic},
    {"F2 S= i1", approximate, "$r_o = cuts($a, $c)\n$r = attention(*[jagged(plain(sin(t)), $r_o) for t in ($a, $b, $a + $b)], causal={True|False}).values", cubic | no_vmap},
    {"F2 S= i1", approximate, "def $r_f(q, k):\n    i, j = indices([len(q), len(k)])\n    return where({@sees}, silu(q @ k.mT / (q.shape[1] + 1)), 0) @ k / (len(k) + 1)\n"
                              "$r = map_rows($r_f, *[jagged(plain(sin(t)), cuts($a, $c)) for t in ($a, $b)]).values", cubic | no_vmap},
};
#undef PAIRS

constexpr Rule indexing[] = {
    {"a+ i*", none, "take($a, $b, axis={@axis}, {@mode})", cubic},
    {"a+ i*", none, "$a[wrapped($b, len($a)) {+ 0|- len($a)}]", cubic},
    {"am ir ir", none, "$a[wrapped($b, len($a)), wrapped($c, $a.shape[1])]"},
    {"a+ i=", none, "take_along_axis($a, $b, axis={@axis}, {@mode})"},
    {"n1 i*", none, "where(logical_and($b >= 0, $b < len($a)), $a[$b], 1)"},
    {"n+ i*", none, "masked_gather($a, $b, ($b >= 0) & ($b < len($a)), {0|2})", cubic},
    {"n+ s= ir", sums, "scatter($a, $c, $b, op='add', {@mode})"},
    {"n+ s= ir", none, "scatter($a, $c, $b, op={'min'|'max'}, {@mode})"},
    {"a+ s= ir", none, "scatter($a, $c, $b, {@mode})", deterministic},
    {"a+ s= br", none, "scatter($a, roll(arange(len($a)), 2), $b, mask={None|$c}, unique={True|False})"},
    {"n+ s=", none, "$r = $a\n$r_s = slice({1, None|None, None, 2|None, -1|None, None, -3})\n$r[$r_s] = $b[$r_s]"},
    {"n+ s=", none, "$r = $a\n{$r[0] = $b[-1]|$r[..., -1] = $b[..., 0]|$r[1:] = $b[:-1]}"},
    {"n+ b=", none, "$r = $a\n$r[$b] = 3"},
    {"n+ b=", sums, "sum($a[$b][{::2|1:|::-3}])", no_vmap},
    {"A+", none, "sum(nonzero($a)[{0|-1}] ** 2)", no_vmap},
    {"i1", none, "bincount(wrapped($a, 9), length=9)"},
    {"a1 N*", none, "searchsorted(arange(len($a)) // 2 - 2, $b, side={'left'|'right'})"},
};

constexpr Rule control_flow[] = {
    {"n* s= B*", sums, "if any($c):\n    $r = $a {+|*} $b\nelse:\n    $r = {$a|-$b|flip($a)}"},
    {"N+ B*", sums, "$r_k = flatten($a)\nif any($b):\n    $r_k = $r_k[$r_k > 0]\n"
                    "{|else:\n    $r_k = $r_k[$r_k < 1][1:]\n}$r = sum($r_k{|[::2]|[1:-1]}) + len($r_k) % 4", no_vmap},
    {"N+ B*", sums, "def $r_f(t):\n    if {|not }any($b):\n        return t[t > 0]\n    return {t|t[:1]|-t[t < 0]}\n"
                    "$r = $a + sum($r_f(flatten($a)){|[1:]|[::-1][:2]})", no_vmap},
    {"i+ s~", none, "$r = $a\nfor $r_i in loop({0|1|2|5}):\n    $r = {$r|flip($r)|roll($r, 1)} * 3 + {$b|$r_i|$r[:1]}"},
    {"f+", approximate, "loop({1|2|3}, $a, lambda i, t: {@smooth})"},
    {"i+ s=", none, "loop(3, ($a, $b), lambda i, p: (p[1], p[0] + {p[1]|flip(p[1])|p[0][:1]}))[{0|1}]"},
    {"n+", sums, "loop(minimum(len($a), 6), zeros($a.shape[1:], $a.dtype), lambda i, t: t + $a[i])"},
    {"i*", none, "while_loop(lambda t: any(t > 1), $a, lambda t: t >> {1|3})"},
    {"a2", none, "tabulate($a.shape[::-1], lambda i, j: $a[(j + i) % len($a), i])"},
    {"n2 s=", sums, "tabulate([len($a)], lambda i: {sum($a[i] * $b[i])|$a[i] - $b[0]|stack([$a[i, 0], $b[i, -1]])})", quadratic},
    {"i1", none, "def $r_f(i):\n    t, n = $a[i], 0\n    while t > 1:\n        t, n = t >> 1, n + 1\n"
                 "        if t % 7 == 3:\n            {break|continue}\n        n += 2\n    return n\n"
                 "$r = tabulate([len($a)], $r_f)"},
    {"n1", sums, "def $r_f(i):\n    t = $a[i]\n    for k in loop({3|i % 4|minimum(i, 5)}):\n        if k < i:\n"
                 "            t = t + $a[i - k]\n    return t\n$r = tabulate([len($a)], $r_f)", no_gradient},
    {"f1 s=", approximate, "tabulate([len($a)], lambda i: loop(3, $a[i], lambda k, t: {@pointwise} * cos($b[i])))"},
    {"n+ s=", sums, "$r_v = variable($a)\n$r_v[{0|-1|1:|::2}] = {1|$b[0]}\n$r_v.assign($r_v + {$b|flip($r_v)})\n$r = $r_v.value"},
    {"n+ s=", sums, "$r_v = variable($a)\nfor $r_i in loop(1, minimum(len($a), 5)):\n"
                    "    $r_v[$r_i] = $r_v[$r_i - 1] + $b[$r_i]\n$r = $r_v.value"},
    {"f+ s= s*", sums, "foreach([[$a, $c, $b{|, $a[1:], $c, $b.T}]] * 2, lambda p, q, k: p {+|*} q + k)[{0|1|-1}]"},
    {"f+ s*", sums, "foreach([[$a, $b{|, $b, $a[1:], $a}]], lambda p, k: {sum(p)|sum(p * k)})[0]"},
};

constexpr Rule transforms[] = {
    {"f+ s=", approximate, "grad(lambda t: ({@smooth}) * $b)($a)"},
    {"f+ s=", approximate, "{jvp|vjp}(lambda t: {@smooth}, $a, $b)[1]"},
    {"f+", approximate, "grad(checkpoint(lambda u: loop(2, u, lambda i, t: {@smooth})))($a)"},
    {"fm", approximate, "vmap(lambda t: {@smooth}, {0|-1}, {0|1})($a)"},
    {"F+ i1", sums, "grad(lambda t: take(t, $b, axis={@axis}, {@mode}))($a)"},
    {"F+", approximate, "grad(lambda t: {max|min}(t, {@axes}))($a)"},
    {"fm sk", approximate, "grad(lambda p, q: sin(p @ q), {0|1})($a, $b)", quadratic},
};

constexpr Rule kernels[] = {
    {"a1", none, "$r_v = variable(zeros_like($a))\nwith kernel(len($a) // 24 + 1, 24) as $r_t:\n"
                 "    $r_i, $r_g = $r_t.group * 24 + $r_t.thread, group_buffer([24], $a.dtype)\n"
                 "    $r_g[$r_t.thread] = take($a, $r_i, mode='drop')\n    barrier()\n    if $r_i < len($a):\n"
                 "        $r_v[$r_i] = $r_g[{23 - $r_t.thread|$r_t.thread // 2|5}]\n$r = $r_v.value", no_gradient},
    {"n1 i=", sums, "$r_v = variable(zeros([5], $a.dtype))\nwith kernel(len($a) // 64 + 1, 32) as $r_t:\n"
                    "    for $r_i in range($r_t.group * 64 + $r_t.thread, minimum($r_t.group * 64 + 64, len($a)), 32):\n"
                    "        atomic_{min|max}($r_v, wrapped($b[$r_i], 5), $a[$r_i])\n$r = $r_v.value", no_gradient},
    {"i1", none, "$r_v = variable(zeros([1], i64))\nwith kernel(len($a) // 40 + 1, 40) as $r_t:\n"
                 "    $r_s = subgroup_reduce(take($a, $r_t.group * 40 + $r_t.thread, mode='drop').astype(i64))\n"
                 "    if $r_t.lane == 0:\n        atomic_add($r_v, 0, $r_s)\n$r = $r_v.value"},
};

constexpr Rule jagged[] = {
    {"n+ i1", none, "jagged_to_padded($a, cuts($a, $b), {1|3|8}, pad={0|2})", quadratic},
    {"nm ir", none, "padded_to_jagged($a, cuts(flatten($a), $b), total=$a.size)", quadratic},
    {"n+ i1", sums, "sum(jagged($a, cuts($a, $b)), axis=1)", folds_rows},
    {"n+ i1", none, "{max|min}(jagged($a, cuts($a, $b)), axis=1)", folds_rows},
    {"n+ i1", sums, "cumsum(jagged($a, cuts($a, $b)), axis=1, {@direction}).values", quadratic | folds_rows},
    {"f+ i1", approximate, "softmax(jagged($a, cuts($a, $b)), axis=1).values", folds_rows},
    {"f+ i1", approximate, "$r_j = jagged($a, cuts($a, $b))\n$r = ($r_j - mean($r_j, axis=1, keepdims=True)).values", folds_rows},
    {"f2 s= i1", approximate, "$r_j = jagged($a, cuts($a, $c))\n$r = sum($r_j * expand_dims(softmax(vecdot($r_j, $r_j.with_values(tanh($b))), axis=1), 2), axis=1)", folds_rows},
    {"f2 s= i1", sums, "jagged_jagged_bmm(jagged($a, cuts($a, $c)), jagged($b, cuts($a, $c)))", cubic},
    {"f2 i1 i1", sums, "embedding_bag($a, wrapped($b, len($a)), cuts($b, $c))", cubic},
};

constexpr Rule library[] = {
    {"A+", none, "{sort|argsort}($a, axis={@axis}, descending={False|True})"},
    {"A1 a=", none, "radix_sort($a, $b)[1]"},
    {"A+", none, "{bitonic_sort($a)|topk($a, 2)[0]}"},
    {"f1 i1", sums, "$r_o = cuts($a, $b)\n$r = concat([ragged_{map|row_sums}(ragged($a, $r_o[:-1], diff($r_o)), lambda k, i, j, t: t + j - k).buffer, $a])[:len($a)]", no_gradient | no_vmap},
    {"a+", none, "{rand($a.shape, seed=7)|randint(-3, 9, $a.shape, seed=7)|$a[permutation(len($a), seed=7)]}"},
    {"f+", approximate, "{randn_like($a, seed=7)|dropout($a, 0.5, seed=7)}"},
};
// clang-format on

constexpr RuleGroup groups[] = {{"elementwise", 30, elementwise},
                                {"views", 20, views},
                                {"positions", 6, positions},
                                {"reductions", 15, reductions},
                                {"scans", 5, scans},
                                {"products", 6, products},
                                {"indexing", 9, indexing},
                                {"control", 8, control_flow},
                                {"transforms", 3, transforms},
                                {"kernels", 1, kernels},
                                {"jagged", 3, jagged},
                                {"library", 1, library},
                                {"chains", 2, chains}};

}  // namespace

std::span<const RuleGroup> rule_groups() { return groups; }

}  // namespace tfc::fuzz
