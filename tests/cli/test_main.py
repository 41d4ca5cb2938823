import tomllib
from pathlib import Path
from unittest.mock import Mock

import pytest

from sammi.errors import SammiError
from sammi_services.cli.main import main


def test_version_option_prints_project_version(capsys):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"sammi {project['version']}\n"


def test_exception_group_prints_messages_unless_it_has_an_unexpected_error(monkeypatch, capsys):
    group = ExceptionGroup("outer", [ExceptionGroup("inner", [SammiError("invalid setting")])])
    run_command = Mock(side_effect=[group, ExceptionGroup("mixed", [group, ValueError()])])
    monkeypatch.setattr("sammi_services.cli.ingest.run", run_command)
    assert main(["ingest"]) == 1
    assert capsys.readouterr().err == "sammi ingest: invalid setting\n"
    with pytest.raises(ExceptionGroup, match="mixed"):
        main(["ingest"])
