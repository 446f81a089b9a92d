"""LTI 1.3 Advantage, on pylti1p3: sign-in from an LMS, its roster, and scores sent back to it."""
