"""Writes pprof profiles with known contents, independently of perfglass's own writer."""


def varint(value):
    value %= 2**64
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def message(*fields):
    """Each field is a pair of its number and an integer or bytes."""
    return b"".join(varint(number << 3) + varint(value) if isinstance(value, int) else varint(number << 3 | 2) + varint(len(value)) + value
                    for number, value in fields)


def profile(types, samples, default=None, period=None, extra=(), packed=True):
    """A sample is a stack, its values, and optionally labels.

    A stack lists its locations from the innermost. A location is an address, or names such as "inlined:3 host:12" with their lines.
    """
    strings, locations, functions = {"": 0}, {}, {}

    def text(string):
        return strings.setdefault(string, len(strings))

    def repeated(number, values):
        return [(number, b"".join(map(varint, values)))] if packed else [(number, value) for value in values]

    fields = [(1, message((1, text(name)), (2, text(unit)))) for name, unit in types]
    for stack, values, *labels in samples:
        ids = [locations.setdefault(location, 1000 + len(locations)) for location in stack]
        described = [(3, message((1, text(key)), (3, value) if isinstance(value, int) else (2, text(value))))
                     for key, value in dict(*labels).items()]
        fields.append((2, message(*repeated(1, ids), *repeated(2, values), *described)))
    fields.append((3, message((1, 1), (2, 0x400000), (4, 0x1000), (5, text("/bin/app")))))
    for location, number in locations.items():
        lines = [] if isinstance(location, int) else [frame.split(":") for frame in location.split()]
        fields.append((4, message((1, number), (2, 1), (3, 0x400000 if lines else location),
                                  *((4, message((1, functions.setdefault(name, 1 + len(functions))), (2, int(line)))) for name,
                                    line in lines))))
    fields += [(5, message((1, number), (2, text(name)), (4, text(f"/src/{name}.go")))) for name, number in functions.items()]
    fields += [(14, text(default))] if default else []
    fields += [(11, message((1, text("cpu")), (2, text("nanoseconds")))), (12, period)] if period else []
    return message(*fields, *extra, *((6, string.encode()) for string in strings))
