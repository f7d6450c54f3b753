/* The shim starts with no environment, so where its sanitizers report is compiled in. */

const char *__asan_default_options(void);
const char *__ubsan_default_options(void);

__attribute__((visibility("default"))) const char *__asan_default_options(void)
{
    return "log_path=" SANITIZER_LOGS "/shim-asan";
}

__attribute__((visibility("default"))) const char *__ubsan_default_options(void)
{
    return "log_path=" SANITIZER_LOGS "/shim-ubsan:print_stacktrace=1";
}
