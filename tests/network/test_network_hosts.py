"""--allow-host and --allow-network, on a host with its own addresses and name server."""

import shutil
import socket

import pytest
from network_world import LINK_LOCAL, PRIVATE, PUBLIC, PUBLIC6, web

from support import need, wait_until

CURL = "curl -sS --max-time 30"
DIALECTS = {
    "plain": CURL,
    "connect": f"{CURL} --proxytunnel",
    "socks": f'{CURL} --proxy "$SOCKS_PROXY"',
}


@pytest.fixture
def site(world, serve):
    need("curl", shutil.which("curl"))
    return serve(web(), PUBLIC, 80)


def grant(*hosts):
    return [f"--allow-host={host}" for host in hosts]


@pytest.mark.parametrize("curl", DIALECTS.values(), ids=DIALECTS)
def test_only_the_granted_host_is_reached(world, box, user, site, curl):
    world.dns.names.update({"good.test": [PUBLIC], "other.test": [PUBLIC]})
    assert box.sh(f"{curl} good.test/a", *grant("good.test")).ok() == "good.test/a"
    urls = f"other.test good.test:81 {PUBLIC}"
    result = box.sh(f"{curl} --fail {urls}", *grant("good.test"))
    assert result["exit_code"] != 0
    assert result["refusals"] == [
        f"{host} is not granted; --allow-host {host} would allow it"
        for host in ("other.test:80", "good.test:81", f"{PUBLIC}:80")
    ]
    assert site.visits == 1
    assert "other.test" not in world.dns.asked


def test_the_child_is_told_the_host_and_the_flag(box, site):
    told = box.sh(f"{CURL} -i other.test", *grant("good.test")).ok().splitlines()
    assert told[0].startswith("HTTP/1.1 403") and "--allow-host other.test:80" in told[0]
    assert (
        told[-1]
        == "nyxbox: other.test:80 is not granted; --allow-host other.test:80 would allow it"
    )


def test_a_wildcard_on_one_reused_connection(world, box, site):
    names = ["a.example.test", "example.test.evil.test", "B.a.Example.TEST.", "badexample.test"]
    names += ["example.test"]
    world.dns.names.update({name.lower().rstrip("."): [PUBLIC] for name in names})
    script = f"{CURL} -w '%{{stderr}}%{{http_code}} ' {' '.join(names)}"
    assert box.sh(script, *grant("*.EXAMPLE.test."))["stderr"] == "200 403 200 403 403 "
    assert site.visits == 2


def test_the_hosts_file_and_ipv6_both_serve(world, box, site, serve):
    serve(web(), PUBLIC6, 8080)
    world.dns.names["six.test"] = [PUBLIC6]
    flags = grant("listed.test", "six.test:8080", f"[{PUBLIC6}]:8080")
    output = box.sh(f"{CURL} -g listed.test six.test:8080 'http://[{PUBLIC6}]:8080'", *flags).ok()
    assert output == f"listed.test/six.test:8080/[{PUBLIC6}]:8080/"


def test_the_next_address_is_tried(world, box, site):
    world.dns.names["good.test"] = [PUBLIC6, "203.0.113.99", PUBLIC]
    assert box.sh(f"{CURL} good.test", *grant("good.test")).ok() == "good.test/"


@pytest.mark.parametrize("address", ["127.0.0.1", "::1", PRIVATE, LINK_LOCAL])
def test_an_inside_address_needs_its_own_grant(world, box, site, serve, address):
    inside = serve(web(), address, 80)
    literal = f"[{address}]" if ":" in address else address
    world.dns.names["good.test"] = [address]
    result = box.sh(f"{CURL} good.test", *grant("good.test", f"{literal}:81"))
    assert f"--allow-host {literal}:80 would allow it" in result["stdout"]
    assert result["refusals"][0].startswith("good.test:80 resolves to a ")
    assert inside.visits == 0
    script = f"{CURL} -g good.test 'http://{literal}'"
    assert box.sh(script, *grant("good.test", f"{literal}:80")).ok() == f"good.test/{literal}/"


def test_an_inside_address_among_others_is_passed_over(world, box, site, serve):
    inside = serve(web(), "127.0.0.1", 80)
    world.dns.names["good.test"] = ["127.0.0.1", "::ffff:127.0.0.1", "0.0.0.0", PUBLIC]
    assert box.sh(f"{CURL} good.test", *grant("good.test")).ok() == "good.test/"
    assert (inside.visits, site.visits) == (0, 1)


def test_a_name_that_changes_its_answer_gains_nothing(world, box, site, serve):
    inside = serve(web(), "127.0.0.1", 80)
    answers = [[PUBLIC], ["127.0.0.1"]]
    world.dns.names["good.test"] = lambda family: answers.pop(0) if family == socket.AF_INET else []
    output = box.sh(f"{CURL} good.test good.test", *grant("good.test")).ok()
    assert output.startswith("good.test/nyxbox: good.test:80 resolves to a loopback address")
    assert (inside.visits, site.visits, answers) == (0, 1, [])


def test_the_server_hears_the_name_that_was_checked(box, site):
    script = f"{CURL} -H 'Host: other.test' listed.test"
    assert box.sh(script, *grant("listed.test")).ok() == "listed.test/"


def test_a_large_body_is_carried_or_refused_legibly(box, site):
    script = "head -c 3000000 /dev/zero >body"
    script += f"; {CURL} --data-binary @body listed.test"
    script += f"; {CURL} --data-binary @body -H Expect: other.test"
    output = box.sh(script, *grant("listed.test")).ok()
    assert output.startswith("got 3000000nyxbox: other.test:80 is not granted")


def test_failures_that_are_not_refusals_name_their_cause(box, site):
    result = box.sh(f"{CURL} absent.test listed.test:81", *grant("absent.test", "listed.test:81"))
    assert "cannot resolve absent.test" in result["stdout"]
    assert "cannot connect to listed.test:81: Connection refused" in result["stdout"]
    assert result["refusals"] == []


def test_a_stuck_look_up_holds_up_nothing_else(world, box, site):
    world.dns.names["stuck.test"] = None
    script = f"{CURL} stuck.test & read -r go; {CURL} listed.test"
    process = box.start_run(*grant("*.test"), "sh", "-c", script, stdin=-1)
    wait_until(lambda: "stuck.test" in world.dns.asked, "the look-up begins")
    assert process.communicate(b"\n", timeout=20) == (b"listed.test/", b"")


def test_more_names_than_the_resolver_takes_at_once(world, box, site):
    world.dns.names.update({f"n{n}.test": [PUBLIC] for n in range(50)})
    script = f"{CURL} --fail --parallel --parallel-immediate 'http://n[0-49].test/'"
    assert box.sh(script, *grant("*.test")).ok().count(".test/") == 50


def test_the_child_has_no_dns_and_no_way_round_the_proxy(world, box, site):
    world.dns.names["good.test"] = [PUBLIC]
    script = f"for to in good.test {PUBLIC}; do {CURL} --noproxy '*' $to; echo $?; done"
    assert box.sh(script, *grant("good.test", PUBLIC)).ok() == "6\n7\n"
    assert (world.dns.asked, site.visits) == ([], 0)


def test_the_whole_network_resolves_through_a_linked_resolv_conf(world, box, user, site):
    world.dns.names["good.test"] = [PUBLIC]
    script = f"{CURL} good.test listed.test; env | grep -ci proxy"
    assert box.sh(script, "--allow-network")["stdout"] == "good.test/listed.test/0\n"
    assert box.sh(f"{CURL} good.test")["exit_code"] == 6
