"""A pre-fork server, or multiprocessing, may fork while another thread is in the tagger."""

import os
import pickle
import signal
import threading
from unittest import mock

import pytest
from crfner.features.word_rows import WordScorer

TEXT = "Water is over Corliss Road near Sable Creek"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("step", ["__init__", "fill"], ids=["compiling", "filling the cache"])
def test_a_child_can_tag_whatever_another_thread_was_doing(tagger, step):
    wanted, fresh = tagger.extract(TEXT), pickle.loads(pickle.dumps(tagger))
    inside, forked, original = threading.Event(), threading.Event(), getattr(WordScorer, step)

    def paused(*arguments):
        if threading.current_thread() is thread:
            inside.set()
            forked.wait()
        return original(*arguments)

    thread = threading.Thread(target=fresh.extract, args=[TEXT])
    with mock.patch.object(WordScorer, step, paused):
        thread.start()
        assert inside.wait(60)
        if not (child := os.fork()):
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(20)  # ends a child that is stuck
                os._exit(fresh.extract(TEXT) != wanted)
            finally:
                os._exit(2)
        forked.set()
        thread.join()
    assert wanted and os.waitpid(child, 0)[1] == 0
    assert fresh.extract(TEXT) == wanted
