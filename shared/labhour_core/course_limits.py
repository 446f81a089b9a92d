"""Limits on staff, sections, comments and logins."""

STAFF_MEMBERS = 500
SECTIONS_NAMED = 200  # for one TA, or with times of their own in one exercise
COMMENT_CHARS = 4000
REASON_CHARS = 500
LOGINS_PER_KEY = 50  # browsers
LOGIN_SECONDS = 14 * 24 * 3600
