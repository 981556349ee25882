"""A verifier of bundles, audit packs and consistency proofs, written from docs/concepts/certificates.md alone."""

import base64
import io
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from hashlib import sha256
from itertools import pairwise

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

CERTIFICATE = "application/vnd.in-toto+json"
STATUS = "application/vnd.hallmark.status+json"
ROTATION = "application/vnd.hallmark.rotation+json"
PACK = "application/vnd.hallmark.pack+json"


class Refused(Exception):
    """The input does not verify. The message says which rule failed."""


@contextmanager
def rule(name: str) -> Iterator[None]:
    """Refuses in the name of a rule, whether a check fails or the input is too malformed to check."""
    try:
        yield
    except Refused as error:
        raise Refused(f"{name}: {error}") from None
    except Exception as error:
        raise Refused(f"{name}: malformed input ({error!r})") from error


def need(holds: bool, otherwise: str) -> None:
    if not holds:
        raise Refused(otherwise)


def unbase64(text: str) -> bytes:
    data = base64.b64decode(text, validate=True)
    need(base64.b64encode(data).decode() == text, "the base64 is not canonical")
    return data


def count(value: object) -> int:
    need(type(value) is int and value >= 0, f"{value!r} is not a count")
    return value


def items(value: object) -> list:
    need(isinstance(value, list), "a list is expected")
    return value


def time(text: str) -> datetime:
    need(bool(re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|\+00:00)", text)), f"{text!r} is not a UTC time")
    return datetime.fromisoformat(text)


def parse_key(key: str) -> tuple[str, bytes, Ed25519PublicKey]:
    """The name, id and public key of a verifier key."""
    name, key_id, encoded = key.split("+", 2)
    raw = unbase64(encoded)
    need(raw[:1] == b"\x01" and key_id == sha256(name.encode() + b"\n" + raw).hexdigest()[:8], "a key is malformed")
    return name, bytes.fromhex(key_id), Ed25519PublicKey.from_public_bytes(raw[1:])


def signed(key: str, signature: bytes, message: bytes) -> bool:
    with suppress(InvalidSignature):
        parse_key(key)[2].verify(signature, message)
        return True
    return False


def open_envelope(envelope: dict, kind: str, key: str) -> tuple[dict, str]:
    """The body, and its digest, of an envelope of this type that this key has signed."""
    need(envelope["payloadType"] == kind, f"the envelope is not of type {kind}")
    body = unbase64(envelope["payload"])
    message = b"DSSEv1 %d %b %d %b" % (len(kind), kind.encode(), len(body), body)
    need(any(signed(key, unbase64(s["sig"]), message) for s in envelope["signatures"]), f"{key} has not signed {kind}")
    return json.loads(body.decode()), sha256(body).hexdigest()


def open_certificate(envelope: dict, key: str) -> tuple[dict, str]:
    certificate, digest = open_envelope(envelope, CERTIFICATE, key)
    need(certificate["_type"] == "https://in-toto.io/Statement/v1", "the _type is wrong")
    need(certificate["predicateType"] == "urn:hallmark:certificate:v1", "the predicateType is wrong")
    return certificate, digest


def open_checkpoint(note: str, key: str) -> tuple[int, bytes]:
    """The size and root of a checkpoint that this key has signed."""
    parts = re.fullmatch(r"((.+)\n(0|[1-9][0-9]*)\n(.+)\n(?:.+\n)*)\n((?:— \S+ \S+\n)+)", note)
    need(parts is not None, "the checkpoint is not a signed note")
    text, origin, size, root, lines = parts.groups()
    signatures = [(signer, unbase64(encoded)) for signer, encoded in re.findall(r"— (\S+) (\S+)\n", lines)]
    valid = [
        signed(key, raw[4:], text.encode()) for signer, raw in signatures if parse_key(key)[:2] == (signer, raw[:4])
    ]
    need(bool(valid) and all(valid) and origin == parse_key(key)[0], "the checkpoint is not signed by the key")
    return int(size), unbase64(root)


class Chain:
    """A log's keys, oldest first, and the size of the log at each rotation."""

    def __init__(self, rotations: list[dict], trusted: str) -> None:
        bodies = [json.loads(unbase64(envelope["payload"]).decode()) for envelope in items(rotations)]
        self.keys = [bodies[0]["previous"] if bodies else trusted] + [body["next"] for body in bodies]
        self.sizes = [count(body["size"]) for body in bodies]
        for envelope, body, previous in zip(rotations, bodies, self.keys, strict=False):
            need(body["previous"] == previous, "a rotation does not follow the one before")
            open_envelope(envelope, ROTATION, previous)
            open_envelope(envelope, ROTATION, body["next"])
        need(all(a < b for a, b in pairwise(self.sizes)), "the rotations' sizes do not rise")
        need(trusted in self.keys, "the chain does not have the trusted key")
        self.newest = self.keys[-1]

    def key_of(self, index: int) -> str:
        return self.keys[sum(size <= count(index) for size in self.sizes)]

    def open(self, note: str) -> tuple[int, bytes]:
        """The size and root of a checkpoint that one of its keys speaks for."""
        for key, retired_at in zip(self.keys, [*self.sizes, None], strict=True):
            with suppress(Refused):
                size, root = open_checkpoint(note, key)
                if retired_at is None or size <= retired_at:
                    return size, root
        raise Refused("no key of the chain speaks for the checkpoint")


def node(left: bytes, right: bytes) -> bytes:
    need(len(left) == len(right) == 32, "a hash is not of 32 bytes")
    return sha256(b"\x01" + left + right).digest()


def split(size: int) -> int:
    """The largest power of two below size."""
    return 1 << ((size - 1).bit_length() - 1)


def included_root(leaf: bytes, index: int, size: int, proof: list[bytes]) -> bytes:
    need(bool(proof) == (size > 1), "the proof is of the wrong length")
    if size == 1:
        return leaf
    k = split(size)
    if index < k:
        return node(included_root(leaf, index, k, proof[:-1]), proof[-1])
    return node(proof[-1], included_root(leaf, index - k, size - k, proof[:-1]))


def consistent_roots(m: int, n: int, proof: list[bytes], known: bytes | None) -> tuple[bytes, bytes]:
    """The old and new roots that SUBPROOF(m, D[n]) gives. On the tree's left edge it omits the old root, `known`."""
    if m == n:
        hashes = proof if known is None else [known, *proof]
        need(len(hashes) == 1, "the proof is of the wrong length")
        return hashes[0], hashes[0]
    need(bool(proof), "the proof is of the wrong length")
    k = split(n)
    if m <= k:
        old, new = consistent_roots(m, k, proof[:-1], known)
        return old, node(new, proof[-1])
    old, new = consistent_roots(m - k, n - k, proof[:-1], None)
    return node(proof[-1], old), node(proof[-1], new)


def open_entry(item: dict, size: int, root: bytes) -> dict:
    """The entry of an `{index, entry, proof}` whose proof holds."""
    entry, proof = unbase64(item["entry"]), [unbase64(text) for text in items(item["proof"])]
    need(count(item["index"]) < size, "the index is outside the log")
    need(included_root(sha256(b"\x00" + entry).digest(), item["index"], size, proof) == root, "the proof does not hold")
    return json.loads(entry.decode())


def verify_bundle(bundle: dict, trusted: str, now: datetime) -> dict:
    """The certificate's body, if the bundle verifies at `now`, which must have a time zone."""
    with rule("bundle format"):
        need(count(bundle["format"]) == 1, "it is not 1")
    with rule("bundle rule 1"):
        chain = Chain(bundle.get("keys", []), trusted)
    with rule("bundle rule 2"):
        signer = chain.key_of(bundle["index"])
        certificate, digest = open_certificate(bundle["envelope"], signer)
    with rule("bundle rule 3"):
        size, root = open_checkpoint(bundle["checkpoint"], chain.newest)
        status, _ = open_envelope(bundle["status"], STATUS, chain.newest)
    with rule("bundle rule 4"):
        entry = open_entry(bundle, size, root)
    with rule("bundle rule 5"):
        need(entry["kind"] == "certificate_issued", "the entry issues no certificate")
        need(entry["digest"] == status["certificate"] == digest, "the entry or statement is of another certificate")
    with rule("bundle rule 6"):
        need(status["state"] == "certified", f"the state is {status['state']}")
        need(status["measured"] is True, "nothing was measured")
    with rule("bundle rule 7"):
        need(now <= time(status["valid_until"]), "the statement is out of date")
        need(now >= time(status["issued_at"]) - timedelta(minutes=5), "the statement is from the future")
    with rule("bundle rule 8"):
        for mark in items(status.get("compromised", [])):
            need(mark["key"] != trusted, "the trusted key is compromised")
            if mark["key"] == signer:
                need(mark["since"] is not None and time(entry["at"]) < time(mark["since"]), "the signer is compromised")
    return certificate


def verify_pack(data: bytes, trusted: str) -> dict:
    """The manifest's body, if the audit pack verifies."""
    with rule("pack format"), zipfile.ZipFile(io.BytesIO(data)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
        need(len(files) == len(archive.namelist()), "two files have one name")
    with rule("pack rule 1"):
        chain = Chain(json.loads(files["keys.json"].decode()), trusted)
        manifest, _ = open_envelope(json.loads(files.pop("manifest.json").decode()), PACK, chain.newest)
        size, root = open_checkpoint(manifest["checkpoint"], chain.newest)
    with rule("pack format"):
        need(count(manifest["format"]) == 1, "it is not 1")
    with rule("pack rule 2"):
        digests = {name: sha256(content).hexdigest() for name, content in files.items()}
        need(digests == manifest["files"], "the files are not those of the manifest")
    with rule("pack rule 3"):
        entries = [(e["index"], open_entry(e, size, root)) for e in items(json.loads(files["entries.json"].decode()))]
    texts = {digest for name, digest in digests.items() if name == f"texts/{digest}"}
    for index, entry in entries:
        with rule("pack rule 4"):
            if entry["kind"] == "certificate_issued":
                envelope = json.loads(files[f"certificates/{entry['digest']}.json"].decode())
                certificate, digest = open_certificate(envelope, chain.key_of(index))
                need(digest == entry["digest"], f"entry {index} is of another certificate")
                for part in ("contract", "policy", "lineage"):
                    text = (certificate["predicate"][part] or {}).get("sha256")
                    need(text is None or text in texts, f"the {part} of entry {index} is missing")
                continue
        with rule("pack rule 5"):
            text = entry.get("digest")
            need(text is None or text in texts or text in manifest["withheld"], f"the text of entry {index} is missing")
    with rule("pack rule 6"):
        need(all(mark["key"] != trusted for mark in items(manifest["compromised"])), "the trusted key is compromised")
    return manifest


def verify_extension(kept: str, answer: dict, trusted: str) -> None:
    """Checks that the log in `answer`, a consistency proof, starts with the log of the checkpoint `kept`."""
    with rule("extension keys"):
        chain = Chain(answer["keys"], trusted)
    with rule("kept checkpoint"):
        m, old = chain.open(kept)
    with rule("new checkpoint"):
        n, new = chain.open(answer["checkpoint"])
    with rule("consistency proof"):
        proof = [unbase64(text) for text in items(answer["proof"])]
        need(count(answer["from"]) == m, "it is from another size than the kept checkpoint's")
        need(m <= n, "the log has shrunk")
        if m == 0:
            need(not proof and old == sha256().digest() and (n > 0 or new == old), "it does not hold for an empty log")
        else:
            need(consistent_roots(m, n, proof, old) == (old, new), "it does not hold")
