"""Two OPC UA servers of asyncua on loopback: one with security and a login, and one with neither and a wrong clock.

usage: opcua_server.py PORT PORT

It prints their ports and the first one's thumbprint, and then what it sees. It trusts the client whose certificate is
in `trusted.der`, and carries out a line of `Orders` when a file of that name appears.
"""

import asyncio
import copy
import logging
import socket
import struct
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from asyncua import Server, ua
from asyncua.common.connection import SecureConnection
from asyncua.common.utils import ServiceError
from asyncua.crypto import uacrypto
from asyncua.crypto.cert_gen import setup_self_signed_certificate
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.crypto.security_policies import SecurityPolicyNone
from asyncua.crypto.validator import CertificateValidator, CertificateValidatorOptions
from asyncua.server.binary_server_asyncio import OPCUAProtocol
from asyncua.server.uaprocessor import UaProcessor
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.x509.oid import ExtendedKeyUsageOID

Type, Policy = ua.VariantType, ua.SecurityPolicyType
TICK = timedelta(milliseconds=50)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
PASSWORDS = {"anna": "sealed words", "otto": "open words"}
CONSTANTS = {
    "Running": ua.Variant(True, Type.Boolean),
    "Trim": ua.Variant(-128, Type.SByte),
    "Word": ua.Variant(65535, Type.UInt16),
    "Hours": ua.Variant(4_000_000_000, Type.UInt32),
    "Debt": ua.Variant(-(2**62) - 1, Type.Int64),
    "OilTemperature": ua.Variant(61.7, Type.Float),
    "Atoms": ua.Variant(6.02214076e23, Type.Double),
    'Recipe "A"': ua.Variant("Öl 7", Type.String),
    "State": ua.Variant(ua.LocalizedText("idle", "en"), Type.LocalizedText),
    "Serviced": ua.Variant(EPOCH + timedelta(seconds=1_700_000_000.5), Type.DateTime),
    "Zones": ua.Variant([1.5, 2.5, 3.5], Type.Double),
    "Blob": ua.Variant(b"\x00", Type.ByteString),
}


def say(*words):
    print(*words, flush=True)


class Orders:
    """Each is done to the next message with news of every subscription."""

    pending = {}

    @staticmethod
    def drop(processor, result, request):
        processor._publish_requests.appendleft(request)

    @staticmethod
    def lose(processor, result, request):
        subscription = processor.iserver.subscription_service.subscriptions[result.SubscriptionId]
        subscription.publish([result.NotificationMessage.SequenceNumber])
        Orders.drop(processor, result, request)

    @staticmethod
    def forge(processor, result, request):
        """Sends other values without a signature, in the kind of chunk that opens a channel."""
        connection, response = processor._connection, ua.PublishResponse(Parameters=copy.deepcopy(result))
        for item in response.Parameters.NotificationMessage.NotificationData[0].MonitoredItems:
            item.Value = ua.DataValue(ua.Variant(-1, Type.Int64), SourceTimestamp=item.Value.SourceTimestamp)
        policy, connection.security_policy = connection.security_policy, SecurityPolicyNone()
        processor.send_response(request.requesthdr.RequestHandle, request.seqhdr, response, ua.MessageType.SecureOpen)
        connection.security_policy = policy

    @staticmethod
    def garble(processor, result, request):
        token = processor._connection.security_token
        processor._transport.write(b"MSGF" + struct.pack("<3I", 16, token.ChannelId, token.TokenId))


def wrap(owner, name):
    """Puts a function in the place of a method, which it is given first."""
    original = getattr(owner, name)
    return lambda new: setattr(owner, name, lambda *arguments: new(original, *arguments))


@wrap(UaProcessor, "forward_publish_response")
async def publish(original, processor, result, request):
    key = (processor.iserver, result.SubscriptionId)
    if result.NotificationMessage.NotificationData and key in Orders.pending:
        return Orders.pending.pop(key)(processor, result, request)
    await original(processor, result, request)


@wrap(OPCUAProtocol, "data_received")
def listen(original, protocol, data):
    for user, password in PASSWORDS.items():
        if password.encode() in data:
            say("overheard", user)
    original(protocol, data)


@wrap(SecureConnection, "open")
def open_channel(original, connection, request, server):
    """Its keys are soon to be renewed, and are dated by a clock that is far ahead."""
    result = original(connection, request, server)
    result.SecurityToken.RevisedLifetime = 4000
    result.SecurityToken.CreatedAt += timedelta(days=1000)
    policy = connection.security_policy.URI.split("#")[1]
    say(request.RequestType.name, request.SecurityMode.name, policy)
    return result


class Users:
    def get_user(self, server, username=None, password=None, certificate=None):
        say("login", username)
        return User(role=UserRole.User) if PASSWORDS.get(username) == password else None


async def validate(certificate, description):
    await CertificateValidator(CertificateValidatorOptions.EXT_VALIDATION | CertificateValidatorOptions.PEER_CLIENT)(
        certificate, description
    )
    if not Path("trusted.der").exists() or Path("trusted.der").read_bytes() != uacrypto.der_from_x509(certificate):
        raise ServiceError(ua.StatusCodes.BadCertificateUntrusted)


async def make(port, policies):
    server = Server(user_manager=Users())
    await server.init()
    server.set_endpoint(f"opc.tcp://127.0.0.1:{port}/line")
    server.set_security_policy(policies)
    # After a restart, the namespace has another number.
    if port != "0":
        await server.register_namespace("urn:other")
    server.space = await server.register_namespace("urn:line")
    press = await server.nodes.objects.add_object(server.space, "Press")
    changing = {name: ua.Variant(0, Type.Int64) for name in ["Count", "Twice", "Flaky", "Pulse", "Level"]}
    for name, value in (changing | CONSTANTS).items():
        node = await press.add_variable(ua.NodeId(name, server.space), ua.QualifiedName(name, server.space), value)
        await write(server, name, value, datetime(2020, 1, 1, tzinfo=UTC))
        if name == "OilTemperature":
            await node.add_property(0, "EngineeringUnits", ua.EUInformation(DisplayName=ua.LocalizedText("°C")))
    return server


async def write(server, name, value, stamp, status=ua.StatusCodes.Good):
    value = ua.Variant(value, Type.Int64) if isinstance(value, int) else value
    data = ua.DataValue(value, ua.StatusCode(status), SourceTimestamp=stamp)
    await server.write_attribute_value(ua.NodeId(name, server.space), data)


async def cycle(secure, bare, count):
    """`Count` is the Unix time in ticks, and `Twice` is stamped a millisecond after the others."""
    stamp = EPOCH + count * TICK
    status = {3: ua.StatusCodes.BadSensorFailure, 7: ua.StatusCodes.UncertainSensorNotAccurate}
    await write(secure, "Count", count, stamp)
    await write(secure, "Twice", 2 * count, stamp + timedelta(milliseconds=1))
    await write(secure, "Flaky", count % 10, stamp, status.get(count % 10, ua.StatusCodes.Good))
    await write(secure, "Pulse", count // 5, stamp)
    await write(secure, "Level", 7, stamp)
    await write(bare, "Count", count, stamp - timedelta(hours=1))
    for value in range(10 if count % 20 == 0 else 0):
        await write(bare, "Flaky", value, stamp - timedelta(hours=1))


async def main():
    logging.basicConfig(level=logging.ERROR)
    signed = [Policy.Basic256Sha256_Sign, Policy.Basic256Sha256_SignAndEncrypt]
    secure = await make(sys.argv[1], [Policy.NoSecurity, Policy.Aes256Sha256RsaPss_SignAndEncrypt, *signed])
    bare = await make(sys.argv[2], [Policy.NoSecurity])
    bare.iserver.max_monitored_item_queue_size = 5
    key, own = Path("server.pem"), Path("server.der")
    uses = [ExtendedKeyUsageOID.SERVER_AUTH]
    if not own.exists():
        await setup_self_signed_certificate(key, own, secure.get_application_uri(), socket.gethostname(), uses, {})
    await secure.load_certificate(own)
    await secure.load_private_key(key)
    secure.set_certificate_validator(validate)
    count = int(time.time() / TICK.total_seconds())
    await cycle(secure, bare, count)
    async with secure, bare:
        # Some servers follow their certificate with that of its authority.
        for endpoint in secure.iserver.endpoints:
            endpoint.ServerCertificate *= 2
        thumbprint = x509.load_der_x509_certificate(own.read_bytes()).fingerprint(hashes.SHA1()).hex()
        say(secure.bserver.port, bare.bserver.port, thumbprint)
        while True:
            await asyncio.sleep(0.01)
            while (count + 1) * TICK.total_seconds() < time.time():
                count += 1
                await cycle(secure, bare, count)
            for order in filter(Path.exists, map(Path, ["drop", "lose", "forge", "garble"])):
                order.unlink()
                for number in secure.iserver.subscription_service.subscriptions:
                    Orders.pending[secure.iserver, number] = getattr(Orders, order.name)


asyncio.run(main())
