import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from ttt_core.config import Encoder
from ttt_core.errors import TttError
from ttt_core.text.cleaning import clean
from ttt_core.text.cues import ENGLISH_CUES, CueReader
from ttt_core.text.pretrained import PretrainedEncoder

CPU = torch.device("cpu")
SMALL = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("@a @b_c is it  true?\n", "is it true?"),
        (".@desk ask @city.bsky.social. See https://example.org/x?y=1", "ask @user. See http"),
        ("@only", ""),
    ],
)
def test_cleaning(text, cleaned):
    assert clean(text) == cleaned


def test_cues_are_whole_words_in_any_case():
    [vector] = CueReader(ENGLISH_CUES)(["NOT TRUE, 12 believers don’t?"])
    found = {cue for cue, value in zip(ENGLISH_CUES, vector, strict=False) if value}
    assert found == {"negation", "denial", "doubt", "number", "question"}


def test_a_vector_does_not_depend_on_its_batch(model):
    texts = ["", "Bridge closed?", "a <pad> in the text", "long " * 5000, "🔥" * 40]
    alone = torch.cat([model.reader.sources([text]) for text in texts])
    assert torch.allclose(model.reader.sources(texts), alone, atol=1e-4)


@pytest.mark.parametrize("layers", [(0,), (2,), (0, 3), (4, 1)])
def test_an_encoder_in_a_folder_gives_the_means_of_those_layers(layers, tmp_path):
    tokenizer, whole = AutoTokenizer.from_pretrained(SMALL), AutoModel.from_pretrained(SMALL)
    tokenizer.save_pretrained(tmp_path)
    whole.save_pretrained(tmp_path)
    states = whole(**tokenizer("a ferry", return_tensors="pt"), output_hidden_states=True)

    encoder = PretrainedEncoder(Encoder(name=str(tmp_path), layers=layers), 32, CPU)
    expected = torch.cat([states.hidden_states[layer].mean(1) for layer in layers], dim=1)
    assert torch.allclose(encoder(["a ferry"]), expected, atol=1e-4)


def test_either_library_for_linear_layers_gives_the_same_vectors(monkeypatch):
    vectors = []
    for capability in ("AVX2", "AVX512"):
        monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda c=capability: c)
        encoder = PretrainedEncoder(Encoder(name=SMALL, layers=(2,)), 32, CPU)
        vectors.append(encoder(["a ferry", "Is the bridge closed?"]))
    assert torch.allclose(*vectors, atol=1e-4)


def test_pickled_encoder_weights_are_refused(tmp_path):
    whole = AutoModel.from_pretrained(SMALL)
    whole.config.save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(SMALL).save_pretrained(tmp_path)
    torch.save(whole.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(TttError, match="safetensors"):
        PretrainedEncoder(Encoder(name=str(tmp_path), layers=(1,)), 32, CPU)
