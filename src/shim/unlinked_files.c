/* Files that take space although no walk can find them. */
#include "shim/process_tree.h"

static int by_inode(const void *left, const void *right)
{
    const struct open_file *a = left, *b = right;

    return (a->inode > b->inode) - (a->inode < b->inode);
}

uint64_t process_tree_unlinked_bytes(const struct process_list *tree, const char *prefix)
{
    struct open_files files = { 0 };
    uint64_t total = 0;

    LIST_EACH (process, tree)
        process_add_unlinked(process->pid, prefix, &files);
    if (files.count > 1)
        qsort(files.items, files.count, sizeof *files.items, by_inode);
    for (size_t i = 0; i < files.count; i++)
        if (i == 0 || files.items[i].inode != files.items[i - 1].inode)
            total += files.items[i].bytes;
    free(files.items);
    return total;
}
