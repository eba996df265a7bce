// Generated from api/table by `make api`.
pub(crate) const NC_NAT: i32 = 0;
pub(crate) const NC_BYTE: i32 = 1;
pub(crate) const NC_CHAR: i32 = 2;
pub(crate) const NC_SHORT: i32 = 3;
pub(crate) const NC_INT: i32 = 4;
pub(crate) const NC_FLOAT: i32 = 5;
pub(crate) const NC_DOUBLE: i32 = 6;
pub(crate) const NC_UBYTE: i32 = 7;
pub(crate) const NC_USHORT: i32 = 8;
pub(crate) const NC_UINT: i32 = 9;
pub(crate) const NC_INT64: i32 = 10;
pub(crate) const NC_UINT64: i32 = 11;
pub(crate) const NC_STRING: i32 = 12;
pub(crate) const NC_VLEN: i32 = 13;
pub(crate) const NC_OPAQUE: i32 = 14;
pub(crate) const NC_COMPOUND: i32 = 16;
pub(crate) const NC_CHUNKED: i32 = 0;
pub(crate) const NC_CONTIGUOUS: i32 = 1;
pub(crate) const NC_COMPACT: i32 = 2;
pub(crate) const NC_NOSHUFFLE: i32 = 0;
pub(crate) const NC_SHUFFLE: i32 = 1;
pub(crate) const NC_NOCHECKSUM: i32 = 0;
pub(crate) const NC_FLETCHER32: i32 = 1;
pub(crate) const NC_ENDIAN_NATIVE: i32 = 0;
pub(crate) const NC_ENDIAN_LITTLE: i32 = 1;
pub(crate) const NC_ENDIAN_BIG: i32 = 2;
pub(crate) const NC_FILL_INT: i32 = -2147483647;
pub(crate) const NC_FILL_UBYTE: i32 = 255;
pub(crate) const NC_FILL_USHORT: i32 = 65535;
pub(crate) const NC_MAX_BYTE: i32 = 127;
pub(crate) const NC_MAX_CHAR: i32 = 255;
pub(crate) const NC_MAX_SHORT: i32 = 32767;
pub(crate) const NC_MAX_INT: i32 = 2147483647;
pub(crate) const NC_FILL: i32 = 0;
pub(crate) const NC_NOFILL: i32 = 0x100;
pub(crate) const NC_NOWRITE: i32 = 0x0000;
pub(crate) const NC_WRITE: i32 = 0x0001;
pub(crate) const NC_CLOBBER: i32 = 0x0000;
pub(crate) const NC_NOCLOBBER: i32 = 0x0004;
pub(crate) const NC_DISKLESS: i32 = 0x0008;
pub(crate) const NC_MMAP: i32 = 0x0010;
pub(crate) const NC_64BIT_DATA: i32 = 0x0020;
pub(crate) const NC_CLASSIC_MODEL: i32 = 0x0100;
pub(crate) const NC_64BIT_OFFSET: i32 = 0x0200;
pub(crate) const NC_LOCK: i32 = 0x0400;
pub(crate) const NC_SHARE: i32 = 0x0800;
pub(crate) const NC_NETCDF4: i32 = 0x1000;
pub(crate) const NC_MPIIO: i32 = 0x2000;
pub(crate) const NC_FORMAT_CLASSIC: i32 = 1;
pub(crate) const NC_FORMAT_64BIT_OFFSET: i32 = 2;
pub(crate) const NC_FORMAT_NETCDF4: i32 = 3;
pub(crate) const NC_FORMAT_NETCDF4_CLASSIC: i32 = 4;
pub(crate) const NC_FORMAT_64BIT_DATA: i32 = 5;
pub(crate) const NC_GLOBAL: i32 = -1;
pub(crate) const NC_MAX_DIMS: i32 = 1024;
pub(crate) const NC_MAX_ATTRS: i32 = 8192;
pub(crate) const NC_MAX_VARS: i32 = 8192;
pub(crate) const NC_MAX_NAME: i32 = 256;
pub(crate) const NC_MAX_VAR_DIMS: i32 = 1024;
pub(crate) const NC_NOERR: i32 = 0;
pub(crate) const NC_EBADID: i32 = -33;
pub(crate) const NC_ENFILE: i32 = -34;
pub(crate) const NC_EEXIST: i32 = -35;
pub(crate) const NC_EINVAL: i32 = -36;
pub(crate) const NC_EPERM: i32 = -37;
pub(crate) const NC_ENOTINDEFINE: i32 = -38;
pub(crate) const NC_EINDEFINE: i32 = -39;
pub(crate) const NC_EINVALCOORDS: i32 = -40;
pub(crate) const NC_EMAXDIMS: i32 = -41;
pub(crate) const NC_ENAMEINUSE: i32 = -42;
pub(crate) const NC_ENOTATT: i32 = -43;
pub(crate) const NC_EMAXATTS: i32 = -44;
pub(crate) const NC_EBADTYPE: i32 = -45;
pub(crate) const NC_EBADDIM: i32 = -46;
pub(crate) const NC_EUNLIMPOS: i32 = -47;
pub(crate) const NC_EMAXVARS: i32 = -48;
pub(crate) const NC_ENOTVAR: i32 = -49;
pub(crate) const NC_EGLOBAL: i32 = -50;
pub(crate) const NC_ENOTNC: i32 = -51;
pub(crate) const NC_ESTS: i32 = -52;
pub(crate) const NC_EMAXNAME: i32 = -53;
pub(crate) const NC_EUNLIMIT: i32 = -54;
pub(crate) const NC_ENORECVARS: i32 = -55;
pub(crate) const NC_ECHAR: i32 = -56;
pub(crate) const NC_EEDGE: i32 = -57;
pub(crate) const NC_ESTRIDE: i32 = -58;
pub(crate) const NC_EBADNAME: i32 = -59;
pub(crate) const NC_ERANGE: i32 = -60;
pub(crate) const NC_ENOMEM: i32 = -61;
pub(crate) const NC_EVARSIZE: i32 = -62;
pub(crate) const NC_EDIMSIZE: i32 = -63;
pub(crate) const NC_ETRUNC: i32 = -64;
pub(crate) const NC_EAXISTYPE: i32 = -65;
pub(crate) const NC_EIO: i32 = -68;
pub(crate) const NC_EACCESS: i32 = -77;
pub(crate) const NC_ENOTFOUND: i32 = -90;
pub(crate) const NC_EINTERNAL: i32 = -92;
pub(crate) const NC_ENOTNC4: i32 = -111;
pub(crate) const NC_ESTRICTNC3: i32 = -112;
pub(crate) const NC_ENOTNC3: i32 = -113;
pub(crate) const NC_ELATEFILL: i32 = -122;
pub(crate) const NC_ELATEDEF: i32 = -123;
pub(crate) const NC_ENOGRP: i32 = -125;
pub(crate) const NC_EBADCHUNK: i32 = -127;
pub(crate) const NC_ENOTBUILT: i32 = -128;
pub(crate) const NC_EMPI: i32 = -131;
pub(crate) const NC_ENULLPAD: i32 = -134;
pub(crate) const NC_NOQUANTIZE: i32 = 0;
pub(crate) const NC_QUANTIZE_BITGROOM: i32 = 1;
pub(crate) const NC_QUANTIZE_GRANULARBR: i32 = 2;
pub(crate) const NC_QUANTIZE_BITROUND: i32 = 3;
pub(crate) const NC_ENOFILTER: i32 = -136;
pub(crate) const NC_LIST_DIMENSIONS: i32 = 0;
pub(crate) const NC_LIST_VARIABLES: i32 = 1;
pub(crate) const NC_LIST_GROUPS: i32 = 2;
pub(crate) const PNETCDF_VERSION_MAJOR: i32 = 1;
pub(crate) const PNETCDF_VERSION_MINOR: i32 = 15;
pub(crate) const PNETCDF_VERSION_SUB: i32 = 0;
pub(crate) const PNETCDF_ERANGE_FILL: i32 = 1;
pub(crate) const PNETCDF_RELAX_COORD_BOUND: i32 = 1;
pub(crate) const PNETCDF_THREAD_SAFE: i32 = 1;
pub(crate) const NC_REQ_NULL: i32 = -1;
pub(crate) const NC_REQ_ALL: i32 = -1;
pub(crate) const NC_GET_REQ_ALL: i32 = -2;
pub(crate) const NC_PUT_REQ_ALL: i32 = -3;
pub(crate) const NC_COUNT_IGNORE: i32 = -1;
pub(crate) const NC_MAX_NFILES: i32 = 1024;
pub(crate) const NC_FORMAT_UNKNOWN: i32 = -1;
pub(crate) const NC_FORMAT_CDF2: i32 = 2;
pub(crate) const NC_FORMAT_BP: i32 = 6;
pub(crate) const NC_32BIT: i32 = 0x1000000;
pub(crate) const NC_ESMALL: i32 = -201;
pub(crate) const NC_ENOTINDEP: i32 = -202;
pub(crate) const NC_EINDEP: i32 = -203;
pub(crate) const NC_EFILE: i32 = -204;
pub(crate) const NC_EREAD: i32 = -205;
pub(crate) const NC_EWRITE: i32 = -206;
pub(crate) const NC_EOFILE: i32 = -207;
pub(crate) const NC_EMULTITYPES: i32 = -208;
pub(crate) const NC_EIOMISMATCH: i32 = -209;
pub(crate) const NC_ENEGATIVECNT: i32 = -210;
pub(crate) const NC_EUNSPTETYPE: i32 = -211;
pub(crate) const NC_EINVAL_REQUEST: i32 = -212;
pub(crate) const NC_EAINT_TOO_SMALL: i32 = -213;
pub(crate) const NC_ENOTSUPPORT: i32 = -214;
pub(crate) const NC_ENULLBUF: i32 = -215;
pub(crate) const NC_EPREVATTACHBUF: i32 = -216;
pub(crate) const NC_ENULLABUF: i32 = -217;
pub(crate) const NC_EPENDINGBPUT: i32 = -218;
pub(crate) const NC_EINSUFFBUF: i32 = -219;
pub(crate) const NC_ENOENT: i32 = -220;
pub(crate) const NC_EINTOVERFLOW: i32 = -221;
pub(crate) const NC_ENOTENABLED: i32 = -222;
pub(crate) const NC_EBAD_FILE: i32 = -223;
pub(crate) const NC_ENO_SPACE: i32 = -224;
pub(crate) const NC_EQUOTA: i32 = -225;
pub(crate) const NC_ENULLSTART: i32 = -226;
pub(crate) const NC_ENULLCOUNT: i32 = -227;
pub(crate) const NC_EINVAL_CMODE: i32 = -228;
pub(crate) const NC_ETYPESIZE: i32 = -229;
pub(crate) const NC_ETYPE_MISMATCH: i32 = -230;
pub(crate) const NC_ETYPESIZE_MISMATCH: i32 = -231;
pub(crate) const NC_ESTRICTCDF2: i32 = -232;
pub(crate) const NC_ENOTRECVAR: i32 = -233;
pub(crate) const NC_ENOTFILL: i32 = -234;
pub(crate) const NC_EINVAL_OMODE: i32 = -235;
pub(crate) const NC_EPENDING: i32 = -236;
pub(crate) const NC_EMAX_REQ: i32 = -237;
pub(crate) const NC_EBADLOG: i32 = -238;
pub(crate) const NC_EFLUSHED: i32 = -239;
pub(crate) const NC_EADIOS: i32 = -240;
pub(crate) const NC_EFSTYPE: i32 = -241;
pub(crate) const NC_EDRIVER: i32 = -242;
pub(crate) const NC_EFILEVIEW: i32 = -243;
pub(crate) const NC_EMULTIDEFINE: i32 = -250;
pub(crate) const NC_EMULTIDEFINE_OMODE: i32 = -251;
pub(crate) const NC_EMULTIDEFINE_DIM_NUM: i32 = -252;
pub(crate) const NC_EMULTIDEFINE_DIM_SIZE: i32 = -253;
pub(crate) const NC_EMULTIDEFINE_DIM_NAME: i32 = -254;
pub(crate) const NC_EMULTIDEFINE_VAR_NUM: i32 = -255;
pub(crate) const NC_EMULTIDEFINE_VAR_NAME: i32 = -256;
pub(crate) const NC_EMULTIDEFINE_VAR_NDIMS: i32 = -257;
pub(crate) const NC_EMULTIDEFINE_VAR_DIMIDS: i32 = -258;
pub(crate) const NC_EMULTIDEFINE_VAR_TYPE: i32 = -259;
pub(crate) const NC_EMULTIDEFINE_VAR_LEN: i32 = -260;
pub(crate) const NC_EMULTIDEFINE_NUMRECS: i32 = -261;
pub(crate) const NC_EMULTIDEFINE_VAR_BEGIN: i32 = -262;
pub(crate) const NC_EMULTIDEFINE_ATTR_NUM: i32 = -263;
pub(crate) const NC_EMULTIDEFINE_ATTR_SIZE: i32 = -264;
pub(crate) const NC_EMULTIDEFINE_ATTR_NAME: i32 = -265;
pub(crate) const NC_EMULTIDEFINE_ATTR_TYPE: i32 = -266;
pub(crate) const NC_EMULTIDEFINE_ATTR_LEN: i32 = -267;
pub(crate) const NC_EMULTIDEFINE_ATTR_VAL: i32 = -268;
pub(crate) const NC_EMULTIDEFINE_FNC_ARGS: i32 = -269;
pub(crate) const NC_EMULTIDEFINE_FILL_MODE: i32 = -270;
pub(crate) const NC_EMULTIDEFINE_VAR_FILL_MODE: i32 = -271;
pub(crate) const NC_EMULTIDEFINE_VAR_FILL_VALUE: i32 = -272;
pub(crate) const NC_EMULTIDEFINE_CMODE: i32 = -273;
pub(crate) const NC_EMULTIDEFINE_HINTS: i32 = -274;
pub(crate) const PINC_COMMUX_SUCCESS: i32 = 0;
pub(crate) const PINC_COMMUX_ERR_RUNTIME: i32 = -1;
pub(crate) const PINC_COMMUX_ERR_ARG: i32 = -2;
pub(crate) const PINC_VERSION_MAJOR: i32 = 0;
pub(crate) const PINC_VERSION_MINOR: i32 = 4;
pub(crate) const PINC_VERSION_PATCH: i32 = 0;
pub(crate) const PINC_UNDEFINED: i32 = -32766;
pub(crate) const PINC_ORDER_C: i32 = 0;
pub(crate) const PINC_ORDER_FORTRAN: i32 = 1;
pub(crate) const PINC_MAX_INFO_KEY: i32 = 255;
pub(crate) const PINC_MAX_INFO_VAL: i32 = 1024;
pub(crate) const PINC_NO_RECORD: i32 = -1;
pub(crate) const PINC_RANK_LOST: i32 = 1;
pub(crate) const PINC_RANKS_MISMATCH: i32 = 2;
pub(crate) const PINC_TIMED_OUT: i32 = 3;
pub(crate) const PINC_TRANSPORT_FAILED: i32 = 4;
pub(crate) const PINC_TRANSPORT_CONCURRENT: i32 = 1;
pub(crate) const PINC_NO_TAG: i32 = -1;
pub(crate) const PINC_WIRE_PENDING: i32 = -1;
pub(crate) const PINC_WIRE_HEAD: i32 = 0;
pub(crate) const PINC_WIRE_PAYLOAD: i32 = 1;
pub(crate) const PNETCDF_COMM_BACKEND_MPI: i32 = 1;
pub(crate) const PNETCDF_COMM_BACKEND_COMMUX: i32 = 2;
pub(crate) const PNETCDF_COMM_BACKEND: i32 = 2;
pub(crate) const PNETCDF_ENABLE_COMMUX: i32 = 1;
pub(crate) const PINC_DECOMPOSED: i32 = -1;
const CODES: &[(i32, &CStr, &CStr)] = &[
    (NC_NOERR, c"NC_NOERR", c"No error"),
    (NC_EBADID, c"NC_EBADID", c"No open file has this id"),
    (NC_ENFILE, c"NC_ENFILE", c"Too many files are open"),
    (NC_EEXIST, c"NC_EEXIST", c"The file exists, and NC_NOCLOBBER was given"),
    (NC_EINVAL, c"NC_EINVAL", c"An argument is not valid"),
    (NC_EPERM, c"NC_EPERM", c"The file is open for reading only"),
    (NC_ENOTINDEFINE, c"NC_ENOTINDEFINE", c"This needs define mode"),
    (NC_EINDEFINE, c"NC_EINDEFINE", c"This cannot be done in define mode"),
    (NC_EINVALCOORDS, c"NC_EINVALCOORDS", c"A start lies outside its dimension"),
    (NC_EMAXDIMS, c"NC_EMAXDIMS", c"Too many dimensions"),
    (NC_ENAMEINUSE, c"NC_ENAMEINUSE", c"The name is taken"),
    (NC_ENOTATT, c"NC_ENOTATT", c"There is no such attribute"),
    (NC_EMAXATTS, c"NC_EMAXATTS", c"Too many attributes"),
    (NC_EBADTYPE, c"NC_EBADTYPE", c"The type is unknown, or wrong for a _FillValue"),
    (NC_EBADDIM, c"NC_EBADDIM", c"There is no such dimension"),
    (NC_EUNLIMPOS, c"NC_EUNLIMPOS", c"The unlimited dimension must come first"),
    (NC_EMAXVARS, c"NC_EMAXVARS", c"Too many variables"),
    (NC_ENOTVAR, c"NC_ENOTVAR", c"There is no such variable"),
    (NC_EGLOBAL, c"NC_EGLOBAL", c"This needs a variable, not NC_GLOBAL"),
    (NC_ENOTNC, c"NC_ENOTNC", c"The file is not a sound classic NetCDF file"),
    (NC_ESTS, c"NC_ESTS", c"A string is too short"),
    (NC_EMAXNAME, c"NC_EMAXNAME", c"The name is longer than NC_MAX_NAME"),
    (NC_EUNLIMIT, c"NC_EUNLIMIT", c"The file already has an unlimited dimension"),
    (NC_ENORECVARS, c"NC_ENORECVARS", c"The file has no record variables"),
    (NC_ECHAR, c"NC_ECHAR", c"Text and numbers do not convert into each other"),
    (NC_EEDGE, c"NC_EEDGE", c"A count reaches past the end of its dimension"),
    (NC_ESTRIDE, c"NC_ESTRIDE", c"A stride is not positive"),
    (NC_EBADNAME, c"NC_EBADNAME", c"The name breaks NetCDF's rules"),
    (NC_ERANGE, c"NC_ERANGE", c"A value does not fit the type it is converted to"),
    (NC_ENOMEM, c"NC_ENOMEM", c"Out of memory"),
    (NC_EVARSIZE, c"NC_EVARSIZE", c"A variable is too large for the file's format"),
    (NC_EDIMSIZE, c"NC_EDIMSIZE", c"The length does not suit a dimension of this format"),
    (NC_ETRUNC, c"NC_ETRUNC", c"The file is cut short"),
    (NC_EAXISTYPE, c"NC_EAXISTYPE", c"The type of an axis is unknown"),
    (NC_EIO, c"NC_EIO", c"Input or output failed"),
    (NC_EACCESS, c"NC_EACCESS", c"Permission denied"),
    (NC_ENOTFOUND, c"NC_ENOTFOUND", c"Not found"),
    (NC_EINTERNAL, c"NC_EINTERNAL", c"A fault in pinc itself; please report it"),
    (NC_ENOTNC4, c"NC_ENOTNC4", c"This needs a netCDF-4 file"),
    (NC_ESTRICTNC3, c"NC_ESTRICTNC3", c"The classic model does not have this"),
    (NC_ENOTNC3, c"NC_ENOTNC3", c"This needs a classic file"),
    (NC_ELATEFILL, c"NC_ELATEFILL", c"The variable already has data, so its fill value is settled"),
    (NC_ELATEDEF, c"NC_ELATEDEF", c"The file has the variable already, so its storage is settled"),
    (NC_ENOGRP, c"NC_ENOGRP", c"There is no such group"),
    (NC_EBADCHUNK, c"NC_EBADCHUNK", c"The chunks do not suit the variable"),
    (NC_ENOTBUILT, c"NC_ENOTBUILT", c"pinc cannot do this with this file"),
    (NC_EMPI, c"NC_EMPI", c"A rank was lost or late, or the transport failed"),
    (NC_ENULLPAD, c"NC_ENULLPAD", c"The header's padding is not all zeros"),
    (NC_ENOFILTER, c"NC_ENOFILTER", c"The values need a filter that pinc lacks"),
    (NC_ESMALL, c"NC_ESMALL", c"An offset type is too small"),
    (NC_ENOTINDEP, c"NC_ENOTINDEP", c"This needs independent data mode"),
    (NC_EINDEP, c"NC_EINDEP", c"This needs collective data mode"),
    (NC_EFILE, c"NC_EFILE", c"The file system failed"),
    (NC_EREAD, c"NC_EREAD", c"Reading failed"),
    (NC_EWRITE, c"NC_EWRITE", c"Writing failed"),
    (NC_EOFILE, c"NC_EOFILE", c"The file could not be opened"),
    (NC_EMULTITYPES, c"NC_EMULTITYPES", c"A datatype mixes basic types"),
    (NC_EIOMISMATCH, c"NC_EIOMISMATCH", c"The buffer has more or fewer values than are selected"),
    (NC_ENEGATIVECNT, c"NC_ENEGATIVECNT", c"A count is negative"),
    (NC_EUNSPTETYPE, c"NC_EUNSPTETYPE", c"The datatype is not valid"),
    (NC_EINVAL_REQUEST, c"NC_EINVAL_REQUEST", c"No pending request has this id"),
    (NC_EAINT_TOO_SMALL, c"NC_EAINT_TOO_SMALL", c"An address type is too small"),
    (NC_ENOTSUPPORT, c"NC_ENOTSUPPORT", c"This is not supported"),
    (NC_ENULLBUF, c"NC_ENULLBUF", c"The buffer is null or has no size"),
    (NC_EPREVATTACHBUF, c"NC_EPREVATTACHBUF", c"A buffer is already attached"),
    (NC_ENULLABUF, c"NC_ENULLABUF", c"No buffer is attached"),
    (NC_EPENDINGBPUT, c"NC_EPENDINGBPUT", c"Buffered puts are still pending"),
    (NC_EINSUFFBUF, c"NC_EINSUFFBUF", c"The attached buffer has no room for this"),
    (NC_ENOENT, c"NC_ENOENT", c"There is no such file or folder"),
    (NC_EINTOVERFLOW, c"NC_EINTOVERFLOW", c"A size is too large for its type"),
    (NC_ENOTENABLED, c"NC_ENOTENABLED", c"This feature is not part of pinc"),
    (NC_EBAD_FILE, c"NC_EBAD_FILE", c"The path cannot name a file"),
    (NC_ENO_SPACE, c"NC_ENO_SPACE", c"The file system is full"),
    (NC_EQUOTA, c"NC_EQUOTA", c"The quota is used up"),
    (NC_ENULLSTART, c"NC_ENULLSTART", c"The starts are null"),
    (NC_ENULLCOUNT, c"NC_ENULLCOUNT", c"The counts are null"),
    (NC_EINVAL_CMODE, c"NC_EINVAL_CMODE", c"The flags for creating are not valid"),
    (NC_ETYPESIZE, c"NC_ETYPESIZE", c"A datatype is too large"),
    (NC_ETYPE_MISMATCH, c"NC_ETYPE_MISMATCH", c"A datatype has another basic type than the variable"),
    (NC_ETYPESIZE_MISMATCH, c"NC_ETYPESIZE_MISMATCH", c"Two datatypes differ in size"),
    (NC_ESTRICTCDF2, c"NC_ESTRICTCDF2", c"Only CDF-5 has this type"),
    (NC_ENOTRECVAR, c"NC_ENOTRECVAR", c"This needs a record variable"),
    (NC_ENOTFILL, c"NC_ENOTFILL", c"The variable is not in fill mode"),
    (NC_EINVAL_OMODE, c"NC_EINVAL_OMODE", c"The flags for opening are not valid"),
    (NC_EPENDING, c"NC_EPENDING", c"Pending requests were cancelled"),
    (NC_EMAX_REQ, c"NC_EMAX_REQ", c"A request is too large"),
    (NC_EBADLOG, c"NC_EBADLOG", c"A log file is not recognised"),
    (NC_EFLUSHED, c"NC_EFLUSHED", c"The request has already been written"),
    (NC_EADIOS, c"NC_EADIOS", c"ADIOS failed"),
    (NC_EFSTYPE, c"NC_EFSTYPE", c"The kind of file system is unknown"),
    (NC_EDRIVER, c"NC_EDRIVER", c"The driver is unknown"),
    (NC_EFILEVIEW, c"NC_EFILEVIEW", c"A file view does not ascend"),
    (NC_EMULTIDEFINE, c"NC_EMULTIDEFINE", c"Ranks made different definitions"),
    (NC_EMULTIDEFINE_OMODE, c"NC_EMULTIDEFINE_OMODE", c"Ranks differ in the flags for opening"),
    (NC_EMULTIDEFINE_DIM_NUM, c"NC_EMULTIDEFINE_DIM_NUM", c"Ranks differ in the number of dimensions"),
    (NC_EMULTIDEFINE_DIM_SIZE, c"NC_EMULTIDEFINE_DIM_SIZE", c"Ranks differ in a dimension's length"),
    (NC_EMULTIDEFINE_DIM_NAME, c"NC_EMULTIDEFINE_DIM_NAME", c"Ranks differ in a dimension's name"),
    (NC_EMULTIDEFINE_VAR_NUM, c"NC_EMULTIDEFINE_VAR_NUM", c"Ranks differ in the number of variables"),
    (NC_EMULTIDEFINE_VAR_NAME, c"NC_EMULTIDEFINE_VAR_NAME", c"Ranks differ in a variable's name"),
    (NC_EMULTIDEFINE_VAR_NDIMS, c"NC_EMULTIDEFINE_VAR_NDIMS", c"Ranks differ in a variable's number of dimensions"),
    (NC_EMULTIDEFINE_VAR_DIMIDS, c"NC_EMULTIDEFINE_VAR_DIMIDS", c"Ranks differ in a variable's dimensions"),
    (NC_EMULTIDEFINE_VAR_TYPE, c"NC_EMULTIDEFINE_VAR_TYPE", c"Ranks differ in a variable's type"),
    (NC_EMULTIDEFINE_VAR_LEN, c"NC_EMULTIDEFINE_VAR_LEN", c"Ranks differ in a variable's size"),
    (NC_EMULTIDEFINE_NUMRECS, c"NC_EMULTIDEFINE_NUMRECS", c"Ranks differ in the number of records"),
    (NC_EMULTIDEFINE_VAR_BEGIN, c"NC_EMULTIDEFINE_VAR_BEGIN", c"Ranks differ in a variable's offset"),
    (NC_EMULTIDEFINE_ATTR_NUM, c"NC_EMULTIDEFINE_ATTR_NUM", c"Ranks differ in the number of attributes"),
    (NC_EMULTIDEFINE_ATTR_SIZE, c"NC_EMULTIDEFINE_ATTR_SIZE", c"Ranks differ in an attribute's size"),
    (NC_EMULTIDEFINE_ATTR_NAME, c"NC_EMULTIDEFINE_ATTR_NAME", c"Ranks differ in an attribute's name"),
    (NC_EMULTIDEFINE_ATTR_TYPE, c"NC_EMULTIDEFINE_ATTR_TYPE", c"Ranks differ in an attribute's type"),
    (NC_EMULTIDEFINE_ATTR_LEN, c"NC_EMULTIDEFINE_ATTR_LEN", c"Ranks differ in an attribute's length"),
    (NC_EMULTIDEFINE_ATTR_VAL, c"NC_EMULTIDEFINE_ATTR_VAL", c"Ranks differ in an attribute's value"),
    (NC_EMULTIDEFINE_FNC_ARGS, c"NC_EMULTIDEFINE_FNC_ARGS", c"Ranks are in different calls, or differ in an argument"),
    (NC_EMULTIDEFINE_FILL_MODE, c"NC_EMULTIDEFINE_FILL_MODE", c"Ranks differ in the fill mode"),
    (NC_EMULTIDEFINE_VAR_FILL_MODE, c"NC_EMULTIDEFINE_VAR_FILL_MODE", c"Ranks differ in a variable's fill mode"),
    (NC_EMULTIDEFINE_VAR_FILL_VALUE, c"NC_EMULTIDEFINE_VAR_FILL_VALUE", c"Ranks differ in a variable's fill value"),
    (NC_EMULTIDEFINE_CMODE, c"NC_EMULTIDEFINE_CMODE", c"Ranks differ in the flags for creating"),
    (NC_EMULTIDEFINE_HINTS, c"NC_EMULTIDEFINE_HINTS", c"Ranks differ in a hint"),
];
