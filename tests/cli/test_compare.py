from pathlib import Path

SMALL = "--limit", 600, "--seeds", 2, "--jobs", 1


def test_one_command_gives_a_test_a_figure_and_a_report(command, export):
    outcome = command("compare", export, *SMALL, "--chunk", 50, "-o", "study", "--plot", "run.png")
    assert outcome.status == 0
    for expected in "OriginalRBSRISEA", "LearnNIE", "UCB", "per chunk of 50", "Friedman", "[/bold]":
        assert expected in outcome.words
    assert Path("study/report.html").exists()
    assert Path("run.png").read_bytes().startswith(b"\x89PNG")


def test_a_second_call_resumes(command, export):
    arguments = "compare", export, "demo", *SMALL, "-m", "ucb", "-m", "sea", "-o", "study", "--json"
    first = command(*arguments).json
    assert (len(first["runs"]), first["significance"]["test"]) == (8, "Wilcoxon")
    assert first["summary"]["UCB"]["gmean"].keys() == {"mean", "interval", "low", "high"}
    assert command(*arguments).json == first  # down to the times measured


def test_a_failing_model_is_named_and_the_others_are_shown(command, export):
    status, out, err = command(
        "compare", export, *SMALL, "-m", "ucb", "-m", "river.naive_bayes.GaussianNB"
    )
    assert (status, "UCB" in out, err.count("Failed: GaussianNB on export")) == (1, True, 2)


def test_when_every_run_fails_one_line_says_why(command, export):
    status, out, err = command("compare", export, *SMALL, "-m", "ucb", "--time", "when")
    assert (status, out, err.count("\n"), "'when'" in err) == (1, "", 1, True)


def test_a_fair_comparison_says_what_was_done(command, export):
    fair = "--threshold-rule", "f1", "--tune", 0.3, "--trials", 2, "--grid", "ucb(ratio=[1.0])"
    late = "--delay", 5, "--stream-delay", "export=20"
    outcome = command("compare", export, "demo", *SMALL, "-m", "ucb", "-m", "sea", *fair, *late)
    for expected in (
        "20 rows late for export; per row, 5 rows late for demo",
        "fits the threshold online to F1",
        "2 trials for each model",
        "Effect size",
        "Average precision, which needs no threshold",
    ):
        assert expected in outcome.words


def test_a_wrong_name_is_refused(command, export):
    for option in ("--stream-delay", "other=3"), ("--grid", "sea(n_models=[5])"):
        status, _, err = command("compare", export, *SMALL, "-m", "ucb", "--tune", 0.2, *option)
        assert status and option[0] in err
