"""What the tests of changes share."""

import os
import stat

from support import need
from support.runner import Result

GIT = "git -c user.name=n -c user.email=n@example.com -c gc.auto=0 -c maintenance.auto=false"

# A tree, a script that makes one of every change to it, and what that must be reported as.
TREE = """
mkdir -p dir/sub empty to_file gone/deep swap/in locked
for f in same edit touched mode doomed to_dir to_link sly dir/a dir/sub/b to_file/x gone/deep/y \
    swap/old swap/in/kept locked/f; do echo $f >$f; done
ln -s same link; ln -s same relinked; chmod 555 locked
"""
SCRIPT = """set -e
echo more >>edit; touch touched; : >>same; chmod 755 mode; rm doomed; echo new >new; mkfifo fifo
cp -p sly $TMPDIR/sly$$; echo SLY >sly; touch -r $TMPDIR/sly$$ sly; rm $TMPDIR/sly$$
rm to_dir; mkdir to_dir; : >to_dir/f; rm -r to_file; : >to_file; ln -sf same to_link
ln -sf edit relinked; ln -sf same link; rm -r gone; mv dir moved; chmod 700 empty
rm -r swap; mkdir -p swap/in; echo swap/in/kept >swap/in/kept
echo x >locked/f; mkdir dark; : >dark/f; chmod 0 dark/f dark; : >brief; rm brief
"""
EXPECTED = {
    "added": "new fifo to_dir/f moved moved/a moved/sub moved/sub/b dark dark/f",
    "modified": "edit mode sly to_dir to_file to_link relinked empty locked/f",
    "deleted": "doomed to_file/x gone gone/deep gone/deep/y dir dir/a dir/sub dir/sub/b swap/old",
}
ANSWER = {path: kind for kind, paths in EXPECTED.items() for path in paths.split()}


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
