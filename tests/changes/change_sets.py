"""What the tests of changes share."""

import os
import stat

from support import need
from support.runner import Result

GIT = "git -c user.name=n -c user.email=n@example.com -c gc.auto=0 -c maintenance.auto=false"


def shell(nyxbox, script, **keywords):
    """Runs a script unconfined in the workspace."""
    done = nyxbox.host(["sh", "-ec", script], **keywords)
    assert done.returncode == 0, done
    return done.stdout


def kinds(changes):
    return {change["path"]: change["kind"] for change in changes}


def keep(nyxbox, script, *flags):
    """The id of the set that a script leaves."""
    result = nyxbox.sh(f"set -e; {script}", "--keep", *flags)
    result.ok()
    return result["change_set"]


def changes(nyxbox, *arguments):
    return Result(nyxbox("changes", "--json", *arguments))


def apply(nyxbox, *arguments):
    answer = changes(nyxbox, "apply", *arguments)
    assert answer.returncode == 0, answer
    return answer


def state(top):
    """Each path's mode and content, but not its times."""
    found = {}
    for folder, folders, files in os.walk(top):
        for path in (os.path.join(folder, name) for name in folders + files):
            mode, content = os.lstat(path).st_mode, None
            if stat.S_ISLNK(mode):
                content = os.readlink(path)
            elif stat.S_ISREG(mode) and os.access(path, os.R_OK):
                with open(path, "rb") as file:
                    content = file.read()
            found[os.path.relpath(path, top)] = (stat.filemode(mode), content)
    return found


def state_after(nyxbox, script):
    """What the workspace would hold had the script run directly."""
    twin = nyxbox.outside / "twin"
    shell(nyxbox, f"cp -a . {twin}; cd {twin}; {script}")
    return state(twin)


def need_git(nyxbox):
    need("git", nyxbox.host(["sh", "-c", "command -v git"]).returncode == 0)
