/* Reading the members of a finding or a chain. `where` is the path of the object, "" at the top.
 * A member that is null counts as absent. */
#pragma once

#include "base/list.h"
#include "core/json_io.h"

enum { LARGEST_VERIFY_FILE = 16 << 20, LARGEST_PAYLOAD = 64 << 10 };

struct field_path {
    char text[96];
};

/* "WHERE.KEY", for messages. */
struct field_path field_path(const char *where, const char *key);
json_t *field_get(const json_t *object, const char *key);
/* Parses a whole file, which must be an object with none but these keys. */
int fields_parse(const char *text, size_t size, const char *const *known, json_t **ret,
                 nyxbox_error *err);

/* These leave `ret` alone if the member is absent. The text belongs to `object`. */
int field_text(const json_t *object, const char *key, const char *where, const char **ret,
               nyxbox_error *err);
int field_bool(const json_t *object, const char *key, const char *where, bool *ret,
               nyxbox_error *err);
int field_texts(const json_t *object, const char *key, const char *where, struct strings *ret,
                nyxbox_error *err);

/* A member that must be there and must not be empty. */
int field_required_text(const json_t *object, const char *key, const char *where, const char **ret,
                        nyxbox_error *err);
/* `key` or KEY_base64, which must be there. */
int field_payload(const json_t *object, const char *key, const char *where, struct buffer *ret,
                  nyxbox_error *err);
