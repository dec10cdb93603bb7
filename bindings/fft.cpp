#include "tfc/fft.h"

#include "bindings/groups.h"

namespace tfc::script {
namespace {

template <Tensor (*F)(const Operand&, const fft::Options&)>
Tensor along_one_axis(const Tensor& x, std::optional<int> n, int axis, const std::string& norm) {
  return F(x, {n, axis, norm});
}

using ManyAxes = Tensor (*)(const Operand&, const fft::ManyOptions&);

template <ManyAxes F>
Tensor along_many_axes(const Tensor& x, const Value& lengths, const Axes& axes, const std::string& norm) {
  return F(x, {lengths.is_none() ? std::nullopt : std::optional(lengths.integers()), axes, norm});
}

template <ManyAxes F>
Tensor along_two_axes(const Tensor& x, const Value& lengths, const Axes& axes, const std::string& norm) {
  return along_many_axes<F>(x, lengths, axes.list ? axes : Axes{-2, -1}, norm);
}

template <Tensor (*F)(const Operand&, const fft::FrequencyOptions&)>
Tensor sample_frequencies(const Tensor& n, const Tensor& d, std::optional<DType> dtype) {
  return F(n, {d, dtype.value_or(default_float())});
}

const Binding fft_functions[] = {
    {"fft(x, n=None, axis=-1, norm=\"backward\")",
     "The discrete Fourier transform along an axis, which is first cut or filled to n.", along_one_axis<fft::fft>},
    {"ifft(x, n=None, axis=-1, norm=\"backward\")", "The inverse of fft.", along_one_axis<fft::ifft>},
    {"rfft(x, n=None, axis=-1, norm=\"backward\")", "The first n // 2 + 1 frequencies of a real signal.",
     along_one_axis<fft::rfft>},
    {"irfft(x, n=None, axis=-1, norm=\"backward\")", "The inverse of rfft. n is even unless it is given.",
     along_one_axis<fft::irfft>},
    {"hfft(x, n=None, axis=-1, norm=\"backward\")", "The real transform of a Hermitian signal, from its first half.",
     along_one_axis<fft::hfft>},
    {"ihfft(x, n=None, axis=-1, norm=\"backward\")", "The inverse of hfft.", along_one_axis<fft::ihfft>},
    {"fftn(x, s: Integers | None=None, axes=None, norm=\"backward\")",
     "fft along these axes, or all, with the lengths s.", along_many_axes<fft::fftn>},
    {"fft2(x, s: Integers | None=None, axes=None, norm=\"backward\")", "fftn, by default along the last two axes.",
     along_two_axes<fft::fftn>},
    {"ifftn(x, s: Integers | None=None, axes=None, norm=\"backward\")",
     "ifft along these axes, or all, with the lengths s.", along_many_axes<fft::ifftn>},
    {"ifft2(x, s: Integers | None=None, axes=None, norm=\"backward\")", "ifftn, by default along the last two axes.",
     along_two_axes<fft::ifftn>},
    {"rfftn(x, s: Integers | None=None, axes=None, norm=\"backward\")",
     "rfft along these axes, or all, with the lengths s.", along_many_axes<fft::rfftn>},
    {"rfft2(x, s: Integers | None=None, axes=None, norm=\"backward\")", "rfftn, by default along the last two axes.",
     along_two_axes<fft::rfftn>},
    {"irfftn(x, s: Integers | None=None, axes=None, norm=\"backward\")",
     "irfft along these axes, or all, with the lengths s.", along_many_axes<fft::irfftn>},
    {"irfft2(x, s: Integers | None=None, axes=None, norm=\"backward\")", "irfftn, by default along the last two axes.",
     along_two_axes<fft::irfftn>},
    {"fftfreq(n: Integer, d=1.0, *, dtype=None)", "The frequency of each element that fft gives, for samples d apart.",
     sample_frequencies<fft::fftfreq>},
    {"rfftfreq(n: Integer, d=1.0, *, dtype=None)",
     "The frequency of each element that rfft gives, for samples d apart.", sample_frequencies<fft::rfftfreq>},
    {"fftshift(x, axes=None)", "Moves frequency 0 to the middle of these axes, or of all.",
     [](const Tensor& x, const Axes& axes) { return fft::fftshift(x, axes); }},
    {"ifftshift(x, axes=None)", "The inverse of fftshift.",
     [](const Tensor& x, const Axes& axes) { return fft::ifftshift(x, axes); }},
};

}  // namespace

void add_fft(Library& library) { library.add_namespace("fft", fft_functions); }

}  // namespace tfc::script
