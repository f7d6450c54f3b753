"""The `toolchains` option, on made-up homes: what each layout shows, and what it never does."""

import pytest

pytestmark = [
    pytest.mark.usefixtures("user", "backend"),
    pytest.mark.parametrize("backend", ["birdcage"], indirect=True),
]

SYSTEM_PATH = "/usr/bin:/bin"
SECRETS = ".ssh/id_ed25519 .netrc .local/share/keyrings/login .config/gh/hosts.yml notes.txt"


def make(top, names):
    """Makes programs that print their own name, and for NAME>TEXT a link. ~ is `top`."""
    for word in names.split():
        name, _, text = word.partition(">")
        path = top / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if text:
            path.symlink_to(text.replace("~", str(top)))
        else:
            path.write_text(f"#!/bin/sh\necho {name}\n")
            path.chmod(0o755)


def on_path(nyxbox, *entries, **variables):
    for name, value in {"PATH": ":".join([*map(str, entries), SYSTEM_PATH]), **variables}.items():
        nyxbox.env[name] = str(value).replace("~", str(nyxbox.home))


def readable(nyxbox, names, *flags):
    """Those of the files in the home folder that a child can read."""
    script = 'cd /; for name; do if cat "$0/$name" >/dev/null 2>&1; then echo "$name"; fi; done'
    return nyxbox.json(*flags, "--", "/bin/sh", "-c", script, nyxbox.home, *names).ok().split()


def python(prefix):
    return f"{prefix}/bin/python3 {prefix}/lib/python3.12/os.py"


UV = ".local/share/uv/python/cpython-3.12"
MISE = ".local/share/mise"
PIPX = ".local/share/pipx/venvs/black"

# PATH entries; links; what must be readable; what must not; the child's variables.
LAYOUTS = {
    "pyenv": (
        "~/.pyenv/shims",
        "",
        f".pyenv/shims/python3 .pyenv/libexec/pyenv .pyenv/version {python('.pyenv/versions/3')}",
        ".pyenv/.git/config",
        {"PYENV_ROOT": "~/.pyenv"},
    ),
    "pyenv-on-another-disk": (
        "~/.pyenv/shims",
        ".pyenv/versions>~/disk/pythons",
        f".pyenv/shims/python3 {python('disk/pythons/3')}",
        "disk/other",
        {},
    ),
    "rbenv-before-pyenv": (
        "~/.rbenv/shims:~/.pyenv/shims",
        "",
        ".rbenv/shims/ruby .rbenv/versions/3/bin/ruby .pyenv/shims/python3 .pyenv/versions/x",
        ".gem/credentials",
        {"RBENV_ROOT": "~/.rbenv", "PYENV_ROOT": "~/.pyenv"},
    ),
    "uv": (
        "~/.local/bin",
        f".local/bin/python3>~/{UV}/bin/python3",
        f".local/bin/uv {python(UV)} .local/share/uv/tools/ruff/bin/ruff",
        ".local/share/uv/credentials/credentials.toml .config/uv/uv.toml",
        {"UV_PYTHON_INSTALL_DIR": "~/.local/share/uv/python"},
    ),
    "pip-user-and-pipx": (
        "~/.local/bin",
        "",
        f".local/bin/pytest .local/lib/python3.12/site-packages/x.py {PIPX}/bin/black",
        f"{PIPX}/pipx_metadata.json .local/lib/other",
        {"PYTHONUSERBASE": "~/.local"},
    ),
    "venv": (
        "~/env/bin",
        "env/bin/python>~/built/bin/python3 env/bin/python3>python env/lib64>lib",
        f"env/pyvenv.cfg env/lib/python3.12/site-packages/x.py {python('built')}",
        "env/pip.conf env/.env built/private",
        {},
    ),
    "conda": (
        "~/conda/envs/ml/bin:~/conda/condabin",
        "",
        f"{python('conda/envs/ml')} conda/condabin/conda conda/lib/libz.so",
        "conda/.condarc conda/conda-meta/history conda/pkgs/urls.txt conda/envs/other/bin/python3 "
        "conda/envs/ml/conda-meta/state conda/envs/ml/etc/conda/activate.d/keys.sh",
        {},
    ),
    "rustup": (
        "~/.cargo/bin",
        ".cargo/bin/cargo>rustup",
        ".cargo/bin/rustup .cargo/registry/cache/x.crate .cargo/git/db/x .rustup/settings.toml "
        ".rustup/toolchains/stable/bin/rustc",
        ".cargo/credentials.toml .cargo/credentials .cargo/config.toml",
        {"RUSTUP_HOME": "~/.rustup", "CARGO_HOME": "~/.cargo"},
    ),
    "nvm": (
        "~/.nvm/versions/node/v20/bin",
        "",
        ".nvm/nvm.sh .nvm/versions/node/v20/bin/node .nvm/versions/node/v20/lib/node_modules/npm",
        ".npmrc .nvm/.git/config",
        {"NVM_DIR": "~/.nvm"},
    ),
    "asdf": (
        "~/.asdf/shims",
        "",
        f".asdf/shims/python3 .asdf/plugins/python/bin/x {python('.asdf/installs/python/3')}",
        ".asdfrc .asdf/downloads/x",
        {"ASDF_DATA_DIR": "~/.asdf"},
    ),
    "mise": (
        f"~/{MISE}/shims",
        f"{MISE}/shims/python3>~/tools/mise",
        f"tools/mise {python(MISE + '/installs/python/3')}",
        ".config/mise/config.toml .config/mise/age.txt tools/other",
        {"MISE_DATA_DIR": f"~/{MISE}"},
    ),
    "sdkman": (
        "~/.sdkman/candidates/java/current/bin",
        ".sdkman/candidates/java/current>21",
        ".sdkman/candidates/java/21/bin/java .sdkman/candidates/java/21/lib/modules",
        ".sdkman/etc/config .m2/settings.xml",
        {"SDKMAN_DIR": "~/.sdkman"},
    ),
    "homebrew": (
        "~/.linuxbrew/bin",
        ".linuxbrew/bin/python3>../Cellar/python/3/bin/python3",
        f"{python('.linuxbrew/Cellar/python/3')} .linuxbrew/lib/ld.so .linuxbrew/opt/x",
        ".linuxbrew/var/postgres/data .linuxbrew/etc/my.cnf",
        {"HOMEBREW_PREFIX": "~/.linuxbrew"},
    ),
    "nix": (
        "~/.nix-profile/bin",
        ".nix-profile>.local/state/nix/profile .local/state/nix/profile>~/nix/store/abc-profile",
        "nix/store/abc-profile/bin/python3 nix/store/def-glibc/lib/libc.so",
        "nix/var/nix/db/db.sqlite .config/nix/nix.conf",
        {},
    ),
    "jdk": ("~/jdk/bin", "", "jdk/bin/java jdk/lib/modules jdk/conf/x", "jdk/keys.jks", {}),
    "go": ("~/sdk/go/bin", "", "sdk/go/bin/go sdk/go/pkg/tool/x sdk/go/src/x", "sdk/go/x", {}),
    "node": ("~/n/bin", "", "n/bin/node n/lib/node_modules/npm", "n/etc/npmrc", {}),
    "unknown": ("~/tools/bin", "", "tools/bin/tool", "tools/lib/x tools/share/x tools/x", {}),
    "linked-entry": ("~/bin", "bin>dotfiles/scripts", "dotfiles/scripts/tool", "dotfiles/x", {}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_shows_its_parts_and_no_more(nyxbox, layout):
    entries, links, shown, hidden, variables = LAYOUTS[layout]
    make(nyxbox.home, f"{shown} {hidden} {SECRETS} {links}")
    on_path(nyxbox, entries)
    assert readable(nyxbox, f"{shown} {hidden} {SECRETS}".split()) == shown.split()

    script = 'echo "$PATH"; ls "${PATH%%:*}/"; command -v python3; python3 -c "print(1)"'
    outside = nyxbox.host(["sh", "-c", script], text=True).stdout
    outside += "".join(value.replace("~", str(nyxbox.home)) + "\n" for value in variables.values())
    assert nyxbox.sh(script + "".join(f'; echo "${name}"' for name in variables)).ok() == outside


def test_parts_are_read_only_and_absent_without_the_option(nyxbox):
    make(nyxbox.home, "tools/tool")
    on_path(nyxbox, "~/tools")
    script = f"tool; touch {nyxbox.home}/tools/new || echo frozen"
    assert nyxbox.sh(script).ok() == "tools/tool\nfrozen\n"
    assert readable(nyxbox, ["tools/tool"], "--no-toolchains") == []
    assert str(nyxbox.home) not in nyxbox.sh('echo "$PATH"', "--no-toolchains").ok()


@pytest.mark.parametrize("entry", ["~", "~/..", "/", "~/.ssh", "~/.local", "~/self", "~/bin/.."])
def test_home_is_never_granted(nyxbox, entry):
    make(nyxbox.home, f"{SECRETS} self>. bin/tool pyvenv.cfg lib/private")
    on_path(nyxbox, entry, "~/bin")
    assert readable(nyxbox, [*SECRETS.split(), "lib/private", "bin/tool"]) == ["bin/tool"]


def test_odd_entries_are_kept_and_harmless(nyxbox):
    make(nyxbox.home, "file loop>loop")
    make(nyxbox.home / "a b,c", "tool")
    make(nyxbox.workspace, "local/mine")
    on_path(nyxbox, "", ".", "local", "~/absent", "~/file", "~/loop", "~//a b,c/", "~/a b,c")
    result = nyxbox.sh('tool; mine; echo "$PATH"')
    assert result.ok() == f"tool\nlocal/mine\n{nyxbox.env['PATH']}\n"
    assert result["warnings"] == result["refusals"] == []
    assert readable(nyxbox, ["file"]) == []


@pytest.mark.parametrize("flags", [[], ["--snapshot"]])
@pytest.mark.parametrize(
    "planted",
    [
        ".venv>HOME/private",
        ".venv/bin>HOME/private/bin",
        ".venv/bin/python3>HOME/private/bin/python3",
        ".venv/bin/tool .venv/pyvenv.cfg .venv/lib>HOME/private/lib",
    ],
)
def test_link_in_the_workspace_widens_nothing(nyxbox, planted, flags):
    names = python("private").split()
    make(nyxbox.home, " ".join(names))
    make(nyxbox.workspace, planted.replace("HOME", str(nyxbox.home)))
    on_path(nyxbox, nyxbox.workspace / ".venv/bin")
    assert readable(nyxbox, names, *flags) == []
    on_path(nyxbox, "~/private/bin")
    assert readable(nyxbox, names, *flags) == names


def test_link_in_a_write_grant_widens_nothing(nyxbox):
    make(nyxbox.home, "private/tool .tools/bin>~/private")
    on_path(nyxbox, "~/.tools/bin")
    assert readable(nyxbox, ["private/tool"]) == ["private/tool"]
    assert readable(nyxbox, ["private/tool"], "--allow-write", nyxbox.home / ".tools") == []


@pytest.mark.parametrize(
    "planted",
    ["bin>~/private", "bin/x pyvenv.cfg lib>~/private", "bin/python3>~/private/key"],
)
def test_link_in_an_earlier_workspace_widens_nothing(nyxbox, planted):
    make(nyxbox.home, "private/key " + " ".join(f"old/.venv/{word}" for word in planted.split()))
    on_path(nyxbox, "~/old/.venv/bin")
    assert readable(nyxbox, ["private/key"]) == []
    assert readable(nyxbox, ["private/key"], "--allow-read", nyxbox.home) == ["private/key"]


@pytest.mark.parametrize("prefix", [UV, ".pyenv/versions/3", f"{MISE}/installs/python/3"])
def test_workspace_venv_reaches_a_managed_interpreter(nyxbox, prefix):
    make(nyxbox.home, python(prefix))
    make(nyxbox.workspace, f".venv/bin/python3>{nyxbox.home}/{prefix}/bin/python3")
    venv = nyxbox.workspace / ".venv"
    on_path(nyxbox, venv / "bin", VIRTUAL_ENV=venv)
    assert nyxbox.sh('python3; echo "$VIRTUAL_ENV"').ok() == f"{prefix}/bin/python3\n{venv}\n"


def test_workspace_venv_on_another_interpreter_names_the_grant(nyxbox):
    make(nyxbox.home, python("built"))
    make(nyxbox.workspace, f".venv/bin/python>{nyxbox.home}/built/bin/python3")
    on_path(nyxbox, nyxbox.workspace / ".venv/bin")
    failed = nyxbox.run("sh", "-c", ".venv/bin/python", text=True)
    assert failed.returncode == 127
    assert "--allow-read" in failed.stderr and f"{nyxbox.home}/built" in failed.stderr
    assert nyxbox.sh("python", "--allow-read", nyxbox.home / "built").ok() == "built/bin/python3\n"


@pytest.mark.parametrize("kind", ["--symlinks", "--copies"])
def test_real_venv_outside_the_workspace(nyxbox, kind):
    venv = nyxbox.home / "my env"
    assert nyxbox.host(["python3", "-m", "venv", "--without-pip", kind, venv]).returncode == 0
    (next(venv.glob("lib/*/site-packages")) / "mine.py").write_text("import sys; print(sys.prefix)")
    on_path(nyxbox, venv / "bin")
    assert nyxbox.json("python3", "-m", "mine").ok() == f"{venv}\n"


def test_copied_interpreter_finds_its_library(nyxbox):
    make(nyxbox.home, f"env/bin/python {python('built')}")
    (nyxbox.home / "env/pyvenv.cfg").write_text(
        f"version = 3\r\nhome = {nyxbox.home}/built/bin\r\n"
    )
    on_path(nyxbox, "~/env/bin")
    assert readable(nyxbox, python("built").split()) == python("built").split()


def test_command_that_is_a_link_is_followed(nyxbox):
    make(nyxbox.home, "apps/lint apps/private bin/lint>~/apps/lint")
    on_path(nyxbox, "~/bin")
    assert nyxbox.json("lint").ok() == "apps/lint\n"
    assert readable(nyxbox, ["apps/private"]) == []


def test_users_own_rules_and_variables_win(nyxbox):
    one, two = ".pyenv/versions/1/bin/python3", ".pyenv/versions/2/bin/python3"
    make(nyxbox.home, f"{one} {two} .pyenv/shims/x")
    pyenv = nyxbox.home / ".pyenv"
    on_path(nyxbox, pyenv / "shims", PYENV_VERSION="1")
    assert readable(nyxbox, [one, two], "--deny-read", pyenv) == []
    assert readable(nyxbox, [one, two], "--deny-read", pyenv / "versions/1") == [two]
    nyxbox.sh(f"touch {pyenv}/versions/new", "--allow-write", pyenv).ok()
    assert nyxbox.sh("echo $PYENV_VERSION").ok() == "1\n"
    assert nyxbox.sh("echo $PYENV_VERSION", "-e", "PYENV_VERSION=2").ok() == "2\n"


def test_childs_own_path_grants_nothing(nyxbox):
    make(nyxbox.home, "private/key")
    path = f"PATH={nyxbox.home}/private:{SYSTEM_PATH}"
    assert readable(nyxbox, ["private/key"], "-e", path) == []
    assert f"PATH={nyxbox.sh('echo $PATH', '-e', path).ok()}" == path + "\n"


def test_version_file_above_the_workspace_is_seen(nyxbox):
    make(nyxbox.home, ".pyenv/versions/1/bin/x .pyenv/shims/x repo/.python-version repo/other")
    make(nyxbox.home, "repo/sub/x notes.txt .python-version>notes.txt")
    on_path(nyxbox, "~/.pyenv/shims")
    names = ["repo/.python-version", "repo/other", ".python-version", "notes.txt"]
    assert readable(nyxbox, names, "-w", nyxbox.home / "repo/sub") == names[:1]


def test_global_versions_come_without_other_settings(nyxbox):
    make(nyxbox.home, f"{MISE}/shims/x .config/mise/config.toml")
    (nyxbox.home / ".tool-versions").write_text("ruby 3.3\n")
    (nyxbox.home / ".config/mise/config.toml").write_text(
        '[env]\nTOKEN = "x"\n[tools]\nnode = "20"\n# TOKEN\n[settings]\nkey = "TOKEN"\n'
    )
    on_path(nyxbox, f"~/{MISE}/shims")
    seen = nyxbox.sh("cat ~/.tool-versions ~/.config/mise/config.toml").ok()
    assert seen == 'ruby 3.3\n[tools]\nnode = "20"\n'


def test_moved_rust_homes_and_java_home(nyxbox):
    shown = ["c/bin/cargo", "c/registry/x", "r/toolchains/x", "jdk/bin/java", "jdk/lib/modules"]
    make(nyxbox.home, " ".join(shown))
    on_path(nyxbox, "~/c/bin", CARGO_HOME="~/c", RUSTUP_HOME="~/r", JAVA_HOME="~/jdk")
    assert readable(nyxbox, shown) == shown
    assert nyxbox.sh("$JAVA_HOME/bin/java").ok() == "jdk/bin/java\n"
