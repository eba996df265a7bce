/* Generated from api/table by `make api`. */
/* The NC_ constants. Those that libnetcdf has too come from <netcdf.h> where that is installed, so
 * a program can use both libraries; define PINC_NO_NETCDF_H to do without it.
 *
 * The comment after each error code is what ncmpix_strerror returns. */
#ifndef PINC_CONSTANTS_H
#define PINC_CONSTANTS_H

#if !defined(PINC_NO_NETCDF_H) && defined(__has_include)
#if __has_include(<netcdf.h>)
#include <netcdf.h>
#endif
#endif

#ifndef _NETCDF_
typedef int nc_type;

#define NC_NAT 0
#define NC_BYTE 1
#define NC_CHAR 2
#define NC_SHORT 3
#define NC_INT 4
#define NC_LONG NC_INT
#define NC_FLOAT 5
#define NC_DOUBLE 6
#define NC_UBYTE 7
#define NC_USHORT 8
#define NC_UINT 9
#define NC_INT64 10
#define NC_UINT64 11
#define NC_STRING 12
#define NC_VLEN 13
#define NC_OPAQUE 14
#define NC_COMPOUND 16

/* For pinc/netcdf4.h. */
#define NC_CHUNKED 0
#define NC_CONTIGUOUS 1
#define NC_COMPACT 2
#define NC_NOSHUFFLE 0
#define NC_SHUFFLE 1
#define NC_NOCHECKSUM 0
#define NC_FLETCHER32 1
#define NC_ENDIAN_NATIVE 0
#define NC_ENDIAN_LITTLE 1
#define NC_ENDIAN_BIG 2

#define NC_FILL_BYTE ((signed char)-127)
#define NC_FILL_CHAR ((char)0)
#define NC_FILL_SHORT ((short)-32767)
#define NC_FILL_INT (-2147483647)
#define NC_FILL_FLOAT (9.9692099683868690e+36f)
#define NC_FILL_DOUBLE (9.9692099683868690e+36)
#define NC_FILL_UBYTE (255)
#define NC_FILL_USHORT (65535)
#define NC_FILL_UINT (4294967295U)
#define NC_FILL_INT64 ((long long)-9223372036854775806LL)
#define NC_FILL_UINT64 ((unsigned long long)18446744073709551614ULL)

#define NC_MAX_BYTE 127
#define NC_MIN_BYTE (-NC_MAX_BYTE-1)
#define NC_MAX_CHAR 255
#define NC_MAX_SHORT 32767
#define NC_MIN_SHORT (-NC_MAX_SHORT - 1)
#define NC_MAX_INT 2147483647
#define NC_MIN_INT (-NC_MAX_INT - 1)
#define NC_MAX_FLOAT 3.402823466e+38f
#define NC_MIN_FLOAT (-NC_MAX_FLOAT)
#define NC_MAX_DOUBLE 1.7976931348623157e+308
#define NC_MIN_DOUBLE (-NC_MAX_DOUBLE)
#define NC_MAX_UBYTE NC_MAX_CHAR
#define NC_MAX_USHORT 65535U
#define NC_MAX_UINT 4294967295U
#define NC_MAX_INT64 (9223372036854775807LL)
#define NC_MIN_INT64 (-9223372036854775807LL-1)
#define NC_MAX_UINT64 (18446744073709551615ULL)

#define NC_FILL 0
#define NC_NOFILL 0x100

#define NC_NOWRITE 0x0000
#define NC_WRITE 0x0001
#define NC_CLOBBER 0x0000
#define NC_NOCLOBBER 0x0004
#define NC_DISKLESS 0x0008
#define NC_MMAP 0x0010
#define NC_64BIT_DATA 0x0020
#define NC_CDF5 NC_64BIT_DATA
#define NC_CLASSIC_MODEL 0x0100
#define NC_64BIT_OFFSET 0x0200
#define NC_LOCK 0x0400
#define NC_SHARE 0x0800
#define NC_NETCDF4 0x1000
#define NC_MPIIO 0x2000

#define NC_FORMAT_CLASSIC (1)
#define NC_FORMAT_64BIT_OFFSET (2)
#define NC_FORMAT_64BIT (NC_FORMAT_64BIT_OFFSET)
#define NC_FORMAT_NETCDF4 (3)
#define NC_FORMAT_NETCDF4_CLASSIC (4)
#define NC_FORMAT_64BIT_DATA (5)
#define NC_FORMAT_CDF5 NC_FORMAT_64BIT_DATA

#define NC_UNLIMITED 0L
#define NC_GLOBAL -1
/* As in libnetcdf; the first three are for sizing arrays, and are not enforced. */
#define NC_MAX_DIMS 1024
#define NC_MAX_ATTRS 8192
#define NC_MAX_VARS 8192
#define NC_MAX_NAME 256
#define NC_MAX_VAR_DIMS 1024

#define NC_NOERR 0 /* No error */
#define NC_EBADID (-33) /* No open file has this id */
#define NC_ENFILE (-34) /* Too many files are open */
#define NC_EEXIST (-35) /* The file exists, and NC_NOCLOBBER was given */
#define NC_EINVAL (-36) /* An argument is not valid */
#define NC_EPERM (-37) /* The file is open for reading only */
#define NC_ENOTINDEFINE (-38) /* This needs define mode */
#define NC_EINDEFINE (-39) /* This cannot be done in define mode */
#define NC_EINVALCOORDS (-40) /* A start lies outside its dimension */
#define NC_EMAXDIMS (-41) /* Too many dimensions */
#define NC_ENAMEINUSE (-42) /* The name is taken */
#define NC_ENOTATT (-43) /* There is no such attribute */
#define NC_EMAXATTS (-44) /* Too many attributes */
#define NC_EBADTYPE (-45) /* The type is unknown, or wrong for a _FillValue */
#define NC_EBADDIM (-46) /* There is no such dimension */
#define NC_EUNLIMPOS (-47) /* The unlimited dimension must come first */
#define NC_EMAXVARS (-48) /* Too many variables */
#define NC_ENOTVAR (-49) /* There is no such variable */
#define NC_EGLOBAL (-50) /* This needs a variable, not NC_GLOBAL */
#define NC_ENOTNC (-51) /* The file is not a sound classic NetCDF file */
#define NC_ESTS (-52) /* A string is too short */
#define NC_EMAXNAME (-53) /* The name is longer than NC_MAX_NAME */
#define NC_EUNLIMIT (-54) /* The file already has an unlimited dimension */
#define NC_ENORECVARS (-55) /* The file has no record variables */
#define NC_ECHAR (-56) /* Text and numbers do not convert into each other */
#define NC_EEDGE (-57) /* A count reaches past the end of its dimension */
#define NC_ESTRIDE (-58) /* A stride is not positive */
#define NC_EBADNAME (-59) /* The name breaks NetCDF's rules */
#define NC_ERANGE (-60) /* A value does not fit the type it is converted to */
#define NC_ENOMEM (-61) /* Out of memory */
#define NC_EVARSIZE (-62) /* A variable is too large for the file's format */
#define NC_EDIMSIZE (-63) /* The length does not suit a dimension of this format */
#define NC_ETRUNC (-64) /* The file is cut short */
#define NC_EAXISTYPE (-65) /* The type of an axis is unknown */
#define NC_EIO (-68) /* Input or output failed */
#define NC_EACCESS (-77) /* Permission denied */
#define NC_ENOTFOUND (-90) /* Not found */
#define NC_EINTERNAL (-92) /* A fault in pinc itself; please report it */
#define NC_ENOTNC4 (-111) /* This needs a netCDF-4 file */
#define NC_ESTRICTNC3 (-112) /* The classic model does not have this */
#define NC_ENOTNC3 (-113) /* This needs a classic file */
#define NC_ELATEFILL (-122) /* The variable already has data, so its fill value is settled */
#define NC_ELATEDEF (-123) /* The file has the variable already, so its storage is settled */
#define NC_ENOGRP (-125) /* There is no such group */
#define NC_EBADCHUNK (-127) /* The chunks do not suit the variable */
#define NC_ENOTBUILT (-128) /* pinc cannot do this with this file */
#define NC_EMPI (-131) /* A rank was lost or late, or the transport failed */
#define NC_ENULLPAD (-134) /* The header's padding is not all zeros */
#endif

/* What libnetcdf has had since 4.9. */
#ifndef NC_QUANTIZE_BITROUND
#define NC_NOQUANTIZE 0
#define NC_QUANTIZE_BITGROOM 1
#define NC_QUANTIZE_GRANULARBR 2
#define NC_QUANTIZE_BITROUND 3
#endif
#ifndef NC_ENOFILTER
#define NC_ENOFILTER (-136) /* The values need a filter that pinc lacks */
#endif

/* For ncmpix_inq_fullname. */
#define NC_LIST_DIMENSIONS 0
#define NC_LIST_VARIABLES 1
#define NC_LIST_GROUPS 2

#ifndef NC_FillValue
#define NC_FillValue "_FillValue"
#endif

/* What only PnetCDF has. */
#ifndef H_PNETCDF
/* The version whose API this is. */
#define PNETCDF_VERSION "1.15.0"
#define PNETCDF_VERSION_MAJOR 1
#define PNETCDF_VERSION_MINOR 15
#define PNETCDF_VERSION_SUB 0
#define PNETCDF_ERANGE_FILL 1
#define PNETCDF_RELAX_COORD_BOUND 1
#define PNETCDF_THREAD_SAFE 1

#define NC_REQ_NULL -1
#define NC_REQ_ALL -1
#define NC_GET_REQ_ALL -2
#define NC_PUT_REQ_ALL -3
#define NC_COUNT_IGNORE -1
#define NC_MAX_NFILES 1024
#define NC_FORMAT_UNKNOWN -1
#define NC_FORMAT_CDF2 2
#define NC_FORMAT_BP 6
#define NC_32BIT 0x1000000

#define NC_ESMALL (-201) /* An offset type is too small */
#define NC_ENOTINDEP (-202) /* This needs independent data mode */
#define NC_EINDEP (-203) /* This needs collective data mode */
#define NC_EFILE (-204) /* The file system failed */
#define NC_EREAD (-205) /* Reading failed */
#define NC_EWRITE (-206) /* Writing failed */
#define NC_EOFILE (-207) /* The file could not be opened */
#define NC_EMULTITYPES (-208) /* A datatype mixes basic types */
#define NC_EIOMISMATCH (-209) /* The buffer has more or fewer values than are selected */
#define NC_ENEGATIVECNT (-210) /* A count is negative */
#define NC_EUNSPTETYPE (-211) /* The datatype is not valid */
#define NC_EINVAL_REQUEST (-212) /* No pending request has this id */
#define NC_EAINT_TOO_SMALL (-213) /* An address type is too small */
#define NC_ENOTSUPPORT (-214) /* This is not supported */
#define NC_ENULLBUF (-215) /* The buffer is null or has no size */
#define NC_EPREVATTACHBUF (-216) /* A buffer is already attached */
#define NC_ENULLABUF (-217) /* No buffer is attached */
#define NC_EPENDINGBPUT (-218) /* Buffered puts are still pending */
#define NC_EINSUFFBUF (-219) /* The attached buffer has no room for this */
#define NC_ENOENT (-220) /* There is no such file or folder */
#define NC_EINTOVERFLOW (-221) /* A size is too large for its type */
#define NC_ENOTENABLED (-222) /* This feature is not part of pinc */
#define NC_EBAD_FILE (-223) /* The path cannot name a file */
#define NC_ENO_SPACE (-224) /* The file system is full */
#define NC_EQUOTA (-225) /* The quota is used up */
#define NC_ENULLSTART (-226) /* The starts are null */
#define NC_ENULLCOUNT (-227) /* The counts are null */
#define NC_EINVAL_CMODE (-228) /* The flags for creating are not valid */
#define NC_ETYPESIZE (-229) /* A datatype is too large */
#define NC_ETYPE_MISMATCH (-230) /* A datatype has another basic type than the variable */
#define NC_ETYPESIZE_MISMATCH (-231) /* Two datatypes differ in size */
#define NC_ESTRICTCDF2 (-232) /* Only CDF-5 has this type */
#define NC_ENOTRECVAR (-233) /* This needs a record variable */
#define NC_ENOTFILL (-234) /* The variable is not in fill mode */
#define NC_EINVAL_OMODE (-235) /* The flags for opening are not valid */
#define NC_EPENDING (-236) /* Pending requests were cancelled */
#define NC_EMAX_REQ (-237) /* A request is too large */
#define NC_EBADLOG (-238) /* A log file is not recognised */
#define NC_EFLUSHED (-239) /* The request has already been written */
#define NC_EADIOS (-240) /* ADIOS failed */
#define NC_EFSTYPE (-241) /* The kind of file system is unknown */
#define NC_EDRIVER (-242) /* The driver is unknown */
#define NC_EFILEVIEW (-243) /* A file view does not ascend */

#define NC_EMULTIDEFINE (-250) /* Ranks made different definitions */
#define NC_EMULTIDEFINE_OMODE (-251) /* Ranks differ in the flags for opening */
#define NC_EMULTIDEFINE_DIM_NUM (-252) /* Ranks differ in the number of dimensions */
#define NC_EMULTIDEFINE_DIM_SIZE (-253) /* Ranks differ in a dimension's length */
#define NC_EMULTIDEFINE_DIM_NAME (-254) /* Ranks differ in a dimension's name */
#define NC_EMULTIDEFINE_VAR_NUM (-255) /* Ranks differ in the number of variables */
#define NC_EMULTIDEFINE_VAR_NAME (-256) /* Ranks differ in a variable's name */
#define NC_EMULTIDEFINE_VAR_NDIMS (-257) /* Ranks differ in a variable's number of dimensions */
#define NC_EMULTIDEFINE_VAR_DIMIDS (-258) /* Ranks differ in a variable's dimensions */
#define NC_EMULTIDEFINE_VAR_TYPE (-259) /* Ranks differ in a variable's type */
#define NC_EMULTIDEFINE_VAR_LEN (-260) /* Ranks differ in a variable's size */
#define NC_EMULTIDEFINE_NUMRECS (-261) /* Ranks differ in the number of records */
#define NC_EMULTIDEFINE_VAR_BEGIN (-262) /* Ranks differ in a variable's offset */
#define NC_EMULTIDEFINE_ATTR_NUM (-263) /* Ranks differ in the number of attributes */
#define NC_EMULTIDEFINE_ATTR_SIZE (-264) /* Ranks differ in an attribute's size */
#define NC_EMULTIDEFINE_ATTR_NAME (-265) /* Ranks differ in an attribute's name */
#define NC_EMULTIDEFINE_ATTR_TYPE (-266) /* Ranks differ in an attribute's type */
#define NC_EMULTIDEFINE_ATTR_LEN (-267) /* Ranks differ in an attribute's length */
#define NC_EMULTIDEFINE_ATTR_VAL (-268) /* Ranks differ in an attribute's value */
#define NC_EMULTIDEFINE_FNC_ARGS (-269) /* Ranks are in different calls, or differ in an argument */
#define NC_EMULTIDEFINE_FILL_MODE (-270) /* Ranks differ in the fill mode */
#define NC_EMULTIDEFINE_VAR_FILL_MODE (-271) /* Ranks differ in a variable's fill mode */
#define NC_EMULTIDEFINE_VAR_FILL_VALUE (-272) /* Ranks differ in a variable's fill value */
#define NC_EMULTIDEFINE_CMODE (-273) /* Ranks differ in the flags for creating */
#define NC_EMULTIDEFINE_HINTS (-274) /* Ranks differ in a hint */
#define NC_ECMODE NC_EMULTIDEFINE_OMODE
#define NC_EMULTIDEFINE_FIRST NC_EMULTIDEFINE
#define NC_EMULTIDEFINE_LAST NC_EMULTIDEFINE_HINTS
#endif

#endif
