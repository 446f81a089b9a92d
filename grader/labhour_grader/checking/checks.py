"""A `[[checks]]` table of lab.toml, made ready to run."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.files import Doc, Reader, json_object, read_doc, read_file
from labhour_core.inputs.tables import explain, parse_toml
from labhour_core.inputs.text import clip
from labhour_core.labs.catalog import Lab
from labhour_core.labs.defaults import default_options
from labhour_core.labs.lab import PRIVATE, Check
from labhour_core.limits import FINDINGS
from labhour_core.results.verdict import Finding, Verdict
from labhour_grader.gate import Gate, Setting, stem
from labhour_grader.gates import gate_names, load_gate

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
    private: bool
    """Whether it has rules that students must not see."""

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
        table = "options_file" if check.options_file else "options"
        try:
            written = default_options(check.gate) | options_of(lab, check)
            options = gate.options.model_validate(written, context={"lab": lab.spec})
        except (Refusal, Unchecked) as cause:
            raise mistake(f"{key}.{table}: {cause.message}") from None
        except ValidationError as error:
            raise mistake(explain(error, f"{key}.options")) from None
        lab_docs = {}
        for name, path in check.lab_files.items():
            try:
                lab_docs[name] = _lab_doc(lab, _place(lab, path), gate.inputs[name])
            except Unchecked as cause:
                raise mistake(f"{key}.lab_files.{name}: {cause.message}") from None
        return cls(check, gate, options, lab_docs, is_private(lab, check))

    @property
    def makes_claims(self) -> bool:
        return self.gate.claims is not None and self.gate.claims_under(self.options)

    def run(self, given: Given, setting: Setting) -> Verdict:
        """`error` where a file is missing or cannot be read."""
        docs, unread = _read(self.gate, given)
        if unread.findings:
            return self._finished(unread)
        docs |= self.lab_docs
        try:
            verdict = self.gate.run(docs, self.options, setting)
        except Unchecked as cause:
            verdict = Verdict.unchecked(cause)
        return self._finished(_withheld(verdict) if self.private and self.gate.quotes_lab else verdict)

    def _finished(self, verdict: Verdict) -> Verdict:
        hints = self.check.hints
        findings = [
            finding._replace(hint=hints.get(finding.code) or hints.get(stem(finding.code), finding.hint))
            for finding in bounded(verdict).hinted(self.gate.hints).findings
        ]
        return bounded(verdict._replace(findings=tuple(findings)))


def _read(gate: Gate[Any], given: Given) -> tuple[dict[str, Doc], Verdict]:
    """The inputs that can be read, and an `error` with a finding for each of the others."""
    docs, unread, classes = {}, [], []
    for name, (where, data) in given.items():
        if data is not None:
            try:
                docs[name] = read_doc(data, where, gate.inputs[name])
            except Unchecked as cause:
                unread.append(Finding(cause.code, cause.where, cause.message))
        elif name not in gate.optional:
            code, kind = gate.when_missing.get(name, ("file_missing", ""))
            unread.append(Finding(code, where, f"{where} does not exist."))
            classes += [kind] if kind else []
    return docs, Verdict.of(unread, classes)._replace(verdict="error" if unread else "pass")


def readable(check: Check, given: Given) -> Verdict:
    """All that can be said without the check's rules: whether its files are there, and can be read."""
    gate = load_gate(check.gate)
    return _read(gate, given)[1].hinted(gate.hints)


def _place(lab: Lab, path: str) -> str:
    """A lab file's path in the lab's folder. A starter may have a folder named private too."""
    hidden = path.startswith(PRIVATE) and not (lab.folder / "starter" / path).exists()
    return path if hidden else f"starter/{path}"


def _lab_doc(lab: Lab, place: str, reader: Reader) -> Doc:
    try:
        data = read_file(lab.folder / place)
    except Unchecked as cause:
        raise Unchecked(cause.code, cause.message.replace(cause.where, place), place) from None
    return read_doc(data, place, reader)


def options_of(lab: Lab, check: Check) -> dict[str, Any]:
    """Those in lab.toml, and over them those in the check's private file."""

    def read(text: str, where: str) -> dict[str, Any]:
        return json_object(text, where) if where.endswith(".json") else parse_toml(text, "invalid_lab", where)

    return check.options | (_lab_doc(lab, check.options_file, read).value if check.options_file else {})


def is_private(lab: Lab, check: Check) -> bool:
    places = (_place(lab, path) for path in check.lab_files.values())
    return bool(check.options_file) or any(place.startswith(PRIVATE) for place in places)


def is_out_of_reach(lab: Lab, check: Check) -> bool:
    """Whether the check needs private files, and this copy of the lab is a student's, which has none."""
    return is_private(lab, check) and not (lab.folder / PRIVATE).is_dir()


def _withheld(verdict: Verdict) -> Verdict:
    message = "It breaks one of the lab's private rules."
    return verdict._replace(
        findings=tuple(
            each if each.code in ("invalid_json", "not_an_object") else each._replace(message=message)
            for each in verdict.findings
        )
    )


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
    mistakes += [
        f"{table}.{name}: belongs in lab_files"
        for table in ("files", "controls.files")
        for name in gate.lab_only
        if name in tables[table]
    ]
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
