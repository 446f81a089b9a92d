"""Two runs of one task make the same tool calls: the ones asked for, with nothing assumed."""

import re
from collections.abc import Iterable, Iterator, Sequence

from pydantic import StrictBool

from labhour_core.course.policy import Count
from labhour_core.inputs.jsonio import parse
from labhour_core.inputs.schemas import Schema
from labhour_core.inputs.tables import Table
from labhour_core.inputs.text import uncoloured
from labhour_core.inputs.values import ABSENT, differences, shown, words
from labhour_core.labs.lab import LabFile, wire_name
from labhour_core.results.verdict import Finding, Verdict
from labhour_grader.claims import SPENT, Claim, Claimed
from labhour_grader.formats.runs import HINTS as TRACE_HINTS
from labhour_grader.formats.runs import (
    VOLATILE_KEYS,
    WRAPPER,
    Run,
    RunCall,
    fingerprint,
    first_difference,
    read_run,
)
from labhour_grader.formats.sessions import SessionTool, run_of
from labhour_grader.gate import Docs, Gate, Setting, in_order, stem
from labhour_grader.gates.schema import HINTS as SCHEMA_HINTS
from labhour_grader.gates.task import HINTS as TASK_HINTS
from labhour_grader.gates.task import TaskFile, read_task

RUNS = ("run_a", "run_b")
CLASSES = {
    "schema_extra_key": "Drift",
    "schema_invalid": "Drift",
    "unrequested_tool": "Drift",
    "max_tool_calls_exceeded": "Drift",
    "max_retries_exceeded": "Drift",
    "fingerprint_differs": "Silent drift",
    "undeclared_assumption": "Hidden default",
    "differs_from_facts": "False stable",
    "no_tool_calls": "",
    "allow_list_too_long": "",
    "schema_not_closed": "",
}
_ASSUMING = re.compile(
    r"\b(assum(e[sd]?|ing|ptions?)|default(s|ed|ing)?\s+to|current\s+user|probably)\b", re.IGNORECASE
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|[\r\n]")


class Options(Table):
    tool_schemas: StrictBool = False
    max_allowed: Count = 8
    given_keys: tuple[str, ...] = ()

    @property
    def given(self) -> set[str]:
        """The keys that are no assumption, and that a call need not repeat though they are facts."""
        return {*self.given_keys, WRAPPER, *VOLATILE_KEYS}


def read_allowed(text: str, where: str) -> set[str]:
    return {line.partition("#")[0].strip() for line in uncoloured(text).splitlines()} - {""}


def _call_faults(run: Run, task: TaskFile, schemas: dict[str, list[Schema]]) -> Iterator[tuple[str, str]]:
    for index, call in enumerate(run.calls):
        if wire_name(call.name) not in schemas:
            yield (
                f"unrequested_tool:{call.name}",
                f"Call [{index}] is to a tool that the task does not offer.",
            )
        for schema in schemas.get(wire_name(call.name), ()):
            for fault in schema.faults(call.args):
                yield fault.code, f"Call [{index}], by the schema in {schema.where}: {fault.message}"
    for key, used in (("max_tool_calls", len(run.calls)), ("max_retries", run.retries)):
        if used > task.budgets[key]:
            yield f"{key}_exceeded", f"The run has {used}; {key} is {task.budgets[key]}."
    if not run.calls:
        yield "no_tool_calls", "The run calls no tool."


def _assumptions(run: Run, task: TaskFile, allowed: set[str], given: set[str]) -> Iterator[tuple[str, str]]:
    keys = {key for args in [*(call.args for call in run.calls), *run.event_args] for key in args}
    for key in sorted(keys - task.facts.keys() - given - allowed):
        yield "undeclared_assumption", f"The argument {shown(key)} is neither a fact nor on the allow list."
    # A list many times too long has failed already, and must not make this slow.
    phrases = [phrase for phrase in map(words, sorted(allowed)[:100]) if phrase.strip()]
    for sentence in dict.fromkeys(sentence for text in run.texts for sentence in _SENTENCE_END.split(text)):
        said = words(sentence) if _ASSUMING.search(sentence) else None
        if said and not any(phrase in said for phrase in phrases):
            yield "undeclared_assumption", f"{shown(sentence.strip())} names no key on the allow list."


def _against_facts(run: Run, task: TaskFile, tools: list[str], options: Options) -> Iterator[tuple[str, str]]:
    given: dict[str, list[object]] = {}
    for call in run.calls:
        for key, value in call.args.items() if wire_name(call.name) in tools else ():
            given.setdefault(key, []).append(value)
    for key, fact in task.facts.items() if run.calls else ():
        values = given.get(key, [] if key in options.given else [ABSENT])
        if wrong := next(([value] for value in values if differences(fact, value)), None):
            yield f"differs_from_facts:{key}", f"In both runs {key} is {shown(wrong[0])}, not {shown(fact)}."


def _setup_faults(docs: Docs, schema: Schema, options: Options) -> Iterator[Finding]:
    where, allowed = docs["allowed"]
    if len(allowed) > options.max_allowed:
        message = f"It has {len(allowed)} keys; {options.max_allowed} is the most."
        yield Finding("allow_list_too_long", where, message)
    for path in schema.open_objects():
        yield Finding(
            "schema_not_closed", schema.where, f"{path or 'The top level'} takes keys it does not name."
        )


def _schemas(docs: Docs, own: Schema, options: Options, lab: LabFile) -> dict[str, list[Schema]]:
    """Those that each of the task's tools must fit, by its wire name."""
    schemas = {name: [own] for name in docs["task"].value.tool_names(lab)}
    for tool in lab.tools if options.tool_schemas else ():
        schemas.get(tool.wire_name, []).append(Schema(tool.parameters, "lab.toml"))
    return schemas


def run(docs: Docs, options: Options, setting: Setting) -> Verdict:
    task: TaskFile = docs["task"].value
    runs = [read_run(docs[name].value, docs[name].where, task.tool_names(setting.lab)) for name in RUNS]
    own = Schema(docs["schema"].value, docs["schema"].where)
    schemas = _schemas(docs, own, options, setting.lab)

    findings = list(_setup_faults(docs, own, options))
    for name, one in zip(RUNS, runs, strict=True):
        faults = [
            *_call_faults(one, task, schemas),
            *_assumptions(one, task, docs["allowed"].value, options.given),
        ]
        findings += [Finding(code, docs[name].where, message) for code, message in faults]
    where = docs["run_b"].where
    if difference := first_difference(runs[0].calls, runs[1].calls):
        findings.append(Finding("fingerprint_differs", where, f"The runs first differ at {difference}."))
    else:
        findings += [
            Finding(code, where, why) for code, why in _against_facts(runs[0], task, list(schemas), options)
        ]

    findings = in_order(findings, list(CLASSES))
    classes = filter(None, (CLASSES[stem(finding.code)] for finding in findings)) if findings else ["Stable"]
    return Verdict.of(findings, classes, fingerprints=[fingerprint(one.calls) for one in runs])


def claims(docs: Docs, options: Options, record: Claimed) -> Iterator[Claim]:
    """A run is what a session did. It may be what its model asked for, if that hides no faulty call."""
    task: TaskFile = docs["task"].value
    schemas = _schemas(docs, Schema(docs["schema"].value, docs["schema"].where), options, record.lab)

    def mark(calls: Iterable[RunCall | SessionTool]) -> str:
        spelled = [RunCall(wire_name(call.name), call.args) for call in calls]
        return fingerprint(spelled) if all(isinstance(call.args, dict) for call in spelled) else ""

    def is_sound(uses: Sequence[SessionTool]) -> bool:
        made = Run([RunCall(use.name, use.args) for use in uses], [], [])
        if not mark(uses) or any(_call_faults(made, task, schemas)):
            return False
        return not any(_against_facts(made, task, list(schemas), options))

    def tells(wanted: str, uses: Sequence[SessionTool]) -> bool:
        did, asked = run_of(uses, record.lab), [use for use in uses if use.asked]
        if wanted == mark(did):
            return True
        return bool(asked) and wanted == mark(asked) and (len(asked) == len(uses) or is_sound(did))

    sessions, earlier = record.sessions(), set[int]()
    for where, value in (docs[name] for name in RUNS):
        wanted = mark(read_run(value, where, list(schemas)).calls)
        found = {index for index, uses in enumerate(sessions) if tells(wanted, uses)}
        spent = len(found) == 1 and found == earlier
        yield Claim(
            where, f"a session that executed just these tool calls{SPENT * spent}", bool(found) and not spent
        )
        earlier = found


HINTS = {
    **SCHEMA_HINTS,
    **TASK_HINTS,
    **TRACE_HINTS,
    "unrequested_tool:<name>": "Offer the model only the task's tools, and refuse a call to any other.",
    "max_tool_calls_exceeded": "Stop the loop at the task's max_tool_calls.",
    "max_retries_exceeded": "Turn off retries, your client's automatic ones too.",
    "fingerprint_differs": "The two runs disagree. Start from the path that differs.",
    "undeclared_assumption": "Take the value from the task's facts, or declare its key on the allow list.",
    "differs_from_facts:<key>": "The runs agree and are both wrong. Take the value from the task's facts.",
    "no_tool_calls": "An answer without a tool call shows nothing. Make the agent call the tool.",
    "allow_list_too_long": "A list that allows everything declares nothing. Keep the keys that you can "
    "defend.",
    "schema_not_closed": 'Set "additionalProperties": false on every object in the schema.',
    "run_missing": "One run proves nothing. Make both, for instance with `labhour dual-run`.",
}

GATE = Gate(
    run,
    Options,
    {"task": read_task, "schema": parse, "allowed": read_allowed, "run_a": parse, "run_b": parse},
    when_missing=dict.fromkeys(RUNS, ("run_missing", "Incomplete dual-run")),
    hints=HINTS,
    claims=claims,
)
