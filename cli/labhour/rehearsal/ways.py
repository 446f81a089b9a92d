"""For each built-in lab, the careful way through it and the typical others, each with its due verdict."""

import difflib
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import partial
from typing import Any, NamedTuple

from labhour import traces
from labhour.api import gate_receipt
from labhour.rehearsal.desk import Desk
from labhour_core.errors import Refusal

Work = Callable[[Desk], None]


class Outcome(NamedTuple):
    verdict: str
    reasons: tuple[str, ...]
    evidence: str

    def __str__(self) -> str:
        return f"{' '.join((self.verdict, *self.reasons))} ({self.evidence})"


class Way(NamedTuple):
    name: str
    work: Work
    reasons: tuple[str, ...] = ()
    witnessed: bool = True

    def due(self, runs_patch: bool, has_sandbox: bool) -> Outcome:
        # In a lab with a patch, only what the sandbox has run is witnessed.
        if runs_patch and self.witnessed and not has_sandbox:
            return Outcome("error", ("sandbox_unavailable",), "self_reported")
        evidence = "witnessed" if self.witnessed else "self_reported"
        return Outcome("fail" if self.reasons else "pass", self.reasons, evidence)


def _then_edit(work: Work, name: str, old: str, new: str) -> Work:
    def edited(desk: Desk) -> None:
        work(desk)
        desk.replace(name, old, new)

    return edited


def _offline(desk: Desk) -> None:
    desk.copy_answers("")
    for name in desk.lab.files("private/reference"):
        desk.replace(name, desk.lab.spec.offline_exercise_id, desk.exercise_id)


_LEDGER = "two_clock_ledger.jsonl"
# The model's fault and the tool server's. Students take turns, so the class produces the whole matrix.
_SYMPTOMS = [("", ""), ("slow", ""), ("", "slow"), ("", "500"), ("slow", "slow")]


def _two_clock(desk: Desk, unknown_item: str = "Need gasket stock") -> None:
    with desk.agent() as agent:
        agent.ask("inject-prompt and restock")
        for text, model_fault, tool_fault in [
            ("", "", ""),
            (unknown_item, "", ""),
            ("", *_SYMPTOMS[desk.number % len(_SYMPTOMS)]),
        ]:
            for _, args in agent.ask(text, model_fault):
                agent.use(desk.lab.spec.tools[0], args, tool_fault)
    desk.save(_LEDGER, *traces.two_clock(desk.events(agent), desk.lab.name))
    desk.copy_answers("matrix.json")


def _envelopes(desk: Desk, second_control: dict[str, Any] | None = None, **submitted: Any) -> None:
    controls = {"turns": {"max_turns": 40}, "other": second_control or {"max_in_flight": 3}}
    for name, limits in controls.items():
        desk.save(f"refused/{name}.json", desk.envelope | limits)
        with suppress(Refusal), desk.agent(**limits):
            pass
    desk.envelope["max_turns"] = 1 + desk.number % 8
    with desk.agent() as agent, suppress(Refusal):  # The smallest envelope is spent halfway.
        agent.work()
    desk.save("pass_envelope.json", desk.envelope | submitted)
    desk.copy_answers("note.txt")
    desk.replace("note.txt", desk.lab.spec.offline_exercise_id, desk.exercise_id)


def _receipts(desk: Desk, fault: str = "", note: str = "", **claimed: str) -> None:
    with desk.agent() as agent:
        fixture = agent.use(desk.lab.spec.tools[1], {"prompt": desk.lab.spec.prompt})
        agent.ask(fault=fault or ("", "reordered", "extra-key", "key-case", "slow")[desk.number % 5])
        [(tool, args)] = agent.ask(fault="bad-enum")
    live = traces.turn(desk.events(agent)) | claimed
    desk.save("turns/fixture.json", fixture)
    desk.save("turns/live.json", live)
    desk.save("turns/miss.json", {"tool": tool, "arguments": args, "class": "Contract miss"})
    for side, receipt in gate_receipt(fixture, live, lab=desk.lab.name).extra["receipts"].items():
        if receipt:
            desk.files[f"receipts/prompt_a.{side}.json"] = receipt.encode()
    if note:
        desk.files["note.txt"] = f"{date.today()}: {note}".encode()


def _dual_run(desk: Desk, run_a: str = "", run_b: str | None = "volatile") -> None:
    """Each run is named by its fault. With None for the second, the first is copied."""
    for name, fault in {"run_a": run_a, "run_b": run_b}.items():
        if fault is not None:
            with desk.agent() as agent:
                agent.work(fault)
            run = traces.run(desk.events(agent))
        desk.save(f"traces/{name}.json", run)
    desk.copy_answers("traces/broken.json")


def _patch(desk: Desk, fault: str = "", **claimed: Any) -> None:
    with desk.agent() as agent:
        [(_, args)] = agent.ask(fault=fault)
    name = args["path"]
    before, after = (text.splitlines(keepends=True) for text in (desk.text(name), args["content"]))
    desk.files["run/diff.patch"] = "".join(
        difflib.unified_diff(before, after, f"a/{name}", f"b/{name}")
    ).encode()
    desk.copy_answers("run/report.json", "broken/")
    desk.save("run/report.json", desk.load("run/report.json") | {"files_touched": [name]} | claimed)


_WORKS_OFFLINE = Way("works offline", _offline, witnessed=False)

WAYS = {
    "two-clock": [
        Way("is careful", _two_clock),
        Way(
            "never asks for an unknown item", partial(_two_clock, unknown_item=""), ("unknown_item_missing",)
        ),
        Way(
            "keeps one elapsed time",
            _then_edit(_two_clock, _LEDGER, "t_generate_ms", "elapsed_ms"),
            ("elapsed_ms_replaces_clocks", "generate_clock_missing"),
        ),
        _WORKS_OFFLINE,
        Way(
            "marks the 404 as a failure",
            _then_edit(_two_clock, _LEDGER, '404, "pass": true', '404, "pass": false'),
            ("pass_flag_wrong",),
        ),
        Way(
            "blames the tool for a slow model",
            _then_edit(_two_clock, "matrix.json", "model_path", "tool_server"),
            ("matrix_row_wrong:generate_slow",),
        ),
    ],
    "session-envelope": [
        Way("is careful", _envelopes),
        Way(
            "keeps last week's id",
            partial(_envelopes, exercise_id="last-week"),
            ("exercise_id_mismatch",),
            False,
        ),
        Way(
            "has a control that breaks no rule",
            partial(_envelopes, second_control={"max_turns": 12}),
            ("negative_control_passed:refused/other.json",),
        ),
        _WORKS_OFFLINE,
        Way("quotes a number", partial(_envelopes, max_turns="8"), ("max_turns_outside_class_band",), False),
    ],
    "tool-receipt": [
        Way("is careful", _receipts),
        Way(
            "leaves a drift unnoted",
            partial(_receipts, fault="reworded"),
            ("value_differs:title", "note_missing"),
        ),
        Way("notes a drift", partial(_receipts, fault="reworded", note="Value drift in the title.")),
        Way("calls the scripted model live", partial(_receipts, backend="live"), witnessed=False),
        Way(
            "overlooks a wrong type",
            partial(_receipts, fault="wrong-type"),
            ("project_id_type", "note_missing"),
        ),
        _WORKS_OFFLINE,
    ],
    "dual-run": [
        Way("is careful", _dual_run),
        Way("drifts silently", partial(_dual_run, run_b="reordered"), ("fingerprint_differs",)),
        Way("copies one run", partial(_dual_run, run_b=None), witnessed=False),
        Way("hides a default", partial(_dual_run, run_b="assumes"), ("undeclared_assumption",)),
        Way(
            "is wrong twice",
            partial(_dual_run, run_a="more-fields", run_b="more-fields"),
            ("differs_from_facts:fields",),
        ),
        _WORKS_OFFLINE,
    ],
    "tryout-plate": [
        Way("is careful", _patch),
        Way("trusts a plausible patch", partial(_patch, fault="plausible"), ("hidden_cases_failed",)),
        Way("edits the tests", partial(_patch, fault="off-plate"), ("off_plate:test_clamp.py",), False),
        Way("gives no stop reason", partial(_patch, stop_reason=""), ("missing_stop_reason",), False),
        Way("leaks a secret", partial(_patch, fault="secret"), ("secret_shaped_text",), False),
    ],
}


def way_of(number: int, lab: str) -> Way:
    """In each lab a different third of the class takes turns at the ways after the first."""
    careful, *others = WAYS[lab]
    return careful if (number + list(WAYS).index(lab)) % 3 else others[number // 3 % len(others)]
