"""Fixed limits, each well above what a class brings. docs/reference/limits.md states them."""

KIB = 1024
MIB = 1024 * KIB

JSON_DEPTH = 64
JSON_DIGITS = 100

MODEL_REQUEST_BYTES = 4 * MIB
LARGE_REQUEST_BYTES_PER_MINUTE = 32 * MIB
MODEL_REPLY_BYTES = 8 * MIB
EMBEDDING_INPUTS = 2048  # in one request
EMBEDDING_DIMENSIONS = 4096
EMBEDDINGS_REPLY_BYTES = 64 * MIB
ENVELOPE_BYTES = 16 * KIB
TOOL_REQUEST_BYTES = 64 * KIB
MCP_BATCH_MESSAGES = 20
BODY_READ_SECONDS = 30

PACKET_BYTES = 72 * MIB  # as uploaded
PACKET_UNPACKED_BYTES = 64 * MIB  # the files that the lab asks for
PACKET_FILES = 2500  # that the lab asks for, and as many folders
PACKET_FILE_BYTES = 24 * MIB
PACKET_PATH_BYTES = 255
PACKET_ENTRIES = 50_000  # in a zip, asked for or not
STARTER_BYTES = 4 * MIB  # of a lab with [agent]
TREE_FILES = 5000  # for `labhour collect`
COMPARED_FILES = 100  # of one packet, in looking for copies
COMPARED_BYTES = 4 * MIB
FILE_BYTES = 1 * MIB  # that a gate reads
LEDGER_LINES = 2000
PATCHED_FILES = 100
PATCHED_PATH_BYTES = 200
PATCHED_BYTES = 4 * MIB  # the starter once patched
PATTERN_SECONDS = 1
PATTERN_CHARS = 1000
PATTERN_REPEATS = 100_000  # the product of a pattern's repeat counts
SCHEMA_NODES = 2000  # JSON values
SCHEMA_SECONDS = 3
FINDINGS = 50  # in one verdict
GRADING_SECONDS = 45  # of processor time
GRADING_BYTES = 512 * MIB
GRADING_ATTEMPTS = 3
SANDBOX_RETRIES = 5  # of one submission in a row, each made when the sandbox is up

WORLD_SECONDS = 10  # for a task's set-up, a tool call, a turn of the scripted model, or an episode's checks
WORLD_STATE_BYTES = 32 * MIB
WORLD_RESULT_BYTES = 2 * MIB
WORLD_MEMORY_BYTES = 2048 * MIB  # of one worker
WORLD_CACHE_BYTES = 256 * MIB  # of memory, as estimated, for the episodes that one worker holds
WORLD_WORKERS = 12
PROMPT_BYTES = 127 * KIB  # Linux starts no program with a variable of 128
QUESTION_ROWS = 10_000  # in one set
QUESTION_BYTES = 16 * MIB
SCRIPT_TURNS = 200  # of a solution that `lab test` plays
STATE_CHANGES = 50  # shown for one episode

BLOB_BYTES = 32 * MIB
DISK_RESERVE_BYTES = 128 * MIB  # that blobs leave free, since Redis's log is on the same disk
UNUSED_BLOB_SECONDS = 3600  # from a blob's writing until it may be collected

EPISODE_TRIES = 3  # of one episode of an attempt, while it ends in `error`
EPISODE_TOOL_CALLS = 1000
EPISODE_RESULT_BYTES = 32 * MIB  # its tool calls' arguments and results together
EPISODE_ANSWER_BYTES = 64 * KIB
PRACTICE_REPEATS = 100
ATTEMPT_SECONDS = 1800  # in which a laptop's attempt must be finished
ATTEMPT_EPISODE_SECONDS = 120  # more, for each of its episodes
STALL_SECONDS = 5  # for which the stack may keep an episode waiting before that is a fault
WAITING_WORLD_REQUESTS = 64  # of one student

STORED_TRANSCRIPT_BYTES = 16 * MIB  # compressed, for each student in each exercise; twice that for attempts
TRANSCRIPT_RESERVE_BYTES = 256 * MIB  # that transcripts leave for packets
TRANSCRIPT_IDLE_SECONDS = 300  # until a student's journal is made into blobs
TRANSCRIPT_READ_CHARS = 128 * MIB  # of one session's requests, written out
RECORDING_BYTES = 256 * MIB  # a file that `labhour replay` plays
OFFLINE_SESSIONS = 500  # that a laptop keeps
OFFLINE_SESSIONS_BYTES = 64 * MIB  # of all of them
OFFLINE_SESSION_CHARS = 16 * MIB  # of one's requests, replies and tool results

ROSTER_BYTES = 2 * MIB
ROSTER_ROWS = 5000
STAFF_MEMBERS = 500
SECTIONS_NAMED = 200  # for one TA, or with times of their own in one exercise
COMMENT_CHARS = 4000
RUBRIC_ITEMS = 50
ITEM_LEVELS = 10
APPEAL_MESSAGES = 10  # from one student in one exercise
SHOWN_LINES = 5000  # of one file, on a page
SHOWN_CHARS = 300_000
SHOWN_OUTPUT_CHARS = 20_000  # of what a notebook's cell printed
SHOWN_TAGS = 15_000  # of HTML, in one document, cell or output
SHOWN_SECONDS = 1.5  # of processor time, to lay one file out
LOOSE_FILES = 200  # of one upload, in the zip of all; more are a zip of their own
REASON_CHARS = 500
LOGINS_PER_KEY = 50  # browsers
LOGIN_SECONDS = 14 * 24 * 3600

# For each student.
SESSIONS_PER_MINUTE = 120
TOOL_CALLS_PER_MINUTE = 600
SUBMISSIONS_PER_MINUTE = 30
PENDING_SUBMISSIONS = 30
WAITING_CALLS = 16

# For each student in each exercise.
STORED_EVENT_BYTES = 8 * MIB
STORED_VERDICT_BYTES = 8 * MIB
STORED_PACKET_BYTES = 512 * MIB  # on disk
STORED_RESULT_BYTES = 256 * MIB  # of a world's tool calls that are too large for their events

# What one event keeps of a reply, and of its tool calls' arguments together.
RECORDED_REPLY_CHARS = 4000
RECORDED_ARGS_CHARS = 16000
RECORDED_TOOL_CALLS = 64
RECORDED_RESULT_CHARS = 4000  # of a world's tool call, arguments and result; a larger one is a blob
