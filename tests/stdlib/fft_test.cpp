// Complex numbers and Fourier transforms as C++ spells them. tests/python compares their values with NumPy's.

#include "tfc/fft.h"

#include <complex>

#include "tests/support/test.h"
#include "tfc/dsl.h"

namespace tfc::test {
namespace {

using namespace std::complex_literals;

TEST_CASE("a transform takes and gives std::complex") {
  const Tensor signal = array(std::vector<std::complex<double>>{1, 2i, 3, 5}, {4});
  const Tensor spectrum = fft::fft(signal);
  CHECK(spectrum.dtype() == c128);
  CHECK(spectrum[1].item<std::complex<double>>() == 5i);
  CHECK(fft::ifft(spectrum * 1i, {.norm = "ortho"})[1].item<std::complex<double>>() == -4.0);
}

}  // namespace
}  // namespace tfc::test
