"""The Python API, as a notebook would use it."""

import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from random import Random

import numpy as np
import pandas as pd
import pytest
import torch

import ttt
from stream.alerter.alerter import Alerter
from tests.servers import ROOT
from tests.servers import ttt as command
from tests.threads import assert_same, at, random_batches, random_posts, scores_of, scrambled
from ttt_core.files import save_model

STORY = ROOT / "replay/story.jsonl"
ROWS = [json.loads(line) for line in STORY.read_text().splitlines()]


def row(id, parent=None, seconds=0, **more):
    return {"id": id, "parent_id": parent, "created_at": at(seconds), "text": "a fire", **more}


def sizes(outputs):
    return [(score.thread_id, score.posts) for score in scores_of(outputs)]


@pytest.fixture(scope="module")
def printed():
    return [json.loads(line) for line in command("replay", STORY, "--json").stdout.splitlines()]


FORMS = {
    "a path": lambda: STORY,
    "a list of strings": lambda: [str(STORY)],
    "dicts": lambda: ROWS,
    "a generator, out of order": lambda: (one for one in reversed(ROWS)),
    "posts": lambda: ttt.read(STORY),
    "a path and dicts": lambda: [*ROWS[:9], STORY],
    "a frame of dicts": lambda: pd.DataFrame(ROWS),
    "a frame of posts": lambda: pd.DataFrame(ttt.read(STORY)),
    "a frame from read_json": lambda: pd.read_json(STORY, lines=True),
    "nullable columns": lambda: pd.DataFrame(ROWS).convert_dtypes(),
    "ids as the index": lambda: pd.DataFrame(ROWS).set_index("id"),
    "no thread_id": lambda: pd.DataFrame(ROWS).drop(columns="thread_id").rename(columns=str.upper),
    "a time zone": lambda: pd.DataFrame(ROWS).assign(
        created_at=lambda f: pd.to_datetime(f.created_at).dt.tz_convert("Asia/Tokyo")
    ),
    "columns of the user's own": lambda: pd.DataFrame(ROWS).assign(
        label=1, vector=[np.zeros(3)] * len(ROWS)
    ),
}


@pytest.mark.filterwarnings("error::ttt.InputWarning")
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_input_gives_the_commands_scores(printed, form):
    scores = ttt.score(FORMS[form]())
    expected = [line for line in printed if line["type"] == "score"]
    assert [score.id for score in scores] == [line["id"] for line in expected]
    assert_same(scores, expected)


def test_a_pipeline_gives_all_that_the_command_prints(printed):
    pipeline = ttt.Pipeline()
    outputs = pipeline.add(STORY) + pipeline.flush()
    assert [output.model_dump(mode="json") for output in outputs] == printed
    assert {type(output) for output in outputs} == {ttt.Score, ttt.Alert}


@pytest.mark.parametrize("seed", range(4))
def test_adding_posts_in_pieces_gives_the_same_scores(seed):
    dice = Random(seed)
    posts = [
        p.model_copy(update={"created_at": at(7 * n)}) for n, p in enumerate(random_posts(dice))
    ]
    pipeline = ttt.Pipeline()
    outputs = [output for batch in random_batches(posts, dice) for output in pipeline.add(batch)]
    scores, expected = scores_of(outputs + pipeline.flush()), ttt.score(posts)
    assert [score.id for score in scores] == [score.id for score in expected]
    assert_same(scores, expected)


def test_a_reply_finds_its_thread_through_a_parent_that_was_added_earlier():
    pipeline = ttt.Pipeline()
    for post in (row("t"), row("a", "t"), row("b", "a"), [row("d", "c"), row("c", "b")]):
        pipeline.add(post)
    assert sizes(pipeline.flush()) == [("t", 5)]


def test_a_bad_post_is_named_and_nothing_is_added():
    pipeline = ttt.Pipeline()
    with pytest.raises(ttt.TttError, match="Row 1: text"):
        pipeline.add([row("t"), row("a", "t", text=None)])
    assert sizes(pipeline.add(row("t"))) == [("t", 1)]


@pytest.mark.parametrize(
    ("posts", "cause"),
    [
        ("absent.csv", "absent.csv does not exist"),
        (None, "a NoneType is not a post"),
        ([("1", "a fire")], "a tuple is not a post"),
        (
            pd.DataFrame([row("t", text="a"), row("u", created_at=None)], index=[5, 9]),
            "Row 9: created",
        ),
        (pd.DataFrame([row(2**60 + 1), row(2**60 + 2, 2**60 + 1)]), "parent_id .* was rounded"),
        (
            pd.DataFrame([row(2**60 + 1), row(2**60 + 2, 2**60 + 1)]).convert_dtypes(),
            "parent_id .* was rounded",
        ),
        (pd.DataFrame([row("t", created_at=46095.75)]), "a spreadsheet's count of days"),
        (pd.DataFrame([row("t", text=["a", "fire"])]), "Row 0: text"),
        (pd.DataFrame([row("t")]).drop(columns="parent_id"), "neither a thread_id nor a parent_id"),
        (pd.DataFrame([row("t")]).assign(Text="again"), "Two columns are named text"),
        (pd.DataFrame([row("t")]).rename(columns={"text": "body"}), "text: Field required"),
        ([row("t", created_at="01/02/2026")], "day first or month first"),
    ],
)
def test_bad_input_names_its_cause(posts, cause):
    with pytest.raises(ttt.TttError, match=cause):
        ttt.score(posts)


@pytest.mark.parametrize(
    ("posts", "kind"), [(pd.DataFrame(ROWS), "DataFrame"), (ROWS, "dict"), ([STORY, 7], "int")]
)
def test_read_refuses_what_is_not_a_path(posts, kind):
    with pytest.raises(ttt.TttError, match=f"takes paths, but was given {kind}"):
        ttt.read(posts)


def test_what_pandas_does_to_a_csv_file_is_undone(tmp_path):
    file = tmp_path / "posts.csv"
    pd.DataFrame([row("1", text="112"), row("2", "1", text=""), row("3", "2", text="7")]).to_csv(
        file, index=False
    )
    frame = pd.read_csv(file)
    assert frame.parent_id.dtype == frame.text.dtype == float
    assert ttt.score(frame) == ttt.score(file)
    assert ttt.score(frame.assign(parent_id=frame.parent_id.astype(str))) == ttt.score(file)


def test_posts_that_were_read_can_be_saved_by_pandas_and_read_again(tmp_path):
    posts, file = ttt.read([STORY]), tmp_path / "posts.csv"
    pd.DataFrame(posts).to_csv(file, index=False)
    assert ttt.read(file) == posts
    assert ttt.score(pd.read_csv(file, dtype=str)) == ttt.score(posts)


@pytest.mark.parametrize("batches", [1, 2])
def test_an_interrupted_call_loses_no_result(monkeypatch, batches):
    rows = [row(str(n), seconds=n) for n in range(100)]  # These make three batches.
    pipeline, process, calls = ttt.Pipeline(fire_at=1e-6), Alerter.process, count()

    def interrupted_once(*arguments):
        outputs = process(*arguments)
        if next(calls) == batches:
            raise KeyboardInterrupt
        return outputs

    monkeypatch.setattr(Alerter, "process", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        pipeline.add(rows)
    outputs, expected = pipeline.add(rows), ttt.Pipeline(fire_at=1e-6).add(rows)
    assert [output.id for output in outputs] == [output.id for output in expected]
    assert pipeline.flush() == []


@pytest.mark.parametrize("nothing", [[], pd.DataFrame(), pd.DataFrame(ROWS)[:0]])
def test_no_posts_give_no_scores(nothing):
    assert ttt.score(nothing) == ttt.Pipeline().add(nothing) == []


def test_results_make_frames_and_can_be_pickled():
    pipeline = ttt.Pipeline()
    outputs, posts = pipeline.add(STORY), ttt.read(STORY)
    frame = pd.DataFrame(scores := scores_of(outputs))
    assert set(frame.columns) == set(json.loads(scores[0].encode()))
    assert frame.risk.tolist() == [score.risk for score in scores]
    assert frame.source[0]["text"] == posts[0].text
    assert pd.DataFrame(outputs).state.count() == len(outputs) - len(scores) > 0
    assert pickle.loads(pickle.dumps([outputs, posts])) == [outputs, posts]


def test_read_leaves_out_repeats_and_deleted_posts_and_warns_of_the_rest(tmp_path):
    rows = [row("t", label="rumour"), row("a", "t", 2), row("b", "t", 1), row("b", "t", 9)]
    rows += [row("c", "t", author_id="u"), {"type": "delete_author", "author_id": "u"}]
    rows += [{"type": "delete", "id": "a"}, row("\x1b[2J", "t", created_at="\x1b[2J")]
    (tmp_path / "posts").write_text("\n".join(json.dumps(one, default=str) for one in rows))
    with pytest.warns(ttt.InputWarning, match="Skipped posts line 8"):
        posts = ttt.read(tmp_path / "posts")
    assert [(p.id, p.created_at, p.label) for p in posts] == [
        ("t", at(0), "rumour"),
        ("b", at(1), None),
    ]


def test_replies_without_a_source_are_reported():
    with pytest.warns(ttt.InputWarning, match="1 replies get no score"):
        assert sizes(ttt.score([row("t"), row("a", "elsewhere")])) == [("t", 1)]


@pytest.mark.filterwarnings("error::ttt.InputWarning")
def test_a_different_post_with_the_same_id_is_reported_at_the_users_line():
    assert sizes(ttt.score([row("t"), row("t")])) == [("t", 1)]
    with pytest.warns(ttt.InputWarning, match="share an id is read: t") as caught:
        assert sizes(ttt.score([row("t"), row("t", text="lunch")])) == [("t", 1)]
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error::ttt.InputWarning")
def test_a_reply_to_an_expired_thread_is_reported(tmp_path):
    rows = [row("t"), row("a", "t", 1000)]
    assert sizes(ttt.score(rows, expire_after=1001)) == [("t", 1), ("t", 2)]
    with pytest.warns(ttt.InputWarning, match="expired. .* these threads: t"):
        assert sizes(ttt.score(rows, expire_after=1000)) == [("t", 1)]
    pd.DataFrame([row("t"), row("a", "t", 10**8)]).to_csv(tmp_path / "posts.csv")
    assert "expired" in command("replay", tmp_path / "posts.csv", "--json").stderr


@pytest.mark.parametrize("name", ["stream", "replay"])
def test_a_users_file_with_the_name_of_one_of_our_packages_is_not_run(tmp_path, name):
    (tmp_path / f"{name}.py").write_text("print('run')")
    program = [sys.executable, "-c", "import ttt; ttt.read"]
    done = subprocess.run(program, cwd=tmp_path, capture_output=True, text=True)
    assert f"{name}.py hides ttt's own package" in done.stderr
    assert not done.stdout


def test_posts_past_a_limit_are_reported(monkeypatch):
    monkeypatch.setattr("stream.detector.detector.MAX_POSTS", 2)
    with pytest.warns(ttt.InputWarning) as caught:
        ttt.score([row("t"), *(row(f"r{n}", "t") for n in range(8))])
    assert [str(warning.message) for warning in caught][4:] == [
        "Refused post r5: its thread already has 2 posts, the limit.",
        "Refused 7 posts in all.",
    ]


def test_one_event_can_be_chosen():
    rows = [row("t", event="Flood"), row("u", event="Fire")]
    assert sizes(ttt.score(rows, events="flood")) == [("t", 1)]
    assert ttt.score(rows, events=[]) == []


def test_options_beat_variables_and_a_misspelt_one_is_refused(monkeypatch):
    rows = [row("t"), row("a", "t", 1), row("b", "t", 30)]
    monkeypatch.setenv("TTT_MAX_WAIT", "10")
    assert (len(ttt.score(rows)), len(ttt.score(rows, max_wait=100))) == (3, 2)
    with pytest.raises(TypeError, match="'threshold' is not an option"):
        ttt.Pipeline(threshold=0.5)


def test_a_model_that_is_trained_again_is_loaded_again(model, tmp_path):
    for k in (2, 3):
        trained = scrambled(model, k=k, layers=1)
        weights = [w.model_copy(update={"threads": 0}) for w in trained.card.weights]
        networks = {name.partition("/")[2]: network for name, network in trained._networks.items()}
        save_model(tmp_path, trained.card.model_copy(update={"weights": weights}), networks)
        scores = ttt.score([row("t"), row("a", "t"), row("b", "t")], model=str(tmp_path))
        assert [score.posts for score in scores if not score.provisional] == [k]


def test_several_threads_can_score_at_once():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        with ThreadPoolExecutor(3) as pool:
            results = list(pool.map(ttt.score, [ROWS] * 6))
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)
    for scores in results:
        assert_same(scores, ttt.score(ROWS))


LEAVES_THE_PROCESS_ALONE = """
import gc, logging, signal, sys, threading, prometheus_client

def state():
    return (gc.get_threshold(), gc.get_freeze_count(), sys.getswitchinterval(),
            list(logging.root.handlers), signal.getsignal(signal.SIGINT),
            [metric.name for metric in prometheus_client.REGISTRY.collect()])

before = state()
import ttt
posts = ttt.read(sys.argv[1])
assert "torch" not in sys.modules

sys.modules["pandas"] = None  # As if it were not installed.
import torch
torch.set_num_threads(3)
random = torch.get_rng_state()
assert ttt.score(posts) and ttt.Pipeline().add(posts)
assert state() == before
assert torch.get_num_threads() == 3 and threading.active_count() == 1
assert torch.equal(random, torch.get_rng_state())
"""


def test_the_api_needs_no_pandas_and_leaves_the_process_as_it_was(fast_model):
    subprocess.run([sys.executable, "-c", LEAVES_THE_PROCESS_ALONE, STORY], check=True)
