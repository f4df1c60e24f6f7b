"""Who may call a driver or a master."""

import grpc
import pytest
import skein
from skein import proto

from support import SKEIN, spec


@pytest.fixture(scope="module")
def stranger():
    return skein.Security.new_credentials()


def channels_without_the_key(address, security, stranger):
    """Skein's client would refuse the server itself. These callers trust it, so any refusal is the server's."""
    trusted = security._get_bytes("cert")
    options = [("grpc.ssl_target_name_override", "skein-internal")]
    theirs = grpc.ssl_channel_credentials(trusted, stranger._get_bytes("key"), stranger._get_bytes("cert"))
    yield grpc.secure_channel(address, theirs, options)
    yield grpc.secure_channel(address, grpc.ssl_channel_credentials(trusted), options)
    yield grpc.insecure_channel(address)


def test_the_driver_refuses_strangers(client, stranger):
    with pytest.raises(skein.ConnectionError):
        skein.Client(address=client.address, security=stranger)
    for channel in channels_without_the_key(client.address, client.security, stranger):
        with channel, pytest.raises(grpc.RpcError) as refusal:
            proto.DriverStub(channel).ping(proto.Empty())
        assert refusal.value.code() == grpc.StatusCode.UNAVAILABLE


def test_the_master_refuses_strangers(client, app, kv, stranger):
    with client.connect(app.id, security=stranger) as refused, pytest.raises(skein.ConnectionError):
        refused.kv["key"] = b"value"
    for channel in channels_without_the_key(app.address, client.security, stranger):
        with channel, pytest.raises(grpc.RpcError) as refusal:
            proto.AppMasterStub(channel).PutKey(proto.PutKeyRequest(key="key", value=b"value"))
        assert refusal.value.code() == grpc.StatusCode.UNAVAILABLE
    assert "key" not in kv


@pytest.mark.parametrize("form", ["text", "files"])
def test_a_master_with_an_identity_of_its_own(client, running, containers, tmp_path, form):
    security = skein.Security.new_credentials()
    if form == "files":
        security = security.to_directory(str(tmp_path))
    with running(spec("own-identity", master=skein.Master(security=security), services={"main": containers.service()})) as app:
        app.kv["key"] = b"value"
        assert containers.find(app, "main_0").run(f"{SKEIN} kv get current --key key") == "value\n"
        with client.connect(app.id) as submitter, pytest.raises(skein.ConnectionError):
            submitter.kv["key"]
