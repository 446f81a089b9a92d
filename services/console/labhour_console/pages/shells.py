"""Variables as lines to paste into a shell."""

import re
import shlex
from collections.abc import Mapping

# PowerShell ends a string at a curly quotation mark too.
_POWERSHELL_QUOTE = re.compile("['\u2018-\u201b]")


def shell_lines(variables: Mapping[str, str]) -> dict[str, str]:
    """By the shell's name."""
    return {
        "bash": "\n".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items()),
        "PowerShell": "\n".join(f"$env:{name} = '{_doubled(value)}'" for name, value in variables.items()),
    }


def _doubled(value: str) -> str:
    return _POWERSHELL_QUOTE.sub(r"\g<0>\g<0>", value)
