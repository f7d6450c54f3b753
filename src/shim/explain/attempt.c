#include "shim/explain/attempt.h"

static const struct field fields[] = {
    FIELD(NUMBER, struct attempt, kind),
    FIELD(TEXT, struct attempt, target),
};
const struct schema attempt_schema = SCHEMA(struct attempt, fields);
