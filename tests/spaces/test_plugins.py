import shutil
from pathlib import Path

import pytest

from hgss_tune.methods import METHODS
from hgss_tune.runs.folder import RunFolder
from tests.commands import call

pytestmark = pytest.mark.usefixtures("registries")

HEAD = "from hgss_tune.api import *\n"
BODY = "class M(Method):\n    fidelity = Fidelity.ADAPTED\n    def step(self, stem, epoch): ...\n"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\n", "registers nothing"),
        ("x = 1\nimport no_such_package\n", "mine.py, line 2: ModuleNotFoundError"),
        ("def f(:\n", "SyntaxError"),
        (f"{HEAD}@register('hei')\n{BODY}", "'hei' is taken"),
        (f"{HEAD}@register('a@b')\n{BODY}", "lower-case"),
        (f"{HEAD}@register('m', {{'method.k': [1]}})\n{BODY}", "'method.k'"),
        (f"{HEAD}@register('m')\nclass M(Method): ...\n", "must set `fidelity`"),
    ],
)
def test_a_bad_plugin_is_refused_with_its_cause(tmp_path, source, message):
    (tmp_path / "mine.py").write_text(source)
    assert message in call("list", "--plugin", tmp_path / "mine.py", code=2).stderr


def test_changed_code_may_not_join_trials_that_the_old_code_scored(tmp_path):
    run = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "run-format-1", tmp_path / "run")
    folder, source = RunFolder(run), f"{HEAD}@register('erm')\n{BODY}"
    folder.write(folder.read().model_copy(update={"plugins": ("mine.py",)}))
    folder.plugins.mkdir()
    (folder.plugins / "mine.py").write_text(source)
    (tmp_path / "mine.py").write_text(source + "# changed\n")
    del METHODS["erm"]
    flags = ("--method", "erm", "--epochs", 12, "--set", "backbone.hidden=8", "--out", run)
    refused = call("search", *flags, "--plugin", tmp_path / "mine.py", code=2)
    assert "mine.py has changed since it scored trials of demo erm@mlp" in refused.stderr
