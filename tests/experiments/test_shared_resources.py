import pytest


@pytest.mark.parametrize(
    "design", [("--folds", 2), ("--design", "learning-curve", "--dev", "train")]
)
def test_a_study_trains_vectors_on_unlabelled_text_once(cli, tmp_path, monkeypatch, design):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CRFNER_CACHE", str(tmp_path / "cache"))
    # Each sentence has an abbreviation of its own, so no two parts fit the same tokenizer.
    names = [f"Z{first}{second}." for first in "abcde" for second in "abcde"]
    (tmp_path / "train").write_text("".join(f"on O\n{name} B-X\nnow O\n\n" for name in names))
    (tmp_path / "text").write_text("on the road now\nnow on the water\n" * 9)
    (tmp_path / "set.toml").write_text(
        'resources.text.embedding = "text"\ngroups.words.templates = ["lower"]\n'
        'groups.vectors.templates = ["text.vector"]'
    )
    options = "--features", "set.toml", "--seeds", 1, "--jobs", 1, "--set", "epochs=1", "--json"
    assert cli("ablate", "train", *design, *options).stderr.count("Training word vectors") == 1
