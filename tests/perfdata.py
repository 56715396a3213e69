"""Writes perf.data files of any layout, so tests need no special hardware or old perf version."""

import struct

(IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK) = (
    1 << bit for bit in range(12)
)
(REGS_USER, STACK_USER, WEIGHT, DATA_SRC, IDENTIFIER, TRANSACTION, REGS_INTR, PHYS_ADDR) = (
    1 << bit for bit in range(12, 20)
)
CGROUP = 1 << 21
USUAL = IP | TID | TIME | PERIOD
KERNEL, USER = 1, 2
IN_KERNEL, IN_USER = 2**64 - 128, 2**64 - 512
CPU_CLOCK, PAGE_FAULTS, DUMMY = 0, 2, 9
PID = 5_000_001


def words(*values):
    return struct.pack(f"={len(values)}Q", *values)


def pair(first, second):
    return struct.pack("=II", first % 2**32, second % 2**32)


def padded(text):
    data = str(text).encode() + b"\0"
    return data + bytes(-len(data) % 8)


def string(text):
    return struct.pack("=I", len(padded(text))) + padded(text)


def record(kind, body=b"", misc=0):
    return struct.pack("=IHH", kind, misc, 8 + len(body)) + body


ROUND = record(68)


def build_id(path, hex_id, mode=USER, sized=True):
    """A build-id record. Before Linux 5.11, the record had no size field: pass sized=False."""
    raw = bytes.fromhex(hex_id)
    body = struct.pack("=i20sB3x", -1, raw, len(raw) * sized) + padded(path)
    return record(67, body, mode | sized << 15)


class Event:
    """A software event, with methods that build its records."""

    def __init__(self, config=CPU_CLOCK, fields=USUAL, id=1, *, trailers=True, size=128, **more):
        self.fields, self.id, self.trailers = fields, id, trailers
        start = struct.pack("=II", more.get("type", 1), size)
        formats = words(config, more.get("period", 1000), fields, more.get("read_format", 0))
        mask = more.get("register_mask", 0b111)
        rest = words(trailers << 18, 0, 0, 0, more.get("branch_format", 0), mask, 0, 0b11)
        self.attr = (start + formats + rest).ljust(size, b"\0")[:size]

    def pick(self, *parts):
        return b"".join(part for field, part in parts if self.fields & field)

    def other(self, kind, body, time=0, misc=0, pid=PID):
        trailer = self.pick(
            (TID, pair(pid, pid)),
            (TIME, words(time)),
            (ID, words(self.id if time else 0)),
            (STREAM_ID, words(99)),
            (CPU, pair(0, 0)),
            (IDENTIFIER, words(self.id if time else 0)),
        )
        return record(kind, body + trailer * self.trailers, misc)

    def sample(
        self, address, time=100, pid=PID, chain=(), read=(), branches=(0,), cgroup=0, registers=()
    ):
        body = self.pick(
            (IDENTIFIER, words(self.id)),
            (IP, words(address)),
            (TID, pair(pid, pid)),
            (TIME, words(time)),
            (ADDR, words(77)),
            (ID, words(self.id)),
            (STREAM_ID, words(99)),
            (CPU, pair(3, 0)),
            (PERIOD, words(1000)),
            (READ, words(*read)),
            (CALLCHAIN, words(len(chain), *chain)),
            (RAW, struct.pack("=I12x", 12)),
            (BRANCH_STACK, words(*branches)),
            (REGS_USER, words(2, *registers) if registers else words(0)),
            (STACK_USER, words(0)),
            (WEIGHT, words(77)),
            (DATA_SRC, words(77)),
            (TRANSACTION, words(77)),
            (REGS_INTR, words(2, 77, 77)),
            (PHYS_ADDR, words(77)),
            (CGROUP, words(cgroup)),
        )
        return record(9, body, KERNEL if address >> 63 else USER)

    def name(self, text, time=0, pid=PID):
        return self.other(3, pair(pid, pid) + padded(text), time, pid=pid)

    def map(self, path, start, size, offset=0, time=0, pid=PID, misc=USER, identity=None):
        """An MMAP record, or an MMAP2 record if the file's 24-byte identity is given."""
        body = pair(pid, pid) + words(start, size, offset)
        if identity:
            body += identity + pair(5, 2)
        return self.other(10 if identity else 1, body + padded(path), time, misc, pid)

    def kernel(self, start, size, anchor="_text"):
        return self.map(f"[kernel.kallsyms]{anchor}", start, size, start, pid=-1, misc=KERNEL)


def core_kinds(*kinds):
    """The features of a hybrid CPU. Each kind is a PMU's name, its type, and its CPUs."""
    count = struct.pack("=I", len(kinds))
    types = b"".join(struct.pack("=I", type) + string(name) for name, type, _ in kinds)
    cpus = b"".join(string(name) + string(cpus) for name, _, cpus in kinds)
    return {16: count + types, 30: count + cpus}


def event_names(*names):
    return {12: pair(len(names), 0) + b"".join(bytes(4) + string(name) for name in names)}


def features_of(host="far", build_ids=(), release="5.4.0", directory=False, more=()):
    features = {3: string(host), 4: string(release), 6: string("aarch64"), 7: pair(8, 4)}
    features |= {2: b"".join(build_ids), 11: pair(2, 0)[:4] + string("perf") + string("a b")}
    features |= {24: words(1)} if directory else {}
    return dict(sorted((features | dict(more)).items()))


def as_file(events, records, magic=b"PERFILE2", **machine):
    features = features_of(**machine)
    ids = b"".join(words(event.id) for event in events)
    table = b"".join(event.attr + words(104 + 8 * i, 8) for i, event in enumerate(events))
    data = b"".join(records)
    start = 104 + len(ids) + len(table)
    header = magic + words(104, len(table) // len(events), 104 + len(ids), len(table))
    header += words(start, len(data), 0, 0, sum(1 << number for number in features), 0, 0, 0)
    index, at = b"", start + len(data) + 16 * len(features)
    for content in features.values():
        index += words(at, len(content))
        at += len(content)
    return header + ids + table + data + index + b"".join(features.values())


def as_pipe(events, records, build_ids=(), **machine):
    attrs = [record(64, event.attr + words(event.id)) for event in events]
    features = [record(80, words(n) + content) for n, content in features_of(**machine).items()]
    return b"".join([b"PERFILE2", words(16), *attrs, *features, *build_ids, *records])


def compressed(records, piece, kind=81):
    """One zstd stream of uncompressed blocks, split into records of `piece` bytes."""
    data = b"".join(records)
    blocks = (data[at : at + 1000] for at in range(0, len(data), 1000))
    stream = bytes.fromhex("28b52ffd0050")
    stream += b"".join((len(block) << 3).to_bytes(3, "little") + block for block in blocks)
    pieces = [stream[at : at + piece] for at in range(0, len(stream), piece)]
    if kind == 81:
        return [record(kind, each) for each in pieces]
    return [record(kind, words(len(each)) + each + bytes(-len(each) % 8)) for each in pieces]
