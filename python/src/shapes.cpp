// The types of a function's results, found without data. PyTorch's compiler needs them, in terms of its own symbolic
// sizes, before it ever runs an op.

#include <nanobind/stl/string.h>

#include <algorithm>

#include "frontend/dsl/trace/promotion.h"
#include "python/src/convert.h"
#include "python/src/handles.h"

namespace tfc::python {
namespace {

/// An integer, or an operation and its operands as a tuple: ("add", ("symbol", 0), 1).
nb::object size_tree(const ir::Size& size);

nb::object atom_tree(const ir::Atom& atom) {
  if (atom.kind == ir::Atom::Kind::symbol) return nb::make_tuple("symbol", atom.id);
  constexpr const char* names[] = {"symbol", "div", "mod", "min", "max"};
  return nb::make_tuple(names[static_cast<int>(atom.kind)], size_tree(atom.a), size_tree(atom.b));
}

nb::object size_tree(const ir::Size& size) {
  nb::object sum = nb::int_(size.constant());
  for (const ir::Product& product : size.products()) {
    nb::object term = nb::int_(product.coefficient);
    for (const ir::AtomRef& atom : product.atoms) term = nb::make_tuple("mul", term, atom_tree(*atom));
    sum = nb::make_tuple("add", sum, term);
  }
  return sum;
}

/// Each example is (dtype, shape) for a tensor, a number, or a value that belongs to the signature.
compiler::Program trace_examples(const Value& function, const Values& examples, Device device) {
  detail::Trace trace(device, true);
  Values arguments;
  for (const Value& example : examples) {
    if (example.is_sequence()) {
      const Values type = example.items();
      arguments.emplace_back(trace.tensor_argument(type.at(0).dtype(), detail::Trace::axes_of(type.at(1).integers())));
    } else if (example.is_number() && example.kind() != Value::Kind::boolean) {
      arguments.emplace_back(trace.argument(example.tensor()));
    } else {
      arguments.push_back(example);
    }
  }
  return trace.finish(detail::settled_values(function(arguments).tensors()));
}

/// Gives the symbols of each argument that is a tensor or a number, the guards, and each result's dtype and sizes.
nb::tuple result_types(nb::handle function, nb::handle examples, const std::string& device) {
  const Value body = to_value(function), given = to_value(examples);
  const compiler::Program program = in_tfc([&] { return trace_examples(body, given.items(), Device(device)); });
  nb::list inputs, guards, results;
  for (const compiler::Input& input : program.inputs)
    inputs.append(to_python(script::list_of({input.symbols.begin(), input.symbols.end()})));
  for (const compiler::Guard& guard : program.guards) {
    const char* relation = guard.relation == compiler::Guard::Relation::equal ? "eq" : "le";
    guards.append(nb::make_tuple(relation, size_tree(guard.a), size_tree(guard.b)));
  }
  for (const ir::Value result : program.graph.root().results) {
    nb::list sizes;
    for (const ir::Size& size : program.graph.shape(result)) sizes.append(size_tree(size));
    results.append(nb::make_tuple(dtype_object(program.graph.type(result).dtype), sizes));
  }
  return nb::make_tuple(inputs, guards, results);
}

bool trace_uses_variables() {
  const detail::Trace& trace = detail::Trace::required("this question");
  return std::ranges::any_of(trace.sources(),
                             [](const detail::Trace::Source& source) { return source.variable != nullptr; });
}

}  // namespace

void bind_shapes(nb::module_& module) {
  module.def("result_types", result_types);
  module.def("trace_uses_variables", trace_uses_variables);
}

}  // namespace tfc::python
