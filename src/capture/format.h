/* The file format's numbers, for the writer and the reader. See docs/internals/capture-format.md.
 */
#pragma once

#define CAPTURE_MAGIC "\x89WEFT\r\n\x1a"

enum {
    CAPTURE_MAGIC_SIZE = 8,
    CAPTURE_FORMAT_VERSION = 1,
    CAPTURE_CHAIN_LIMIT = 256,     /* frames in one replacement */
    CAPTURE_ARGUMENT_LIMIT = 255,  /* of one call */
    CAPTURE_VALUE_LIMIT = 4096,    /* bytes of one argument or result */
    CAPTURE_DEPTH_LIMIT = 1 << 22, /* open calls of one thread */
    CAPTURE_HEADER_SIZE = CAPTURE_MAGIC_SIZE + 4,
};

enum chunk_kind {
    CHUNK_DEFINITIONS = 1,
    CHUNK_EVENTS = 2,
    CHUNK_CALLS = 3,
};

enum record_kind {
    /* In definition chunks. */
    RECORD_STRING = 1,
    RECORD_MODULE = 2,
    RECORD_FRAME = 3,
    RECORD_STACKS = 4,
    RECORD_PROCESS = 5,
    RECORD_THREAD = 6,
    RECORD_SESSION = 7,
    RECORD_LOSS = 8,
    RECORD_NOTE = 9,
    RECORD_PROGRESS = 10,
    RECORD_END = 11,
    RECORD_REPLACEMENT = 12,
    RECORD_MODULE_SYMBOLS = 13,
    RECORD_PATCHES = 14,
    RECORD_UNPATCHED = 15,
    RECORD_USER = 16,
    RECORD_MEASURE = 17,
    RECORD_LABELS = 18,
    RECORD_EXIT_STATUS = 24,
    RECORD_SOURCE = 25,

    /* In event chunks. */
    RECORD_SAMPLE = 32,
    RECORD_EVENT = 33,
    RECORD_VALUE = 34,
};

/* Of a chunk of calls. */
enum call_column {
    COLUMN_CODES,
    COLUMN_TIMES,      /* the first byte of each difference */
    COLUMN_LONG_TIMES, /* their other bytes */
    COLUMN_VALUES,
    COLUMN_COUNT,
};

enum {
    CALL_TAG_BITS = 2,
    CALL_TAG_MASK = 3,
};

/* The low bits of a record. Above those of an entry is its frame. */
enum call_tag {
    TAG_ENTRY = 0,
    TAG_ARGUMENTS = 1,
    TAG_INHERITED = 2,
    TAG_OTHER = 3,
};

enum call_code {
    CODE_RETURN = 0 << CALL_TAG_BITS | TAG_OTHER,
    CODE_RESULT = 1 << CALL_TAG_BITS | TAG_OTHER,
    CODE_UNWOUND = 2 << CALL_TAG_BITS | TAG_OTHER,
    CODE_UNFINISHED = 3 << CALL_TAG_BITS | TAG_OTHER,
    CODE_LOST = 4 << CALL_TAG_BITS | TAG_OTHER,
    CODE_LINE = 5 << CALL_TAG_BITS | TAG_OTHER,
};
