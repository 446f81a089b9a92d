"""Tests of your checker. Run them with: python -m unittest test_checker"""

import unittest

from checker import BANDS, refuse_codes

TODAY = "this-week"
GOOD = {
    "exercise_id": TODAY,
    "max_turns": 8,
    "local_token_budget": 2000,
    "timeout_seconds": 20,
    "max_in_flight": 1,
}


def codes(**changes):
    return refuse_codes({**GOOD, **changes}, TODAY, BANDS)


class CheckerTest(unittest.TestCase):
    def test_todays_envelope_is_accepted(self):
        self.assertEqual(codes(), [])

    def test_a_stale_id_is_refused_though_every_limit_is_in_its_band(self):
        self.assertEqual(codes(exercise_id="last-week"), ["exercise_id_mismatch"])

    def test_too_many_turns_are_refused(self):
        self.assertEqual(codes(max_turns=40), ["max_turns_outside_class_band"])


if __name__ == "__main__":
    unittest.main()
