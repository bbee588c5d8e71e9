import json
import shutil
import subprocess
import sys

import pytest

from tests.servers import ROOT, free_ports, ttt, variables
from tests.threads import post
from ttt_core.files import SHIPPED

STORY = ROOT / "replay/story.jsonl"
SCORE = {"type", "id", "thread_id", "revision", "posts", "window", "provisional", "at", "model"}
ALERT = {"type", "id", "alert_id", "thread_id", "subscription", "state", "at"}


def test_the_command_starts_without_the_heavy_imports():
    code = "import sys, ttt.cli.main; print({'torch', 'faust', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_commands_that_score_nothing_do_not_import_torch():
    modules = "stream.web.server, stream.worker.connections, stream.sources.ingest, ttt.cli.loading"
    code = f"import sys, {modules}; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_the_demo_alerts_and_says_what_it_is():
    output = ttt("demo").stdout
    for words in ("model-written fiction", "ALERT", "73 posts in 8 threads", "unverified claim"):
        assert words in output


def test_json_is_only_scores_and_alerts():
    done = ttt("replay", STORY, "--json")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert {line["type"] for line in lines} == {"score", "alert"}
    for line in lines:
        assert line.keys() > {"score": SCORE, "alert": ALERT}[line["type"]]
        assert 0 <= line["probability"] <= 1
        assert line["claim_id"]
        assert 0 <= line["risk"] <= 1
    assert len({line["id"] for line in lines}) == len(lines)
    assert done.stderr == ""


def test_a_post_cannot_drive_the_terminal(tmp_path):
    text = "[bold]x[/nope] \x1b]0;title\x07 \x9b2J \u202egnol :fire:"
    (tmp_path / "posts").write_bytes(post("\x1b[2J", "\x1b[2J", text=text).encode())
    output = ttt("replay", tmp_path / "posts", "--fire-at", "0.0001").stdout
    assert "[bold]x[/nope] ]0;title 2J gnol :fire:" in output
    assert not set(output) & set("\x1b\x07\x9b\u202e")


@pytest.fixture
def labelled(tmp_path):
    rows = [json.loads(line) for line in STORY.read_text().splitlines()]
    rumours = {"tanker", "water", "arrest", "bridge"}
    rows = [row | {"label": "rumour" if row["id"] in rumours else "non-rumour"} for row in rows]
    (tmp_path / "posts").write_text("\n".join(map(json.dumps, rows)))
    return tmp_path / "posts"


def test_evaluate_and_backtest_take_a_users_own_labels(labelled, tmp_path):
    table = ttt("evaluate", labelled, "--plots", tmp_path / "plots", "--verdicts", 0.5).stdout
    for words in (
        "8 threads with a reply",
        "TF-IDF",
        "source post only",
        "15 minutes",
        "50% ruled",
    ):
        assert words in table
    assert len(list((tmp_path / "plots").glob("*.png"))) == 2
    report = json.loads(ttt("backtest", labelled, "--threshold", "0.001", "--json").stdout)
    assert [report["thresholds"][1][name] for name in ("precision", "recall")] == [50, 100]


def test_a_trained_model_can_be_replayed_but_not_evaluated_on_its_own_threads(labelled, tmp_path):
    train = ["train", labelled, "--out", tmp_path / "model", "--k", "3"]
    small = "sentence-transformers/all-MiniLM-L6-v2"
    ttt(*train, "--source-encoder", f"{small}:1", "--reply-encoder", f"{small}:0")

    lines = ttt("replay", STORY, "--json", "--model", tmp_path / "model").stdout.splitlines()
    closed = [line for line in map(json.loads, lines) if line.get("provisional") is False]
    assert {line["posts"] for line in closed} == {3, 6, 9, 12, 15}
    assert_one_line(ttt(*train, check=False), "already holds a model", "--overwrite")
    done = ttt("evaluate", labelled, "--model", tmp_path / "model", check=False)
    assert_one_line(done, "trained on every one", "Use other threads")


def assert_one_line(done, cause, remedy):
    assert (done.returncode, done.stdout) == (1, "")
    [line] = done.stderr.splitlines()
    assert cause in line
    assert remedy in line


@pytest.mark.parametrize(
    ("words", "cause", "remedy"),
    [
        (["replay", "absent"], "absent does not exist", "Give a PHEME folder"),
        (["replay", "./pheme"], "pheme does not exist", "Give a PHEME folder"),
        (["replay", "~absent.csv"], "~absent.csv does not exist", "Give a PHEME folder"),
        (["replay", "pheme"], "Cannot download http://127.0.0.1", "download it yourself"),
        (["replay", STORY, "--model", "absent"], "not a model's folder", "ttt train"),
        (["replay", STORY, "--device", "abacus"], "no device", "device to cpu"),
        (["replay", STORY, "--fire-at", "7"], "fire_at", "Correct"),
        (["train", STORY], "No thread has a label", '"label"'),
    ],
)
def test_a_mistake_gets_one_line(words, cause, remedy):
    assert_one_line(ttt(*words, check=False), cause, remedy)


def test_a_broken_model_file_gets_one_line(tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "model")
    (folder / "live.safetensors").write_bytes(b"junk")
    done = ttt("replay", STORY, "--model", folder, check=False)
    assert_one_line(done, "live.safetensors is broken", "ttt train")


@pytest.mark.parametrize("command", [["worker"], ["watch"], ["replay", STORY]])
def test_an_unreachable_kafka_gets_one_line(command, settings):
    nowhere = f"127.0.0.1:{free_ports(1)[0]}"
    done = ttt(*command, "--broker", nowhere, env=variables(settings), check=False)
    assert_one_line(done, f"Cannot reach Kafka at {nowhere}", "servers.sh start")


def test_an_unreachable_redis_gets_one_line_without_its_password(settings):
    nowhere = f"127.0.0.1:{free_ports(1)[0]}"
    done = ttt(
        "worker", "--redis", f"redis://:hunter2@{nowhere}", env=variables(settings), check=False
    )
    assert_one_line(done, nowhere, "--redis")
    assert "hunter2" not in done.stderr
