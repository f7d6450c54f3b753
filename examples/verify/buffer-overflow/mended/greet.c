/* Greets the person named by its argument. */
#include <stdio.h>

int main(int argc, char **argv)
{
    char name[16];

    if (argc != 2)
        return 2;
    snprintf(name, sizeof name, "%s", argv[1]);
    printf("Hello, %s\n", name);
    return 0;
}
