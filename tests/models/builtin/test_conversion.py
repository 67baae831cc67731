import gguf
import httpx
import numpy as np
import pytest

from greenroom.errors import SetupError
from greenroom.models.builtin import BuiltinSettings
from greenroom.models.builtin.library import Library
from greenroom.models.builtin.progress import Progress
from greenroom.models.builtin.startup import start
from tests.models.builtin import tiny_llama

LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8,
    "low_freq_factor": 1,
    "high_freq_factor": 4,
    "original_max_position_embeddings": 32,
}
# The wavelengths are 6.3, 11.2, 19.9, 35.3 and up: below 8 kept, above 32 slowed, blended between.
LLAMA3_SLOWDOWN = np.array([1, 1.496, 3.306, 8, 8, 8, 8, 8])


@pytest.mark.parametrize(
    ("saved_as", "slowdown"),
    [
        ({"dtype": "BF16"}, 1),
        ({"dtype": "F16", "shards": 3}, 1),
        ({"dtype": "F32", "tied": False}, 1),
        ({"rope_scaling": {"type": "linear", "factor": 4}}, 4),
        ({"rope_scaling": LLAMA3_ROPE}, LLAMA3_SLOWDOWN),
        ({"rope_theta": None, "rope_parameters": {"rope_type": "default", "rope_theta": 100}}, 1),
    ],
)
def test_llama_cpp_computes_what_the_original_model_does(tmp_path, cache, saved_as, slowdown):
    folder = tiny_llama.save(tmp_path / "tiny", **saved_as)
    tokens = list(range(65, 105))
    weights = tiny_llama.make_weights(saved_as.get("tied", True))
    expected = tiny_llama.next_token_logprobs(weights, tokens, slowdown)

    _, server = start(
        BuiltinSettings(source=str(folder), folder=cache, threads=1), None, Progress()
    )
    try:
        answer = httpx.post(
            server.url.replace("/v1", "/completion"),
            headers={"Authorization": f"Bearer {server.key}"},
            json={"prompt": tokens, "n_predict": 1, "n_probs": 30, "grammar": 'root ::= "a"'},
            timeout=60,
            trust_env=False,
        ).json()
    finally:
        server.stop()

    found = answer["completion_probabilities"][0]["top_logprobs"]
    assert len(found) == 30
    assert [t["logprob"] for t in found] == pytest.approx(
        [expected[t["id"]] for t in found], abs=0.3
    )


def test_four_bit_models_keep_eight_bit_embeddings_and_output(tmp_path, hub, library):
    hub.publish("acme/tiny", tiny_llama.save(tmp_path / "tiny", tied=False))

    tensors = gguf.GGUFReader(library.obtain("acme/tiny:q4_0")).tensors

    formats = {tensor.name: tensor.tensor_type.name for tensor in tensors}
    assert formats["token_embd.weight"] == formats["output.weight"] == "Q8_0"
    assert formats["blk.1.ffn_up.weight"] == "Q4_0"
    assert formats["output_norm.weight"] == "F32"


@pytest.mark.parametrize(
    ("saved_as", "named"),
    [
        ({"model_type": "gemma3", "architectures": ["Gemma3ForCausalLM"]}, "Gemma3ForCausalLM"),
        ({"tokenizer": {"model": {"type": "Unigram"}}}, "Unigram"),
        ({"tokenizer": {"model": {"type": "BPE", "byte_fallback": True}}}, "SentencePiece"),
        ({"tokenizer": {"pre_tokenizer": {"type": "Whitespace"}}}, "splits text"),
        ({"rope_scaling": {"rope_type": "longrope"}}, "longrope"),
        ({"quantization_config": {"quant_method": "gptq"}}, "already quantised"),
        ({"dtype": "I8"}, "I8"),
        ({"tie_word_embeddings": False}, "lm_head"),
        ({"num_attention_heads": 0}, "missing or wrong"),
    ],
)
def test_other_models_are_refused_by_name_with_the_fix(tmp_path, library, saved_as, named):
    with pytest.raises(SetupError, match=f"{named}.*Use a GGUF"):
        library.obtain(str(tiny_llama.save(tmp_path / "other", **saved_as)))


@pytest.mark.parametrize("keep", [0, 50, -1])
def test_cut_off_weights_are_refused(tiny, library, keep):
    weights = tiny / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:keep])

    with pytest.raises(SetupError, match=r"incomplete model\.safetensors"):
        library.obtain(str(tiny))


def test_an_interrupted_conversion_is_not_trusted(tiny, tmp_path, cache, library):
    class StopsMidway(Progress):
        def reach(self, done):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Library(cache, StopsMidway()).obtain(str(tiny))

    clean = Library(tmp_path / "clean", Progress()).obtain(str(tiny))
    assert library.obtain(str(tiny)).read_bytes() == clean.read_bytes()


def test_a_folder_is_converted_again_only_when_it_changes(tiny, library):
    first = library.obtain(str(tiny))
    written = first.stat().st_mtime_ns
    assert library.obtain(str(tiny)).stat().st_mtime_ns == written

    tiny_llama.save(tiny, tied=False)

    tensors = gguf.GGUFReader(library.obtain(str(tiny))).tensors
    assert "output.weight" in [tensor.name for tensor in tensors]
    assert not first.exists()
