"""Seeded harm to a file's bytes, as disks, transfers, editors and faulty exporters do it."""

import base64
import io
import re
import zipfile

LIES = [0, 1, 2, 3, -1, 255, 65_535, 10**6, 10**8, 2**31 - 1, -(2**31), 2**32 - 1, 10**12, 2**62, 2**63 - 1]
WORDS = [b"", b"nan", b"inf", b"0.5", b"1e-40", b"1e38", b"1e308", b"null", b"[]", b"{}", b"{0}", b"9" * 5000]


def damaged(data, rng):
    """`rng` is a `random.Random`."""
    for _ in range(rng.choice([1, 1, 2, 3])):
        data = rng.choice(HARMS)(data, rng) if data else data
    return data


def damaged_within(archive, rng):
    """A zip file whose checksums are right, but one of whose members is not."""
    with (
        zipfile.ZipFile(io.BytesIO(archive)) as old,
        zipfile.ZipFile(stored := io.BytesIO(), "w", rng.choice([0, zipfile.ZIP_DEFLATED])) as new,
    ):
        victim = rng.choice(old.namelist())
        for name in old.namelist():
            new.writestr(name, damaged(old.read(name), rng) if name == victim else old.read(name))
    return stored.getvalue()


def _cut(data, rng):
    return data[: rng.randrange(len(data))]


def _noise(data, rng):
    at, alphabet = rng.randrange(len(data)), rng.choice([b'0123456789-.e/,;"# \n\0\xff', range(256)])
    new = bytes(rng.choices(alphabet, k=rng.choice([0, 1, 1, 2])))
    return data[:at] + new + data[at + rng.choice([0, 1, 1, 1, 9]) :]


def _binary_lie(data, rng):
    at, size = rng.randrange(len(data)), rng.choice([1, 4, 4, 8])
    lie = (rng.choice(LIES) % 256**size).to_bytes(size, rng.choice(["little", "big"]))
    return data[:at] + lie + data[at + size :]


def _one_of(pattern, change):
    """A harm that changes one match. `change` gets that, all the matches, and the generator."""

    def harm(data, rng):
        if not (matches := list(re.finditer(pattern, data))):
            return _binary_lie(data, rng)
        one = rng.choice(matches)
        return data[: one.start()] + change(one[0], [each[0] for each in matches], rng) + data[one.end() :]

    return harm


def _within_base64(text, _, rng):
    return text if len(text) % 4 else base64.b64encode(_binary_lie(base64.b64decode(text), rng))


NUMBER, VALUE = rb"-?\d+(\.\d+)?(e[-+]\d+)?", rb'(?<==")[^"]*|(?<=: )"[^"]*"'
HARMS = [
    _cut,
    _noise,
    _binary_lie,
    _one_of(NUMBER, lambda _, __, rng: b"%d" % rng.choice(LIES)),
    _one_of(NUMBER, lambda _, __, rng: rng.choice(WORDS)),
    _one_of(VALUE, lambda _, others, rng: rng.choice(others + WORDS)),
    _one_of(rb"<[^<>]*>|[^<\n]+\n", lambda own, others, rng: rng.choice([b"", own * 2, rng.choice(others)])),
    _one_of(rb"[A-Za-z0-9+/]{16,}={0,2}", _within_base64),
]
