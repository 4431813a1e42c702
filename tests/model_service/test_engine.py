"""Scheduling, the cache and the library, on tiny random models."""

import shutil
import threading
import time
from concurrent.futures import CancelledError

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from model_service import jobs, token_map
from model_service.cache import EVERYONE, PrefixCache
from model_service.download import fetch
from model_service.jobs import Patience, Read
from model_service.library import DEFAULT_SOURCE, Library, Unavailable
from model_service.scheduler import AT_ONCE, Scheduler, Share, requeue
from model_service.task import Task
from tests.conftest import Reference
from tests.model_service.test_accuracy import check_inspection, worst_error
from tests.server import wait_for
from tests.texts import TOLERANCE


def tiny(folder, kind="gpt2"):
    sizes = {"num_hidden_layers": 2, "num_attention_heads": 2, "hidden_size": 64}
    if kind != "gpt2":
        sizes |= {"num_key_value_heads": 1, "intermediate_size": 72, "head_dim": 32}
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        kind, vocab_size=50257, eos_token_id=50256, initializer_range=0.3, **sizes
    )
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    shutil.copy(fetch(DEFAULT_SOURCE) / "tokenizer.json", folder)
    return str(folder)


def library_of(*folders, weight_bytes=10**9):
    return Library(folders, weight_bytes=weight_bytes, cache_bytes=10**6)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return library_of(tiny(tmp_path_factory.mktemp("models") / "tiny")).load("tiny").result()


@pytest.fixture
def passes(model, monkeypatch):
    """How many tokens each forward pass ran."""
    sizes, extend = [], model.network.extend

    def counting(pieces):
        sizes.append(sum(len(piece.ids) for piece in pieces))
        extend(pieces)

    monkeypatch.setattr(model.network, "extend", counting)
    return sizes


@pytest.mark.parametrize("kind", ["llama", "qwen2", "qwen3"])
def test_each_architecture_matches_transformers(tmp_path, kind):
    folder = tiny(tmp_path / kind, kind)
    model, reference = library_of(folder).load(kind).result(), Reference(folder)
    assert worst_error(model, reference, list(range(100, 200))) < TOLERANCE
    check_inspection(model, reference, list(range(100, 130)))


def test_owners_share_the_primer_and_nothing_else(model, passes):
    ids = [*model.template.opening_ids, 5, 6, 7]
    for owner, asked in [("ann", ids), ("ann", [*ids, 8]), ("ann", ids), ("bob", ids)]:
        model.submit(owner, jobs.predict(asked)).result()
    assert passes == [3, 1, 3]


def test_the_cache_keeps_to_its_budget(model):
    for i in range(30):
        model.submit(f"owner{i}", jobs.predict([i] * 200)).result()
    model.submit("last", jobs.predict([1])).result()
    entries = model.engine.cache.entries()
    assert sum(entry.sequence.nbytes for entry in entries) < 1.1 * 10**6
    assert {EVERYONE, "owner29"} <= {entry.key[1] for entry in entries}


def test_a_newer_preview_replaces_a_waiting_one(model):
    def waiting():
        yield Read([1], due=time.monotonic() + 60)

    older, others = model.submit("ann", waiting(), "draft"), model.submit("bob", waiting(), "draft")
    model.submit("ann", jobs.predict([2]), "draft").result()
    with pytest.raises(CancelledError):
        older.result()
    assert others.cancel()


def test_an_answer_that_takes_too_long_is_given_up(model, monkeypatch):
    def waiting():
        yield Read([1], due=time.monotonic() + 60)

    monkeypatch.setattr("model_service.library.PATIENCE_SECONDS", 0.2)
    with pytest.raises(Unavailable, match="too busy"):
        model.answer("impatient", waiting())
    wait_for(lambda: not model.engine.backlog("impatient"))


def test_a_bad_job_fails_alone(model):
    gate = threading.Event()

    def blocking():
        gate.wait()
        return (yield from jobs.predict([1]))

    good, bad = model.submit("ann", blocking()), model.submit("bob", jobs.predict([10**6]))
    gate.set()
    assert good.result().rank(0) > 0
    with pytest.raises(ValueError, match="the model's tokens"):
        bad.result()


def plan(model, reads, since=100, last_pass=0.1):
    tasks = [
        Task(iter(()), model.network, o, read=read, waiting_since=since, sliced=since)
        for o, read in reads
    ]
    scheduler = Scheduler(PrefixCache(10**9))
    scheduler.record(scheduler.plan(tasks[:1], 100), last_pass)
    return [(share.task.owner, share.rows) for share in scheduler.plan(tasks, 100)]


def test_a_due_token_goes_before_a_flood_which_is_sliced(model):
    flood = [("flood", Read([i] * 1000)) for i in range(50)]
    first, second = plan(model, [*flood, ("paced", Read([7], due=99))])
    assert first == ("paced", 1)
    assert second[0] == "flood"
    assert second[1] < 50


def test_many_who_wait_get_longer_passes_and_one_script_does_not(model):
    def rows(owners):
        waiting = [(owner, Read([1] * 1000, patience=Patience.REPLY)) for owner in owners]
        return sum(rows for _, rows in plan(model, [*waiting, ("paced", Read([7], due=99))], 90))

    assert rows("abcdefgh") > 4 * rows("aaaaaaaa")


def test_a_short_question_does_not_jump_a_long_queue(model):
    old, new = (
        Task(
            iter(()),
            model.network,
            owner,
            read=Read(ids, patience=Patience.REPLY),
            waiting_since=at,
        )
        for owner, ids, at in [("old", [1] * 250, 90), ("new", [2] * 10, 100)]
    )
    assert Scheduler(PrefixCache(10**9)).plan([new, old], 100)[0].task is old


@pytest.mark.parametrize(("is_flood", "first"), [(False, "preview"), (True, "reply")])
def test_a_preview_that_has_waited_long_goes_first_unless_its_lane_moves(model, is_flood, first):
    def task(owner, patience, since):
        read = Read([1] * 250, patience=patience)
        return Task(iter(()), model.network, owner, read=read, waiting_since=since, sliced=since)

    preview, other = (task("preview", Patience.PREVIEW, 95) for _ in "12")
    requeue([preview, other], [Share(preview, 10)], [other] * is_flood, 100)
    tasks = [task("reply", Patience.REPLY, 100), preview]
    assert Scheduler(PrefixCache(10**9)).plan(tasks, 100)[0].task.owner == first


def test_a_light_owner_goes_before_a_heavy_one(model):
    shares = plan(model, [("heavy", Read([1] * 100)), ("light", Read([2] * 100))])
    assert shares[0][0] == "light"


def test_one_owner_cannot_fill_a_pass(model):
    assert len(plan(model, [("flood", Read([i])) for i in range(100)], last_pass=0)) == AT_ONCE


def test_idle_models_make_room_for_others(tmp_path):
    library = library_of(tiny(tmp_path / "a"), tiny(tmp_path / "b"), weight_bytes=30 * 10**6)
    library.load("a").result()
    library.load("b").result()
    assert library.shelves["a"].model is None
    assert library.load("a").result().submit("ann", jobs.predict([1])).result().rank(0) > 0


def test_a_model_too_large_for_the_budget_says_so(tmp_path):
    with pytest.raises(Unavailable, match="no room in memory"):
        library_of(tiny(tmp_path / "a"), weight_bytes=10**6).load("a").result()


def test_a_models_own_code_is_never_run(tmp_path):
    folder = tmp_path / "sly"
    tiny(folder)
    config = '{"model_type": "sly", "eos_token_id": 1, "auto_map": {"AutoConfig": "sly.Config"}}'
    (folder / "config.json").write_text(config)
    (folder / "sly.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(Unavailable, match="could not be loaded"):
        library_of(str(folder)).load("sly").result()
    assert not (tmp_path / "ran").exists()


def test_the_shipped_map_places_every_token_and_keeps_like_with_like(gpt2):
    found = token_map.TokenMap.from_bytes(
        token_map.shipped_path("gpt2", gpt2.revision).read_bytes()
    )
    assert (found.points.shape, len(set(found.landmarks))) == ((50257, 2), 5000)
    monday, friday, saturdays, seven = found.points[
        gpt2.vocabulary.encode(" Monday Friday Saturdays 7")
    ].astype(float)
    assert abs(monday - friday).max() < abs(monday - seven).max() / 5
    assert abs(monday - saturdays).max() < abs(monday - seven).max() / 5
    assert gpt2.vocabulary.encode(" comple")[0] not in found.landmarks


def test_neighbours_are_the_largest_cosines(gpt2, reference):
    table = reference.model.transformer.wte.weight
    expected = torch.cosine_similarity(table, table[3290][None]).topk(11)
    ids, cosines = zip(*token_map.neighbours(gpt2.network.embeddings, 3290), strict=True)
    assert list(ids) == expected.indices[1:].tolist()
    assert cosines == pytest.approx(expected.values[1:].tolist(), abs=1e-5)
