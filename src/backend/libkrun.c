#include <string.h>

#include "backend/microvm.h"
#include "base/error.h"
#include "base/path.h"
#include "image/image.h"

#define LIBRARY "libkrun.so.1"
#define SYSTEM_FOLDERS                                                                           \
    "/usr/local/lib64:/usr/local/lib:/usr/lib64:/usr/lib/" IMAGE_ARCHITECTURE "-linux-gnu:/usr/" \
    "lib"

/* libkrun loads libkrunfw by name, so the runner gets the whole folder, and a search path. */
static int lend_folder(struct remote_plan *remote, const char *library, nyxbox_error *err)
{
    AUTO_FREE char *folder = path_parent(library);

    if (!folder || environment_set(&remote->env, "LD_LIBRARY_PATH", folder) < 0 ||
        strings_add(&remote->read_paths, folder) < 0)
        return FAIL_MEMORY(err);
    return 0;
}

/* By hand, since only the runner may load it. */
static int find_libkrun(struct remote_plan *remote, char **ret_path, nyxbox_error *err)
{
    const char *own = getenv("LD_LIBRARY_PATH");
    AUTO_FREE char *folders = text_printf("%s:" SYSTEM_FOLDERS, own ? own : "");
    char *rest = NULL;

    if (!folders)
        return FAIL_MEMORY(err);
    for (char *folder = strtok_r(folders, ":", &rest); folder;
         folder = strtok_r(NULL, ":", &rest)) {
        AUTO_FREE char *path = path_join(folder, LIBRARY);

        if (!path)
            return FAIL_MEMORY(err);
        if (*folder == '/' && (*ret_path = realpath(path, NULL)))
            return lend_folder(remote, *ret_path, err);
    }
    return FAIL(err, BACKEND_UNAVAILABLE, 0,
                LIBRARY " is not installed: install libkrun, or add its folder to LD_LIBRARY_PATH");
}

static int plan_libkrun(const struct request *request, struct plan *plan, nyxbox_error *err)
{
    static const struct microvm libkrun = {
        .runner = "libkrun-runner",
        .variable = "NYX_LIBKRUN_RUNNER",
        .find_vmm = find_libkrun,
        .brings_a_kernel = true,
    };

    return microvm_plan(&libkrun, request, plan, err);
}

const struct backend backend_libkrun = { .plan = plan_libkrun };
