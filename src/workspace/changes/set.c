#include "workspace/changes/set.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/fd.h"

#define MAGIC "nyxbox-changes"
enum { FORMAT_VERSION = 1 };

void node_free(struct node *node)
{
    free(node->link_text);
    *node = (struct node){ 0 };
}

void set_entry_free(struct set_entry *entry)
{
    free(TAKE(entry->path));
    node_free(&entry->sides[SIDE_BEFORE]);
    node_free(&entry->sides[SIDE_AFTER]);
}

void set_free(struct change_set *set)
{
    LIST_EACH (entry, &set->entries)
        set_entry_free(entry);
    free(set->entries.items);
    free(set->id);
    free(set->source);
    free(set->command);
    free(set->resumed);
    fd_drop(&set->fd);
    *set = NO_CHANGE_SET;
}

static int rank(char c)
{
    return c == '\0' ? 0 : c == '/' ? 1 : (unsigned char)c + 1;
}

static int order_of_prefix(const char *a, size_t length, const char *b)
{
    size_t i = 0;

    while (i < length && a[i] && a[i] == b[i])
        i++;
    return (i < length ? rank(a[i]) : 0) - rank(b[i]);
}

int path_order(const char *a, const char *b)
{
    return order_of_prefix(a, SIZE_MAX, b);
}

const struct set_entry *set_find(const struct change_set *set, const char *path, size_t length)
{
    for (size_t low = 0, high = set->entries.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = order_of_prefix(path, length, set->entries.items[middle].path);

        if (order == 0)
            return &set->entries.items[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

bool set_entry_is_change(const struct set_entry *entry)
{
    return !entry->is_passage && !entry->is_touched;
}

enum change_kind set_entry_kind(const struct set_entry *entry)
{
    if (!entry->sides[SIDE_BEFORE].mode)
        return CHANGE_ADDED;
    return entry->sides[SIDE_AFTER].mode ? CHANGE_MODIFIED : CHANGE_DELETED;
}

const struct set_entry *set_find_disturbed(const struct change_set *set, size_t *ret_count)
{
    const struct set_entry *first = NULL;

    *ret_count = 0;
    LIST_EACH (entry, &set->entries)
        if (entry->disturbed && ++*ret_count == 1)
            first = entry;
    return first;
}

bool set_id_is_valid(const char *id)
{
    return id && strspn(id, "0123456789abcdef") == SET_ID_LENGTH && !id[SET_ID_LENGTH];
}

static const char *entry_flag(const struct set_entry *entry)
{
    if (entry->is_touched)
        return "touched";
    return entry->is_passage ? "passage" : entry->disturbed ? "disturbed" : "";
}

int set_format(const struct change_set *set, struct buffer *into)
{
    if (buffer_printf(into, MAGIC "%c%d%c%s%c%s%c%s%c%" PRIu64 "%c%zu%c", 0, FORMAT_VERSION, 0,
                      set->source, 0, set->command, 0, set->resumed, 0, set->created, 0,
                      set->entries.count, 0) < 0)
        return -1;
    LIST_EACH (entry, &set->entries) {
        if (buffer_printf(into, "%s%c%s%c", entry->path, 0, entry_flag(entry), 0) < 0)
            return -1;
        for (const struct node *node = entry->sides; node < entry->sides + 2; node++)
            if (buffer_printf(into, "%o%c%s%c", (unsigned)node->mode, 0,
                              node->link_text ? node->link_text : "", 0) < 0)
                return -1;
    }
    return 0;
}

/* After a fault every further field is empty, so that the checks can wait until the end. */
struct reader {
    const char *at;
    size_t left;
    bool is_damaged, lacks_memory;
};

static void expect(struct reader *reader, bool condition)
{
    reader->is_damaged |= !condition;
}

static const char *next_field(struct reader *reader)
{
    const char *field = reader->at, *end = reader->left ? memchr(field, 0, reader->left) : NULL;

    expect(reader, end != NULL);
    if (!end || reader->is_damaged)
        return "";
    reader->left -= (size_t)(end + 1 - field);
    reader->at = end + 1;
    return field;
}

static char *own(struct reader *reader, const char *field)
{
    char *copy = strdup(field);

    reader->lacks_memory |= !copy;
    expect(reader, copy != NULL);
    return copy;
}

static uint64_t next_number(struct reader *reader, int base)
{
    const char *field = next_field(reader);
    size_t digits = strspn(field, base == 8 ? "01234567" : "0123456789");

    expect(reader, digits > 0 && digits < 19 && !field[digits]);
    return reader->is_damaged ? 0 : strtoull(field, NULL, base);
}

static bool is_plain_path(const char *path)
{
    if (strlen(path) > SET_LONGEST_PATH)
        return false;
    for (size_t length;; path += length + 1) {
        length = strcspn(path, "/");
        if (length <= 2 && strspn(path, ".") >= length)
            return false;
        if (!path[length])
            return true;
    }
}

static void read_node(struct reader *reader, struct node *node)
{
    uint64_t number = next_number(reader, 8);
    mode_t mode = node->mode = (mode_t)number;
    const char *text = next_field(reader);

    expect(reader, number <= 0177777 && S_ISLNK(mode) == (*text != '\0'));
    expect(reader, !mode || S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode) || S_ISFIFO(mode));
    if (*text)
        node->link_text = own(reader, text);
}

static void read_entry(struct reader *reader, struct set_entry *entry, const char *previous)
{
    const char *path = next_field(reader), *flag = next_field(reader);
    struct node *before = &entry->sides[SIDE_BEFORE], *after = &entry->sides[SIDE_AFTER];

    entry->path = own(reader, path);
    entry->is_passage = strcmp(flag, "passage") == 0;
    entry->is_touched = strcmp(flag, "touched") == 0;
    entry->disturbed = strcmp(flag, "disturbed") == 0;
    read_node(reader, before);
    read_node(reader, after);
    expect(reader, is_plain_path(path) && path_order(previous, path) < 0);
    expect(reader, strcmp(flag, entry_flag(entry)) == 0 && (before->mode || after->mode));
    expect(reader, !entry->is_passage || (S_ISDIR(before->mode) && before->mode == after->mode));
    expect(reader, !entry->is_touched || (S_ISREG(before->mode) && before->mode == after->mode));
}

int set_parse(const char *data, size_t size, struct change_set *set, nyxbox_error *err)
{
    struct reader reader = { .at = data, .left = size };
    uint64_t version, count;

    expect(&reader, strcmp(next_field(&reader), MAGIC) == 0);
    version = next_number(&reader, 10);
    if (!reader.is_damaged && version != FORMAT_VERSION)
        return FAIL(err, CONFIG, 0, "it has format version %" PRIu64 ", and this nyxbox reads %d",
                    version, FORMAT_VERSION);
    set->source = own(&reader, next_field(&reader));
    set->command = own(&reader, next_field(&reader));
    set->resumed = own(&reader, next_field(&reader));
    set->created = next_number(&reader, 10);
    count = next_number(&reader, 10);
    for (uint64_t i = 0; i < count && !reader.is_damaged; i++) {
        struct set_entry *entry = LIST_ADD(&set->entries);

        if (!entry)
            return FAIL_MEMORY(err);
        read_entry(&reader, entry, i > 0 ? entry[-1].path : "");
    }
    if (reader.lacks_memory)
        return FAIL_MEMORY(err);
    if (reader.is_damaged || reader.left > 0 || *set->source != '/')
        return FAIL(err, CONFIG, 0, "its manifest is damaged near byte %zu", size - reader.left);
    return 0;
}
