"""A `[[checks]]` table of lab.toml, made ready to run."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from labhour_core.catalog import Lab
from labhour_core.defaults import default_options
from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs import Doc, read_doc, read_file
from labhour_core.lab import Check
from labhour_core.limits import FINDINGS
from labhour_core.models import explain
from labhour_core.text import clip
from labhour_core.verdict import Finding, Verdict
from labhour_grader.checking.gate import Gate, Setting, gate_names, load_gate, stem

Given = Mapping[str, tuple[str, bytes | None]]
"""For each input, its name in messages and its bytes, or None if it does not exist."""

_OF_ONE_CODE = 5
_LONGEST_CODE = 300


@dataclass(frozen=True)
class ReadyCheck:
    check: Check
    gate: Gate[Any]
    options: Any
    lab_docs: Mapping[str, Doc]

    @classmethod
    def of(cls, lab: Lab, check: Check, key: str) -> "ReadyCheck":
        """Raises `invalid_lab`. `key` is the table's place in lab.toml, such as `checks[0]`."""

        def mistake(what: str) -> Refusal:
            return Refusal("invalid_lab", f"{lab.name}/lab.toml: {what}")

        if check.gate not in gate_names():
            raise mistake(f"{key}.gate: no gate is named {check.gate}; there are: {', '.join(gate_names())}")
        gate = load_gate(check.gate)
        if wrong := _input_mistakes(gate, check):
            raise mistake("; ".join(f"{key}.{each}" for each in wrong))
        try:
            options = gate.options.model_validate(
                default_options(check.gate) | check.options, context={"lab": lab.spec}
            )
        except ValidationError as error:
            raise mistake(explain(error, f"{key}.options")) from None
        lab_docs = {}
        for name, path in check.lab_files.items():
            try:
                data = read_file(lab.folder / "starter" / path)
                lab_docs[name] = read_doc(data, f"starter/{path}", gate.inputs[name])
            except Unchecked as cause:
                raise mistake(f"{key}.lab_files.{name}: {cause.message}") from None
        return cls(check, gate, options, lab_docs)

    @property
    def makes_claims(self) -> bool:
        return self.gate.claims is not None and self.gate.claims_under(self.options)

    def run(self, given: Given, setting: Setting) -> Verdict:
        """`error` where a file is missing or cannot be read."""
        docs, unread, classes = dict(self.lab_docs), [], []
        for name, (where, data) in given.items():
            if data is not None:
                try:
                    docs[name] = read_doc(data, where, self.gate.inputs[name])
                except Unchecked as cause:
                    unread.append(Finding(cause.code, cause.where, cause.message))
            elif name not in self.gate.optional:
                code, kind = self.gate.when_missing.get(name, ("file_missing", ""))
                unread.append(Finding(code, where, f"{where} does not exist."))
                classes += [kind] if kind else []
        if unread:
            return self._finished(Verdict.of(unread, classes)._replace(verdict="error"))
        try:
            return self._finished(self.gate.run(docs, self.options, setting))
        except Unchecked as cause:
            return self._finished(Verdict.unchecked(cause))

    def _finished(self, verdict: Verdict) -> Verdict:
        hints = self.check.hints
        findings = [
            finding._replace(hint=hints.get(finding.code) or hints.get(stem(finding.code), finding.hint))
            for finding in bounded(verdict).hinted(self.gate.hints).findings
        ]
        return bounded(verdict._replace(findings=tuple(findings)))


def _input_mistakes(gate: Gate[Any], check: Check) -> list[str]:
    tables = {"files": check.files, "lab_files": check.lab_files}
    tables["controls.files"] = check.controls.files if check.controls else {}
    known = ", ".join(gate.inputs)
    mistakes = [
        f"{table}.{name}: the gate's inputs are {known}"
        for table, paths in tables.items()
        for name in paths
        if name not in gate.inputs
    ]
    mistakes += [
        f"files.{name}: only a control's path may have a *"
        for name, path in check.files.items()
        if "*" in path
    ]
    mistakes += [f"files.{name}: is in lab_files too" for name in check.files if name in check.lab_files]
    given = {*check.files, *check.lab_files, *gate.optional}
    return mistakes + [
        f"files.{name}: the gate needs this input" for name in gate.inputs if name not in given
    ]


def bounded(verdict: Verdict) -> Verdict:
    """A verdict of a size fit to store and to read. Every kind of finding keeps its first."""
    kept: list[Finding] = []
    codes: Counter[str] = Counter()
    stems: Counter[str] = Counter()
    for finding in dict.fromkeys(verdict.findings):
        kind = stem(finding.code)
        if not stems[kind] or (codes[finding.code] < _OF_ONE_CODE and len(kept) < FINDINGS):
            kept.append(finding._replace(code=clip(finding.code, _LONGEST_CODE)))
        codes[finding.code] += 1
        stems[kind] += 1
    warnings = tuple(clip(warning, _LONGEST_CODE) for warning in verdict.warnings[:FINDINGS])
    return verdict._replace(findings=tuple(kept), warnings=warnings)
