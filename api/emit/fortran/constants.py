"""Fortran's constants: NF_ and NF90_ for those of NC_, and the spellings that C lacks."""

from __future__ import annotations

import re
from collections.abc import Iterator

from table import CONSTANTS, unused

from emit.fortran.names import Flavor

#: A constant's type, name and value.
Declared = tuple[str, str, str]

C = {it.name: it.value for it in [*CONSTANTS, *unused.HEADER.constants]}
# The operations are an enum in C.
C |= {f"PINC_COMMUX_{it}": str(code) for code, it in enumerate(["SUM", "MIN", "MAX"])}


def pairs(text: str) -> dict[str, str]:
    return {name: value for name, _, value in (it.partition("=") for it in text.split())}


#: Codes that PnetCDF's Fortran lacks, so that its programs may use the names.
C_ONLY = pairs("""
    ECONSTRAINT EDRIVER EFILEVIEW EFSTYPE EURL EMULTIDEFINE_FIRST EMULTIDEFINE_HINTS EMULTIDEFINE_LAST
""")
#: All other codes are in Fortran too, and these, of which some are spelled differently in C.
SHARED = pairs("""
    NOERR 32BIT 64BIT_DATA 64BIT_OFFSET CDF2=64BIT_OFFSET CDF5=64BIT_DATA BP CLASSIC_MODEL CLOBBER
    NOCLOBBER LOCK SHARE MPIIO PNETCDF NETCDF4 NOWRITE WRITE FILL NOFILL UNLIMITED SIZEHINT_DEFAULT
    BYTE CHAR SHORT INT FLOAT DOUBLE UBYTE USHORT UINT INT64 UINT64
    INT1=BYTE INT2=SHORT INT4=INT REAL=FLOAT REAL4=FLOAT REAL8=DOUBLE
    FORMAT_CLASSIC FORMAT_64BIT FORMAT_64BIT_OFFSET FORMAT_64BIT_DATA FORMAT_CDF2 FORMAT_CDF5
    FORMAT_NETCDF4 FORMAT_NETCDF4_CLASSIC FORMAT_BP FORMAT_UNKNOWN
    MAX_NAME MAX_NFILES COUNT_IGNORE REQ_NULL REQ_ALL GET_REQ_ALL PUT_REQ_ALL
""")
OWN = pairs("""
    GLOBAL=0 ALIGN_CHUNK=-1 FATAL=1 VERBOSE=2
    MAX_DIMS=2147483647 MAX_ATTRS=2147483647 MAX_VARS=2147483647 MAX_VAR_DIMS=2147483647
""")
#: PnetCDF lacks these. With MPI they start with NF90MPI_, as `use netcdf` has the usual names.
NETCDF4 = pairs("""
    STRING CHUNKED CONTIGUOUS COMPACT NOSHUFFLE SHUFFLE NOCHECKSUM FLETCHER32 ENDIAN_NATIVE
    ENDIAN_LITTLE ENDIAN_BIG NOQUANTIZE QUANTIZE_BITGROOM QUANTIZE_GRANULARBR QUANTIZE_BITROUND
    LIST_DIMENSIONS LIST_VARIABLES LIST_GROUPS
""")

#: The names, their types after NF_ and after NF90_, and their value.
FILL_VALUES = [
    ("BYTE INT1", "integer", "integer*1", "-127"),
    ("CHAR", "integer", "integer*1", "0"),
    ("SHORT INT2", "integer", "integer*2", "-32767"),
    ("INT", "integer", "integer", "-2147483647"),
    ("UBYTE", "integer", "integer*2", "255"),
    ("USHORT", "integer", "integer", "65535"),
    ("UINT", "integer*8", "integer*8", "4294967295_8"),
    ("INT64", "integer*8", "integer*8", "-9223372036854775806_8"),
    ("UINT64", "real*8", "real*8", "1.8446744073709551614d+19"),
    ("FLOAT REAL REAL4", "real*4", "real*4", "9.9692099683868690e+36"),
    ("DOUBLE REAL8", "real*8", "real*8", "9.9692099683868690d+36"),
]

#: Those of netCDF 2, and of PnetCDF's build.
OLD = pairs("""
    NCBYTE=1 NCCHAR=2 NCSHORT=3 NCLONG=4 NCFLOAT=5 NCDOUBLE=6 NCRDWR=1 NCCREAT=2 NCEXCL=4 NCINDEF=8
    NCNSYNC=16 NCHSYNC=32 NCNDIRTY=64 NCHDIRTY=128 NCFILL=0 NCNOFILL=256 NCLINK=32768 NCNOWRIT=0
    NCWRITE=1 NCCLOB=0 NCNOCLOB=4 NCUNLIM=0 NCGLOBAL=0 NCFATAL=1 NCVERBOS=2 NCFOOBAR=32
    MAXNCOP=32 MAXNCDIM=100 MAXNCATT=2000 MAXNCVAR=2000 MAXNCNAM=128 MAXVDIMS=100
    NCNOERR=0 NCSYSERR=-31 NCENFILE=-31 NCEBADID=-33 NCEEXIST=-35 NCEINVAL=-36 NCEPERM=-37
    NCENOTIN=-38 NCEINDEF=-39 NCECOORD=-40 NCEMAXDS=-41 NCENAME=-42 NCENOATT=-43 NCEMAXAT=-44
    NCEBADTY=-45 NCEBADD=-46 NCEUNLIM=-47 NCEMAXVS=-48 NCENOTVR=-49 NCEGLOB=-50 NCENOTNC=-51
    NCESTS=-52 NCENTOOL=-53 NF2_ERR=-1 FILBYTE=-127 FILCHAR=0 FILSHORT=-32767 FILLONG=-2147483647
    PNETCDF_BURST_BUFFERING=0 PNETCDF_BYTE_SWAP_IN_PLACE=0 PNETCDF_DEBUG_MODE=0
    PNETCDF_DRIVER_NETCDF4=1 PNETCDF_ERANGE_FILL=1 PNETCDF_NULL_BYTE_HEADER_PADDING=0
    PNETCDF_RELAX_COORD_BOUND=1 PNETCDF_SUBFILING=0 PNETCDF_THREAD_SAFE=1
""")

#: libpinc's datatypes, as Fortran calls the types.
DATATYPES = pairs("""
    CHARACTER=CHAR INTEGER1=SIGNED_CHAR INTEGER2=SHORT INTEGER=INT INTEGER4=INT INTEGER8=LONG_LONG
    REAL=FLOAT REAL4=FLOAT REAL8=DOUBLE DOUBLE_PRECISION=DOUBLE
""")


def value_of(name: str) -> str:
    """Through other names, brackets, casts and suffixes."""
    word = re.sub(r"\(PINC_\w+\)|[() ]", "", C[name])
    return value_of(word) if word in C else str(int(word.rstrip("L"), 0))


def prefixed(prefix: str) -> Iterator[Declared]:
    codes = [it[3:] for it in C if it.startswith("NC_E") and value_of(it).startswith("-")]
    for name, in_c in ({it: "" for it in codes if it not in C_ONLY} | SHARED).items():
        yield "integer", prefix + name, value_of(f"NC_{in_c or name}")
    yield from (("integer", prefix + name, value) for name, value in OWN.items())
    for names, f77, f90, value in FILL_VALUES:
        for name in names.split():
            yield f77 if prefix == "NF_" else f90, f"{prefix}FILL_{name}", value


def of_pnetcdf() -> Iterator[Declared]:
    yield from (("integer", name, value) for name, value in OLD.items())
    yield "real*4", "FILFLOAT", "NF_FILL_FLOAT"
    yield "real*8", "FILDOUB", "NF_FILL_DOUBLE"
    for name in ["PNETCDF_VERSION_MAJOR", "PNETCDF_VERSION_MINOR", "PNETCDF_VERSION_SUB"]:
        yield "integer", name, value_of(name)


def of_libpinc() -> Iterator[Declared]:
    names = [
        it
        for it in C
        if it.startswith("PINC_") and not re.search("COMMUX|TRANSPORT|WIRE|VERSION$", it)
    ]
    yield from (("integer", it, value_of(it)) for it in names if it != "PINC_NO_RECORD")
    yield from (("integer", f"PINC_{it}", value_of(f"PINC_{c}")) for it, c in DATATYPES.items())
    yield "integer*8", "PINC_NO_RECORD", "0"
    yield "integer", "PINC_OFFSET_KIND", "offset"


def for_module(flavor: Flavor) -> list[str]:
    own = of_pnetcdf() if flavor.has_mpi else of_libpinc()
    constants = [*prefixed("NF_"), *prefixed("NF90_"), *own]
    constants += [("integer*8", f"{it.upper()}_UNLIMITED", "0") for it in [flavor.f77, flavor.f90]]
    prefix = "NF90MPI_" if flavor.has_mpi else "NF90_"
    constants += [("integer", prefix + it, value_of(f"NC_{it}")) for it in NETCDF4]
    lines = [f"integer, parameter :: string_type = {value_of('NC_STRING')}"]
    for declared, name, value in constants:
        standard = re.sub(r"\*(\d)", r"(\1)", declared)
        lines.append(f"{standard}, parameter, public :: {name} = {value}")
    return lines


def for_include(flavor: Flavor) -> list[str]:
    """Each statement has a short line, which suits both fixed and free form."""
    constants = [*prefixed("NF_"), *of_pnetcdf(), ("integer*8", f"{flavor.f77}_UNLIMITED", "0")]
    constants.append(("character*16", "PNETCDF_VERSION_PRE", "''"))
    return [
        it
        for kind, name, value in constants
        for it in (f"{kind} {name}", f"parameter ({name} = {value})")
    ]
