#include "shim/remote/guest.h"

static const struct field share_fields[] = {
    FIELD(TEXT, struct share, path),
    FIELD(BOOL, struct share, writable),
};
static const struct schema share_schema = SCHEMA(struct share, share_fields);

static const struct field setup_fields[] = {
    FIELD(NUMBER, struct guest_setup, uid),
    FIELD(NUMBER, struct guest_setup, gid),
    FIELD(NUMBER, struct guest_setup, umask),
    FIELD(NUMBER, struct guest_setup, shape),
    FIELD(NUMBER, struct guest_setup, seconds),
    FIELD(NUMBER, struct guest_setup, nanoseconds),
    FIELD(BUFFER, struct guest_setup, entropy),
    FIELD_OF(LIST, struct guest_setup, shares, &share_schema),
};
const struct schema guest_setup_schema = SCHEMA(struct guest_setup, setup_fields);
