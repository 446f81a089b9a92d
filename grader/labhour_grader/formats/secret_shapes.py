"""Text that looks like a secret. Every repeat is bounded or possessive, so a search takes linear time."""

import re

_KNOWN = re.compile(
    r"""-----BEGIN[ A-Z0-9]{0,30}PRIVATE\ KEY
    | (?<![A-Za-z0-9]) (?:
        sk-[\w-]{20}                        # OpenAI, Anthropic
      | [sr]k_(?:live|test)_\w{16}          # Stripe
      | (?:AKIA|ASIA)[A-Z0-9]{16}           # AWS
      | AIza[\w-]{35}                       # Google
      | gh[pousr]_[A-Za-z0-9]{30} | github_pat_\w{22} | glpat-[\w-]{20}
      | xox[abeprs]-[A-Za-z0-9-]{10}        # Slack
      | (?:hf|gsk|npm)_[A-Za-z0-9]{30}
      | lh[is]?_(?=[\w-]{0,40}[A-Z0-9])[\w-]{20}  # labhour's own
      | eyJ[\w-]{8,400}+\.eyJ[\w-]{8}       # a JSON web token
    )""",
    re.VERBOSE | re.ASCII,
)
_ASSIGNED = re.compile(
    r"""(?<![\w-]) (?P<name>[\w-]{1,80}+) ["']?\]? [ \t]{0,40}+
    (?: :[ \t]?[\w\[\]| ]{1,40}+= | := | => | [=:] ) [ \t]{0,40}+
    (?= \(? [A-Za-z]{0,2} (?: "{1,3}[^"\n]{16} | '{1,3}[^'\n]{16} )
      | (?=[\w+/=-]{0,40}\d) [\w+/=-]{20,400}+ [ \t\r]{0,40}+ $ )""",
    re.VERBOSE | re.ASCII | re.MULTILINE,
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(r"(api|access|secret|private)?keys?|[a-z]*(token|secret|password|passwd)s?")


def first_secret(text: str) -> int | None:
    """The offset of the first secret-shaped text."""
    known = _KNOWN.search(text)
    for assigned in _ASSIGNED.finditer(text):
        if known and known.start() < assigned.start():
            break
        if any(_SECRET_WORD.fullmatch(word.lower()) for word in _WORD.findall(assigned["name"])):
            return assigned.start()
    return known.start() if known else None
