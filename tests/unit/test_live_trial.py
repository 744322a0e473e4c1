"""What a live trial concludes from its playbooks, which are stood in for."""

import json
import signal

import pytest

from tests.live.trial import HOST, Outcome, Trial

NOTHING = f"{HOST}\n  Nothing to remove.\n"
THEIRS = f"{NOTHING}  = keep the cluster: the collection did not create it\n"
OURS = f"{NOTHING}  = keep the cluster: it holds pools that the collection did not create (extra)\n"
ACCOUNT = "123456789012"


@pytest.fixture
def trial(tmp_path, monkeypatch):
    """Runs one, and gives its exit status and its steps."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(change, before=NOTHING, after=NOTHING):
        steps = []
        changes = [{"action": change[0], "kind": change[1], "name": "it", "jobs": []}]
        plan = {"identity": {"cluster": HOST, "account": ACCOUNT}, "changes": changes, "summary": []}

        def playbook(self, step, *_, **__):
            steps.append(step)
            if step == "plan":
                (tmp_path / "trial" / f"{HOST}-plan.json").write_text(json.dumps(plan))
            return Outcome(True, {"list-before": before, "list-after": after}.get(step, " changed=0"))

        monkeypatch.setattr(Trial, "_playbook", playbook)
        return Trial("eks", tmp_path / "trial", []).run(HOST), steps

    return run


def test_a_cluster_that_the_trial_made_and_the_teardown_keeps_is_left(trial, capsys):
    assert trial(("create", "cluster"), after=OURS)[0] == 1
    assert "FAILED  nothing left" in capsys.readouterr().out


def test_what_was_there_before_is_not_left_and_the_saved_plan_is_redacted(trial, tmp_path):
    assert trial(("create", "pool"), before=THEIRS, after=THEIRS)[0] == 0
    assert ACCOUNT not in (tmp_path / "trial" / f"{HOST}-plan.json").read_text()


@pytest.mark.parametrize("kind", ["pool", "add-on", "cluster"])
def test_a_change_that_no_teardown_would_undo_is_refused(trial, kind):
    assert trial(("update", kind)) == (2, ["plan", "list-before"])
