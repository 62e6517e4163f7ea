"""As much of collectd's binary protocol as a replay needs."""

from __future__ import annotations

import ctypes
import hashlib
import os
import struct

from stores.central import PASSWORD, USER

VALUES_PART, ENCRYPTED_PART = 0x0006, 0x0210
GCRY_CIPHER_AES256, GCRY_CIPHER_MODE_OFB = 9, 5


def count_values(datagram: bytes) -> int:
    count = offset = 0
    while offset < len(datagram):
        kind, length = struct.unpack_from("!HH", datagram, offset)
        count += kind == VALUES_PART
        offset += length
    return count


class Cipher:
    """SecurityLevel "Encrypt", by the library that the network plugin uses."""

    def __init__(self) -> None:
        self._gcrypt = ctypes.CDLL("libgcrypt.so.20")
        self._gcrypt.gcry_check_version(None)
        self._handle = ctypes.c_void_p()
        status = self._gcrypt.gcry_cipher_open(
            ctypes.byref(self._handle), GCRY_CIPHER_AES256, GCRY_CIPHER_MODE_OFB, 0
        )
        assert not status
        self._call("setkey", hashlib.sha256(PASSWORD.encode()).digest())

    def encrypt(self, datagram: bytes) -> bytes:
        vector, plain = os.urandom(16), hashlib.sha1(datagram).digest() + datagram
        secret = ctypes.create_string_buffer(len(plain))
        self._call("setiv", vector)
        self._call("encrypt", secret, plain)
        body = struct.pack("!H", len(USER)) + USER.encode() + vector + secret.raw
        return struct.pack("!HH", ENCRYPTED_PART, 4 + len(body)) + body

    def _call(self, name: str, *buffers: bytes | ctypes.Array[ctypes.c_char]) -> None:
        arguments = [x for one in buffers for x in (one, ctypes.c_size_t(len(one)))]
        status = getattr(self._gcrypt, f"gcry_cipher_{name}")(self._handle, *arguments)
        assert not status, name


encrypt = Cipher().encrypt
