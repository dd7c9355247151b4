"""What tests need in order to run real servers on loopback."""

import socket
import subprocess


def certificate(directory):
    """A self-signed certificate for 127.0.0.1, and its key."""
    cert, key = directory / "cert.pem", directory / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=tgbelt"
    command += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    subprocess.run([*command.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    return cert, key


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def localized(path, changes):
    """A shipped file with this test's addresses and paths, and nothing else changed."""
    text = path.read_text()
    for old, new in changes.items():
        assert old in text, old
        text = text.replace(old, str(new))
    return text
