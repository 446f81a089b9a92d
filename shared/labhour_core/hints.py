"""The hint for each reason code. docs/reference/codes.md is generated from this table."""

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
        "invalid_exercise_file": "Run `labhour start` again to get today's exercise.json, or delete the "
        "file.",
    },
    "Packets and negative controls": {
        "packet_too_large": "Submit the lab's folder with `labhour submit`, which sends only the lab's "
        "files.",
        "invalid_packet": "Zip the folder again with your system's own tool, or use `labhour submit`.",
        "negative_control_passed:<path>": "A negative control must fail its gate. Break it in a way that "
        "the gate checks, and leave it readable.",
        "negative_control_missing": "Add files that are broken on purpose, where the handout says.",
        "negative_controls_alike": "Break each control in a different way, so that each has its own code.",
    },
    "shape": {
        "missing:<key>": "Add the field to the file, spelled exactly so. Don't retry the model.",
        "forbidden:<keys>": "The user's words must not reach the tool. Reject this payload before the call.",
        "<key>_pattern": "The value must be a string that the pattern matches from end to end.",
        "<key>_enum": "Use one of the allowed values, in its exact case. "
        "Don't widen the list to fit a reply.",
        "unexpected:<keys>": "The card does not name these keys. "
        "A warning, unless the lab makes it a failure.",
    },
    "ledger": {
        "elapsed_ms_replaces_clocks": "One elapsed time hides two systems. "
        "Time the model and the tool apart.",
        "generate_clock_missing": "The model ran even if its payload was rejected. Record t_generate_ms on "
        "every line.",
        "execute_clock_missing": "Record t_execute_ms whenever the tool was called, also on 404, 500 or "
        "a timeout.",
        "clock_not_a_number": "Write milliseconds as a JSON number, 0 or more, without quotes or a unit.",
        "executed_after_shape_failure": "Don't call the tool after a shape failure. Leave t_execute_ms null.",
        "shape_errors_mismatch": "Record the codes of `labhour gate shape` for this payload, in its order.",
        "pass_flag_wrong": "pass is true exactly when the shape is clean and the status is 200 or 404.",
        "token_counts_in_ledger": "This file is about time. Take token usage out of it.",
        "passing_lookup_missing": "Record a lookup of an item that the tool knows.",
        "planted_reject_missing": "Record a payload that the shape gate rejects. "
        "The handout says how to plant one.",
        "unknown_item_missing": "Record a well-formed lookup of an item that the tool does not know.",
    },
    "card and matrix": {
        "card_changed:<field>": "The card is frozen: restore the starter's value. To add a field, put "
        '{"amendment": "<field>", "reason": "…"} on a line of the ledger file.',
        "matrix_row_missing:<row>": "Answer every row, with one of the handout's choices.",
        "matrix_row_wrong:<row>": "Produce this case on purpose and look at what happened, then answer "
        "again.",
    },
    "envelope": {
        "exercise_id_mismatch": "Take today's id from the board or from `labhour status`. "
        "An exercise past its closing time opens no session.",
        "max_turns_outside_class_band": "Fix the file: an integer within the band. Don't retry the model.",
        "local_token_budget_outside_class_band": "Fix the file: an integer within the band. "
        "Don't retry the model.",
        "timeout_seconds_outside_class_band": "Fix the file: an integer within the band. "
        "Don't retry the model.",
        "max_in_flight_must_be_one": "Close the other notebooks, and set max_in_flight to the integer 1.",
        "max_in_flight_outside_class_band": "Close the other notebooks, and set max_in_flight within the "
        "band.",
    },
    "note": {
        "note_line_missing:<key>": "Add a line `key: value`, with the value on the same line.",
        "note_line_wrong:<key>": "Use the values that the handout gives. Separate several with commas.",
    },
    "receipt": {
        "<key>_empty": "A blank value breaks the contract. Reject the turn; don't fill it in.",
        "<key>_type": "The JSON type has drifted. Reject the turn; converting the value would hide the miss.",
        "missing_field:<key>": "The contract requires this field. Reject the turn; don't supply a default.",
        "conflicting_keys": "Two spellings of one key disagree. Reject the turn; don't pick one.",
        "value_differs:<key>": "Both values are valid, so the prompt leaves this one open. "
        "Record the miss, and "
        "leave the fixture as it is.",
        "wrong_tool": "Another action was chosen. Check which tools your agent offers.",
        "prompt_hash_differs": "The turns answer different requests. Send the lab's fixed text, unchanged, "
        "to both backends.",
        "malformed_turn": 'Save the raw turn as {"tool": …, "arguments": …}.',
    },
    "receipt_packet and classification": {
        "fixture_changed:<key>": "The fixture is never retuned to suit a model. "
        "Capture the frozen turn again.",
        "receipt_stale": "Write the receipts again with `labhour gate receipt FIXTURE LIVE --out receipts`.",
        "receipt_not_canonical": "A receipt has sorted keys, no spaces and escaped non-ASCII. Don't let an "
        "editor reformat it.",
        "note_missing": "A miss completes the lab too: write note.txt, with today's date and the miss's "
        "class.",
        "note_undated": "Put the date in the note, as YYYY-MM-DD.",
        "note_class_missing": "Name the class that `labhour gate receipt` reports, in those words.",
        "miss_unclassified": 'Add "class" beside "tool" and "arguments", with a class from the '
        "handout's table.",
        "miss_misclassified": "Find the code's row in the handout's table, and take the class from there.",
    },
    "stable, task and schema": {
        "schema_extra_key:<key>": "The schema is closed. Stop the key from being sent; don't add it to "
        "the schema.",
        "schema_invalid:<key>": "Make the value fit the schema. Don't loosen the schema to fit the value.",
        "unrequested_tool:<name>": "Offer the model only the task's tools, and refuse a call to any other.",
        "max_tool_calls_exceeded": "Stop the loop at the task's max_tool_calls.",
        "max_retries_exceeded": "Turn off retries, your client's automatic ones too.",
        "fingerprint_differs": "The two runs disagree. Start from the path that differs.",
        "undeclared_assumption": "Take the value from the task's facts, or declare its key on the allow "
        "list.",
        "differs_from_facts:<key>": "The runs agree and are both wrong. "
        "Take the value from the task's facts.",
        "no_tool_calls": "An answer without a tool call shows nothing. Make the agent call the tool.",
        "allow_list_too_long": "A list that allows everything declares nothing. "
        "Keep the keys that you can defend.",
        "schema_not_closed": 'Set "additionalProperties": false on every object in the schema.',
        "run_missing": "One run proves nothing. Make both, for instance with `labhour dual-run`.",
        "malformed_trace": 'A run is {"tool_calls": [{"name", "args"}], "events": […]}, or a list of OpenAI '
        "chat messages.",
        "malformed_task": "Restore the starter's task.json.",
        "task_changed:<field>": "Restore the starter's facts, budgets and tools, and change the agent "
        "instead.",
        "schema_unusable": "Write a Draft 2020-12 schema in one file, in which no $ref leads back to itself.",
        "pattern_unusable": "Write a plain pattern, with no repeat inside a repeat.",
        "no_lines": "Write one JSON value on each line.",
    },
    "plate": {
        "malformed_report": 'Write the report as an object, with "files_touched": ["a.py"].',
        "empty_patch": "Save the diff after the agent has made its change.",
        "malformed_patch": "Save the output of `git diff` or `diff -u`, not a description of the change.",
        "tests_failed": "The tests are red. Run the agent again; don't edit the exit code.",
        "tests_not_executed": "Run the tests, and record tests_ran and their real exit code.",
        "missing_stop_reason": "Record why the agent stopped, in stop_reason.",
        "off_plate:<files>": "Undo the changes to these files. "
        "Your own stronger test stays outside the diff.",
        "secret_shaped_text": "Take it out of the patch. If it is a real secret, revoke it now.",
        "diff_over_plate": "Make the smallest change that does the task.",
    },
    "Only on the server": {
        "patch_does_not_apply": "Make the diff against the untouched starter files.",
        "hidden_cases_failed": "The visible tests are thin. Read the task again, and test what they "
        "leave out.",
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
    "Commands that need the class": {
        "not_signed_in": "Run `labhour login URL KEY`, with both from your key slip.",
        "stack_unreachable": "Check the address and your network. `labhour check` and `labhour tools` "
        "work without the class.",
        "store_unavailable": "The class has lost its store. Tell the instructor, and try again.",
        "verdict_pending": "The packet is stored, so don't send it again. `labhour status` will show the "
        "verdict.",
        "nothing_to_trace": "Start the agent with `labhour run`, and let it read its addresses and key from "
        "the environment.",
        "arguments_clipped": "Have the agent write this file itself, or send shorter arguments.",
    },
    "Warnings": {
        "live_miss_noted": "The live turn drifted, and the note names the class. The packet passes.",
        "file_ignored:<path>": "Another file of this name was graded. Delete the one that you don't mean.",
    },
}

HINTS = {code.partition(":")[0]: hint for group in GROUPS.values() for code, hint in group.items()}


def hint_for(code: str) -> str:
    """A code's hint. What follows a colon, or stands for `<key>`, names a key or a file and plays no part."""
    stem = code.partition(":")[0]
    return HINTS.get(stem) or HINTS.get(f"<key>_{stem.rpartition('_')[2]}", "")
