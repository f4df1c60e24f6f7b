"""Runs after all the others, so it passes only in a whole run."""

from skein.proto import skein_pb2


def test_every_call_of_the_protocol_was_answered(answered):
    services = skein_pb2.DESCRIPTOR.services_by_name
    assert {name: len(service.methods) for name, service in services.items()} == {"Driver": 12, "AppMaster": 16}
    assert answered == {(name, method.name) for name, service in services.items() for method in service.methods}
