/* What git asks of a binary patch: SHA-1 (FIPS 180-4), a zlib stream (RFC 1950 and 1951) and its
 * own base 85. The stream is stored, not compressed, which needs no library. */
#include <stdio.h>
#include <string.h>

#include "workspace/changes/patch.h"

enum { BLOCK_BYTES = 64, LONGEST_STORED = 0xffff, ADLER_MODULUS = 65521, LINE_BYTES = 52 };

struct sha1 {
    uint32_t state[5];
    uint8_t block[BLOCK_BYTES];
    uint64_t size;
};

static uint32_t rotate(uint32_t word, int bits)
{
    return word << bits | word >> (32 - bits);
}

static uint32_t big_endian(const uint8_t *bytes)
{
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

static uint32_t sha1_mix(size_t round, uint32_t b, uint32_t c, uint32_t d)
{
    if (round < 20)
        return ((b & c) | (~b & d)) + 0x5a827999;
    if (round >= 40 && round < 60)
        return ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc;
    return (b ^ c ^ d) + (round < 40 ? 0x6ed9eba1U : 0xca62c1d6U);
}

static void sha1_digest_block(struct sha1 *sha1)
{
    uint32_t w[80], v[5];

    memcpy(v, sha1->state, sizeof v);
    for (size_t i = 0; i < COUNT_OF(w); i++) {
        uint32_t next;

        w[i] = i < 16 ? big_endian(sha1->block + 4 * i)
                      : rotate(w[i - 3] ^ w[i - 8] ^ w[i - 14] ^ w[i - 16], 1);
        next = rotate(v[0], 5) + sha1_mix(i, v[1], v[2], v[3]) + v[4] + w[i];
        v[4] = v[3];
        v[3] = v[2];
        v[2] = rotate(v[1], 30);
        v[1] = v[0];
        v[0] = next;
    }
    for (size_t i = 0; i < COUNT_OF(v); i++)
        sha1->state[i] += v[i];
}

static void sha1_add(struct sha1 *sha1, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        sha1->block[sha1->size++ % BLOCK_BYTES] = ((const uint8_t *)data)[i];
        if (sha1->size % BLOCK_BYTES == 0)
            sha1_digest_block(sha1);
    }
}

struct blob_name blob_name(const struct buffer *content)
{
    struct sha1 sha1 = { .state = { 0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0 } };
    struct blob_name name;
    uint64_t bits;

    snprintf(name.text, sizeof name.text, "blob %zu", content->size);
    sha1_add(&sha1, name.text, strlen(name.text) + 1);
    sha1_add(&sha1, content->data, content->size);
    bits = sha1.size * 8;
    sha1_add(&sha1, "\x80", 1);
    while (sha1.size % BLOCK_BYTES != BLOCK_BYTES - sizeof bits)
        sha1_add(&sha1, "", 1);
    for (int shift = 56; shift >= 0; shift -= 8)
        sha1_add(&sha1, &(uint8_t){ (uint8_t)(bits >> shift) }, 1);
    for (size_t i = 0; i < COUNT_OF(sha1.state); i++)
        snprintf(name.text + 8 * i, 9, "%08x", (unsigned)sha1.state[i]);
    return name;
}

static int zlib_store(struct buffer *into, const struct buffer *content)
{
    uint32_t low = 1, high = 0;
    size_t at = 0;

    if (buffer_append(into, "\x78\x01", 2) < 0)
        return -1;
    do {
        size_t size = SMALLER(content->size - at, LONGEST_STORED);
        const uint8_t header[] = { at + size == content->size, (uint8_t)size, (uint8_t)(size >> 8),
                                   (uint8_t)~size, (uint8_t)(~size >> 8) };

        if (buffer_append(into, header, sizeof header) < 0 ||
            buffer_append(into, buffer_text(content) + at, size) < 0)
            return -1;
        at += size;
    } while (at < content->size);
    for (size_t i = 0; i < content->size; i++) {
        low = (low + (uint8_t)content->data[i]) % ADLER_MODULUS;
        high = (high + low) % ADLER_MODULUS;
    }
    const uint8_t sum[] = { (uint8_t)(high >> 8), (uint8_t)high, (uint8_t)(low >> 8),
                            (uint8_t)low };
    return buffer_append(into, sum, sizeof sum);
}

static int append_base85_line(struct buffer *into, const char *data, size_t size)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                 "!#$%&()*+-;<=>?@^_`{|}~";
    char line[2 + LINE_BYTES / 4 * 5];
    uint8_t padded[LINE_BYTES] = { 0 };
    size_t length = 1;

    memcpy(padded, data, size);
    line[0] = digits[9 + size]; /* 'A' for 1 */
    for (size_t at = 0; at < size; at += 4, length += 5) {
        uint32_t group = big_endian(padded + at);

        for (size_t i = 5; i-- > 0; group /= 85)
            line[length + i] = digits[group % 85];
    }
    line[length] = '\n';
    return buffer_append(into, line, length + 1);
}

int binary_literal_append(struct buffer *into, const struct buffer *content)
{
    AUTO_BUFFER struct buffer stream = { 0 };

    if (zlib_store(&stream, content) < 0 || buffer_printf(into, "literal %zu\n", content->size) < 0)
        return -1;
    for (size_t at = 0; at < stream.size; at += LINE_BYTES)
        if (append_base85_line(into, stream.data + at, SMALLER(stream.size - at, LINE_BYTES)) < 0)
            return -1;
    return buffer_append_text(into, "\n");
}
