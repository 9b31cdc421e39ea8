"""A pre-fork server, or multiprocessing, may fork while another thread is in the tagger."""

import os
import signal
import threading
from dataclasses import replace

import pytest

import crfner
from crfner.model import predictor

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]
TEXT = "Water is over Corliss Road near Sable Creek"


def child_finds(tagger, wanted):
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(20)  # ends a child that is stuck
            os._exit(tagger.extract(TEXT) != wanted)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("step", ["compiling", "filling the cache"])
def test_a_child_can_tag_whatever_another_thread_was_doing(sample, monkeypatch, step):
    inside, forked, thread = threading.Event(), threading.Event(), None

    def paused(function, own_step):
        def call(*arguments):
            if own_step == step and threading.current_thread() is thread:
                inside.set()
                forked.wait()
            return function(*arguments)

        return call

    monkeypatch.setattr(predictor, "plan_features", paused(predictor.plan_features, "compiling"))
    group = crfner.Group("small", paused(str.lower, "filling the cache"))
    tagger = crfner.train(sample["train"], groups=[group], settings={"epochs": 3})
    wanted, fresh = tagger.extract(TEXT), replace(tagger)
    thread = threading.Thread(target=fresh.extract, args=[TEXT])
    thread.start()
    try:
        assert inside.wait(60) and wanted and child_finds(fresh, wanted)
    finally:
        forked.set()
        thread.join()
    assert fresh.extract(TEXT) == wanted


def test_a_child_can_tag_while_another_thread_is_in_the_engine(tagger):
    """That thread holds no GIL for most of its time, so the forks fall anywhere in its work."""
    wanted, fresh, done = tagger.extract(TEXT), replace(tagger), threading.Event()

    def work():
        while not done.is_set():
            fresh.extract_many([f"{TEXT} é{number}" for number in range(2000)])

    thread = threading.Thread(target=work)
    thread.start()
    try:
        assert wanted and all(child_finds(fresh, wanted) for _ in range(5))
    finally:
        done.set()
        thread.join()
