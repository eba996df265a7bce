// A client with the habits of pinc 0.2.0's: no init and no finalize, NC_CLOBBER alone, one iput and
// wait per variable, faces and coordinates that several ranks write, starts and counts longer than
// the variable's rank, and libnetcdf in the same program.
#include <pnetcdf_comm.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

static_assert(PNETCDF_COMM_BACKEND == PNETCDF_COMM_BACKEND_COMMUX && PNETCDF_ENABLE_COMMUX);

static void check(int status) {
    if (status == NC_NOERR) return;
    std::fprintf(stderr, "%s: %s\n", ncmpix_strerror(status), pinc_commux_last_error());
    std::exit(1);
}

int main(int, char **argv) {
    const int rank = std::atoi(std::getenv("RANK")), ranks = std::atoi(std::getenv("WORLD_SIZE"));
    constexpr int rows = 5, cells = 4;
    int nc, time, y, x, face, time_var, face_var, request, status;
    check(ncmpix_create(PINC_COMM_WORLD, argv[1], NC_CLOBBER, PINC_INFO_NULL, &nc));
    check(ncmpix_def_dim(nc, "time", NC_UNLIMITED, &time));
    check(ncmpix_def_dim(nc, "y", rows, &y));
    check(ncmpix_def_dim(nc, "x", cells * ranks, &x));
    check(ncmpix_def_dim(nc, "face", cells * ranks + 1, &face));
    check(ncmpix_def_var(nc, "time", NC_FLOAT, 1, &time, &time_var));
    check(ncmpix_def_var(nc, "face", NC_FLOAT, 1, &face, &face_var));
    std::vector<int> fields(3), dims{time, y, x};
    for (int v = 0; v < 3; v++)
        check(ncmpix_def_var(nc, ("field" + std::to_string(v)).c_str(), NC_FLOAT, 3, dims.data(),
                             &fields[v]));
    const std::string stamp =
        "rank " + std::string(1 + rank, '0' + rank) + ", " + (*nc_inq_libvers() ? "linked" : "");
    const float gravity = 9.8f;
    check(ncmpix_put_att_text(nc, NC_GLOBAL, "stamp", stamp.size(), stamp.data()));
    check(ncmpix_put_att_int(nc, NC_GLOBAL, "ranks", NC_INT, 1, &ranks));
    check(ncmpix_put_att_float(nc, NC_GLOBAL, "gravity", NC_FLOAT, 1, &gravity));
    check(ncmpix_enddef(nc));

    std::vector<float> buffer(rows * cells);
    const auto wait = [&] { check(ncmpix_wait_all(nc, 1, &request, &status)), check(status); };
    PINC_Offset start[4] = {0, 0, cells * rank, 99}, count[4] = {1, rows, cells, 99};
    buffer[0] = 60 + 0.25f * rank;
    check(ncmpix_put_vara_float_all(nc, time_var, start, count, buffer.data()));
    check(ncmpix_iput_var_float(nc, time_var, buffer.data(), &request)), wait();

    PINC_Offset first[4] = {cells * rank}, faces[4] = {cells + 1};
    for (int i = 0; i <= cells; i++) buffer[i] = cells * rank + i + 0.25f * rank;
    check(ncmpix_iput_vara_float(nc, face_var, first, faces, buffer.data(), &request)), wait();

    for (int v = 0; v < 3; v++) {
        for (int i = 0; i < rows * cells; i++)
            buffer[i] = 1000 * v + (i / cells * ranks + rank) * cells + i % cells;
        check(ncmpix_iput_vara_float(nc, fields[v], start, count, buffer.data(), &request)), wait();
    }
    check(ncmpix_close(nc));
}
