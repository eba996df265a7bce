"""The C interface. Each module lists one header, from top to bottom."""

from table import commux, constants, data, extensions, netcdf, netcdf4, objects, transport, wire

#: Each needs only the types of those before it.
HEADERS = [
    constants.HEADER,
    commux.HEADER,
    objects.HEADER,
    transport.HEADER,
    wire.HEADER,
    netcdf.HEADER,
    data.HEADER,
    netcdf4.HEADER,
    extensions.HEADER,
]

FUNCTIONS = [function for header in HEADERS for function in header.functions]
CONSTANTS = [constant for header in HEADERS for constant in header.constants]
