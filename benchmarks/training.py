"""The tables of training speed."""

from collections.abc import Iterator

from harness import measured
from plan import Plan
from recipes import TITLES
from trainers import crfner_run, crfsuite_run, estimator_run

from crfner.reporting.tables import Table, number

# (corpus, c1, c2, CRFsuite's cap on iterations): the tutorial's penalties, and CRFsuite's defaults.
_PROBLEMS = [
    ("harvey", 0.1, 0.1, 100),
    ("harvey", 0.0, 1.0, None),
    ("weibo", 0.1, 0.1, 100),
    ("conll2000", 0.1, 0.1, 100),
]
_GIVE_UP_AFTER = 2000


def training(plan: Plan) -> Iterator[Table]:
    rows = []
    for corpus, c1, c2, cap in _PROBLEMS:
        if corpus not in plan.corpora:
            continue
        problem = plan.training_file(corpus), c1, c2
        peer = measured(plan.repeats, crfsuite_run, *problem, cap)
        sides = [("python-crfsuite", peer)]
        for jobs in (1, 2):
            ours = measured(plan.repeats, crfner_run, *problem, _GIVE_UP_AFTER, peer["loss"], jobs)
            if ours["weights"] != peer["weights"]:
                raise RuntimeError(f"the two sides do not have the same weights on {corpus}")
            sides.append((f"crfner, {jobs} thread{'s' * (jobs > 1)}", ours))
        for name, side in sides:
            ratio = peer["seconds"] / side["seconds"]
            whole = (peer["seconds"] + peer["loading"]) / (side["seconds"] + side["loading"])
            rows.append(
                [
                    f"{TITLES[corpus]}, c1 {c1:g}, c2 {c2:g}, {f'cap {cap}' if cap else 'no cap'}",
                    name,
                    side["iterations"],
                    number(side["loss"], ",.1f"),
                    number(side["seconds"]),
                    number(ratio, ".1f"),
                    number(peer["pass"] / side["pass"], ".1f"),
                    number(side["loading"]),
                    number(whole, ".1f"),
                    number(side["megabytes"], ".0f"),
                    side["runs"],
                ]
            )
        header = ["problem", "trainer", "iterations", "loss", "training s", "speed-up"]
        header += ["speed-up of one pass", "loading s", "speed-up with loading", "peak MB", "runs"]
        note = (
            "crfner stops at the first iteration whose loss is at most CRFsuite's last. It gains "
            "most in the early iterations, so a low cap flatters it; the speed-up of one pass does "
            "not depend on the cap."
        )
        yield Table("Training to CRFsuite's final loss", header, rows, note, text_columns=2)


def estimator(plan: Plan) -> Iterator[Table]:
    rows = []
    for name, arguments in {
        "c1 0.1, c2 0.1, 100 iterations": {"c1": 0.1, "c2": 0.1, "max_iterations": 100},
        "c2 1, until each stops itself": {},
    }.items():
        peer, ours = (
            measured(plan.repeats, estimator_run, module, "harvey", plan.limit, *arguments.items())
            for module in ("sklearn_crfsuite", "crfner")
        )
        ratio, gap = peer["seconds"] / ours["seconds"], 100 * (ours["loss"] / peer["loss"] - 1)
        plan.headlines.setdefault("estimator", f"{ratio:.1f}")
        pairs = list(zip(peer["tags"], ours["tags"], strict=True))
        equal = 100 * sum(one == other for one, other in pairs) / len(pairs)
        rows.append(
            [
                name,
                f"{peer['iterations']} / {ours['iterations']}",
                number(peer["seconds"]),
                number(ours["seconds"]),
                number(ratio, ".1f"),
                number(gap, "+.3f"),
                number(equal),
                f"{peer['runs']} / {ours['runs']}",
            ]
        )
    header = ["settings", "iterations", "sklearn-crfsuite s", "crfner.CRF s", "speed-up"]
    header += ["crfner's loss, % more", "test tags equal, %", "runs"]
    note = "One thread, conversion of the dicts included. Pairs are sklearn-crfsuite / crfner."
    yield Table("fit on the tutorial's dicts, HarveyNER", header, rows, note)
