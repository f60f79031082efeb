"""Known flaws of real servers are found, and their data is left alone."""

import os

import pytest
from support.gitea import run_gitea
from support.mocking import check
from support.outside import free_port, installed, running

from toolcrib import Toolset

pytestmark = pytest.mark.slow


def fixes(result):
    return " ".join(found["fix"] for found in result["disagreements"])


def test_gitea():
    with run_gitea() as gitea:
        login = f"token {gitea.token}"
        tools = Toolset.load(
            gitea.spec, base_url=gitea.base_url, headers={"Authorization": login}, writes="allow"
        )
        with tools:
            tools.call("createCurrentUserRepo", {"name": "kept", "description": "Mine", "auto_init": True})
            options = [
                "--base-url",
                gitea.base_url,
                "--header",
                f"Authorization: {login}",
                "--writes",
                "allow",
            ]
            report = check(gitea.spec, *options)
            left = [(repo["name"], repo["description"]) for repo in tools.call("repoSearch").data["data"]]
    print("Gitea", report["summary"])
    assert (left, report["left_behind"]) == ([("kept", "Mine")], [])
    assert fixes(report["issueCreateIssue"]) == "Mark the request body as required."
    assert fixes(report["adminCreateUser"]) == "Mark body.password as required."
    assert "answer.milestone" in [issue["at"] for issue in report["issueGetIssue"]["differences"]]


def test_jupyter_server(tmp_path):
    port, notebooks = free_port(), tmp_path / "notebooks"
    notebooks.mkdir()
    (notebooks / "kept.txt").write_text("Mine", "utf-8")
    command = [installed("py/bin/jupyter-server"), "--ip", "127.0.0.1", "--port", port, "--allow-root"]
    command += ["--no-browser", "--IdentityProvider.token=test-token", f"--ServerApp.root_dir={notebooks}"]
    command += ["--ServerApp.terminals_enabled=False"]
    with running(command, port, tmp_path / "log.txt", env=os.environ | {"HOME": str(tmp_path)}):
        url = f"http://127.0.0.1:{port}"
        options = ["--base-url", url, "--header", "Authorization: token test-token", "--writes", "allow"]
        report = check(f"{url}/api/spec.yaml", *options)
    print("Jupyter Server", report["summary"])
    assert {path.name: path.read_text("utf-8") for path in notebooks.glob("[!.]*")} == {"kept.txt": "Mine"}
    assert "query.content" in fixes(report["get_api_contents_by_path"])
    assert fixes(report["post_api_sessions"]) == "Mark body.type as required."
    assert "answer.content" in [issue["at"] for issue in report["put_api_contents_by_path"]["differences"]]
