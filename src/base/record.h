/* The one codec between our processes. A schema lists a struct's fields, and so gives it encoding,
 * bounds-checked decoding, copying and freeing. The encoding is never stored: both ends must be
 * of one build, which PROTOCOL_VERSION checks. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/list.h"

enum field_type {
    FIELD_NUMBER,  /* an integer or enum of 2, 4 or 8 bytes */
    FIELD_BOOL,    /* bool */
    FIELD_TEXT,    /* an owned char *, or NULL */
    FIELD_CHARS,   /* a char array that holds a string */
    FIELD_BUFFER,  /* struct buffer */
    FIELD_STRINGS, /* struct strings */
    FIELD_RECORD,  /* a struct with a schema */
    FIELD_LIST,    /* a LIST of structs with a schema */
};

struct field {
    enum field_type type;
    size_t offset, size;
    const struct schema *schema;
};

struct schema {
    size_t size, count;
    const struct field *fields;
};

#define FIELD_OF(type, owner, member, schema)                                                   \
    {                                                                                           \
        FIELD_##type, offsetof(owner, member), sizeof(__typeof__(((owner *)0)->member)), schema \
    }
#define FIELD(type, owner, member) FIELD_OF(type, owner, member, NULL)
#define SCHEMA(owner, fields)                   \
    {                                           \
        sizeof(owner), COUNT_OF(fields), fields \
    }

/* Appends to `into`. Fails only for lack of memory. */
int record_encode(const struct schema *schema, const void *record, struct buffer *into);
/* Fills a record that holds nothing. On failure (EBADMSG, ENOMEM) the record is left zeroed.
 * Any input is safe, but numbers, enums included, arrive unchecked and any text may be NULL. */
int record_decode(const struct schema *schema, const void *data, size_t size, void *record);
int record_copy(const struct schema *schema, const void *record, void *copy);
/* Frees what the record owns, and zeroes it. */
void record_free(const struct schema *schema, void *record);
