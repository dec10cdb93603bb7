#include <algorithm>
#include <map>
#include <vector>

#include "tools/fuzz/rules.h"

namespace tfc::fuzz {
namespace {

const std::map<std::string_view, std::string_view> common_choices = {
    {"axis", "{0|-1|-1|1|-2}"},
    {"axes", "axis={None|0|-1|-1|1|(0, 1)|(0, -1)|(1, 2)}, keepdims={False|True}"},
    {"end", "{0|-1|-1}"},  // An axis that every tensor but a scalar has.
    {"factor", "{0.9|-0.7|0.3|0.088}"},
    {"float", "{f16|bf16|f32|f32|f32|f64}"},
    {"integer", "{i8|i16|i32|i32|i64|i64|u8|u16|u32|u64}"},
    {"dtype", "{bool|{@integer}|{@integer}|{@float}|{@float}}"},
    {"slice", "{:|:|1:|:-1|::-1|::2|1::3|2:5|-3:|-2::-2|:4}"},
    {"compare", "{<|<=|>|>=|==|!=}"},
    {"mode", "mode={'wrap'|'clamp'|'drop'}"},
    {"direction", "reverse={False|False|True}"},
    // Arithmetic on positions, which the compiler reasons about as it does about sizes.
    {"operator", "{+|+|-|-|*|//|%|&|>>|<<}"},
    {"small", "{1|2|3|4|7|8|15|31|-1|-5|100|127|len($a)|len($a) // 2|$a.size}"},
    {"number", "{{@small}|{@small}|{@small}|{@small}|{@small}|{@small}|{@small}|{@huge}}"},
    {"bound", "{{@number}|{@small} {+|-|*} {@small}}"},
    {"huge", "{(2 ** 31 - 1)|2 ** 31|(-2 ** 31)|(2 ** 32 + 1)|2 ** 62|(2 ** 63 - 1)|(-2 ** 63)}"},
    {"position",
     "({i|i|-i|i * i|i.astype({@integer})|minimum(i, {@number})|maximum(i, {@number})} {@operator} {@number})"},
    {"formula",
     "{{@position}|({@position} {@operator} {@number})|({@position}.astype({@integer}) {@operator} {@number})|"
     "({@position}.astype(i64) {@operator} {@position}.astype(i64))}"},
    // Which columns j a row i of a chain sees, and what becomes of the products $r_s.
    {"edge", "({j|j|j + 3|2 * j|j // 16|abs(i - j)|i - j|j % 3} {<|<=|<=|>|>=|==} {i|i|i // 16|i - 5|1|7|40})"},
    {"sees", "{{@edge}|{@edge}|({@edge} & {@edge})|~({@edge} & {@edge})}"},
    {"score",
     "{$r_s|$r_s * 3|2 * tanh($r_s)|$r_s - 0.01 * abs(i - j)|$r_s + mean($r_q, axis=-1, keepdims=True) * (j % 3)|"
     "$r_s + cos(i + j * mean($r_k))|$r_s * mean($r_k, axis=-1)|$r_s + take(flatten($r_k), abs(i - j), mode='clamp')}"},
    // Functions of t that keep its shape and dtype, and whose slope is at most about 1.
    {"pointwise", "{tanh(t)|sin(t)|t * 0.5 + 1|sigmoid(t) * cos(t)|t * rsqrt(t * t + 1)}"},
    {"smooth",
     "{{@pointwise}|{@pointwise} - mean(t, axis={0|-1}, keepdims=True)|softmax(t, axis={0|-1})|"
     "flip({@pointwise}, axis={0|-1}) * cos(t)|roll(t, 1, axis={0|-1}) * 0.5 + {@pointwise}|sin(t * mean(cos(t)))}"},
};

/// Where `wanted` first stands outside braces, or the text's end.
size_t find_outside_braces(std::string_view text, char wanted) {
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (depth == 0 && text[i] == wanted) return i;
    depth += (text[i] == '{') - (text[i] == '}');
  }
  return text.size();
}

std::string_view choose(std::string_view choices, Random& random) {
  if (choices.starts_with('@')) return common_choices.at(choices.substr(1));
  std::vector<std::string_view> all;
  for (size_t start = 0; start <= choices.size(); start += all.back().size() + 1)
    all.push_back(choices.substr(start, find_outside_braces(choices.substr(start), '|')));
  return random.pick(all);
}

}  // namespace

const Rule& any_rule(std::span<const RuleGroup> groups, const std::vector<std::string>& names, Random& random) {
  for (;;) {
    const RuleGroup group = random.pick(groups);
    const bool chosen =
        names.empty() ? random.below(RuleGroup::most_weight) < group.weight : std::ranges::count(names, group.name) > 0;
    if (chosen) return group.rules[random.below(group.rules.size())];
  }
}

std::string expand(std::string_view pattern, Random& random) {
  std::string text;
  for (size_t open = pattern.find('{'); open != std::string_view::npos; open = pattern.find('{')) {
    const std::string_view inside = pattern.substr(open + 1, find_outside_braces(pattern.substr(open + 1), '}'));
    text += pattern.substr(0, open);
    text += expand(choose(inside, random), random);
    pattern.remove_prefix(open + inside.size() + 2);
  }
  text += pattern;
  return text;
}

}  // namespace tfc::fuzz
