// Layer, RMS, group and batch normalization. Each works in at least f32, and rounds once at the end.

#include "stdlib/support.h"
#include "tfc/nn.h"
#include "tfc/sizes.h"

namespace tfc {
namespace {

using namespace lib;

void check_vector_for_axis(const char* function, const char* name, const Tensor& vector, const Tensor& x, int axis) {
  const auto message = [&] {
    return fmt::format("{} needs a {} with one entry for each position on axis {} of {}, but got {}", function, name,
                       axis, describe(x), describe(vector));
  };
  if (vector.rank() != 1) throw Error(message());
  check_equal_sizes(vector.size(0), x.size(axis), message);
}

/// The vector `name`, which has an entry for each position on an axis of x, in the dtype that x is computed in and
/// shaped to broadcast along that axis.
Tensor along_axis(const char* function, const char* name, const Tensor& vector, const Tensor& x, int axis) {
  check_vector_for_axis(function, name, vector, x, axis);
  return leading(vector.astype(accumulator_of(float_type({x}))), x.rank() - axis);
}

/// The last step of each normalization of x: the weight, the bias, and the one rounding.
Tensor scaled_and_shifted(const char* function, Tensor normalized, const Tensor& x, int axis, const Tensor& weight,
                          const Tensor& bias) {
  if (weight.defined()) normalized *= along_axis(function, "weight", weight, x, axis);
  if (bias.defined()) normalized += along_axis(function, "bias", bias, x, axis);
  return normalized.astype(float_type({x}));
}

/// The mean and the variance keep their axes, so that they broadcast against the tensor.
struct Moments {
  Tensor mean;
  Tensor variance;
  /// The tensor minus that mean. The variance and the result share it, so a gradient has one path back to the mean.
  Tensor centred;

  Tensor standardized(const Tensor& eps) const { return centred * rsqrt(variance + eps); }
};

Moments moments_of(const Tensor& x, const std::vector<int>& axes) {
  const ReduceOptions over_axes{.axis = axes, .keepdims = true};
  const Tensor centre = mean(x, over_axes);
  const Tensor centred = x - centre;
  return {centre, mean(square(centred), over_axes), centred};
}

/// `axes`, followed by x's from `first` on.
std::vector<int> with_axes_from(std::vector<int> axes, const Tensor& x, int first) {
  for (int axis = first; axis < x.rank(); ++axis) axes.push_back(axis);
  return axes;
}

void require_channels(const char* function, const Tensor& x) {
  require(x.rank() >= 2, "{} needs [batch, channels, ...], but got {}", function, describe(x));
}

struct BatchNormInputs {
  Tensor x;
  Tensor running_mean;
  Tensor running_var;
  Tensor weight;
  Tensor bias;
  Tensor momentum;
  Tensor eps;

  template <class F>
  void fields(F&& f) {
    for (Tensor* field : {&x, &running_mean, &running_var, &weight, &bias, &momentum, &eps}) f(*field);
  }
};

Tensor batch_normalized(const BatchNormInputs& in, const Moments& moments) {
  return scaled_and_shifted("batch_norm", moments.standardized(in.eps), in.x, 1, in.weight, in.bias);
}

Tensor batch_norm_in_evaluation(const BatchNormInputs& in) {
  const Tensor centre = along_axis("batch_norm", "running_mean", in.running_mean, in.x, 1);
  const Tensor variance = along_axis("batch_norm", "running_var", in.running_var, in.x, 1);
  return batch_normalized(in, {centre, variance, widened(in.x) - centre});
}

/// The result, and then the new running mean and variance, if there are old ones.
Tensors batch_norm_in_training(const BatchNormInputs& in) {
  const Tensor count = product(followed_by({in.x.size(0)}, in.x, 2));
  check(count != 1, "batch_norm needs more than one value for each channel in training, but got one for each of {}",
        {in.x.size(1)});
  const Moments batch = moments_of(widened(in.x), with_axes_from({0}, in.x, 2));
  const Tensor y = batch_normalized(in, batch);
  if (!in.running_mean.defined()) return {y};

  check_vector_for_axis("batch_norm", "running_mean", in.running_mean, in.x, 1);
  check_vector_for_axis("batch_norm", "running_var", in.running_var, in.x, 1);
  const auto updated = [&](const Tensor& running, const Tensor& of_batch) {
    const Tensor moved = (1 - in.momentum) * widened(running) + in.momentum * flatten(of_batch);
    // The moments of an empty batch are NaN, which would stay for good.
    return stop_gradient(where(count == 0, running, moved.astype(running.dtype())));
  };
  const Tensor unbiased_variance = batch.variance * (count / maximum(count - 1, 1));
  return {y, updated(in.running_mean, batch.mean), updated(in.running_var, unbiased_variance)};
}

void require_updatable(const char* name, const RunningStatistic& statistic) {
  require(statistic.variable.defined() && is_float(statistic.variable.dtype()),
          "batch_norm updates {} in training, so it must be a variable of floats or none, but got {} {}", name,
          statistic.variable.defined() ? "the variable" : "the plain tensor", describe(statistic.value()));
}

}  // namespace

Tensor layer_norm(const Operand& x, const Tensor& weight, const Tensor& bias, const LayerNormOptions& options) {
  return fused(Key("layer_norm"), x.where, {x, weight, bias, options.eps}, [](const Tensors& in) {
    const int last = checked_axis("layer_norm", in[0], -1);
    Tensor y = moments_of(widened(in[0]), {last}).standardized(in[3]);
    // Unlike those of the other normalizations, this weight and bias may have any shape that broadcasts.
    if (in[1].defined()) y *= in[1];
    if (in[2].defined()) y += in[2];
    return y.astype(float_type({in[0]}));
  });
}

Tensor rms_norm(const Operand& x, const Tensor& weight, const RmsNormOptions& options) {
  return fused(Key("rms_norm"), x.where, {x, weight, options.eps}, [](const Tensors& in) {
    require(in[0].rank() > 0, "rms_norm needs an axis of features, but got {}", describe(in[0]));
    const int last = in[0].rank() - 1;
    const Tensor wide = widened(in[0]);
    const double spacing_at_one =
        wide.dtype() == f64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
    const Tensor eps = in[2].defined() ? in[2] : Tensor(spacing_at_one);
    require_number("rms_norm", "eps", eps);
    const Tensor mean_square = mean(square(wide), {.axis = last, .keepdims = true});
    return scaled_and_shifted("rms_norm", wide * rsqrt(mean_square + eps), in[0], last, in[1], none);
  });
}

Tensor group_norm(const Operand& x, int num_groups, const Tensor& weight, const Tensor& bias,
                  const GroupNormOptions& options) {
  return fused(Key("group_norm", num_groups), x.where, {x, weight, bias, options.eps}, [&](const Tensors& in) {
    require_channels("group_norm", in[0]);
    require_number("group_norm", "eps", in[3]);
    const auto message = [&] {
      return fmt::format("group_norm cannot split the channels of {} into {} equal groups", describe(in[0]),
                         num_groups);
    };
    if (num_groups < 1) throw Error(message());
    const Dim channels = in[0].size(1);
    const Dim group_size = floor_divide(channels, num_groups);
    check_equal_sizes(group_size * num_groups, channels, message);

    const Tensor groups = reshape(widened(in[0]), followed_by({in[0].size(0), num_groups, group_size}, in[0], 2));
    const Moments moments = moments_of(groups, with_axes_from({}, groups, 2));
    const Tensor normalized = reshape(moments.standardized(in[3]), in[0].shape());
    return scaled_and_shifted("group_norm", normalized, in[0], 1, in[1], in[2]);
  });
}

Tensor batch_norm(const Operand& x, const RunningStatistic& running_mean, const RunningStatistic& running_var,
                  const Tensor& weight, const Tensor& bias, const BatchNormOptions& options) {
  const CallSite site(x.where);
  require_channels("batch_norm", x);
  require_number("batch_norm", "momentum", options.momentum);
  require_number("batch_norm", "eps", options.eps);
  // The statistics go in as values, and are assigned afterwards, so that one trace serves every layer.
  const BatchNormInputs inputs{x,    running_mean.value(), running_var.value(), weight,
                               bias, options.momentum,     options.eps};
  const bool has_mean = inputs.running_mean.defined();
  const bool has_variance = inputs.running_var.defined();
  if (!options.training) {
    require(has_mean && has_variance, "batch_norm needs running_mean and running_var unless it is training");
    return fused_on(Key("batch_norm"), x.where, inputs, batch_norm_in_evaluation)[0];
  }

  require(has_mean == has_variance, "batch_norm needs both running_mean and running_var, or neither");
  if (has_mean) {
    require_updatable("running_mean", running_mean);
    require_updatable("running_var", running_var);
  }
  const Tensors results = fused_on(Key("batch_norm in training"), x.where, inputs, batch_norm_in_training);
  if (has_mean) {
    running_mean.variable.assign(results[1]);
    running_var.variable.assign(results[2]);
  }
  return results[0];
}

}  // namespace tfc
