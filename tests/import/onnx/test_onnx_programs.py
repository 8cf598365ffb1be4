"""Programs that were written for ONNX Runtime give its answers after `patch_onnxruntime`.

A test skips unless its package can be imported: rapidocr, magika, faster-whisper or piper-tts.
"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import tenon

pytestmark = pytest.mark.full

LINES = ["A tenon fits its mortise", "Order 66 costs 1250 euros"]
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def _before_and_after(program, *arguments):
    expected, _ = program(*arguments)
    tenon.patch_onnxruntime()
    found, session = program(*arguments)
    assert type(session) is tenon.InferenceSession
    return found, expected


def answers(program, *arguments):
    """Tenon's and ONNX Runtime's, from a process of their own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_before_and_after, program, *arguments).result()


@pytest.fixture(scope="module")
def voice():
    pytest.importorskip("piper")
    from huggingface_hub import hf_hub_download

    try:
        return [hf_hub_download("rhasspy/piper-voices", VOICE + end) for end in ("", ".json")]
    except Exception as error:
        pytest.skip(f"cannot download {VOICE}: {error}")


def read_page():
    from rapidocr import RapidOCR

    page = Image.new("RGB", (520, 160), "white")
    for row, line in enumerate(LINES):
        ImageDraw.Draw(page).text((12, 20 + 70 * row), line, "black", ImageFont.load_default(32))
    engine = RapidOCR()
    result = engine(np.asarray(page))
    return (result.txts, result.boxes, result.scores), engine.text_rec.session.session


def test_rapidocr_reads_a_page():
    pytest.importorskip("rapidocr")
    (texts, boxes, scores), expected = answers(read_page)
    assert list(texts) == list(expected[0]) == LINES
    np.testing.assert_array_equal(boxes, expected[1])
    np.testing.assert_allclose(scores, expected[2], atol=1e-3)


def identify_files():
    from magika import Magika

    root, magika = Path(__file__).parents[3], Magika()
    names = ["README.md", "pyproject.toml", "python/tenon/_api.py", "src/graph/builder.cpp"]
    results = magika.identify_paths([root / name for name in names])
    return {result.output.label.value: result.score for result in results}, magika._onnx_session


def test_magika_identifies_files():
    pytest.importorskip("magika")
    found, expected = answers(identify_files)
    assert list(found) == ["markdown", "toml", "python", "cpp"]
    assert found == pytest.approx(expected, abs=1e-4)


def speak(paths, noise=0.0):
    from piper import PiperVoice, SynthesisConfig

    voice = PiperVoice.load(*paths)
    config = SynthesisConfig(noise_scale=noise, noise_w_scale=noise)
    chunks = voice.synthesize(". ".join(LINES), config)
    return np.concatenate([chunk.audio_float_array for chunk in chunks]), voice.session


def test_piper_speaks(voice):
    found, expected = answers(speak, voice)
    assert len(found) > 22050
    np.testing.assert_allclose(found, expected, atol=2e-3)


def find_speech(speech):
    from faster_whisper import vad

    vad.get_vad_model.cache_clear()
    audio = np.concatenate([np.zeros(32000, np.float32), speech, np.zeros(48000, np.float32)] * 2)
    return vad.get_speech_timestamps(audio), vad.get_vad_model().session


def test_faster_whisper_finds_speech(voice):
    pytest.importorskip("faster_whisper")
    speech, _ = speak(voice)
    at_16_khz = np.interp(np.arange(0, len(speech), 22050 / 16000), np.arange(len(speech)), speech)
    found, expected = answers(find_speech, at_16_khz.astype(np.float32))
    assert found == expected
    assert len(found) == 2
