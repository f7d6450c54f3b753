/* cmocka, after the headers that it needs, and a few more assertions. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <string.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_ok(call) assert_int_equal(call, 0)

#define assert_fails_with(call, expected_errno)  \
    do {                                         \
        assert_int_equal(call, -1);              \
        assert_int_equal(errno, expected_errno); \
    } while (0)

#define assert_contains(text, part)                              \
    do {                                                         \
        if (!strstr(text, part))                                 \
            fail_msg("\"%s\" does not hold \"%s\"", text, part); \
    } while (0)
