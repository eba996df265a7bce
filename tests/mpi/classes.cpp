// Uses the C++ classes, and prints all answers. It is built on PnetCDF and on the drop-in, and what
// rank 0 prints and the files must be the same.
#include <iostream>
#include <pnetcdf>

using namespace PnetCDF;
using Offsets = vector<MPI_Offset>;

static int me, ranks;

template <class... T> static void show(const char *what, const T &...answers) {
    if (me == 0) ((cout << what << ":") << ... << (" " + to_string(answers))) << endl;
}

static void show(const char *what, const string &text) {
    if (me == 0) cout << what << ": " << text << endl;
}

template <class Expected, class Call> static void throws(const char *what, Call call) {
    try {
        call();
        show(what, string("nothing"));
    } catch (exceptions::NcmpiException &error) {
        show(what, error.errorCode(), dynamic_cast<Expected *>(&error) != nullptr);
    }
}

template <class T> static void transfer(NcmpiFile &file, const NcmpiType &type) {
    NcmpiVar var = file.addVar("of_" + to_string(type.getId()), type, {file.getDim("time"), file.getDim("rank"), file.getDim("x")});
    T given[4] = {T(1 + me), 2, 3, 4}, got[4] = {};
    var.putAtt("range", type, 2, given + 1);
    var.getAtt("range").getValues(got);
    show("range", got[0], got[1], var.getType() == type);

    Offsets at{0, me, 0}, row{1, 1, 4}, two{1, 1, 2}, step{1, 1, 2}, map{4, 4, 2};
    int requests[3], statuses[3];
    var.putVar_all(at, row, given);
    var.putVar_all(at, two, step, given + 2);
    var.getVar_all(at, two, Offsets{1, 1, 1}, map, got);
    show("mapped", got[0], got[1], got[2]);
    var.putVar_all(at, T(9));
    var.iputVar(Offsets{1, me, 0}, row, given, requests);
    var.bputVar(Offsets{2, me, 0}, row, given, requests + 1);
    var.igetVar(at, row, got, requests + 2);
    file.Wait_all(3, requests, statuses);
    show("queued", got[0], got[1], got[2], got[3], statuses[0], statuses[1], statuses[2]);

    MPI_Offset firsts[2][3] = {{1, me, 3}, {1, me, 0}}, lengths[2][3] = {{1, 1, 1}, {1, 1, 2}};
    MPI_Offset *starts[] = {firsts[0], firsts[1]}, *counts[] = {lengths[0], lengths[1]};
    var.putVarn_all(2, starts, counts, given + 1);
    int numbers[4];
    var.getVar_all(Offsets{1, me, 0}, row, numbers, 4, MPI_INT);
    var.getVar_all(Offsets{2, me, 3}, got);
    show("listed", numbers[0], numbers[1], numbers[2], numbers[3], got[0]);
}

static void write() {
    NcmpiFile file(MPI_COMM_WORLD, "data.nc", NcmpiFile::replace, NcmpiFile::classic5);
    file.addDim("time"), file.addDim("rank", ranks);
    NcmpiDim x = file.addDim("x", 4);
    file.putAtt("title", "a test"), file.putAtt("answer", ncmpiShort, 42);
    NcmpiVar label = file.addVar("label", "char", "x"), scalar = file.addVar("scalar", ncmpiDouble, vector<NcmpiDim>());
    double fill = -1;
    scalar.setFill(true, &fill);
    file.Buffer_attach(1000);
    transfer<signed char>(file, ncmpiByte), transfer<unsigned char>(file, ncmpiUbyte);
    transfer<short>(file, ncmpiShort), transfer<unsigned short>(file, ncmpiUshort);
    transfer<int>(file, ncmpiInt), transfer<unsigned>(file, ncmpiUint);
    transfer<long long>(file, ncmpiInt64), transfer<unsigned long long>(file, ncmpiUint64);
    transfer<float>(file, ncmpiFloat), transfer<double>(file, ncmpiDouble);
    label.putVar_all("pinc");
    file.Buffer_detach(), file.sync();

    using namespace exceptions;
    throws<NcNameInUse>("a name twice", [&] { file.addDim("x", 1); });
    throws<NcNullDim>("a null dimension", [&] { file.addVar("v", ncmpiInt, NcmpiDim()); });
    throws<NcNullType>("a null type", [&] { file.addVar("v", NcmpiType(), x); });
    throws<NcUnlimPos>("time last", [&] { file.addVar("v", ncmpiInt, {x, file.getDim("time")}); });
    throws<NcInvalidCoords>("outside", [&] { label.putVar_all(Offsets{7}, Offsets{1}, "x"); });
    throws<exceptions::NcmpiChar>("numbers for text", [&] { label.putVar_all(&fill); });
    throws<NcmpiException>("independent", [&] { scalar.putVar(&fill); });
    throws<NcRange>("too large", [&] { file.putAtt("large", ncmpiByte, 1000); });
    int request;
    throws<NcmpiException>("a get in define mode", [&] { scalar.getVar_all(&fill); });
    throws<NcmpiException>("a request in define mode", [&] { scalar.iputVar(&fill, &request); });
    throws<NcmpiException>("its wait", [&] { file.Wait_all(1, &request, nullptr); });
    throws<NcmpiException>("enddef", [&] { file.enddef(); });
    file.Wait_all(NC_REQ_ALL, nullptr, nullptr);
}

static void read() {
    NcmpiFile file(MPI_COMM_WORLD, "data.nc", NcmpiFile::read);
    show("counts", file.getVarCount(), file.getDimCount(), file.getAttCount(), file.getRecVarCount(),
         file.getFixVarCount(), file.getRecSize(), int(file.getFormat()));
    for (auto &[name, dim] : file.getDims()) show(name.c_str(), dim.getId(), dim.getSize(), dim.isUnlimited());
    for (auto &[name, att] : file.getAtts()) show(name.c_str(), att.getAttLength(), att.getType().getId());
    for (auto &[name, var] : file.getVars()) {
        MPI_Offset offset;
        var.Inq_file_offset(&offset);
        show(name.c_str(), var.getId(), var.getDimCount(), var.getAttCount(), offset);
        show("type", var.getType().getTypeClassName());
        for (const NcmpiDim &dim : var.getDims()) show("axis", dim.getName());
    }
    string title;
    file.getAtt("title").getValues(title);
    show("title", title);
    show("null", file.getVar("none").isNull(), file.getDim("none").isNull(), file.getAtt("none").isNull());
    show("same", file.getVar("label") == file.getVar("label"), file.getVar("label") != file.getVar("scalar"));

    using namespace exceptions;
    throws<NcInvalidWrite>("read only", [&] { file.addDim("y", 1); });
    throws<NcExist>("exists", [] { NcmpiFile(MPI_COMM_WORLD, "data.nc", NcmpiFile::newFile); });
    throws<NcmpiException>("absent", [] { NcmpiFile(MPI_COMM_WORLD, "absent.nc", NcmpiFile::read); });
}

int main() {
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &me), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    write(), read();
    return MPI_Finalize();
}
