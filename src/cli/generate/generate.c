#include "cli/generate/generate.h"

#include <string.h>

bool command_flag_at(const struct command *command, size_t index, struct any_flag *ret)
{
    for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
        *ret = (struct any_flag){ flag->name, flag->argument, flag->help, NULL };
        if (index-- == 0)
            return true;
    }
    for (const struct option *option = option_table;
         command->takes_run_options && option < option_table + option_count; option++) {
        *ret = (struct any_flag){ option->flag, option->argument, option->help, option->choices };
        if (option->flag && index-- == 0)
            return true;
    }
    *ret = (struct any_flag){ help_flag.name, NULL, help_flag.help, NULL };
    return index == 0;
}

bool flag_takes_path(const struct any_flag *flag)
{
    return flag->argument && (strstr(flag->argument, "DIR") || strstr(flag->argument, "PATH") ||
                              strstr(flag->argument, "FILE"));
}

void print_words(const char *const *words)
{
    for (; words && *words; words++)
        if (**words)
            printf(" %s", *words);
}

void print_escaped(const char *text, const char *special)
{
    for (; *text; text++)
        if (*text != '\'' && *text != '`')
            printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
}
