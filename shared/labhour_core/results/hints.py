"""Hints for the codes that belong to no gate. A gate's are in its file, and a lab's in its lab.toml."""

from collections.abc import Mapping

Hints = Mapping[str, str]
"""By code, spelled as in docs/reference/codes.md: `missing:<key>`, `<key>_enum`."""

GROUPS: dict[str, dict[str, str]] = {
    "Any file": {
        "file_missing": "Check the file's name and folder against the handout's list. "
        "Names are case-sensitive.",
        "file_unreadable": "Give the path of a file that you may read, not of a folder.",
        "file_too_large": "Keep only what the lab asks for in this file.",
        "too_many_lines": "Keep the lines that the lab asks for, and delete those from earlier tries.",
        "not_text": "Save the file as plain text, in UTF-8.",
        "invalid_json": "Look at that line and column. JSON has straight double quotes, no comments and no "
        "comma before a closing bracket.",
        "not_an_object": "Write one JSON object, in braces.",
        "schema_unusable": "Write a valid JSON Schema in one file: no other document is fetched.",
        "pattern_unusable": "Write a plain pattern, with no repeat inside a repeat.",
        "invalid_exercise_file": "Run `labhour start` again to get today's exercise.json, or delete the "
        "file.",
        "invalid_recording": "Save the session again with `labhour replay --save`, and do not edit the file.",
    },
    "Packets and negative controls": {
        "packet_too_large": "Move what is not needed out of your folder, and submit the folder with "
        "`labhour submit`.",
        "key_in_packet": "Take the key out of that file, or keep it in .env, which is not sent.",
        "invalid_packet": "Zip the folder again with your system's own tool, or use `labhour submit`.",
        "negative_control_passed:<path>": "A negative control must fail its gate. Break it in a way that "
        "the gate checks, and leave it readable.",
        "negative_control_missing": "Add files that are broken on purpose, where the handout says.",
        "negative_controls_alike": "Break each control in a different way, so that each has its own code.",
    },
    "Only on the server": {
        "patch_does_not_apply": "Make the diff against the untouched starter files.",
        "hidden_cases_failed": "The visible tests are thin. Read the task again, and test what they "
        "leave out.",
        "hidden_tests_failed": "The visible tests are thin. Read the task again, and test what they "
        "leave out.",
        "import_missing": "Use what the sandbox has, or ask the instructor to add the package. If the module "
        "is your own, keep it among the files that the lab asks for.",
        "agent_crashed": "Read the end of its stderr, and try it with `labhour eval`.",
        "agent_stopped": "Make every loop end, and print and write less. `labhour eval` shows what it does.",
        "sandbox_crowded": "This is not your mistake. The episode is run again.",
        "not_witnessed": "This exercise counts only what the ledger saw. Do the run under `labhour run`, and "
        "submit the files that it made.",
        "sandbox_unavailable": "This is not your mistake, and not a zero. "
        "Tell the instructor, who can regrade.",
        "grading_failed": "This is not a zero. Tell the instructor, who can see the grader's log and "
        "regrade.",
        "lab_unavailable": "This is not your mistake. The instructor must restore the lab's folder and "
        "regrade.",
        "invalid_lab": "The mistake is in the lab. Its author can find it with `labhour lab test`.",
    },
    "Worlds": {
        "never_allowed": "An episode in which this happens scores 0, whatever else it earned.",
        "world_failed": "This is not a zero. Tell the instructor, who can see the cause. In an attempt, this "
        "episode waits until the lab is mended.",
        "episode_interrupted": "This is not a zero. In an attempt, only this episode is run again, and it "
        "costs no attempt. From a laptop, hand in again in time.",
        "episode_unfinished": "Let `labhour eval --hand-in` run to its end. If it stops, run it again soon.",
        "tries_exhausted": "This is not a zero. Tell the instructor, who can allow more tries.",
        "time_is_up": "This is not a zero. Tell the instructor, who can allow more time.",
        "task_missing": "A regrade needs each task under the name that it had. The earlier grade stands.",
        "replay_differs": "This is not your mistake. The lab's tools must give the same results for the same "
        "seed, which `labhour lab test` checks.",
    },
    "Commands that need the class": {
        "not_signed_in": "Run `labhour login URL KEY`, with both from your key slip.",
        "stack_unreachable": "Check the address and your network. `labhour check` and `labhour tools` "
        "work without the class.",
        "store_unavailable": "The class has lost its store. Tell the instructor, and try again.",
        "verdict_pending": "The packet is stored, so don't send it again. `labhour status` will show the "
        "verdict.",
        "not_run": "The upload was not run, as when no attempts are left. It is stored, and can count.",
        "nothing_to_trace": "Start the agent with `labhour run`, and let it read its addresses and key from "
        "the environment.",
        "arguments_clipped": "Have the agent write this file itself, or send shorter arguments.",
    },
    "Warnings": {
        "checked_on_server:<check>": "This check's rules are private. Submit the packet to have it checked.",
        "no_attempt_used": "Your agent crashed in a first episode on a public task, so no attempt was used. "
        "Mend it, and submit again.",
        "scored_before_fault": "The class or the lab failed later in this episode. What had happened "
        "by then stands.",
        "file_ignored:<path>": "Another file of this name was graded. Delete the one that you don't mean.",
    },
}

_COMMON = {code: hint for group in GROUPS.values() for code, hint in group.items()}


def hint_for(code: str, hints: Hints = _COMMON) -> str:
    """A code's hint. What follows a colon, or stands for `<key>`, names a key or a file and plays no part."""
    stem = code.partition(":")[0]
    by_stem = {known.partition(":")[0]: hint for known, hint in hints.items()}
    return by_stem.get(stem) or by_stem.get(f"<key>_{stem.rpartition('_')[2]}", "")
