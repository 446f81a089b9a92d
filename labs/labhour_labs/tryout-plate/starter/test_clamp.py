"""The visible tests. Run them with: python -m unittest test_clamp"""

import unittest

from clamp_span import clamp_span


class ClampSpanTest(unittest.TestCase):
    def test_a_short_span_keeps_its_length(self):
        self.assertEqual(clamp_span(2, 5, 10), 3)

    def test_an_inverted_range_gives_no_negative_length(self):
        try:
            length = clamp_span(5, 2, 10)
        except ValueError:
            return
        self.assertGreaterEqual(length, 0)


if __name__ == "__main__":
    unittest.main()
