/* Workloads for yardstick.c that come in pairs: one on the library, and one with only the system
 * calls that it needs. */

/* long: block, as 32 records. That is 8 GiB, and so more than some page caches hold. */
enum { LONG_RECORDS = 32 };

static void prepare_long(void) { prepare_block(), file_bytes *= LONG_RECORDS; }

static void long_run(int writing) {
    Offset lengths[] = {NC_UNLIMITED, shape[0], shape[1], shape[2]};
    Offset at[] = {0, start[0], start[1], start[2]}, counts[] = {1, count[0], count[1], count[2]};
    int nc = writing ? create_with(1, 4, lengths) : reopen();
    for (; at[0] < LONG_RECORDS; at[0]++) {
        if (writing) OK(NC(put_vara_float_all)(nc, 0, at, counts, source));
        else OK(NC(get_vara_float_all)(nc, 0, at, counts, readback));
    }
    OK(NC(close)(nc));
}

static void prepare_long_raw(void) {
    prepare_raw(), raw_copies = LONG_RECORDS, file_bytes *= LONG_RECORDS;
}

/* block_raw: a read of block that skips nothing. Each rank reads all of slab's bytes into a window
 * that stays in the cache, and copies its share out. */
static void block_raw(int writing) {
    static char window[1 << 20] __attribute__((aligned(4096)));
    if (writing) {
        raw(1);
        return;
    }
    int fd = open(path, O_RDONLY);
    off_t own = 4 * start[0] * edge * edge;
    for (off_t at = 0; at < file_bytes; at += sizeof window) {
        if (pread(fd, window, sizeof window, at) <= 0) FAIL("raw I/O failed\n");
        if (at >= own && at + sizeof window <= own + local_bytes)
            memcpy((char *)readback + (at - own), window, sizeof window);
    }
    close(fd);
}

/* series_raw: rank 0 looks at the length, and writes a record and the count. Each rank reads its
 * part of each record. No rank hears from another. */
static void series_raw(int writing) {
    int fd = open(path, O_RDWR | O_CREAT, 0644), good = 1;
    size_t part = 4 * SERIES_WIDTH, record = part * ranks;
    float *values = malloc(record);
    for (Offset step = 0; step < series_steps && (rank == 0 || !writing); step++) {
        off_t at = 4096 + step * record;
        if (writing) {
            for (Offset x = 0; x < shape[1]; x++) values[x] = cell(0, step * shape[1] + x);
            good &= lseek(fd, 0, SEEK_END) >= 0 && pwrite(fd, values, record, at) > 0;
            good &= pwrite(fd, &step, sizeof step, 4) > 0;
        } else {
            good &= pread(fd, (char *)readback + step * part, part, at + rank * part) > 0;
        }
    }
    if (!good) FAIL("raw I/O failed\n");
    free(values), close(fd);
}
