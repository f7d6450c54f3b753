"""The patch is one that git accepts, and that cannot drive a terminal."""

import os
import pty
import random

from change_sets import changes, keep, need_git, shell, state, state_after


def assert_git_applies(nyxbox, script):
    need_git(nyxbox)
    before, expected = state(nyxbox.workspace), state_after(nyxbox, script)
    patch = nyxbox("changes", "diff", keep(nyxbox, script)).stdout
    shell(nyxbox, "git apply --whitespace=nowarn", input=patch)
    assert state(nyxbox.workspace) == expected
    return before, patch


def test_git_applies_every_kind_of_file(nyxbox):
    shell(
        nyxbox,
        r"""seq 100 >text; printf a >bare; printf 'a\r\nb\r\n' >dos; printf 'a\0b' | tee bin >old
        : >empty; mkdir d; echo x | tee mode to_link to_dir d/f >'sp ace'; ln -s text link""",
    )
    script = r"""sed -i '1d;50s/5/x/;56d;100a end' text; printf b >>bare; printf 'c\r\n' >>dos
        seq 30000 >>bin; rm old empty to_dir; printf '\0' >new; : >blank; chmod +x mode 'sp ace'
        ln -sf bare link; ln -sf text to_link; mkdir to_dir; echo y >to_dir/f; rm -r d; echo z >d
        printf '\377\n--- a\n' >"$(printf 'q"\\\n\t\303\251\377')"; : >'no thing'"""
    assert (
        b"@@ -47,13 +46,12 @@\n 47\n 48\n 49\n-50\n+x0\n" in assert_git_applies(nyxbox, script)[1]
    )


def test_git_applies_and_reverses_random_edits(nyxbox):
    rng = random.Random(1)
    for number in range(60):
        for side in "ab":
            size = rng.choice([0, 1, 3, 10, 40, 3000])
            lines = [str(rng.randrange(rng.choice([2, 5, 900]))) for _ in range(size)]
            text = "\n".join(lines) + rng.choice(["", "\n"])
            (nyxbox.workspace / f"{side}{number}").write_text(text)
    before, patch = assert_git_applies(nyxbox, "for n in $(seq 0 59); do cp b$n a$n; done")
    shell(nyxbox, "git apply -R --whitespace=nowarn", input=patch)
    assert state(nyxbox.workspace) == before


def test_it_says_what_it_leaves_out(nyxbox):
    kept = keep(nyxbox, "mkdir .git void; : >.git/HEAD; truncate -s 65M big; echo x >f")
    done = nyxbox("changes", "diff", kept, text=True)
    assert done.stdout.count("diff --git") == 1
    for words in ("2 changes in .git/", "1 change to files of over", "1 change to empty folders"):
        assert words in done.stderr
    assert changes(nyxbox, "diff", kept)["patch"] == done.stdout


def test_it_says_how_to_apply_in_a_subfolder(nyxbox):
    need_git(nyxbox)
    shell(nyxbox, "git init -q; mkdir -p 'my app/lib'")
    assert changes(nyxbox, "diff", keep(nyxbox, "echo x >f"))["note"] is None
    folder = nyxbox.workspace / "my app/lib"
    answer = changes(nyxbox, "diff", keep(nyxbox, "echo x >f", "--workspace", folder))
    shell(nyxbox, answer["note"].split("`")[1], cwd=folder, input=answer["patch"].encode())
    assert (folder / "f").read_text() == "x\n"


def test_a_terminal_gets_colour_and_no_control_characters(nyxbox):
    kept = keep(nyxbox, r"printf 'a\033]0;title\007\rb\n' >f")
    assert b"+a\x1b]0;title\x07\rb\n" in nyxbox("changes", "diff", kept).stdout
    ours, theirs = pty.openpty()
    nyxbox("changes", "diff", kept, stdout=theirs)
    os.close(theirs)
    shown = b""
    while b"+a" not in shown or not shown.endswith(b"\n"):
        shown += os.read(ours, 4096)
    os.close(ours)
    assert b"\x1b[32m+a\\x1b]0;title\\x07\\x0db\x1b[m" in shown
