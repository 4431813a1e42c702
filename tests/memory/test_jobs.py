import json
from uuid import uuid4

import pytest
from django.core.management import call_command
from django.db import transaction
from django_tasks_db.models import DBTaskResult

from accounts.refusals import Refusal
from memory import documents, jobs
from memory.lab import charts, pictures, runs
from memory.lab.recipe import Recipe
from memory.models import Run
from tests.memory.stories import story
from tests.memory.test_chat import shelve

STORY = "\n".join(story(19))  # Too short for a space to be learned.


@pytest.fixture
def unseen(member):
    """Nothing is committed, so the server's worker does not take the jobs."""
    with transaction.atomic():
        yield member.user
        transaction.set_rollback(True)


def jobs_of(user):
    found = DBTaskResult.objects.filter(task_path=jobs.take_turn.module_path)
    return found.filter(args_kwargs__args__0=user.pk)


def test_a_person_has_one_job_and_a_file_that_kills_it_fails_alone(unseen):
    collection = documents.create_collection(unseen, "Notes")
    for name in ("huge.txt", "https://example.org/.txt"):
        documents.add(collection, name, f"Some words in {name}".encode())
    assert jobs_of(unseen).count() == 1
    collection.documents.filter(name="huge.txt").update(state="working")
    jobs_of(unseen).update(status="FAILED")
    jobs.wake(unseen.pk)
    assert jobs_of(unseen).ready().count() == 1
    jobs.take_turn.call(unseen.pk)
    assert [document.state for document in collection.documents.all()] == ["failed", "done"]


def test_a_file_is_taken_once_unless_it_failed(unseen):
    collection = documents.create_collection(unseen, "Notes")
    documents.create(collection, "notes.pdf", b"Some words.").fail("It is damaged.")
    documents.create(collection, "notes.txt", b"Some words.")
    with pytest.raises(Refusal, match=r"already, as notes\.txt"):
        documents.create(collection, "copy.txt", b"Some words.")
    documents.create(documents.create_collection(unseen, "Others"), "copy.txt", b"Some words.")


def test_a_job_that_lost_the_database_is_tried_again(unseen):
    collection = documents.create_collection(unseen, "Notes")
    documents.add(collection, "a.txt", b"Some words.")
    collection.documents.update(state="working")
    jobs_of(unseen).update(status="FAILED", exception_class_path="django.db.OperationalError")
    jobs.wake(unseen.pk)
    assert (jobs_of(unseen).ready().count(), collection.documents.get().state) == (1, "working")


def test_a_run_in_slices_equals_the_commands(member, tmp_path, capsys, monkeypatch):
    """UMAP is left to the browser test, since compiling it is slow."""
    monkeypatch.setattr(pictures, "_describe", lambda v: {"crowding": pictures.crowding(v)})
    (tmp_path / "story.txt").write_text(STORY)
    call_command("memory_lab", member.user.username, "Story", tmp_path / "story.txt")
    printed = json.loads(capsys.readouterr().out)
    run = runs.create(member.user.collections.get(), Recipe())
    for _ in range(3):
        jobs.advance(Run.objects.get(pk=run.pk), lambda: False)
    assert len(Run.objects.get(pk=run.pk).epochs) == 3
    jobs.advance(run := Run.objects.get(pk=run.pk), lambda: True)
    assert run.epochs == printed["epochs"]


def test_a_run_never_shows_another_collections_passage(member, join):
    own, foreign = shelve(member.user, "Mine."), shelve(join().user, f"Theirs {uuid4()}")
    side = {"pca": [[0, 0], [1, 1]]}
    run = Run(
        collection=own.collection,
        passage_ids=[document.passages.get().pk for document in (own, foreign)],
        picture={"rows": [0, 1], "clusters": [0, 0], "before": side, "after": side},
    )
    assert [point[0] for point in charts.scatter(run, "pca", "cluster")["points"]] == ["Mine."]
    assert len(runs.passages_of(run)) == 1
