#include <algorithm>

#include "frontend/script/binding/binding.h"
#include "frontend/script/eval/closure.h"
#include "frontend/script/eval/evaluator.h"
#include "frontend/script/session.h"
#include "frontend/script/values/bounds.h"
#include "frontend/script/values/dict.h"
#include "runtime/support/interrupt.h"
#include "tfc/control_flow.h"
#include "tfc/elementwise.h"

namespace tfc::script {
namespace {

template <class T>
const T& as(const Expression& expression) {
  return static_cast<const T&>(expression);
}

const Dict& spread_dict(const Value& value) { return value.expect<Dict>("a dict after '**'"); }

bool is_bool(const Value& value) {
  return value.kind() == Value::Kind::boolean || (value.is_tensor() && value.tensor().dtype() == bool_);
}

}  // namespace

Value Evaluator::evaluate(const Expression& expression) {
  using Kind = Expression::Kind;
  const CallSite site(expression.where, CallSite::Override());
  check_stack();
  switch (expression.kind) {
    case Kind::constant: return as<syntax::Constant>(expression).value;
    case Kind::name: return scope_->read(as<syntax::Name>(expression).symbol);
    case Kind::sequence: {
      const auto& sequence = as<syntax::Sequence>(expression);
      return make<Sequence>(evaluate_items(sequence.items), sequence.is_tuple);
    }
    case Kind::prefix: {
      const auto& prefix = as<syntax::Prefix>(expression);
      return apply(prefix.op, evaluate(*prefix.operand));
    }
    case Kind::infix: {
      const auto& infix = as<syntax::Infix>(expression);
      const Value left = evaluate(*infix.left);
      return apply(infix.op, left, evaluate(*infix.right));
    }
    case Kind::attribute: {
      const auto& attribute = as<syntax::Attribute>(expression);
      const Value object = evaluate(*attribute.object);
      return scope_->session().is_python ? python_attribute_of(object, attribute.name)
                                         : attribute_of(object, attribute.name);
    }
    case Kind::subscript: {
      const auto& subscript = as<syntax::Subscript>(expression);
      const Value object = evaluate(*subscript.object);
      return object.expect<Object>("something to index").item(evaluate(*subscript.index));
    }
    case Kind::slice: {
      const auto& slice = as<syntax::Slice>(expression);
      const Values bounds{evaluate_or_none(slice.start), evaluate_or_none(slice.stop), evaluate_or_none(slice.step)};
      return make<SliceValue>(bounds[0], bounds[1], bounds[2]);
    }
    case Kind::dict: return evaluate(as<syntax::Dict>(expression));
    case Kind::formatted: return evaluate(as<syntax::Formatted>(expression));
    case Kind::comparison: return evaluate(as<syntax::Comparison>(expression));
    case Kind::logical: return evaluate(as<syntax::Logical>(expression));
    case Kind::conditional: return evaluate(as<syntax::Conditional>(expression));
    case Kind::call: return evaluate(as<syntax::Call>(expression));
    case Kind::comprehension: return evaluate(as<syntax::Comprehension>(expression));
    case Kind::lambda: return make_closure(*as<syntax::Lambda>(expression).code);
    case Kind::starred: break;
  }
  fail("'*' spreads a value only into a list, a tuple or a call");
}

Values Evaluator::evaluate_items(const Expressions& items) {
  Values values;
  values.reserve(items.size());
  for (const Expression* item : items) {
    if (item->kind != Expression::Kind::starred) {
      values.push_back(evaluate(*item));
      continue;
    }
    const Values spread = evaluate(*as<syntax::Starred>(*item).value).items();
    check_item_count(values.size() + spread.size());
    values.insert(values.end(), spread.begin(), spread.end());
  }
  return values;
}

Value Evaluator::evaluate(const syntax::Dict& dict) {
  std::vector<Dict::Entry> entries;
  for (const auto& [key, value] : dict.entries) {
    const Dict::Entry entry{evaluate_or_none(key), evaluate(*value)};
    if (key) {
      entries.push_back(entry);
    } else {
      std::ranges::copy(spread_dict(entry.second).entries(), std::back_inserter(entries));
    }
  }
  return dict_of(entries);
}

Value Evaluator::evaluate(const syntax::Formatted& text) {
  std::string out;
  for (const syntax::Formatted::Field& field : text.fields) {
    out += field.before;
    if (!field.value) continue;
    const Value value = evaluate(*field.value);
    out += format_value(field.as_repr ? value.repr() : value, field.format ? evaluate(*field.format).text() : "");
    check_text_size(out.size());
  }
  return out;
}

Value Evaluator::evaluate(const syntax::Comparison& comparison) {
  Value left = evaluate(*comparison.operands[0]);
  Value all;
  for (size_t i = 0; i < comparison.ops.size() && !all.is(false); ++i) {
    const Value right = evaluate(*comparison.operands[i + 1]);
    const Value one = apply(comparison.ops[i], left, right);
    all = i == 0 ? one : apply(Operator::bit_and, all, one);
    left = right;
  }
  return all;
}

Value Evaluator::evaluate(const syntax::Logical& logical) {
  const Value left = evaluate(*logical.left);
  if (!left.is_traced()) return left.truth() == logical.is_and ? evaluate(*logical.right) : left;

  const auto short_circuit = [&] { return left; };
  if (may_have_effects(logical.right_callees)) {
    const auto right = [&] { return evaluate(*logical.right); };
    return logical.is_and ? choose(left, right, short_circuit) : choose(left, short_circuit, right);
  }
  // The right side has no effect that must be skipped, so a select serves in place of a branch.
  const Value right = evaluate(*logical.right);
  const Tensor a = left.tensor(), b = right.tensor();
  if (is_bool(left) && is_bool(right)) return logical.is_and ? a && b : a || b;
  return logical.is_and ? where(a != 0, b, a) : where(a != 0, a, b);
}

bool Evaluator::may_have_effects(const Expressions& callees) {
  const auto is_pure = [&](const Expression* callee) {
    if (const auto* method = callee->as<syntax::Attribute>()) return std::string_view(method->name) == "astype";
    const auto* name = callee->as<syntax::Name>();
    const Value* function = name ? scope_->try_read(name->symbol) : nullptr;
    if (!function) return false;
    const Builtin* builtin = function->as<Builtin>();
    if (!builtin) return function->kind() == Value::Kind::dtype;
    return builtin->group() == "elementwise" || builtin->name() == "len" || builtin->name() == "min" ||
           builtin->name() == "max";
  };
  return !std::ranges::all_of(callees, is_pure);
}

Value Evaluator::evaluate(const syntax::Conditional& conditional) {
  const Value condition = evaluate(*conditional.condition);
  if (!condition.is_traced()) return evaluate(condition.truth() ? *conditional.then : *conditional.otherwise);
  return choose(
      condition, [&] { return evaluate(*conditional.then); }, [&] { return evaluate(*conditional.otherwise); });
}

Value Evaluator::choose(const Value& condition, FunctionRef<Value()> then, FunctionRef<Value()> otherwise) {
  Slot chosen;
  Join join({{.name = "the chosen value", .slot = &chosen, .is_always_read = true}}, /*some_paths_leave=*/false);
  const auto trace = [&](FunctionRef<Value()> side) {
    const TracedRegion region;
    const Value value = side();
    chosen.set(value.is_tensor() ? value.tensor() : value);
    join.arrive();
  };
  if_(condition_of(condition), [&] { trace(then); }, [&] { trace(otherwise); });
  join.resume();
  if (!chosen.value) fail("with a traced condition, both sides must be the same kind of value");
  return *chosen.value;
}

Value Evaluator::evaluate(const syntax::Call& call) {
  const Value callee = evaluate(*call.callee);
  Call arguments{evaluate_items(call.positional)};
  for (const auto& [keyword, expression] : call.keywords) {
    const Value value = evaluate(*expression);
    if (keyword) {
      arguments.keywords.emplace_back(keyword, value);
    } else {
      for (const auto& [key, item] : spread_dict(value).entries()) arguments.keywords.emplace_back(key.text(), item);
    }
  }
  return callee(arguments);
}

Value Evaluator::evaluate(const syntax::Comprehension& comprehension) {
  return Scope::nested(scope_, nullptr, [&](const std::shared_ptr<Scope>& scope) {
    return Evaluator(tree_, scope, nullptr).collect(comprehension);
  });
}

Value Evaluator::collect(const syntax::Comprehension& comprehension) {
  if (comprehension.key) {
    const auto dict = std::make_shared<Dict>();
    const auto add_entry = [&] {
      const Value key = evaluate(*comprehension.key);
      dict->set_item(key, evaluate(*comprehension.value));
    };
    run_clauses(comprehension.clauses, add_entry, [](int64_t) {});
    return dict;
  }
  Values items;
  const auto add_item = [&] {
    check_item_count(items.size() + 1);
    items.push_back(evaluate(*comprehension.value));
  };
  run_clauses(comprehension.clauses, add_item, [&](int64_t more) { check_item_count(Integer{more} + items.size()); });
  return list_of(std::move(items));
}

void Evaluator::run_clauses(std::span<const syntax::Comprehension::Clause> clauses, FunctionRef<void()> body,
                            FunctionRef<void(int64_t)> foresee) {
  if (clauses.empty()) return body();
  const Expression* target = clauses[0].target;
  const Value source = evaluate(*clauses[0].source);
  const CallSite site(clauses[0].source->where, CallSite::Override());
  if (!target) {
    if (source.truth()) run_clauses(clauses.subspan(1), body, foresee);
    return;
  }
  if (const Range* range = source.as<Range>(); range && clauses.size() == 1) foresee(range->positions().count);
  source.each([&](const Value& item) {
    rt::throw_if_interrupted();
    assign(*target, item);
    run_clauses(clauses.subspan(1), body, foresee);
    return true;
  });
}

Value Evaluator::make_closure(const FunctionCode& code) {
  // In `f32[n, 3]` a bare name stands for whatever size the argument has, and anything else is computed now.
  const auto annotation_of = [&](const Expression& written, Symbol parameter) -> Closure::Annotation {
    const CallSite site(written.where, CallSite::Override());
    const auto* name = written.as<syntax::Name>();
    if (name && name->symbol == intern("static")) return {.is_static = true};
    const auto* subscript = written.as<syntax::Subscript>();
    const Value type = evaluate(subscript ? *subscript->object : written);
    if (type.kind() != Value::Kind::dtype)
      fail("an annotation is a dtype, a dtype with sizes such as f32[n, 3], or static");
    Spec spec{type.dtype(), {}, parameter};
    if (!subscript) return {spec};
    const auto* several = subscript->index->as<syntax::Sequence>();
    for (const Expression* size : several ? several->items : Expressions{subscript->index}) {
      if (const auto* symbol = size->as<syntax::Name>()) {
        spec.shape.emplace_back(symbol->symbol);
      } else {
        for (const int64_t fixed : evaluate(*size).integers()) spec.shape.emplace_back(fixed);
      }
    }
    return {spec};
  };

  Signature signature = code.signature;
  std::vector<Closure::Annotation> annotations(code.parameters.size());
  for (size_t i = 0; i < annotations.size(); ++i) {
    if (code.defaults[i]) signature.parameters[i].default_value = evaluate(*code.defaults[i]);
    if (code.annotations[i]) annotations[i] = annotation_of(*code.annotations[i], code.parameters[i]);
  }
  return make<Closure>(tree_, code, scope_, std::move(signature), std::move(annotations));
}

}  // namespace tfc::script
