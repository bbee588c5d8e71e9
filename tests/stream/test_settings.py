import pytest

from stream.settings import load_settings
from ttt_core.errors import TttError


def test_flags_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ttt.toml").write_text('broker = "file:1"\nnamespace = "file"\nmax_wait = 5')
    monkeypatch.setenv("TTT_BROKER", "variable:1")
    monkeypatch.setenv("TTT_NAMESPACE", "variable")
    settings = load_settings(broker="flag:1", namespace=None)
    assert (settings.broker, settings.namespace, settings.max_wait) == ("flag:1", "variable", 5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("brokr = 'x'", "brokr"), ("broker", "not valid TOML"), ("max_wait = nan", "max_wait")],
)
def test_a_wrong_file_names_the_cause(tmp_path, text, cause):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(TttError, match=cause):
        load_settings(tmp_path / "mine.toml")
