#include "verify/fields.h"

#include <stdio.h>

#include "base/error.h"

struct field_path field_path(const char *where, const char *key)
{
    struct field_path path;

    snprintf(path.text, sizeof path.text, "%.48s%s%.40s", where, *where ? "." : "", key);
    return path;
}

json_t *field_get(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);

    return json_is_null(value) ? NULL : value;
}

int fields_parse(const char *text, size_t size, const char *const *known, json_t **ret,
                 nyxbox_error *err)
{
    AUTO_JSON json_t *root = NULL;

    if (size > LARGEST_VERIFY_FILE)
        return FAIL(err, CONFIG, 0, "the file is larger than %d MiB", LARGEST_VERIFY_FILE >> 20);
    if (json_read(text, size, &root, err) < 0 || json_check_keys(root, known, "", err) < 0)
        return -1;
    *ret = TAKE(root);
    return 0;
}

int field_text(const json_t *object, const char *key, const char *where, const char **ret,
               nyxbox_error *err)
{
    const json_t *value = field_get(object, key);

    if (value)
        *ret = json_text(value, field_path(where, key).text, err);
    return value && !*ret ? -1 : 0;
}

int field_required_text(const json_t *object, const char *key, const char *where, const char **ret,
                        nyxbox_error *err)
{
    *ret = json_text(json_object_get(object, key), field_path(where, key).text, err);
    if (!*ret)
        return -1;
    return **ret ? 0 : FAIL(err, CONFIG, 0, "%s cannot be empty", field_path(where, key).text);
}

int field_bool(const json_t *object, const char *key, const char *where, bool *ret,
               nyxbox_error *err)
{
    const json_t *value = field_get(object, key);

    if (value && !json_is_boolean(value))
        return FAIL(err, CONFIG, 0, "%s must be true or false, but is %s",
                    field_path(where, key).text, json_kind(value));
    if (value)
        *ret = json_is_true(value);
    return 0;
}

int field_texts(const json_t *object, const char *key, const char *where, struct strings *ret,
                nyxbox_error *err)
{
    const json_t *array = field_get(object, key);
    struct field_path path = field_path(where, key);

    if (array && !json_is_array(array))
        return FAIL(err, CONFIG, 0, "%s must be an array of strings, but is %s", path.text,
                    json_kind(array));
    for (size_t i = 0; i < json_array_size(array); i++) {
        char item_path[sizeof path.text + 24];
        const char *text;

        snprintf(item_path, sizeof item_path, "%s[%zu]", path.text, i);
        text = json_text(json_array_get(array, i), item_path, err);
        if (!text)
            return -1;
        if (strings_add(ret, text) < 0)
            return FAIL_MEMORY(err);
    }
    return 0;
}

int field_payload(const json_t *object, const char *key, const char *where, struct buffer *ret,
                  nyxbox_error *err)
{
    int r = json_get_bytes(object, key, where, ret, err);

    if (r < 0)
        return -1;
    if (r == 0)
        return FAIL(err, CONFIG, 0, "%s (or %s_base64) is missing", field_path(where, key).text,
                    key);
    if (ret->size > LARGEST_PAYLOAD)
        return FAIL(err, CONFIG, 0, "%s has %zu bytes, and the most is %d KiB",
                    field_path(where, key).text, ret->size, LARGEST_PAYLOAD >> 10);
    return 0;
}
