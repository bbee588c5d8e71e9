"""The paper's models, against a plain recursive statement of them, and in the stream."""

from dataclasses import replace
from itertools import chain
from random import Random

import pytest
import torch

from benchmarks.paper.baselines import BASELINES, run_baseline
from replay.readers import read
from replay.trees import trees
from stream.messages import Delete, Flush
from tests.servers import ROOT, ttt
from tests.stream.test_rules import stream
from tests.threads import disturbed, pipeline, plain_trees, post, random_posts, scores_of
from ttt_core.config import PRESETS, Card, Weights
from ttt_core.paper import training
from ttt_core.paper.groups import CHILD, PARENT, SOURCE, Plan
from ttt_core.paper.layers import Layer
from ttt_core.paper.model import PaperModel
from ttt_core.paper.network import PaperNetwork
from ttt_core.paper.training import PaperRecipe, fit_paper, threads_of
from ttt_core.paper.words import BERT, Words, content_words

presets = pytest.mark.parametrize("preset", PRESETS)
EXAMPLE = [0, 0, 0, 1, 2, 1]  # the paper's Figure 1: r; x1 and x2 answer it; x3 and x5 x1; x4 x2


@pytest.fixture(scope="module")
def words():
    return Words(BERT, torch.device("cpu"))


def random_model(words, preset, k):
    """With weights large enough that any wrong group or state moves the score."""
    torch.manual_seed(k)
    config = PRESETS[preset].resized(k, 24).model_copy(update={"layers": 2})
    network = PaperNetwork(config, words.post_width).eval()
    for linear in (
        m for part in (network.groups, network.head, network.attend) for m in part.modules()
    ):
        if isinstance(linear, torch.nn.Linear):
            torch.nn.init.normal_(linear.weight, std=0.2)
    live = Weights(name="live", events=(), threads=0, fire_at=0.5)
    card = Card(
        reader=BERT, network=config, source_width=768, post_width=768, weights=(live,), seed=0
    )
    return PaperModel(card, words, {"live": network}), network


def through(layer: Layer, rows):
    """The same weights in torch's own Transformer layer."""
    plain = torch.nn.TransformerEncoderLayer(
        rows.shape[1], layer.heads, layer.widen.out_features
    ).eval()
    plain.self_attn.in_proj_weight, plain.self_attn.in_proj_bias = (
        layer.query_key_value.parameters()
    )
    plain.self_attn.out_proj, plain.linear1, plain.linear2 = layer.merge, layer.widen, layer.narrow
    plain.norm1, plain.norm2 = layer.norms
    return plain(rows)


def plain_tree(network, vectors, parents):
    states = list(vectors[: len(parents)])

    def visit(parent):
        group = [parent, *(n for n, p in enumerate(parents) if n and p == parent)]
        if parent and len(group) == 1:
            return
        for child in () if network.config.top_down else group[1:]:
            visit(child)
        rows = torch.stack([states[n] for n in group])
        rows = rows + network.roles[[PARENT if parent else SOURCE] + [CHILD] * len(group[1:])]
        for layer in network.groups:
            rows = through(layer, rows)
        for number, row in zip(group, rows, strict=True):
            states[number] = row
        for child in group[1:] if network.config.top_down else ():
            visit(child)

    visit(0)
    return network.attend(torch.stack(states))[:, 0].softmax(0) @ torch.stack(states)


def plain_thread(network, words, thread):
    vectors = [
        through(network.tokens, network.shrink(words.embed([p]))).amax(0) for p in thread.pieces
    ]
    k, size = network.config.k, len(vectors)
    windows = [plain_tree(network, vectors, thread.parents[:end]) for end in range(k, size + k, k)]
    if network.config.temporal == "gru":
        hidden = None
        for window in windows:
            hidden = network.gru(window, hidden)
        return hidden
    if network.config.temporal == "transformer":
        angles = torch.arange(len(windows))[:, None] / 10_000 ** (torch.arange(0, 24, 2) / 24)
        positions = torch.stack([angles.sin(), angles.cos()], 2).flatten(1)
        return through(network.windows, torch.stack(windows) + positions)[-1]
    return windows[-1]


@presets
@torch.no_grad()
def test_the_batched_network_equals_the_plain_one(words, preset):
    _, network = random_model(words, preset, k=2)
    threads = threads_of(list(plain_trees(random_posts(Random(2), 3, 25)).values()), words)
    threads += [threads[0]._replace(pieces=[[2000 + n] for n in range(6)], parents=EXAMPLE)]
    threads += [threads[0]._replace(pieces=[[2000]], parents=[0])]
    expected = torch.stack([plain_thread(network, words, thread) for thread in threads])
    assert torch.allclose(network.represent(threads, words), expected, atol=1e-4)


def test_the_papers_own_example(words):
    _, network = random_model(words, "ttt-g-td", k=2)
    assert network.window_ends(0, [6]) == [2, 4, 6]

    def groups(top_down):
        plan = Plan(6, top_down)
        plan.tree(0, EXAMPLE)
        posts = list(range(6)) * 3  # of each row
        for group in sorted(chain(*plan.rounds.values()), key=lambda group: group.first_output):
            posts[group.first_output :] = [posts[row] for row in group.members]
        return [{tuple(posts[r] for r in g.members) for g in plan.rounds[n]} for n in (1, 2)]

    assert groups(top_down=True) == [{(0, 1, 2)}, {(1, 3, 5), (2, 4)}]
    assert groups(top_down=False) == [{(1, 3, 5), (2, 4)}, {(0, 1, 2)}]


@presets
@pytest.mark.parametrize("seed", range(2))
def test_stream_equals_batch(words, preset, seed):
    dice = Random(seed)
    model, _ = random_model(words, preset, k=3 + seed)
    posts = disturbed(random_posts(dice, events=[None]), dice)
    scores, whole = scores_of(stream(model, posts, dice)), plain_trees(posts)
    assert {s.thread_id: s.posts for s in scores} == {id: len(t.posts) for id, t in whole.items()}
    afresh = {id: model.score_from_scratch(tree) for id, tree in whole.items()}
    for score in scores:
        assert score.probability == pytest.approx(
            afresh[score.thread_id][score.posts - 1], abs=1e-4
        )
    assert len({round(score.probability, 3) for score in scores}) > len(scores) / 2


@pytest.mark.parametrize(("preset", "rows"), [("ttt-g-td", 4), ("ttt-g-bu", 4 + 3)])
def test_a_step_encodes_only_the_groups_that_changed(words, preset, rows):
    model, network = random_model(words, preset, k=2)
    running, encoded = pipeline(model), []
    names = ["t", "x1", "x2", "x3", "x4", "x5"]
    running.process([post(name, parent=names[p]) for name, p in zip(names, EXAMPLE, strict=True)])
    network.groups[0].register_forward_pre_hook(lambda _, given: encoded.append(len(given[0])))
    running.process([post("x6", parent="x2"), post("x7", parent="x2")])
    assert sum(encoded) == rows
    assert scores_of(running.process([Delete(id="x2"), Flush()]))[-1].posts == 7


def test_the_papers_cleaning():
    assert (
        content_words("@a The 3 POLICE aren't at #Sydney-harbour!") == "police arent sydney harbour"
    )


@pytest.fixture
def story():
    found = trees(read(ROOT / "replay/story.jsonl"))
    return [replace(tree, is_rumour=n % 2 == 0) for n, tree in enumerate(found)]


def test_training_learns_and_resumes_exactly(words, story, monkeypatch, tmp_path):
    config, recipe = PRESETS["ttt-g-td"].resized(4, 24), PaperRecipe(epochs=10, batch_threads=4)
    calm = fit_paper(story, words, config, recipe)
    said = calm.probabilities(calm.represent(threads_of(story, words), words))
    assert said[::2].min() > said[1::2].max()

    def interrupt(step, steps):
        if step == 7:
            raise KeyboardInterrupt

    monkeypatch.setenv("TTT_CACHE", str(tmp_path))
    monkeypatch.setattr(training, "SAVE_EVERY", 0)
    with pytest.raises(KeyboardInterrupt):
        fit_paper(story, words, config, recipe, interrupt)
    steps = []
    resumed = fit_paper(story, words, config, recipe, lambda step, _: steps.append(step))
    assert steps[0] == 8
    assert all(map(torch.allclose, calm.parameters(), resumed.parameters()))


def test_a_preset_is_trained_saved_and_replayed(story, tmp_path):
    labels = {tree.id: "rumour" if tree.is_rumour else "non-rumour" for tree in story}
    lines = (
        p.model_dump_json()[:-1] + f', "label": "{labels[p.thread_id]}"}}'
        for p in read(ROOT / "replay/story.jsonl")
    )
    (tmp_path / "posts").write_text("\n".join(lines))
    ttt("train", tmp_path / "posts", "--model", "ttt-t-bu", "--width", 24, "--out", tmp_path / "m")
    assert (
        "73 posts in 8 threads"
        in ttt("replay", tmp_path / "posts", "--model", tmp_path / "m").stdout
    )


@pytest.mark.parametrize("name", BASELINES)
def test_each_baseline_can_learn(name, story):
    probabilities, _ = run_baseline(name, story * 30, story, seed=0)
    assert probabilities[::2].min() > probabilities[1::2].max()
