"""tfc's DLPack structs, against NumPy's, and against PyTorch's where that is installed."""

import ctypes
import sys

import numpy as np
import pytest

python = ctypes.pythonapi
python.PyCapsule_GetPointer.argtypes = python.PyCapsule_SetName.argtypes = [ctypes.py_object, ctypes.c_char_p]
python.PyCapsule_GetPointer.restype = ctypes.c_void_p
python.PyCapsule_New.argtypes = [ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p]
python.PyCapsule_New.restype = ctypes.py_object


class Transposed:
    """Exports an array that tfc has imported and transposed, in helpers/dlpack_peer.cpp."""

    def __init__(self, tfc, array, versioned):
        peer = ctypes.PyDLL(str(tfc.build / "libdlpack_peer.so"))
        function = peer.transposed if versioned else peer.legacy_transposed
        function.argtypes, function.restype = [ctypes.c_void_p], ctypes.c_void_p
        self.name = b"dltensor_versioned" if versioned else b"dltensor"
        capsule = array.__dlpack__(max_version=(1, 0) if versioned else None)
        pointer = python.PyCapsule_GetPointer(capsule, self.name)
        # By DLPack's protocol, a consumer renames the capsule to take ownership.
        python.PyCapsule_SetName(capsule, b"used_dltensor_versioned" if versioned else b"used_dltensor")
        self.pointer = function(pointer)
        self.device = array.__dlpack_device__()

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, **_):
        return python.PyCapsule_New(self.pointer, self.name, None)


@pytest.mark.parametrize("versioned", [True, False])
@pytest.mark.parametrize("dtype", ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"])
def test_a_strided_array_makes_the_trip_without_a_copy(tfc, dtype, versioned):
    given = np.arange(24).reshape(4, 6).astype(dtype)[1:, 1::2]
    references = sys.getrefcount(given)
    back = np.from_dlpack(Transposed(tfc, given, versioned))
    np.testing.assert_array_equal(back, given.T, strict=True)
    assert np.shares_memory(back, given) and not back.flags.writeable
    del back
    assert sys.getrefcount(given) == references


@pytest.mark.parametrize("versioned", [True, False])
def test_negative_strides_come_in_but_go_out_as_a_copy(tfc, versioned):
    given = np.arange(24.0).reshape(4, 6)[::-1, 1::2]
    back = np.from_dlpack(Transposed(tfc, given, versioned))
    np.testing.assert_array_equal(back, given.T, strict=True)
    assert min(back.strides) > 0 and not np.shares_memory(back, given)


def test_a_negative_stride_that_is_never_used_needs_no_copy(tfc):
    given = np.arange(24.0).reshape(4, 6)[::-4, ::2]
    back = np.from_dlpack(Transposed(tfc, given, True))
    np.testing.assert_array_equal(back, given.T, strict=True)
    assert min(back.strides) > 0 and np.shares_memory(back, given)


def test_pytorch_takes_a_reversed_array(tfc):
    torch = pytest.importorskip("torch")
    given = np.arange(24.0).reshape(4, 6)[::-1]
    assert torch.from_dlpack(Transposed(tfc, given, False)).tolist() == given.T.tolist()


def test_pytorch_may_drop_a_gpu_tensor_that_its_stream_has_yet_to_read(tfc):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("no GPU")
    given = torch.ones(1000, 1000, device="cuda")
    result = torch.empty_like(given)
    back = torch.from_dlpack(Transposed(tfc, given, False))
    torch.cuda.synchronize()
    reader = torch.cuda.Stream()
    with torch.cuda.stream(reader):
        torch.cuda._sleep(10**9)  # Holds the stream back, so that the copy is still queued at the `del`.
        result.T.copy_(back)
    del back
    assert reader.query()
    given.zero_()
    assert result.min().item() == 1


def test_a_refused_array_is_handed_back(tfc):
    given = np.zeros([1] * 60)  # More axes than a tensor has.
    references = sys.getrefcount(given)
    assert Transposed(tfc, given, True).pointer is None
    assert sys.getrefcount(given) == references
