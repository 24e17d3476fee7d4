/* How a kernel describes its structs, so that Python can derive spaces, arguments and attributes.
 */
#ifndef SHMVEC_FIELDS_H
#define SHMVEC_FIELDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The type that a number has in Python. Under NumPy's promotion rules it decides the precision of
 * the arithmetic: a Python number adopts the other operand's, a NumPy scalar keeps its own. */
enum shmvec_kind { SHMVEC_PY_FLOAT, SHMVEC_NP_FLOAT32, SHMVEC_NP_FLOAT64, SHMVEC_PY_INT };

/* A number whose Python type matters. Only a port that must match NumPy's bits needs it. */
typedef struct shmvec_number {
    double value;
    int64_t kind; /* enum shmvec_kind */
} shmvec_number;

enum shmvec_type {
    SHMVEC_BOOL = 1,
    SHMVEC_INT8,
    SHMVEC_UINT8,
    SHMVEC_INT16,
    SHMVEC_UINT16,
    SHMVEC_INT32,
    SHMVEC_UINT32,
    SHMVEC_INT64,
    SHMVEC_UINT64,
    SHMVEC_FLOAT32,
    SHMVEC_FLOAT64,
    SHMVEC_NUMBER, /* shmvec_number */
    SHMVEC_TEXT,   /* a char array that ends in NUL; a str in Python */
};

enum shmvec_field_flags {
    SHMVEC_READ_ONLY = 1,       /* set_attr refuses it, as for a parameter that shapes a space */
    SHMVEC_HIDDEN = 2,          /* neither an attribute nor an argument */
    SHMVEC_NUMPY_SCALAR = 4,    /* one env's value is a NumPy scalar, and not an int or a float */
    SHMVEC_BINARY = 8,          /* an array with .n = 2 is a MultiBinary space */
    SHMVEC_AGENT_RECORDS = 128, /* set by SHMVEC_AGENTS, in agents.h */
};

#define SHMVEC_MAX_RANK 4
#define SHMVEC_MAX_FIELDS 32 /* in each of the observation, the action and the info */

/* One member of a struct: a scalar or a flat array. */
typedef struct shmvec_field {
    const char *member;
    uint32_t offset, size; /* bytes */
    uint32_t type;         /* enum shmvec_type */
    uint32_t is_array;

    /* The name in Python, if not the member's. In a space it is a path such as "goal.0": words
     * nest into a Dict and numbers into a Tuple. A lone field without a name is the whole space. */
    const char *name;
    uint32_t flags;                  /* enum shmvec_field_flags */
    uint32_t shape[SHMVEC_MAX_RANK]; /* of an array with more than one axis */

    double value;         /* the default, for every element */
    const double *values; /* or one default per element */
    const char *text;     /* the default of a char array; in an observation, see below */

    /* A Box's bounds, or the range that a parameter or option accepts. Both zero: unbounded. */
    double low, high;
    const double *lows, *highs; /* or a Box's bounds per element */

    int64_t n;           /* makes the space Discrete, or MultiDiscrete if the member is an array */
    const int64_t *nvec; /* or a MultiDiscrete's size per element */
    int64_t start;       /* the first value of either */
} shmvec_field;

/* An observation may be text, which Python gets as a str, in two ways. A char array is that text,
 * and its .text, if any, lists the characters that it may have. An integer with .text is the number
 * of one of its lines, from 0, which spares the copying where all texts are known beforehand. */

/* A struct and its described members. Members left out are private to the kernel. */
typedef struct shmvec_record {
    uint32_t size;
    uint32_t count;
    const shmvec_field *fields;
} shmvec_record;

// clang-format off
/* By the member's address, so that a pointer cannot pass for an array. */
#define SHMVEC_TYPE_CASE_(c_type, type)                                                            \
    c_type *: type, const c_type *: type, c_type (*)[]: (type) | 0x100
#define SHMVEC_TYPE_OF_(member) _Generic(&(member), /* must be a number or a flat array of them */ \
    SHMVEC_TYPE_CASE_(bool, SHMVEC_BOOL),                                                          \
    SHMVEC_TYPE_CASE_(int8_t, SHMVEC_INT8), SHMVEC_TYPE_CASE_(uint8_t, SHMVEC_UINT8),              \
    SHMVEC_TYPE_CASE_(int16_t, SHMVEC_INT16), SHMVEC_TYPE_CASE_(uint16_t, SHMVEC_UINT16),          \
    SHMVEC_TYPE_CASE_(int32_t, SHMVEC_INT32), SHMVEC_TYPE_CASE_(uint32_t, SHMVEC_UINT32),          \
    SHMVEC_TYPE_CASE_(int64_t, SHMVEC_INT64), SHMVEC_TYPE_CASE_(uint64_t, SHMVEC_UINT64),          \
    SHMVEC_TYPE_CASE_(float, SHMVEC_FLOAT32), SHMVEC_TYPE_CASE_(double, SHMVEC_FLOAT64),           \
    shmvec_number *: SHMVEC_NUMBER, char (*)[]: SHMVEC_TEXT)

/* SHMVEC_FIELD(Params, gravity, .value = 9.8, .low = 0, .high = 100) */
#define SHMVEC_FIELD(Struct, member_, ...)                                                         \
    {.member = #member_,                                                                           \
     .offset = offsetof(Struct, member_),                                                          \
     .size = sizeof(((Struct *)0)->member_),                                                       \
     .type = SHMVEC_TYPE_OF_(((Struct *)0)->member_) & 0xff,                                       \
     .is_array = SHMVEC_TYPE_OF_(((Struct *)0)->member_) >> 8,                                     \
     __VA_ARGS__}

/* SHMVEC_RECORD(Params, SHMVEC_FIELD(Params, a), SHMVEC_FIELD(Params, b)) */
#define SHMVEC_RECORD(Struct, ...)                                                                 \
    {.size = sizeof(Struct),                                                                       \
     .count = sizeof((const shmvec_field[]){__VA_ARGS__}) / sizeof(shmvec_field),                  \
     .fields = (const shmvec_field[]){__VA_ARGS__}}

/* A struct with no described member. */
#define SHMVEC_OPAQUE(Struct) {.size = sizeof(Struct)}
// clang-format on

#endif
