"""Every example runs, and those that measure something get it right."""

import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import ROOT
from PIL import Image

EXAMPLES = ROOT / "examples"
LEAST_ACCURACY = {"fashion.tfc": 0.855, "fashion.cpp": 0.855, "fashion_conv.tfc": 0.875}
PICTURES = ["cloth.tfc", "mandelbrot.tfc", "nbody.tfc", "ray_march.tfc", "spectral_fluid.tfc", "wave.tfc"]
TESTED_BELOW = ["elastic.tfc", "fit_pendulum.tfc", "hstu.cpp", "small_gpt.tfc", "sph.cpp", "splats.tfc"]
TESTED_IN_MODELS = ["gpt2.tfc", "llama.tfc", "resnet.tfc", "sentence_service.cpp"]
TESTED_IN_DISTRIBUTED = ["small_gpt_ranks.tfc", "wave_slabs.tfc"]
WITH_OWN_TEST = {*LEAST_ACCURACY, *PICTURES, *TESTED_BELOW, *TESTED_IN_MODELS, *TESTED_IN_DISTRIBUTED}
ALL = {path.name for path in EXAMPLES.iterdir() if path.suffix in (".tfc", ".cpp")}


def output_of(tfc, name):
    if name.endswith(".tfc"):
        return tfc.output("run", EXAMPLES / name)
    return subprocess.check_output([tfc.build / f"example-{Path(name).stem}"], text=True)


def numbers_in(text):
    return [float(number) for number in re.findall(r"-?\d+\.\d+", text)]


@pytest.mark.parametrize("name", LEAST_ACCURACY)
def test_fashion_learns(tfc, name):
    last = output_of(tfc, name).splitlines()[-1]
    assert re.fullmatch(r"test accuracy 0\.\d{3}", last) and numbers_in(last)[0] >= LEAST_ACCURACY[name]


@pytest.mark.parametrize("name", PICTURES)
def test_a_picture_has_detail(tfc, name):
    printed = output_of(tfc, name)
    pixels = np.array(Image.open(name.replace(".tfc", ".png")))
    assert pixels.std(axis=(0, 1)).min() > 8  # In each channel.
    if name == "nbody.tfc":
        energy_before, energy_after = numbers_in(printed)
        assert energy_after == pytest.approx(energy_before, rel=1e-3)
    if name == "spectral_fluid.tfc":
        energy_before, energy_after = numbers_in(printed)
        assert 0.98 * energy_before < energy_after < energy_before
    if name == "cloth.tfc":
        top, stretch_percent = numbers_in(printed)
        assert top == pytest.approx(0.23, abs=0.005) and 0 < stretch_percent < 15


def test_the_pendulum_is_recovered(tfc):
    assert numbers_in(output_of(tfc, "fit_pendulum.tfc")) == pytest.approx([1.3, 0.35], abs=0.02)
    assert "fit" in {element.text for element in ElementTree.parse("pendulum.svg").iter()}


def test_the_dam_breaks_and_gains_no_energy(tfc):
    printed = numbers_in(output_of(tfc, "sph.cpp"))
    fronts, energies = printed[::2], printed[1::2]
    assert 30 < fronts[0] < 60 < fronts[-1]
    assert energies == sorted(energies, reverse=True) and 10 < energies[-1] < energies[0] < 20.25


def test_the_elastic_block_reaches_its_target(tfc):
    before, after = numbers_in(tfc.output("run", EXAMPLES / "elastic.tfc", 20))
    assert before > 0.3 and after < 0.02
    assert Image.open("elastic.png").size == (516, 192)


def test_splats_fit_a_picture(tfc):
    before, after = numbers_in(tfc.output("run", EXAMPLES / "splats.tfc", 30))
    assert after > 30 and after > before + 8
    assert Image.open("splats.png").size == (516, 192)


def test_the_recommender_looks_two_items_back(tfc):
    accuracy = numbers_in(output_of(tfc, "hstu.cpp"))[-1]
    assert accuracy > 0.7


def test_the_small_gpt_learns_a_text_by_heart(tfc):
    sentence = "Zwölf Boxkämpfer jagen Viktor quer über den großen Deich. "
    Path("text.txt").write_text(sentence * 20, encoding="utf-8")
    assert sentence * 3 in tfc.output("run", EXAMPLES / "small_gpt.tfc", "text.txt", 100)


@pytest.mark.parametrize("name", sorted(ALL - WITH_OWN_TEST))
def test_the_others_pass_their_own_assertions(tfc, name):
    output_of(tfc, name)
