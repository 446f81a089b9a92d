"""What the Makefile runs. It is part of the checkout, not of the wheel."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
STATE = ROOT / ".labhour"
