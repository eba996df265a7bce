/* Generated from api/table by `make api`. */
/* What a simulation needs beyond PnetCDF: restarts, particles, meshes with levels, and packed values.
 * Each function returns NC_NOERR or an NC_E code. */
#ifndef PINC_EXTENSIONS_H
#define PINC_EXTENSIONS_H

#include "objects.h"

typedef struct pinc_packing *PINC_Packing;

#define PINC_DECOMPOSED (-1)

#ifdef __cplusplus
extern "C" {
#endif

/* Keeps the first records and drops the rest, as after a restart from an earlier checkpoint. It fails
 * if the file has fewer. A job that is killed meanwhile leaves all the old records or just these. The
 * second is for any unlimited dimension of netCDF-4. Collective, in either data mode. */
int pinc_truncate_records(int ncid, PINC_Offset nrecs);
int pinc_truncate_dim(int ncid, int dimid, PINC_Offset len);

/* Adds `count` records of this rank at the end of an unlimited dimension: rank 0's, then rank 1's, and
 * so on. Each of the `num` variables has that dimension first, and gets its records from a buffer as in
 * ncmpix_mput_var_all; null bufcounts are all -1. `first` is where this rank's are, and `len` the new
 * length. A rank with a bad variable or buffer adds none. Collective. */
int pinc_append_all(int ncid, int dimid, PINC_Offset count, int num, const int *varids,
                    void *const *bufs, const PINC_Offset *bufcounts, const PINC_Datatype *buftypes,
                    PINC_Offset *first, PINC_Offset *len);
/* Only finds those places. Write all of them, as by iput and wait_all, before you ask again. */
int pinc_next_records(int ncid, int dimid, PINC_Offset count, PINC_Offset *first, PINC_Offset *len);

/* Transfers a decomposition among other dimensions, such as the cells of (time, level, cell). `count` is
 * PINC_DECOMPOSED for each of its own, and the others are selected as by ncmpix_put_vars. In the buffer,
 * its values are one axis of a row-major array. */
int pinc_put_decomp_vars_all(int ncid, int varid, PINC_Decomp decomp, const PINC_Offset *start,
                             const PINC_Offset *count, const PINC_Offset *stride, const void *buf,
                             PINC_Offset bufcount, PINC_Datatype buftype);
int pinc_get_decomp_vars_all(int ncid, int varid, PINC_Decomp decomp, const PINC_Offset *start,
                             const PINC_Offset *count, const PINC_Offset *stride, void *buf,
                             PINC_Offset bufcount, PINC_Datatype buftype);
int pinc_iput_decomp_vars(int ncid, int varid, PINC_Decomp decomp, const PINC_Offset *start,
                          const PINC_Offset *count, const PINC_Offset *stride, const void *buf,
                          PINC_Offset bufcount, PINC_Datatype buftype, int *request);
int pinc_iget_decomp_vars(int ncid, int varid, PINC_Decomp decomp, const PINC_Offset *start,
                          const PINC_Offset *count, const PINC_Offset *stride, void *buf,
                          PINC_Offset bufcount, PINC_Datatype buftype, int *request);

/* How a variable's attributes mask its values and, if `scales` is nonzero, scale them. These are the
 * rules of Python's Variable. All of these functions are local, and no arrays may overlap. */
int pinc_packing_create(int ncid, int varid, int scales, PINC_Packing *packing);
int pinc_packing_free(PINC_Packing *packing);
/* The type that the stored bits mean, by _Unsigned; the type that holds the unpacked values; whether
 * unpacking and packing compute anything; and a bit for each attribute that is ignored as unsuitable:
 * _FillValue, missing_value, valid_min, valid_max, valid_range, scale_factor and add_offset. */
int pinc_packing_inq(PINC_Packing packing, int *bits_type, int *unpacked_type, int *unpacks,
                     int *packs, int *ignored);
/* All of missing_value and then the fill value, as they are stored. Ask for the count first. */
int pinc_packing_inq_markers(PINC_Packing packing, PINC_Offset *count, void *markers);
/* Sets the byte in `mask` of each stored value that is missing or invalid, and leaves the others. */
int pinc_packing_mask(PINC_Packing packing, PINC_Offset count, const void *stored,
                      unsigned char *mask, int *found);
/* To a basic datatype. Values in the mask, which may be null, become the one that `missing` points to,
 * or stay as they are stored if that is null. */
int pinc_packing_unpack(PINC_Packing packing, PINC_Offset count, const void *stored,
                        const unsigned char *mask, void *values, PINC_Datatype type,
                        const void *missing);
/* The other way. A value that does not fit becomes the fill value, and the result is NC_ERANGE. */
int pinc_packing_pack(PINC_Packing packing, PINC_Offset count, const void *values,
                      PINC_Datatype type, const unsigned char *mask, void *stored);

#ifdef __cplusplus
}
#endif
#endif
