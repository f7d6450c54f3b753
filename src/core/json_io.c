#include "core/json_io.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"

enum { DEEPEST = 64 };

static bool is_too_deep(const char *text, size_t size)
{
    bool in_string = false;
    int depth = 0;

    for (size_t i = 0; i < size && depth <= DEEPEST; i++) {
        if (text[i] == '"')
            in_string = !in_string;
        else if (in_string)
            i += text[i] == '\\';
        else if (text[i] == '[' || text[i] == '{')
            depth++;
        else if ((text[i] == ']' || text[i] == '}') && depth > 0)
            depth--;
    }
    return depth > DEEPEST;
}

struct input {
    const struct buffer *text;
    size_t offset;
    bool starved;
};

/* Out of memory, Jansson's lexer drops a byte and goes on, so a path could silently become another.
 * Only errno tells, and each number resets that: so look after every byte. */
static size_t supply(void *into, size_t capacity, void *context)
{
    struct input *input = context;

    input->starved |= errno == ENOMEM;
    if (capacity == 0 || input->offset == input->text->size)
        return 0;
    *(char *)into = input->text->data[input->offset++];
    return 1;
}

int json_read(const char *text, size_t size, json_t **ret, nyxbox_error *err)
{
    AUTO_BUFFER struct buffer decoded = { 0 };
    struct input input = { .text = &decoded };
    AUTO_JSON json_t *value = NULL;
    json_error_t problem;

    if (text_append_decoded(&decoded, text, size) < 0)
        return errno == EILSEQ ? FAIL(err, CONFIG, 0, "the text starts as UTF-16 but is not valid")
                               : FAIL_MEMORY(err);
    if (is_too_deep(decoded.data, decoded.size))
        return FAIL(err, CONFIG, 0, "the JSON is nested more than %d levels deep", DEEPEST);
    errno = 0;
    value = json_load_callback(supply, &input,
                               JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, &problem);
    if (input.starved || errno == ENOMEM)
        return FAIL_MEMORY(err);
    if (!value)
        return FAIL(err, CONFIG, 0, "bad JSON at line %d, column %d: %s", problem.line,
                    problem.column, problem.text);
    *ret = TAKE(value);
    return 0;
}

struct output {
    struct buffer text;
    bool failed;
};

static int collect(const char *data, size_t size, void *context)
{
    struct output *output = context;

    /* Jansson ignores a failure while it writes a key, so remember it here. */
    output->failed |= buffer_append(&output->text, data, size) < 0;
    return output->failed ? -1 : 0;
}

char *json_write(const json_t *value)
{
    struct output output = { 0 };

    if (!value || buffer_reserve(&output.text, 1024) < 0 ||
        json_dump_callback(value, collect, &output, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)) <
            0 ||
        output.failed)
        buffer_free(&output.text);
    return output.text.data;
}

static json_t *lossy_bytes(const char *data, size_t size)
{
    AUTO_BUFFER struct buffer text = { 0 };

    if (utf8_append_lossy(&text, data, size) < 0)
        return NULL;
    return json_stringn_nocheck(text.data, text.size);
}

json_t *json_lossy(const char *text)
{
    return text ? lossy_bytes(text, strlen(text)) : json_null();
}

int json_set_bytes(json_t *object, const char *key, const char *data, size_t size)
{
    AUTO_BUFFER struct buffer exact = { 0 };
    AUTO_FREE char *exact_key = NULL;

    if (utf8_is_valid(data, size))
        return json_object_set_new(object, key, json_stringn_nocheck(size ? data : "", size));
    exact_key = text_printf("%s_base64", key);
    if (!exact_key || json_object_set_new(object, key, lossy_bytes(data, size)) < 0 ||
        base64_encode(&exact, data, size) < 0)
        return -1;
    return json_object_set_new(object, exact_key, json_stringn_nocheck(exact.data, exact.size));
}

const char *json_kind(const json_t *value)
{
    static const char *const kinds[] = {
        [JSON_OBJECT] = "an object",   [JSON_ARRAY] = "an array",  [JSON_STRING] = "a string",
        [JSON_INTEGER] = "an integer", [JSON_REAL] = "a fraction", [JSON_TRUE] = "a boolean",
        [JSON_FALSE] = "a boolean",    [JSON_NULL] = "null",
    };

    return value ? kinds[json_typeof(value)] : "missing";
}

int json_check_keys(json_t *object, const char *const *known, const char *where, nyxbox_error *err)
{
    const char *key;
    json_t *value;

    if (!json_is_object(object))
        return FAIL(err, CONFIG, 0, "%s must be an object, but is %s", *where ? where : "the JSON",
                    json_kind(object));
    json_object_foreach (object, key, value) {
        struct suggestion nearest = { .name = key };
        const char *const *name = known;

        while (*name && strcmp(*name, key) != 0)
            name++;
        if (*name)
            continue;
        for (name = known; *name; name++)
            suggestion_offer(&nearest, *name);
        return FAIL(err, CONFIG, 0, "unknown key '%s%s%s'; did you mean '%s'?", where,
                    *where ? "." : "", key, nearest.best);
    }
    return 0;
}

const char *json_text(const json_t *value, const char *where, nyxbox_error *err)
{
    const char *text = json_string_value(value);

    if (!text)
        error_set(err, NYXBOX_ERROR_CONFIG, 0, "%s must be a string, but is %s", where,
                  json_kind(value));
    else if (strlen(text) != json_string_length(value))
        error_set(err, NYXBOX_ERROR_CONFIG, 0, "%s cannot hold a NUL character", where);
    else
        return text;
    return NULL;
}

int json_get_bytes(const json_t *object, const char *key, const char *where, struct buffer *into,
                   nyxbox_error *err)
{
    AUTO_FREE char *exact_key = text_printf("%s_base64", key);
    const char *dot = *where ? "." : "";
    const json_t *plain, *exact, *value;
    int r;

    if (!exact_key)
        return FAIL_MEMORY(err);
    plain = json_object_get(object, key);
    exact = json_object_get(object, exact_key);
    plain = json_is_null(plain) ? NULL : plain;
    exact = json_is_null(exact) ? NULL : exact;
    value = plain ? plain : exact;
    if (!value)
        return 0;
    if (plain && exact)
        return FAIL(err, CONFIG, 0, "give %s%s%s or %s, not both", where, dot, key, exact_key);
    if (!json_is_string(value))
        return FAIL(err, CONFIG, 0, "%s%s%s must be a string, but is %s", where, dot,
                    plain ? key : exact_key, json_kind(value));
    r = plain ? buffer_append(into, json_string_value(value), json_string_length(value))
              : base64_decode(into, json_string_value(value), json_string_length(value));
    if (r < 0 && errno == EINVAL)
        return FAIL(err, CONFIG, 0, "%s%s%s is not valid base64", where, dot, exact_key);
    return r < 0 ? FAIL_MEMORY(err) : 1;
}
