"""What each of the tests' Python clients starts with."""

import errno, os, select, socket, subprocess, sys, time
from socket import AF_INET, AF_INET6

socket.setdefaulttimeout(100)


def address(name, family=AF_INET):
    return socket.getaddrinfo(name, 0, family)[0][4][0]


def connect(host, port, family=0):
    return socket.create_connection((address(host, family) if family else host, port))


def greeting(host, port, family=0):
    """The first line that a server sends."""
    with connect(host, port, family) as server:
        return server.makefile().readline().strip()


def failure(action, *arguments):
    """The name of the error that an action fails with."""
    try:
        action(*arguments)
    except socket.gaierror:
        return "UNKNOWN"
    except OSError as error:
        return errno.errorcode[error.errno]


def send_udp(host, port):
    socket.socket(AF_INET6 if ":" in host else AF_INET, socket.SOCK_DGRAM).sendto(b"secret", (host, port))


def fill(server):
    """Writes until every buffer on the way is full."""
    while select.select([], [server], [], 1)[1]:
        server.send(bytes(10_000))


def pause():
    """Tells the test that it has got this far, and waits for it."""
    print("paused", flush=True)
    sys.stdin.readline()
