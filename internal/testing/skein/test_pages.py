"""Pages that a user adds to the application's own."""

import getpass
import http.server
import threading

import pytest
import skein

from support import fetch, spec, until


class Echo(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = f"asked for {self.path}".encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture(scope="module")
def target():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def ui(app):
    yield app.ui
    for route in app.ui.get_pages():
        app.ui.remove_page(route)


def test_the_address_is_that_of_the_applications_page(client, app):
    assert app.ui.addresses == (client.application_report(app.id).tracking_url,)
    assert app.ui.proxy_prefix == "/pages"
    status, body = fetch(app.ui.address)
    assert status == 200 and app.id in body


def test_a_page_is_proxied_until_it_is_removed(ui, target):
    whole = ui.add_page("whole", target, link_name="The Whole Site")
    part = ui.add_page("part", f"{target}/deep")
    assert ui.get_pages() == {"whole": whole, "part": part}
    assert fetch(whole.address) == (200, "asked for /")
    assert fetch(f"{whole.address}a/b?c=d") == (200, "asked for /a/b?c=d")
    assert fetch(f"{part.address}/er") == (200, "asked for /deep/er")
    until(lambda: "The Whole Site" in fetch(ui.address)[1], "the link")

    ui.remove_page("whole")
    assert list(ui.get_pages()) == ["part"]
    assert fetch(whole.address)[0] == 404
    until(lambda: "The Whole Site" not in fetch(ui.address)[1], "the link to go")


def test_pages_that_are_refused(ui, target):
    ui.add_page("taken", target, link_name="Taken")
    for route, address, name in [("taken", target, None), ("free", target, "Taken"), ("a/b", target, None), ("free", "no url", None)]:
        with pytest.raises(ValueError):
            ui.add_page(route, address, link_name=name)
    with pytest.raises(ValueError, match="free"):
        ui.remove_page("free")
    assert list(ui.get_pages()) == ["taken"]


@pytest.fixture
def guarded_page(running, target):
    acls = skein.ACLs(enable=True, ui_users=["alice"])
    with running(spec("guarded", acls=acls, master=skein.Master(script="sleep 600"))) as app:
        yield app.ui.add_page("site", target).address


@pytest.mark.only("yarn", "java")
def test_only_the_owner_and_ui_users_see_a_page(guarded_page):
    # Without Kerberos, one logs in to YARN's web proxy by giving a name.
    for user in [getpass.getuser(), "alice"]:
        status, body = fetch(f"{guarded_page}?user.name={user}")
        assert status == 200 and body.startswith("asked for /")
    assert fetch(f"{guarded_page}?user.name=mallory")[0] == 403
    assert fetch(guarded_page)[0] == 403


@pytest.mark.only("embedded")
def test_a_guarded_page_is_closed_where_no_proxy_names_the_user(guarded_page):
    assert fetch(guarded_page)[0] == 403
    assert fetch(f"{guarded_page}?user.name=alice")[0] == 403
