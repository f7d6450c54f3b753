#include "shim/remote/docker_image.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"

struct tar_header {
    char name[100], mode[8], uid[8], gid[8], size[12], time[12], checksum[8], type;
    char link_text[100], magic[8], rest[247];
};

/* FNV-1a, with the closing NUL. */
static uint64_t hash_text(uint64_t hash, const char *text)
{
    do
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    while (*text++);
    return hash;
}

char *host_image_name(const struct docker_view *view)
{
    uint64_t hash = 0xcbf29ce484222325;

    LIST_EACH (link, &view->root_links)
        hash = hash_text(hash_text(hash, link->path), link->text);
    return text_printf("nyxbox-host:1-%016" PRIx64, hash);
}

static int pack_link(const struct view_link *link, struct buffer *archive, nyxbox_error *err)
{
    struct tar_header header = { .mode = "0000777", .type = '2', .magic = "ustar  " };
    size_t name_length = strlen(link->path + 1), text_length = strlen(link->text);
    unsigned sum = 0;

    if (name_length > sizeof header.name || text_length > sizeof header.link_text)
        return FAIL(err, CONFIG, 0, "the link '%s' is too long for docker", link->path);
    memcpy(header.name, link->path + 1, name_length);
    memcpy(header.link_text, link->text, text_length);
    memset(header.checksum, ' ', sizeof header.checksum);
    for (size_t i = 0; i < sizeof header; i++)
        sum += ((const unsigned char *)&header)[i];
    snprintf(header.checksum, sizeof header.checksum, "%06o", sum & 0777777);
    return buffer_append(archive, &header, sizeof header) < 0 ? FAIL_MEMORY(err) : 0;
}

int host_image_pack(const struct docker_view *view, struct buffer *archive, nyxbox_error *err)
{
    static const struct tar_header end[2];

    LIST_EACH (link, &view->root_links)
        if (pack_link(link, archive, err) < 0)
            return -1;
    return buffer_append(archive, end, sizeof end) < 0 ? FAIL_MEMORY(err) : 0;
}
