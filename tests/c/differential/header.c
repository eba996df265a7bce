/* Definitions, attributes and questions. */
#include "trace.h"

static const char *some_name(void) {
    static char too_long[NC_MAX_NAME + 2];
    static const char *good[] = {"a",
                                 "b",
                                 "c",
                                 "d",
                                 "lat",
                                 "lon",
                                 "time",
                                 "text",
                                 "units",
                                 "9 lives",
                                 "caf\xc3\xa9",
                                 "cafe\xcc\x81",
                                 "a_much_longer_name"};
    static const char *bad[] = {"", "a/b", " a", "a ", "-a", "a\tb", "\xff", too_long, NULL};
    memset(too_long, 'x', NC_MAX_NAME + 1);
    return one_in(12) ? bad[draw(9)] : good[draw(13)];
}

static nc_type some_type(void) {
    return one_in(20) ? (int[]){0, 13, -1}[draw(3)] : 1 + draw(one_in(2) ? 6 : 11);
}

static int some_dim(void) {
    int dims = 0;
    NC(inq_ndims)(nc, &dims);
    return dims == 0 || one_in(20) ? (one_in(2) ? dims : -1) : draw(dims);
}

/* listed: a _FillValue for a variable that the file already has */
static int is_late(int var) { return !drop_in && defining && var >= 0 && var < stored_vars; }

void define_something(void) {
    int file = some_nc(), var = some_var(), dim = some_dim(), id = -9, dims = 0, vars = 0, status;
    const char *name = some_name();
    NC(inq)(nc, &dims, &vars, NULL, NULL);
    switch (draw(10)) {
    case 0:
    case 1:
    case 2: {
        Offset len = dims >= MAX_DIMS || one_in(15) ? -1
                     : one_in(3)                    ? NC_UNLIMITED
                                                    : 1 + draw(MAX_LEN);
        status = CALL(def_dim, file, name, len, &id);
        OUTPUT(status, " %d", id);
        break;
    }
    case 3:
    case 4:
    case 5: {
        int axes = vars >= MAX_VARS || one_in(30) ? -1
                   : one_in(8)                    ? 0
                                                  : 1 + draw(MAX_AXES),
            ids[MAX_AXES], unlimited;
        for (int d = 0; d < MAX_AXES; d++) ids[d] = some_dim();
        NC(inq_unlimdim)(nc, &unlimited);
        if (unlimited >= 0 && one_in(2)) ids[0] = unlimited;
        nc_type xtype = some_type();
        status = CALL(def_var, file, name, xtype, axes, one_in(40) ? NULL : ids, &id);
        OUTPUT(status, " %d", id);
        break;
    }
    case 6: CALL(rename_dim, file, dim, name); break;
    case 7: CALL(rename_var, file, var, name); break;
    case 8:
        status = CALL(set_fill, file, one_in(10) ? 7 : one_in(2) ? NC_FILL : NC_NOFILL, &id);
        OUTPUT(status, " %d", id);
        break;
    default: {
        long long value;
        nc_type xtype = NC_INT;
        if (var >= 0) NC(inq_vartype)(nc, var, &xtype);
        store(own_type(xtype), &value, 0, 100 + draw(20));
        int no_fill = one_in(3);
        CALL(def_var_fill, file, var, no_fill, one_in(2) || is_late(var) ? NULL : &value);
    }
    }
}

#define PUT(suffix, c_type, datatype)                                                              \
    if (type == T_##suffix)                                                                        \
        CALL(put_att_##suffix, file, var, name, xtype, len, (const c_type *)buf);
#define GET(suffix, c_type, datatype)                                                              \
    if (type == T_##suffix) status = CALL(get_att_##suffix, file, var, name, (c_type *)values);

void attribute_call(void) {
    int file = some_nc(), var = one_in(3) ? NC_GLOBAL : some_var(), type = draw(TYPE_COUNT),
        id = -9, status = 0;
    int kind = draw(13), untyped = one_in(5), count = 0;
    char existing[NC_MAX_NAME + 1] = "";
    const char *name = one_in(12) ? "_FillValue" : some_name();
    NC(inq_varnatts)(nc, var, &count);
    int index = draw(count + 1);
    if (!one_in(4) && index < count && NC(inq_attname)(nc, var, index, existing) == NC_NOERR)
        name = existing;
    long long values[8] = {0};
    nc_type xtype = type == T_text ? NC_CHAR : some_type();
    Offset len = one_in(20) ? -1 : one_in(3) ? 1 : draw(6);

    if (kind < 5) {
        if (name && !strcmp(name, "_FillValue") && is_late(var)) return;
        if (untyped) type = own_type(xtype);
        for (int i = 0; i < len; i++)
            store(type, values, i, one_in(10) ? 70000 - draw(140000) : draw(120));
        const void *buf = one_in(30) ? NULL : values;
        if (untyped) CALL(put_att, file, var, name, xtype, len, buf);
        else if (type == T_text) CALL(put_att_text, file, var, name, len, buf);
        else {
            NUMBERS(PUT)
        }
    } else if (kind < 9) {
        len = 0;
        status = CALL(inq_att, file, var, name, &xtype, &len);
        OUTPUT(status, " %d %lld", xtype, (long long)len);
        if (untyped) status = CALL(get_att, file, var, name, values), type = own_type(xtype);
        else {
            TYPES(GET)
        }
        for (int i = 0; i < len; i++) OUTPUT(status, " %g", load(type, values, i));
    } else if (kind == 9) {
        status = CALL(inq_attid, file, var, name, &id);
        OUTPUT(status, " %d", id);
        status = CALL(inq_atttype, file, var, name, &xtype);
        OUTPUT(status, " %d", xtype);
        status = CALL(inq_attlen, file, var, name, &len);
        OUTPUT(status, " %lld", (long long)len);
        status = CALL(inq_attname, file, var, index, existing);
        OUTPUT(status, " %s", existing);
    } else if (kind == 10) {
        int to = one_in(3) ? NC_GLOBAL : some_var();
        /* listed: a _FillValue is checked however it gets there */
        if (name == NULL || strcmp(name, "_FillValue"))
            CALL(copy_att, file, var, name, some_nc(), to);
    } else if (kind == 11) {
        CALL(rename_att, file, var, name, some_name());
    } else {
        CALL(del_att, file, var, name);
    }
}

#define NUMBER(name, ...) (status = CALL(name, __VA_ARGS__, &n[0]), OUTPUT(status, " %d", n[0]))
#define LENGTH(name, ...)                                                                          \
    (status = CALL(name, __VA_ARGS__, &len), OUTPUT(status, " %lld", (long long)len))
#define TEXT(name, ...) (status = CALL(name, __VA_ARGS__, text), OUTPUT(status, " %s", text))

void inquire_something(void) {
    int file = some_nc(), var = some_var(), dim = some_dim(), n[4] = {0}, ids[MAX_AXES] = {0},
        status;
    char text[NC_MAX_NAME + 1] = "";
    const char *name = some_name();
    Offset len = 0;
    M(Info) info;
    switch (draw(8)) {
    case 0:
        status = CALL(inq, file, &n[0], &n[1], &n[2], &n[3]);
        OUTPUT(status, " %d %d %d %d", n[0], n[1], n[2], n[3]);
        NUMBER(inq_ndims, file), NUMBER(inq_nvars, file), NUMBER(inq_natts, file),
            NUMBER(inq_unlimdim, file);
        break;
    case 1:
        NUMBER(inq_format, file), NUMBER(inq_version, file), TEXT(inq_path, file, &n[1]);
        NUMBER(inq_num_rec_vars, file), NUMBER(inq_num_fix_vars, file);
        break;
    case 2:
        status = CALL(inq_dim, file, dim, text, &len);
        OUTPUT(status, " %s %lld", text, (long long)len);
        NUMBER(inq_dimid, file, name), TEXT(inq_dimname, file, dim), LENGTH(inq_dimlen, file, dim);
        break;
    case 3:
        status = CALL(inq_var, file, var, text, &n[0], &n[1], ids, &n[2]);
        OUTPUT(status, " %s %d %d (%d %d %d) %d", text, n[0], n[1], ids[0], ids[1], ids[2], n[2]);
        break;
    case 4:
        NUMBER(inq_varid, file, name), TEXT(inq_varname, file, var), NUMBER(inq_vartype, file, var);
        NUMBER(inq_varndims, file, var), NUMBER(inq_varnatts, file, var);
        status = CALL(inq_vardimid, file, var, ids);
        OUTPUT(status, " %d %d %d", ids[0], ids[1], ids[2]);
        break;
    case 5:
        status = CALL(inq_var_fill, file, var, &n[0], &len);
        OUTPUT(status, " %d %llx", n[0], (long long)len);
        break;
    case 6:
        if (!defining || drop_in != 14) LENGTH(inq_header_size, file);
        if (!defining) LENGTH(inq_recsize, file);
        break;
    default: /* listed: offsets, counters and hints */
        if (drop_in == 15 && !defining && !NC(inq_nvars)(nc, n) && n[0] > 0)
            LENGTH(inq_varoffset, file, var), LENGTH(inq_header_extent, file);
        else CALL(inq_varoffset, file, var, &len), CALL(inq_header_extent, file, &len);
        CALL(inq_put_size, file, &len), CALL(inq_get_size, file, &len),
            CALL(inq_striping, file, n, n + 1);
        CALL(inq_malloc_size, &len), CALL(inq_malloc_max_size, &len),
            note("inq_malloc_list", NC(inq_malloc_list)());
        if (CALL(inq_file_info, file, &info) == NC_NOERR) INFO(free)(&info);
        if (CALL(get_file_info, file, &info) == NC_NOERR) INFO(free)(&info);
    }
}
