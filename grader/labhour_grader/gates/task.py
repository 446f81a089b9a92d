"""A task keeps the lab's facts, budgets and tools."""

from typing import Any, NamedTuple

from labhour_core.errors import Unchecked
from labhour_core.inputs.jsonio import is_integer, parse
from labhour_core.inputs.values import differences, shown
from labhour_core.labs.lab import LabFile, wire_name
from labhour_core.results.verdict import Finding, Verdict
from labhour_grader.gate import Docs, Gate, NoOptions, Setting


class TaskFile(NamedTuple):
    facts: dict[str, Any]
    budgets: dict[str, Any]
    tools: list[str] | None

    def tool_names(self, lab: LabFile) -> list[str]:
        """As they are spelled on the wire."""
        names = [tool.name for tool in lab.tools if tool.offered] if self.tools is None else self.tools
        return sorted(set(map(wire_name, names)))


def read_task(text: str, where: str) -> TaskFile:
    def malformed(why: str) -> Unchecked:
        return Unchecked("malformed_task", f"{where} is not a task: {why}.", where)

    task = parse(text, where)
    if not isinstance(task, dict) or not all(isinstance(task.get(key), dict) for key in ("facts", "budgets")):
        raise malformed("it must be an object with the objects facts and budgets")
    for key in ("max_tool_calls", "max_retries"):
        if not is_integer(task["budgets"].get(key)):
            raise malformed(f"budgets.{key} must be an integer")
    tools = task.get("tools")
    if tools is not None and not (isinstance(tools, list) and all(isinstance(name, str) for name in tools)):
        raise malformed("tools must be a list of names")
    return TaskFile(task["facts"], task["budgets"], tools)


def run(docs: Docs, options: NoOptions, setting: Setting) -> Verdict:
    labs, students = (
        task._replace(tools=task.tool_names(setting.lab))._asdict()
        for task in (docs["lab_task"].value, docs["task"].value)
    )
    return Verdict.of(
        Finding(
            f"task_changed:{change.steps[0]}",
            docs["task"].where,
            f"{change.path} is {shown(change.other)}; in the lab's task it is {shown(change.one)}.",
        )
        for change in differences(labs, students)
    )


HINTS = {
    "malformed_task": "Restore the starter's task.json.",
    "task_changed:<field>": "Restore the starter's facts, budgets and tools, and change the agent instead.",
}

GATE = Gate(run, NoOptions, {"task": read_task, "lab_task": read_task}, hints=HINTS, claims=None)
