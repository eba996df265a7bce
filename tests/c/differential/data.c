/* Reads and writes, at once and queued.
 *
 * PnetCDF leaves open what unwritten values read as, and which of two overlapping requests wins.
 * So only values that are known to be written are traced, and requests that are pending together
 * are on different variables. */
#include <stdlib.h>

#include "dispatch.h"

enum { ROOM = 16 * MAX_VALUES, QUEUE = 8 };

/* One variable's part of a call. */
typedef struct {
    int var, type, writes, len, id, posted;
    int indices[MAX_PARTS * MAX_VALUES];
    Offset start[MAX_PARTS][MAX_AXES], count[MAX_PARTS][MAX_AXES], stride[MAX_AXES], imap[MAX_AXES];
    long long buffer[ROOM];
    Datatype derived;
} Part;

static char known[MAX_VARS][MAX_VALUES], busy[MAX_VARS];
static Part *queue[QUEUE];
static int queued;

/* The number of dimensions, or 1 for a bad id. A write may add records. */
static int shape_of(int var, int writes, Offset *shape, nc_type *xtype) {
    int axes = 1, dims[MAX_AXES], unlimited;
    shape[0] = 1, *xtype = NC_INT;
    if (var < 0 || NC(inq_var)(nc, var, NULL, xtype, &axes, dims, NULL)) return 1;
    NC(inq_unlimdim)(nc, &unlimited);
    for (int d = 0; d < axes; d++) NC(inq_dimlen)(nc, dims[d], &shape[d]);
    if (writes && axes > 0 && dims[0] == unlimited && shape[0] < MAX_RECORDS) shape[0]++;
    return axes;
}

static int is_variable(int var) {
    return var >= 0 && NC(inq_varnatts)(nc, var, &(int){0}) == NC_NOERR;
}

/* The values of a fixed variable, or of one record; and whether it has records. */
static int slice_of(int var, int *has_records) {
    Offset shape[MAX_AXES];
    nc_type xtype;
    int axes = shape_of(var, 0, shape, &xtype), dims[MAX_AXES], unlimited, len = 1;
    NC(inq_vardimid)(nc, var, dims), NC(inq_unlimdim)(nc, &unlimited);
    *has_records = axes > 0 && dims[0] == unlimited;
    for (int d = *has_records; d < axes; d++) len *= shape[d];
    return len;
}

/* Appends the row-major indices of a slab. */
static void list_slab(Part *part, int slab, int axes, const Offset *shape) {
    int len = 1;
    for (int d = 0; d < axes; d++) len *= part->count[slab][d];
    for (int i = 0; i < len; i++) {
        int index = 0, scale = 1, rest = i;
        for (int d = axes - 1; d >= 0; scale *= shape[d], rest /= part->count[slab][d], d--)
            index += scale * (part->start[slab][d] + rest % part->count[slab][d] * part->stride[d]);
        part->indices[part->len++] = index;
    }
}

static void select_values(Part *part, int form, int slabs, int axes, const Offset *shape) {
    /* listed: PnetCDF's faults with a stride between records, and with lists whose slabs are empty
     * or have several records */
    int has_records = 0;
    if (is_variable(part->var)) slice_of(part->var, &has_records);
    for (int slab = 0; slab < slabs; slab++) {
        for (int d = 0; d < axes; d++) {
            /* The slabs of a list are in different rows, and out of order. */
            Offset low = d || slabs == 1 ? 0 : shape[0] * (slabs - 1 - slab) / slabs;
            Offset high = d || slabs == 1 ? shape[d] : shape[0] * (slabs - slab) / slabs;
            Offset start = form == VAR || high == low ? low : low + draw(high - low);
            part->stride[d] =
                (form == VARS || form == VARM) && (d > 0 || !has_records) ? 1 + draw(2) : 1;
            Offset most = (high - start + part->stride[d] - 1) / part->stride[d];
            part->start[slab][d] = start;
            Offset *count = &part->count[slab][d];
            if (form == VAR) *count = most;
            else if (form == VAR1 || (form == VARN && has_records && d == 0)) *count = 1;
            else if (most == 0 || (form != VARN && one_in(25))) *count = 0;
            else *count = 1 + draw(most);
        }
        list_slab(part, slab, axes, shape);
    }
    int transposed = one_in(2);
    for (int i = 0, scale = 1; i < axes; i++) {
        int d = transposed ? i : axes - 1 - i;
        part->imap[d] = scale;
        scale *= part->count[0][d];
    }
}

#define BASIC(suffix, c_type, datatype) M(datatype),
static void describe_buffer(Call *call, int at, Part *part) {
    Datatype basic = (Datatype[]){TYPES(BASIC)}[part->type], *derived = &part->derived;
    int len = part->len, half = len / 2;
    call->buftypes[at] = basic, call->bufcounts[at] = len;
    switch (len > 1 ? draw(drop_in ? 20 : 8) : 7) {
    case 0: TYPE(contiguous)(len, basic, derived); break;
    case 1: TYPE(vector)(len, 1, 2, basic, derived); break;
    case 2: TYPE(indexed)(2, (int[]){half, len - half}, (int[]){len + 1, 0}, basic, derived); break;
    case 3: {
        int order = one_in(2) ? M(ORDER_C) : M(ORDER_FORTRAN), rows = len % 2 ? 1 : 2;
        TYPE(create_subarray)(2, (int[]){3, len + 2}, (int[]){rows, len / rows}, (int[]){1, 1},
                              order, basic, derived);
        break;
    }
    case 4:
        if (len % 2 == 0) TYPE(vector)(2, 1, 3, basic, derived);
        break;
    case 5: call->bufcounts[at] = -1; break;
    case 6:
    case 7: break;
    default: *derived = some_mpi_type(basic, len, &call->bufs[at]);
    }
    if (*derived != M(DATATYPE_NULL)) {
        int size;
        TYPE(commit)(derived), TYPE(size)(*derived, &size);
        call->buftypes[at] = *derived, call->bufcounts[at] = len * type_size(part->type) / size;
    }
}

static Part *new_part(Call *call, int at, int var, int writes) {
    Part *part = calloc(1, sizeof *part);
    Offset shape[MAX_AXES];
    nc_type xtype;
    int axes = shape_of(var, writes && call->form != VAR, shape, &xtype);
    int slabs = call->form == VARN && axes ? 1 + draw(MAX_PARTS) : 1;
    if (slabs > 1) shape_of(var, 0, shape, &xtype); /* listed: PnetCDF miscounts a list's records */
    if (slabs > 1 && slabs > shape[0]) slabs = 1;
    if (call->form == VARN) call->num = slabs;
    part->var = call->varids[at] = var, part->writes = writes, part->derived = M(DATATYPE_NULL);
    select_values(part, call->form, slabs, axes, shape);

    /* Mostly a type that converts. listed: a datatype that mixes text and numbers */
    int type = (xtype == NC_CHAR) != (call->type != FLEXIBLE && one_in(20))
                   ? T_text
                   : 1 + draw(TYPE_COUNT - 1);
    if (at == 0 && call->type != FLEXIBLE) call->type = type;
    part->type = call->type == FLEXIBLE ? type : call->type;
    call->bufs[at] = part->buffer;
    if (call->type == FLEXIBLE && one_in(8))
        part->type = own_type(xtype), call->buftypes[at] = M(DATATYPE_NULL);
    else if (call->type == FLEXIBLE) describe_buffer(call, at, part);

    /* listed: PnetCDF's mput stops at a value that is out of range */
    int wild = call->verb != MPUT && one_in(15), salt = draw(100);
    for (int i = 0; i < ROOM; i++)
        store(part->type, part->buffer, i,
              !writes              ? 77
              : wild && i % 3 == 0 ? -40000
                                   : (i + salt) % 120);
    for (int slab = 0; slab < slabs; slab++)
        call->starts[at + slab] = part->start[slab], call->counts[at + slab] = part->count[slab];
    call->strides[at] = part->stride, call->imaps[at] = part->imap;
    return part;
}

/* Mostly makes a call invalid. */
static void spoil(Call *call, Part *part) {
    Offset shape[MAX_AXES];
    nc_type xtype;
    int axes = shape_of(part->var, 0, shape, &xtype), d = axes ? draw(axes) : 0, form = call->form;
    int bounded = d > 0 || !part->writes, mistake = draw(7);
    if (axes == 0 || form == VAR || part->len == 0) return;
    if (mistake == 0) part->start[0][d] = -1;
    if (mistake == 1 && bounded) part->start[0][d] = shape[d] + draw(2);
    if (mistake == 2 && form > VAR1) part->count[0][d] = -1;
    if (mistake == 3 && form > VAR1 && bounded) part->count[0][d] = shape[d] + 1;
    if (mistake == 4 && (form == VARS || form == VARM)) part->stride[d] = -draw(2);
    if (mistake == 5) call->starts[0] = NULL;
    if (mistake == 6 && call->bufcounts[0] > 0) call->bufcounts[0]++;
}

/* Takes in the result of a request that is over, and frees it. */
static void conclude(Part *part, int done) {
    int all_known = done;
    for (int i = 0; done && i < part->len; i++) {
        known[part->var][part->indices[i]] |= part->writes;
        all_known &= known[part->var][part->indices[i]];
    }
    if (all_known && !part->writes)
        for (int i = 0; i < 4 * part->len + 8; i++)
            fprintf(trace, " %g", load(part->type, part->buffer, i));
    free(part);
}

static int reads_unknown(const Part *part) {
    if (part->writes || !is_variable(part->var)) return 0;
    for (int i = 0; i < part->len; i++)
        if (!known[part->var][part->indices[i]]) return 1;
    return 0;
}

static void after_independent_access(void) {
    if (independent && !defining) NC(sync_numrecs)(nc);
    barrier();
}

/* Ranks otherwise all make the same request. This gives each its own share of a long axis. */
static void share_out(const Call *call, Part *part) {
    if (call->type == FLEXIBLE || (call->form != VARA && call->form != VARS)) return;
    /* Ranks whose attached buffers filled at different times would part ways. */
    if (call->verb == BPUT) return;
    for (int d = MAX_AXES - 1; d >= 0; d--) {
        Offset *count = &part->count[0][d], first = *count * rank / ranks;
        if (*count < ranks) continue;
        part->start[0][d] += first * part->stride[d];
        *count = *count * (rank + 1) / ranks - first;
        return;
    }
}

/* For whoever has to find out why two traces differ. */
static void describe(const Call *call, const Part *part) {
    fprintf(trace, "\n  variable %d, %d values, from", part->var, part->len);
    for (int slab = 0; slab < (call->form == VARN ? call->num : 1); slab++)
        for (int d = 0; d < MAX_AXES; d++)
            fprintf(trace, " %lld+%lldx%lld", (long long)part->start[slab][d],
                    (long long)part->count[slab][d], (long long)part->stride[d]);
}

void data_call(void) {
    Call call = {.num = 1};
    call.nc = some_nc(), call.verb = draw(VERBS);
    call.type = one_in(drop_in ? 2 : 4) ? FLEXIBLE : 0;
    int verb = call.verb, many = verb >= MPUT, queues = verb >= IPUT && !many;
    int writes = verb != GET && verb != IGET && verb != MGET, id = -9, vague = 0, taken = 0;
    call.form = draw(many ? VARN : FORMS), call.all = queues ? 0 : independent == one_in(20),
    call.request = &id;
    /* listed: PnetCDF's mput, mget and blocking varn may complete other requests too */
    if (many || (call.form == VARN && !queues)) drain();
    int parts = many ? (call.num = 1 + draw(MAX_PARTS)) : 1;
    Part *part[MAX_PARTS];
    for (int i = 0; i < parts; i++) {
        int var = some_var(), bit = is_variable(var) ? 1 << var : 0;
        if ((bit && busy[var]) || (taken & bit) || (queues && queued == QUEUE)) {
            call.num = parts = i;
            break;
        }
        taken |= bit;
        part[i] = new_part(&call, i, var, writes);
        vague |= reads_unknown(part[i]);
    }
    if (parts == 0) return;
    int mistakes = one_in(8) ? 1 + one_in(4) : 0;
    for (int i = 0; i < mistakes; i++) spoil(&call, part[0]);
    for (int i = 0; i < parts && !mistakes; i++) share_out(&call, part[i]);

    for (int i = 0; i < parts; i++) describe(&call, part[i]);
    const char *name;
    int status = dispatch(&call, &name), done = status == NC_NOERR || status == NC_ERANGE;
    /* listed: PnetCDF's independent varn leaves a put that does not fit in its queue */
    if (status == NC_ERANGE && call.form == VARN && verb == PUT && independent)
        NC(wait)(nc, NC_REQ_ALL, NULL, NULL);
    /* listed: a queued put of libpinc reports NC_ERANGE at its wait */
    note(name, status == NC_ERANGE && (vague || (queues && !drop_in)) ? NC_NOERR : status);
    for (int i = 0; i < parts; i++)
        if (part[i]->derived != M(DATATYPE_NULL)) TYPE(free)(&part[i]->derived);
    if (queues && done) fputs(id == NC_REQ_NULL ? " nothing" : " queued", trace);
    if (queues && done && id != NC_REQ_NULL) {
        part[0]->id = id, part[0]->posted = status, busy[part[0]->var] = 1,
        queue[queued++] = part[0];
        return;
    }
    for (int i = 0; i < parts; i++) conclude(part[i], done && !queues);
    after_independent_access();
}

/* Waits for, or cancels, some requests by their ids or all of a kind. */
static void finish_requests(int cancels, int all, int count) {
    int ids[QUEUE + 1], statuses[QUEUE + 1], chosen[QUEUE] = {0}, listed = 0, file = some_nc();
    int all_puts = 0;
    for (int i = 0, has_records; i < queued; i++) {
        chosen[i] = count == NC_REQ_ALL ||
                    (count < 0 ? queue[i]->writes == (count == NC_PUT_REQ_ALL) : !one_in(3));
        /* listed: PnetCDF's wait for only some puts may not count their records */
        slice_of(queue[i]->var, &has_records);
        all_puts |= chosen[i] && queue[i]->writes && has_records && !cancels;
    }
    for (int i = 0; i < queued; i++) {
        chosen[i] |= all_puts && queue[i]->writes;
        if (chosen[i] && count == 0) ids[listed++] = queue[i]->id;
    }
    /* PnetCDF takes a list as long as its queue for the whole queue, and libpinc does not. */
    if (count == 0 && listed == queued && one_in(3)) ids[listed++] = NC_REQ_NULL;
    int num = count ? count : listed, *list = count ? NULL : ids,
        *results = count ? NULL : statuses;
    int status = (cancels ? NC(cancel) : all ? NC(wait_all) : NC(wait))(file, num, list, results);
    note(cancels ? "cancel" : all ? "wait_all" : "wait", status == NC_ERANGE ? NC_NOERR : status);
    if (status != NC_NOERR && status != NC_ERANGE) return;

    int kept = 0, at = 0, misfit = status == NC_ERANGE, vague = cancels;
    for (int i = 0; i < queued; i++) {
        Part *part = queue[i];
        if (!chosen[i]) {
            queue[kept++] = part;
            continue;
        }
        int unclear = cancels || reads_unknown(part);
        vague |= unclear, misfit |= part->posted == NC_ERANGE;
        if (count == 0 && !unclear)
            fprintf(trace, " [%d %d]", ids[at], part->posted ? part->posted : statuses[at]);
        at++, busy[part->var] = 0;
        conclude(part, !cancels);
    }
    queued = kept;
    if (!vague) fprintf(trace, " misfit %d", misfit);
    after_independent_access();
}

void wait_call(void) {
    int cancels = one_in(6), all = independent == one_in(15), count = -1, status;
    finish_requests(cancels, all, one_in(2) ? 0 : -1 - draw(3));
    status = CALL(inq_nreqs, some_nc(), &count);
    OUTPUT(status, " %d", count);
}

void drain(void) {
    while (queued > 0) finish_requests(defining, !independent, NC_REQ_ALL);
}

void forget_requests(void) {
    while (queued > 0) busy[queue[--queued]->var] = 0, conclude(queue[queued], 0);
}

void buffer_call(void) {
    Offset bytes = -1;
    int file = some_nc(), status;
    switch (draw(6)) {
    case 0:
    case 1:
    case 2: CALL(buffer_attach, file, one_in(10) ? 0 : one_in(4) ? 20 : 5000); break;
    case 3: CALL(buffer_detach, file); break;
    default:
        status = CALL(inq_buffer_size, file, &bytes);
        OUTPUT(status, " %lld", (long long)bytes);
        status = CALL(inq_buffer_usage, file, &bytes);
        OUTPUT(status, " %lld", (long long)bytes);
    }
}

void fill_record(void) {
    int var = some_var(), record = draw(MAX_RECORDS), has_records;
    /* PnetCDF 1.14 goes on after its checks of this call have failed, and may crash. */
    if ((is_variable(var) && busy[var]) || drop_in == 14) return;
    if (CALL(fill_var_rec, some_nc(), var, record) == NC_NOERR) {
        int len = slice_of(var, &has_records);
        memset(known[var] + record * len, 1, len);
    }
    barrier();
}

void note_filled(int first) {
    for (int var = first, no_fill, has_records; is_variable(var); var++) {
        NC(inq_var_fill)(nc, var, &no_fill, NULL);
        int len = slice_of(var, &has_records);
        if (!no_fill && !has_records) memset(known[var], 1, len);
    }
}

void write_the_rest(void) {
    CALL(buffer_attach, nc, 8 * MAX_VARS * MAX_VALUES);
    for (int var = 0; is_variable(var); var++) {
        Offset shape[MAX_AXES], start[MAX_AXES];
        nc_type xtype;
        long long value;
        int axes = shape_of(var, 0, shape, &xtype), len = 1;
        for (int d = 0; d < axes; d++) len *= shape[d];
        store(own_type(xtype), &value, 0, 1);
        for (int i = 0; i < len; i++) {
            for (int d = axes - 1, rest = i; d >= 0; rest /= shape[d--]) start[d] = rest % shape[d];
            if (!known[var][i] && i % ranks == rank)
                NC(bput_var1)(nc, var, start, &value, 1, M(DATATYPE_NULL), NULL);
        }
    }
    CALL(wait_all, nc, NC_REQ_ALL, NULL, NULL), CALL(buffer_detach, nc);
}
