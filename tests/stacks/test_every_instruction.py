"""Single-steps each interpreter, since compilers order their stores differently."""

from support import on_pythons
from support.interpreters import INSTALLED


@on_pythons(*INSTALLED, "3.12-shared", "3.10-stripped")
def test_every_stack_is_whole_and_possible(pyweft_path, processes, python):
    result = processes.run(pyweft_path.parent / "tests/unit/test_every_instruction", python)
    assert result.returncode == 0, result.stderr
    assert "[  PASSED  ] 2 test(s)." in result.stdout + result.stderr
