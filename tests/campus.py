"""A campus's network in small: its own certificate authority, and an outbound proxy."""

import datetime
import select
import socket
import socketserver
import ssl
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

HOST = "llm.campus.test"


class Certificates(NamedTuple):
    authority: Path
    certificate: Path
    key: Path


def certificates(folder, host):
    """A new authority, and a certificate that it signed for this host."""
    own, signer = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)

    def signed(subject, key, *extensions):
        names = [x509.Name.from_rfc4514_string(f"CN={name}") for name in ("Test campus", subject)]
        builder = x509.CertificateBuilder(
            *names, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
        builder = builder.add_extension(issuer, False)
        for extension in extensions:
            builder = builder.add_extension(extension, not isinstance(extension, x509.SubjectAlternativeName))
        return builder.sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    made = Certificates(*(folder / name for name in ("ca.pem", "certificate.pem", "key.pem")))
    signs = x509.KeyUsage(*[False] * 5, True, True, False, False)
    made.authority.write_bytes(signed("Test campus", signer, x509.BasicConstraints(True, None), signs))
    made.certificate.write_bytes(signed(host, own, x509.SubjectAlternativeName([x509.DNSName(host)])))
    plain = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    made.key.write_bytes(own.private_bytes(*plain))
    return made


def serving(made):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(made.certificate, made.key)
    return context


class Gate(socketserver.ThreadingTCPServer):
    """Answers CONNECT, whatever it names, with a tunnel to one port of this machine."""

    daemon_threads = True

    def __init__(self, to_port, host="127.0.0.1"):
        super().__init__((host, 0), None)
        self.to_port, self.port, self.asked = to_port, self.server_address[1], []

    def finish_request(self, client, _):
        self.asked.append(client.recv(4096).decode())
        with socket.create_connection(("127.0.0.1", self.to_port)) as server, suppress(OSError):
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {client: server, server: client}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
