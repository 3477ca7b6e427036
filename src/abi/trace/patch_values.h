/* Which arguments and results of a native function the agent copies, and the form of the copy. */
#pragma once

#include "abi/trace/trace_event.h"

enum value_format {
    FORMAT_UNKNOWN,   /* optimised away */
    FORMAT_AGGREGATE, /* a struct, a vector or the like, which is not copied */
    FORMAT_NUMBER,    /* of no known type: decimal, unless it looks like an address */
    FORMAT_SIGNED,
    FORMAT_UNSIGNED,
    FORMAT_HEX,
    FORMAT_BOOLEAN,
    FORMAT_CHARACTER,
    FORMAT_FLOAT,
    FORMAT_ENUM,
    FORMAT_POINTER,
    FORMAT_STRING,
    FORMAT_STD_STRING, /* a pointer to libstdc++'s */
    FORMAT_OBJECT,     /* PyObject * */
};

enum value_place {
    PLACE_CONSTANT,       /* `where` is the value */
    PLACE_REGISTER,       /* `where` is its number in DWARF */
    PLACE_FLOAT_REGISTER, /* `where` counts from the first */
    PLACE_EXTENDED,       /* a long double's register; `where` counts from the first */
    PLACE_STACK,          /* `where` counts bytes from the first argument there */
};

struct value_spec {
    uint8_t format, place;
    uint8_t size;    /* in bytes */
    uint32_t detail; /* FORMAT_ENUM: pyweft's number for the type */
    int64_t where;
};

enum {
    ARGUMENT_LIMIT = 16,
    EXTENDED_SIZE = __LDBL_MANT_DIG__ == 64 ? 10 : 16, /* of a long double, less padding */
};

/* Beside those of enum trace_value_kind. Each is a struct native_value. */
enum native_value_kind {
    VALUE_SYMBOL =
        VALUE_NATIVE, /* `word` points into module `detail`; `more` is the module's own */
    VALUE_ENUM,       /* of type `detail` */
    VALUE_CHARACTER,
    VALUE_FLOAT, /* `word` and `more` are its bytes, and `detail` is how many */
};

struct native_value {
    uint64_t word, more;
    uint32_t detail, unused;
};
