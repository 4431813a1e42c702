import json

import bm25s
import numpy as np
import pytest
from django.core.management import CommandError, call_command
from hypothesis import given, settings
from hypothesis import strategies as st

from memory import learning, passages
from memory.lab.autoencoder import Autoencoder, is_validation
from memory.lab.pictures import crowding
from memory.lab.recipe import Recipe
from memory.lab.trainers import make, save
from memory.search import encoders, expansion, index, words
from memory.search.index import Entry, Index
from memory.search.space import Space
from tests.memory.stories import story

TEXTS = story(40)
QUERY = "Who left a lantern at the harbour?"


@pytest.fixture(scope="module")
def vectors():
    return encoders.embed(TEXTS).astype("f2").astype("f4")


@pytest.fixture(scope="module")
def rows():
    found = [passages.whole(text) for text in TEXTS]
    for number, passage in enumerate(found):
        passage.pk, passage.document_id, passage.position = number + 1, *divmod(number, 50)
    return found


def built(rows, vectors, batches, space=Space()):  # noqa: B008
    made = Index(space)
    for batch in batches:
        made.extend(
            [
                Entry(i + 1, rows[i].document_id, 0, 0, "", rows[i].terms, vectors[i].astype("f2"))
                for i in batch
            ]
        )
    return made


def test_an_embedding_does_not_depend_on_its_batch(vectors):
    assert encoders.embed([TEXTS[7]])[0] == pytest.approx(vectors[7], abs=1e-3)


def test_unshared_wording_is_bm25(rows, vectors):
    peer = bm25s.BM25(k1=index.K1, b=index.B, method="lucene")
    peer.index([[str(term) for term in words.terms(text)] for text in TEXTS], show_progress=False)
    terms = words.terms(QUERY)
    ours = built(rows, vectors, [range(200)]).wording(terms, shared=False)[1:]
    assert ours == pytest.approx(peer.get_scores([str(term) for term in terms]), rel=0.01)


def test_the_index_scores_against_the_expanded_vectors(rows, vectors):
    corpus = learning.corpus_of(rows, vectors)
    space, query = expansion.trial(corpus, Space()).space, encoders.embed([QUERY])
    ours = built(rows, vectors, [range(200)], space).meaning(query[0])[1:]
    assert ours == pytest.approx(corpus.expanded(space) @ space(query)[0], abs=2e-3)


@settings(max_examples=15)
@given(st.randoms(use_true_random=False), st.integers(1, 200))
def test_appending_in_any_order_of_documents_gives_the_same_scores(rows, vectors, random, size):
    queues = [iter(range(start, start + 50)) for start in range(0, 200, 50)]
    order = [next(queue) for queue in random.sample(queues * 50, 200)]
    grown = built(rows, vectors, [order[i : i + size] for i in range(0, 200, size)])
    whole, back = built(rows, vectors, [range(200)]), np.argsort(grown.ids.values)
    assert grown.meaning(vectors[3])[back] == pytest.approx(whole.meaning(vectors[3]), abs=2e-3)
    terms = words.terms(QUERY)
    assert grown.wording(terms)[back] == pytest.approx(whole.wording(terms), abs=1e-4)


def test_a_space_spreads_passages_and_replaces_only_a_worse_one(rows, vectors, monkeypatch):
    corpus = learning.corpus_of(rows, vectors)
    first = expansion.trial(corpus, Space())
    assert first.passed
    assert crowding(first.space(vectors))["mean_cosine"] < crowding(vectors)["mean_cosine"] / 4
    flat = Space(np.zeros(384, "f4"), np.ones((384, 384), "f4"))
    monkeypatch.setattr(expansion, "train", lambda _: [flat])
    assert not expansion.trial(corpus, first.space).passed


def test_validation_shares_no_duplicates_with_training():
    texts = [*TEXTS, *(f"Zoe: {text.split(': ')[1].upper()}" for text in TEXTS)]
    held = is_validation(texts)
    said = np.array([text.split(": ")[1].lower() for text in texts])
    assert 0 < held.mean() < 0.5
    assert not {*said[held]} & {*said[~held]}


def test_progressive_training_grows_beats_the_mean_and_resumes_exactly(rows, vectors):
    straight, first = (Autoencoder(Recipe(), vectors, TEXTS) for _ in range(2))
    epochs = [straight.train(number) for number in range(50)]
    assert epochs[0].items < epochs[10].items < epochs[-1].items == len(straight.training)
    assert epochs[-1].validation_loss < epochs[-1].baseline_loss
    for number in range(45):
        first.train(number)
    assert make(Recipe(), rows, vectors, save(first)).train(45) == epochs[45]


def test_a_stall_halves_the_rate_and_doubles_the_batch(vectors):
    trainer = Autoencoder(Recipe(method="standard"), vectors, TEXTS)
    trainer.plateau.best = 0
    epochs = [trainer.train(number) for number in range(7)]
    assert (epochs[-1].rate, epochs[-1].batch) == (epochs[0].rate / 2, epochs[0].batch * 2)


def test_memory_eval_finds_an_answer_by_its_context(tmp_path, capsys):
    turns = [*TEXTS[:60], "Ada: When did you adopt the parrot?", "Bruno: Last May.", *TEXTS[60:120]]
    (tmp_path / "qrels").mkdir()
    (tmp_path / "qrels/test.tsv").write_text("query-id\tcorpus-id\tscore\nq\t61\t1\n")
    (tmp_path / "queries.jsonl").write_text('{"_id": "q", "text": "Parrot adoption date"}')
    lines = [json.dumps({"_id": str(i), "text": text}) for i, text in enumerate(turns)]
    (tmp_path / "corpus.jsonl").write_text("\n".join(lines))
    call_command("memory_eval", tmp_path, "--json")
    result = json.loads(capsys.readouterr().out)
    assert list(result) == ["raw", "bm25", "autoencoder", "expanded", "default"]
    assert (result["bm25"], result["default"]) == ({"recall@10": 0}, {"recall@10": 1})
    with pytest.raises(CommandError, match="not a BEIR folder"):
        call_command("memory_eval", tmp_path / "qrels")
