"""An event has no labels, so `--span` places it by the samples of its thread."""

from support.synthetic import MS, Synthetic, py


def test_a_sample_that_overlaps_a_wait_does_not_hide_what_follows(pyweft):
    """The wait's start is an estimate, which here lies before the last sample that led up to it."""
    stack = [py("main")]
    polite, rude = {"pyweft.inside": "1 polite"}, {"pyweft.inside": "2 rude"}
    capture = Synthetic().add(stack, at_ms=5, **polite).add(stack, at_ms=12)
    capture.add(stack, 200, "blocked", at_ms=11)
    for at_ms in range(211, 400):
        capture.add(stack, at_ms=at_ms, **rude)
    capture.add(stack, at_ms=402, **polite)
    capture.event("task_step", 0, 10 * MS, stack, function="polite")
    capture.event("task_step", 211 * MS, 189 * MS, stack, function="rude")
    saved = capture.save(pyweft)
    for span in "polite", "rude":
        running = saved.topic("--tasks", "--span", span)["running"]
        assert [row["function"] for row in running] == [span]
