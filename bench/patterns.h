/* More workloads for yardstick.c, which includes this. */

/* strided: each rank has every ranks-th value of every row. */
static Offset stride[3];

static void prepare_strided(void) {
    shape[0] = count[0] = 64, shape[1] = count[1] = shape[2] = edge;
    stride[0] = stride[1] = 1, stride[2] = ranks;
    start[2] = rank, count[2] = (edge - rank + ranks - 1) / ranks;
    float *p = allocate(4 * 64 * edge * count[2], 4.0 * 64 * edge * edge);
    for (Offset row = 0; row < 64 * edge; row++)
        for (Offset x = rank; x < edge; x += ranks) *p++ = cell(0, row * edge + x);
}

static void strided(int writing) {
    int nc = writing ? create_with(1, 3, shape) : reopen();
    if (writing) OK(NC(put_vars_float_all)(nc, 0, start, count, stride, source));
    else OK(NC(get_vars_float_all)(nc, 0, start, count, stride, readback));
    OK(NC(close)(nc));
}

/* transposed: a tile of every plane, with its axes in reverse order in memory. */
static void prepare_transposed(void) {
    shape[0] = count[0] = 64, shape[1] = shape[2] = edge;
    tile(edge, edge, start + 1, count + 1);
    float *p = allocate(4 * 64 * count[1] * count[2], 4.0 * 64 * edge * edge);
    for (Offset x = start[2]; x < start[2] + count[2]; x++)
        for (Offset y = start[1]; y < start[1] + count[1]; y++)
            for (Offset z = 0; z < 64; z++) *p++ = cell(0, (z * edge + y) * edge + x);
}

static void transposed(int writing) {
    Offset map[3] = {1, 64, 64 * count[1]};
    int nc = writing ? create_with(1, 3, shape) : reopen();
    if (writing) OK(NC(put_varm_float_all)(nc, 0, start, count, NULL, map, source));
    else OK(NC(get_varm_float_all)(nc, 0, start, count, NULL, map, readback));
    OK(NC(close)(nc));
}

/* each: weather, with a wait after every request. */
static void each(int writing) {
    int nc = writing ? create_with(WEATHER_VARS, 4, shape) : reopen(), request, result;
    double *p = writing ? source : readback;
    for (start[0] = 0; start[0] < WEATHER_STEPS; start[0]++)
        for (int v = 0; v < WEATHER_VARS; v++, p += count[1] * count[2] * count[3]) {
            if (writing) OK(NC(iput_vara_double)(nc, v, start, count, p, &request));
            else OK(NC(iget_vara_double)(nc, v, start, count, p, &request));
            OK(NC(wait_all)(nc, 1, &request, &result));
        }
    OK(NC(close)(nc));
}

/* e3sm_f, e3sm_g: many variables on a real 16-rank decomposition of E3SM's, from the folder
 * PINC_CORPUS, through varn. Other rank counts deal the 16 shares out in turn. With `_decomp`,
 * pinc uses a PINC_Decomp instead. */
enum { E3SM_VARS = 300, E3SM_SHARES = 16 };
static Offset *e3sm_offsets, *e3sm_lengths;

static Offset *e3sm_list(int nc, const char *name) {
    int var, dim;
    Offset len;
    OK(NC(inq_varid)(nc, name, &var));
    OK(NC(inq_vardimid)(nc, var, &dim));
    OK(NC(inq_dimlen)(nc, dim, &len));
    Offset *list = malloc(len * sizeof *list);
    OK(NC(get_var_longlong_all)(nc, var, list));
    return list;
}

static void prepare_e3sm(char map) {
    char file[4096];
    int nc;
    if (!getenv("PINC_CORPUS")) FAIL("PINC_CORPUS is not set\n");
    snprintf(file, sizeof file, "%s/e3smio_map_%c_case_16p.nc", getenv("PINC_CORPUS"), map);
    OK(NC(open)(WORLD, file, NC_NOWRITE, NO_INFO, &nc));
    OK(NC(get_att_longlong)(nc, NC_GLOBAL, "D3.dims", shape + 1));
    Offset *runs = e3sm_list(nc, "D3.nreqs");
    e3sm_offsets = e3sm_list(nc, "D3.offsets"), e3sm_lengths = e3sm_list(nc, "D3.lengths");
    OK(NC(close)(nc));

    for (int share = 0, at = 0; share < E3SM_SHARES; share++)
        for (Offset run = 0; run < runs[share]; run++, at++)
            if (share % ranks == rank) {
                e3sm_offsets[mesh_runs] = e3sm_offsets[at];
                mesh_cells += e3sm_lengths[mesh_runs++] = e3sm_lengths[at];
            }
    mesh_starts = malloc((mesh_runs + 1) * sizeof *mesh_starts);
    mesh_counts = malloc((mesh_runs + 1) * sizeof *mesh_counts);
    Offset *table = malloc((mesh_runs + 1) * 6 * sizeof *table);
    for (int i = 0; i < mesh_runs; i++) {
        Offset *s = mesh_starts[i] = table + 6 * i, *c = mesh_counts[i] = s + 3;
        s[0] = 0, s[1] = e3sm_offsets[i] / shape[2], s[2] = e3sm_offsets[i] % shape[2];
        c[0] = c[1] = 1, c[2] = e3sm_lengths[i];
    }
    float *p = allocate(4 * E3SM_VARS * mesh_cells, 4.0 * E3SM_VARS * shape[1] * shape[2]);
    for (int v = 0; v < E3SM_VARS; v++)
        for (int i = 0; i < mesh_runs; i++)
            for (Offset k = 0; k < e3sm_lengths[i]; k++) *p++ = cell(v, e3sm_offsets[i] + k);
    free(runs);
}
static void prepare_e3sm_f(void) { prepare_e3sm('f'); }
static void prepare_e3sm_g(void) { prepare_e3sm('g'); }

static void e3sm(int writing) { list_of(E3SM_VARS, writing); }

static void e3sm_decomp(int writing) {
#ifdef WITH_PINC
    PINC_Decomp own;
    int nc = writing ? create_with(E3SM_VARS, 3, shape) : reopen();
    float *p = writing ? source : readback;
    OK(pinc_decomp_create(2, shape + 1, mesh_runs, e3sm_offsets, e3sm_lengths, &own));
    for (int v = 0; v < E3SM_VARS; v++, p += mesh_cells) {
        if (writing) OK(pinc_iput_decomp(nc, v, own, 0, p, mesh_cells, PINC_FLOAT, NULL));
        else OK(pinc_iget_decomp(nc, v, own, 0, p, mesh_cells, PINC_FLOAT, NULL));
    }
    OK(NC(wait_all)(nc, NC_REQ_ALL, NULL, NULL));
    OK(NC(close)(nc) | pinc_decomp_free(&own));
#else
    e3sm(writing);
#endif
}
