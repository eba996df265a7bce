/* PnetCDF's C++ classes, served by pinc. It is installed as <pnetcdf>, and needs C++11.
 *
 * An object is a few ids, and a method is one call of <pnetcdf.h> that throws if it fails. A
 * definition enters define mode by itself, and a put leaves it. */
#ifndef PINC_PNETCDF_HPP
#define PINC_PNETCDF_HPP

#include <cstdio>
#include <exception>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <vector>

#include <pnetcdf.h>

/* PnetCDF's header has this, and its programs rely on it. */
using namespace std;

namespace PnetCDF {
namespace exceptions {

class NcmpiException : public std::exception {
  public:
    NcmpiException(const char *complaint, const char *file, int line)
        : NcmpiException(0, complaint, file, line) {}
    NcmpiException(int code, const char *complaint, const char *file, int line)
        : message(std::string(complaint ? complaint : "") + "\nfile: " + file +
                  "  line:" + std::to_string(line)),
          code(code) {}
    const char *what() const noexcept override { return message.c_str(); }
    int errorCode() const noexcept { return code; }

  private:
    std::string message;
    int code;
};

/* Each is thrown for its code. */
#define PINC_EXCEPTIONS(X)                                                                         \
    X(NcBadId, EBADID) X(NcNFile, ENFILE) X(NcExist, EEXIST) X(NcInvalidArg, EINVAL)               \
    X(NcInvalidWrite, EPERM) X(NcNotInDefineMode, ENOTINDEFINE) X(NcInDefineMode, EINDEFINE)       \
    X(NcInvalidCoords, EINVALCOORDS) X(NcMaxDims, EMAXDIMS) X(NcNameInUse, ENAMEINUSE)             \
    X(NcNotAtt, ENOTATT) X(NcMaxAtts, EMAXATTS) X(NcBadType, EBADTYPE) X(NcBadDim, EBADDIM)        \
    X(NcUnlimPos, EUNLIMPOS) X(NcMaxVars, EMAXVARS) X(NcNotVar, ENOTVAR) X(NcGlobal, EGLOBAL)      \
    X(NcNotNCF, ENOTNC) X(NcSts, ESTS) X(NcMaxName, EMAXNAME) X(NcUnlimit, EUNLIMIT)               \
    X(NcNoRecVars, ENORECVARS) X(NcmpiChar, ECHAR) X(NcEdge, EEDGE) X(NcStride, ESTRIDE)           \
    X(NcBadName, EBADNAME) X(NcRange, ERANGE) X(NcNoMem, ENOMEM) X(NcmpiVarSize, EVARSIZE)         \
    X(NcmpiDimSize, EDIMSIZE) X(NcTrunc, ETRUNC) X(NcHdfErr, EHDFERR) X(NcCantRead, ECANTREAD)     \
    X(NcCantWrite, ECANTWRITE) X(NcCantCreate, ECANTCREATE) X(NcmpiFileMeta, EFILEMETA)            \
    X(NcmpiDimMeta, EDIMMETA) X(NcmpiAttMeta, EATTMETA) X(NcmpiVarMeta, EVARMETA)                  \
    X(NcNoCompound, ENOCOMPOUND) X(NcmpiAttExists, EATTEXISTS) X(NcNotNc4, ENOTNC4)                \
    X(NcStrictNc3, ESTRICTNC3) X(NcBadGroupId, EBADGRPID) X(NcBadTypeId, EBADTYPID)                \
    X(NcBadFieldId, EBADFIELD) X(NcEnoGrp, ENOGRP) X(NcElateDef, ELATEDEF)

#define PINC_CLASS(Name, code)                                                                     \
    struct Name : NcmpiException {                                                                 \
        Name(const char *complaint, const char *file, int line)                                    \
            : NcmpiException(NC_##code, complaint, file, line) {}                                  \
    };
PINC_EXCEPTIONS(PINC_CLASS)
PINC_CLASS(NcUnknownName, NOERR)
PINC_CLASS(NcNullGrp, NOERR)
PINC_CLASS(NcNullType, NOERR)
PINC_CLASS(NcNullDim, NOERR)

} // namespace exceptions

inline void ncmpiCheck(int status, const char *file, int line) {
    if (status == NC_NOERR) return;
#define PINC_THROW(Name, code)                                                                     \
    if (status == NC_##code) throw exceptions::Name(ncmpi_strerror(status), file, line);
    PINC_EXCEPTIONS(PINC_THROW)
    throw exceptions::NcmpiException(status, ncmpi_strerror(status), file, line);
}

#define PINC_CHECK(call) PnetCDF::ncmpiCheck(call, __FILE__, __LINE__)

inline void ncmpiCheckDefineMode(int ncid) {
    int status = ncmpi_redef(ncid);
    if (status != NC_EINDEFINE) PINC_CHECK(status);
}

inline void ncmpiCheckDataMode(int ncid) {
    int status = ncmpi_enddef(ncid);
    if (status != NC_ENOTINDEFINE) PINC_CHECK(status);
}

class NcmpiGroup;
class NcmpiVar;

namespace detail {

using Offsets = std::vector<MPI_Offset>;

/* The answer of a question whose last argument is an output. */
template <class T, class Question, class... Ids> T ask(Question question, Ids... ids) {
    T answer;
    PINC_CHECK(question(ids..., &answer));
    return answer;
}

template <class Question, class... Ids> std::string askName(Question question, Ids... ids) {
    char name[NC_MAX_NAME + 1];
    PINC_CHECK(question(ids..., name));
    return name;
}

/* The functions for values of a type. Those for void take a datatype. */
template <class T> struct Typed;

#define PINC_CALL(name, function)                                                                  \
    template <class... Arguments> static int name(Arguments... all) { return function(all...); }
#define PINC_FORMS(verb, type, all)                                                                \
    PINC_CALL(verb##_var##all, ncmpi_##verb##_var##type##all)                                      \
    PINC_CALL(verb##_var1##all, ncmpi_##verb##_var1##type##all)                                    \
    PINC_CALL(verb##_varm##all, ncmpi_##verb##_varm##type##all)                                    \
    PINC_CALL(verb##_varn##all, ncmpi_##verb##_varn##type##all)
#define PINC_TYPED(T, type)                                                                        \
    template <> struct Typed<T> {                                                                  \
        PINC_FORMS(put, type, ) PINC_FORMS(put, type, _all) PINC_FORMS(iput, type, )               \
        PINC_FORMS(get, type, ) PINC_FORMS(get, type, _all) PINC_FORMS(iget, type, )               \
        PINC_FORMS(bput, type, ) PINC_CALL(put_att, ncmpi_put_att##type)                           \
        PINC_CALL(get_att, ncmpi_get_att##type)                                                    \
    };
PINC_TYPED(void, )
PINC_TYPED(char, _text)
PINC_TYPED(signed char, _schar)
PINC_TYPED(unsigned char, _uchar)
PINC_TYPED(short, _short)
PINC_TYPED(unsigned short, _ushort)
PINC_TYPED(int, _int)
PINC_TYPED(unsigned int, _uint)
PINC_TYPED(long, _long)
PINC_TYPED(long long, _longlong)
PINC_TYPED(unsigned long long, _ulonglong)
PINC_TYPED(float, _float)
PINC_TYPED(double, _double)

/* A single value, promoted as it would be among overloads. */
template <class T>
using Number = typename std::enable_if<
    std::is_arithmetic<T>::value || std::is_enum<T>::value,
    typename std::conditional<std::is_enum<T>::value || sizeof(T) == 1, int, T>::type>::type;

/* What has an id in a file, or is null. */
class Item {
  public:
    bool isNull() const { return groupId < 0; }
    int getId() const { return myId; }
    NcmpiGroup getParentGroup() const;
    friend bool operator==(const Item &a, const Item &b) { return a.key() == b.key(); }
    friend bool operator!=(const Item &a, const Item &b) { return a.key() != b.key(); }
    friend bool operator<(const Item &a, const Item &b) { return a.key() < b.key(); }
    friend bool operator>(const Item &a, const Item &b) { return a.key() > b.key(); }

  protected:
    Item(int group = -1, int id = -1, std::string name = "")
        : groupId(group), myId(id), myName(name) {}
    std::tuple<int, int, std::string> key() const { return std::make_tuple(groupId, myId, myName); }
    int groupId, myId;
    /* Of an attribute, whose id is its variable's. */
    std::string myName;
};

} // namespace detail

class NcmpiType : public detail::Item {
  public:
    enum ncmpiType {
        ncmpi_BYTE = NC_BYTE, ncmpi_CHAR, ncmpi_SHORT, ncmpi_INT, ncmpi_FLOAT, ncmpi_DOUBLE,
        ncmpi_UBYTE, ncmpi_USHORT, ncmpi_UINT, ncmpi_INT64, ncmpi_UINT64, ncmpi_STRING,
        ncmpi_VLEN, ncmpi_OPAQUE, ncmpi_ENUM, ncmpi_COMPOUND
    };
    NcmpiType() {}
    NcmpiType(nc_type id) : Item(0, id) {}
    NcmpiType(const NcmpiGroup &, nc_type id) : NcmpiType(id) {}
    NcmpiType(const NcmpiGroup &, const std::string &name) {
        for (nc_type id = NC_BYTE; id <= NC_STRING; id++)
            if (NcmpiType(id).getName() == name) groupId = 0, myId = id;
    }
    std::string getName() const { return facts().name; }
    MPI_Offset getSize() const { return facts().size; }
    ncmpiType getTypeClass() const { return static_cast<ncmpiType>(myId); }
    std::string getTypeClassName() const { return std::string("ncmpi_") + facts().constant; }

  private:
    struct Facts {
        const char *name, *constant;
        int size;
    };
    Facts facts() const {
        static const Facts all[] = {
            {"byte", "BYTE", 1},   {"char", "CHAR", 1},     {"short", "SHORT", 2},
            {"int", "INT", 4},     {"float", "FLOAT", 4},   {"double", "DOUBLE", 8},
            {"ubyte", "UBYTE", 1}, {"ushort", "USHORT", 2}, {"uint", "UINT", 4},
            {"int64", "INT64", 8}, {"uint64", "UINT64", 8}, {"string", "STRING", sizeof(char *)}};
        PINC_CHECK(myId < NC_BYTE || myId > NC_STRING ? NC_EBADTYPE : NC_NOERR);
        return all[myId - NC_BYTE];
    }
};

#define PINC_TYPE(Name, id)                                                                        \
    struct Ncmpi##Name : NcmpiType {                                                               \
        Ncmpi##Name() : NcmpiType(id) {}                                                           \
    };                                                                                             \
    static Ncmpi##Name ncmpi##Name;
PINC_TYPE(Byte, NC_BYTE)
PINC_TYPE(Char, NC_CHAR)
PINC_TYPE(Short, NC_SHORT)
PINC_TYPE(Int, NC_INT)
PINC_TYPE(Float, NC_FLOAT)
PINC_TYPE(Double, NC_DOUBLE)
PINC_TYPE(Ubyte, NC_UBYTE)
PINC_TYPE(Ushort, NC_USHORT)
PINC_TYPE(Uint, NC_UINT)
PINC_TYPE(Int64, NC_INT64)
PINC_TYPE(Uint64, NC_UINT64)

class NcmpiDim : public detail::Item {
  public:
    NcmpiDim() {}
    NcmpiDim(const NcmpiGroup &group, int id);
    std::string getName() const { return detail::askName(ncmpi_inq_dimname, groupId, myId); }
    MPI_Offset getSize() const { return detail::ask<MPI_Offset>(ncmpi_inq_dimlen, groupId, myId); }
    bool isUnlimited() const {
        int count;
        std::vector<int> ids(detail::ask<int>(ncmpi_inq_ndims, groupId));
        PINC_CHECK(ncmpi_inq_unlimdims(groupId, &count, ids.data()));
        return std::set<int>(ids.begin(), ids.begin() + count).count(myId) > 0;
    }
    void rename(const std::string &name) {
        PINC_CHECK(ncmpi_rename_dim(groupId, myId, name.c_str()));
    }
};

class NcmpiAtt : public detail::Item {
  public:
    NcmpiAtt() {}
    NcmpiAtt(int ncid, int varid, const std::string &name) : Item(ncid, varid, name) {}
    std::string getName() const { return myName; }
    MPI_Offset getAttLength() const {
        return detail::ask<MPI_Offset>(ncmpi_inq_attlen, groupId, myId, myName.c_str());
    }
    NcmpiType getType() const {
        return detail::ask<nc_type>(ncmpi_inq_atttype, groupId, myId, myName.c_str());
    }
    template <class T> void getValues(T *values) const {
        PINC_CHECK(detail::Typed<T>::get_att(groupId, myId, myName.c_str(), values));
    }
    void getValues(char **strings) const {
        PINC_CHECK(ncmpi_get_att_string(groupId, myId, myName.c_str(), strings));
    }
    void getValues(std::string &text) const {
        text.assign(getAttLength(), '\0');
        getValues(&text[0]);
    }
};

struct NcmpiGroupAtt : NcmpiAtt {
    using NcmpiAtt::NcmpiAtt;
    NcmpiGroupAtt() {}
    NcmpiGroupAtt(const NcmpiGroup &group, int index);
};

struct NcmpiVarAtt : NcmpiAtt {
    using NcmpiAtt::NcmpiAtt;
    NcmpiVarAtt() {}
    NcmpiVarAtt(const NcmpiGroup &group, const NcmpiVar &var, int index);
    NcmpiVar getParentVar() const;
};

namespace detail {

/* A variable, or the file itself, with attributes of the class Att. */
template <class Att> class Owner : public Item {
  public:
    Att putAtt(const std::string &name, const std::string &text) const {
        return putAtt(name, NC_CHAR, text.size(), text.data());
    }
    Att putAtt(const std::string &name, MPI_Offset len, const char **strings) const {
        ncmpiCheckDefineMode(groupId);
        return made(name, ncmpi_put_att_string(groupId, myId, name.c_str(), len, strings));
    }
    Att putAtt(const std::string &name, const NcmpiType &type, MPI_Offset len,
               const char *text) const {
        PINC_CHECK(type.getId() == NC_CHAR ? NC_NOERR : NC_ECHAR);
        return putAtt(name, type, len, static_cast<const void *>(text));
    }
    template <class T>
    Att putAtt(const std::string &name, const NcmpiType &type, MPI_Offset len,
               const T *values) const {
        ncmpiCheckDefineMode(groupId);
        return made(name, Typed<T>::put_att(groupId, myId, name.c_str(), type.getId(), len, values));
    }
    template <class T, class Value = Number<T>>
    Att putAtt(const std::string &name, const NcmpiType &type, T given) const {
        Value value = given;
        return putAtt(name, type, 1, &value);
    }

  protected:
    Owner(int ncid, int varid) : Item(ncid, varid) {}
    template <class Map> Map attributes(int count) const {
        Map all;
        for (int index = 0; index < count; index++) {
            std::string name = askName(ncmpi_inq_attname, groupId, myId, index);
            all.emplace(name, Att(groupId, myId, name));
        }
        return all;
    }
    Att made(const std::string &name, int status) const {
        PINC_CHECK(status);
        return Att(groupId, myId, name);
    }
};

} // namespace detail

class NcmpiVar : public detail::Owner<NcmpiVarAtt> {
    using Offsets = detail::Offsets;
    template <class T> using Typed = detail::Typed<T>;

  public:
    enum ChunkMode { ncmpi_CHUNKED = NC_CHUNKED, ncmpi_CONTIGUOUS = NC_CONTIGUOUS };
    enum EndianMode { ncmpi_ENDIAN_NATIVE, ncmpi_ENDIAN_LITTLE, ncmpi_ENDIAN_BIG };
    enum ChecksumMode { ncmpi_NOCHECKSUM, ncmpi_FLETCHER32 };

    NcmpiVar() : Owner(-1, -1) {}
    NcmpiVar(const NcmpiGroup &group, int id);
    std::string getName() const { return detail::askName(ncmpi_inq_varname, groupId, myId); }
    NcmpiType getType() const { return isNull() ? NcmpiType() : ask<nc_type>(ncmpi_inq_vartype); }
    void rename(const std::string &name) const {
        PINC_CHECK(ncmpi_rename_var(groupId, myId, name.c_str()));
    }
    void Inq_file_offset(MPI_Offset *offset) const { *offset = ask<MPI_Offset>(ncmpi_inq_varoffset); }

    int getDimCount() const { return ask<int>(ncmpi_inq_varndims); }
    std::vector<NcmpiDim> getDims() const;
    NcmpiDim getDim(int axis) const {
        PINC_CHECK(axis < 0 || axis >= getDimCount() ? NC_EBADDIM : NC_NOERR);
        return getDims()[axis];
    }

    int getAttCount() const { return ask<int>(ncmpi_inq_varnatts); }
    std::map<std::string, NcmpiVarAtt> getAtts() const {
        return attributes<std::map<std::string, NcmpiVarAtt>>(getAttCount());
    }
    NcmpiVarAtt getAtt(const std::string &name) const {
        return made(name, ncmpi_inq_attid(groupId, myId, name.c_str(), nullptr));
    }

    void setFill(bool fills, const void *value = nullptr) const {
        PINC_CHECK(ncmpi_def_var_fill(groupId, myId, !fills, value));
    }
    template <class T, class = detail::Number<T>> void setFill(bool fills, T value) const {
        setFill(fills, static_cast<const void *>(&value));
    }
    void getFillModeParameters(bool &fills, void *value = nullptr) const {
        int no_fill;
        PINC_CHECK(ncmpi_inq_var_fill(groupId, myId, &no_fill, value));
        fills = !no_fill;
    }
    template <class T, class = detail::Number<T>>
    void getFillModeParameters(bool &fills, T &value) const {
        getFillModeParameters(fills, static_cast<void *>(&value));
    }
    void fillRec(MPI_Offset record) const {
        ncmpiCheckDataMode(groupId);
        PINC_CHECK(ncmpi_fill_var_rec(groupId, myId, record));
    }

    void setChunking(ChunkMode mode, const Offsets &sizes) const {
        PINC_CHECK(ncmpi_def_var_chunking(groupId, myId, mode, entries(sizes)));
    }
    void getChunkingParameters(ChunkMode &mode, Offsets &sizes) const {
        int storage;
        sizes.assign(getDimCount(), 0);
        PINC_CHECK(ncmpi_inq_var_chunking(groupId, myId, &storage, sizes.data()));
        mode = storage == NC_CHUNKED ? ncmpi_CHUNKED : ncmpi_CONTIGUOUS;
    }
    void setCompression(bool shuffles, bool deflates, int level) const {
        PINC_CHECK(ncmpi_def_var_deflate(groupId, myId, shuffles, deflates, level));
    }
    void getCompressionParameters(bool &shuffles, bool &deflates, int &level) const {
        int shuffle, deflate;
        PINC_CHECK(ncmpi_inq_var_deflate(groupId, myId, &shuffle, &deflate, &level));
        shuffles = shuffle, deflates = deflate;
    }
    void setEndianness(EndianMode mode) const {
        PINC_CHECK(ncmpi_def_var_endian(groupId, myId, mode));
    }
    EndianMode getEndianness() const { return EndianMode(ask<int>(ncmpi_inq_var_endian)); }
    void setChecksum(ChecksumMode mode) const {
        PINC_CHECK(ncmpi_def_var_fletcher32(groupId, myId, mode));
    }
    ChecksumMode getChecksum() const { return ChecksumMode(ask<int>(ncmpi_inq_var_fletcher32)); }

/* One method, for values of any type and for a datatype. PINC_REQUEST ends its parameters. */
#define PINC_LIST(...) __VA_ARGS__
#define PINC_METHOD(name, function, Const, parameters, arguments)                                  \
    template <class T> void name(PINC_LIST parameters Const T *values PINC_REQUEST(int *)) const { \
        prepare(values);                                                                           \
        PINC_CHECK(Typed<T>::function(groupId, myId, PINC_LIST arguments values PINC_REQUEST()));  \
    }                                                                                              \
    void name(PINC_LIST parameters Const void *values, MPI_Offset items,                           \
              MPI_Datatype type PINC_REQUEST(int *)) const {                                       \
        prepare(values);                                                                           \
        PINC_CHECK(Typed<void>::function(groupId, myId, PINC_LIST arguments values, items,         \
                                         type PINC_REQUEST()));                                    \
    }
#define PINC_METHODS(verb, all, Const)                                                             \
    PINC_METHOD(verb##Var##all, verb##_var##all, Const, (), ())                                    \
    PINC_METHOD(verb##Var##all, verb##_var1##all, Const, (const Offsets &index, ),                 \
                (entries(index), ))                                                                \
    PINC_METHOD(verb##Var##all, verb##_varm##all, Const,                                           \
                (const Offsets &start, const Offsets &count, ),                                    \
                (entries(start), entries(count), nullptr, nullptr, ))                              \
    PINC_METHOD(verb##Var##all, verb##_varm##all, Const,                                           \
                (const Offsets &start, const Offsets &count, const Offsets &stride, ),             \
                (entries(start), entries(count), entries(stride), nullptr, ))                      \
    PINC_METHOD(verb##Var##all, verb##_varm##all, Const,                                           \
                (const Offsets &start, const Offsets &count, const Offsets &stride,                \
                 const Offsets &imap, ),                                                           \
                (entries(start), entries(count), entries(stride), entries(imap), ))                \
    PINC_METHOD(verb##Varn##all, verb##_varn##all, Const,                                          \
                (int num, MPI_Offset *const starts[], MPI_Offset *const counts[], ),               \
                (num, starts, counts, ))
/* A request as small as one value has its own copy, so the value may be a temporary. */
#define PINC_PUTS(verb, all)                                                                       \
    PINC_METHODS(verb, all, const)                                                                 \
    template <class T, class Value = detail::Number<T>>                                            \
    void verb##Var##all(const Offsets &index, T given PINC_REQUEST(int *)) const {                 \
        Value value = given;                                                                       \
        verb##Var##all(index, &value PINC_REQUEST());                                              \
    }                                                                                              \
    void verb##Var##all(const Offsets &index, const std::string &text PINC_REQUEST(int *)) const { \
        verb##Var##all(index, text.c_str() PINC_REQUEST());                                        \
    }

#define PINC_REQUEST(type)
    PINC_PUTS(put, )
    PINC_PUTS(put, _all)
    PINC_METHODS(get, , )
    PINC_METHODS(get, _all, )
#undef PINC_REQUEST
#define PINC_REQUEST(type) , type request
    PINC_PUTS(iput, )
    PINC_PUTS(bput, )
    PINC_METHODS(iget, , )

  private:
    void prepare(const void *) const { ncmpiCheckDataMode(groupId); }
    void prepare(void *) const {}
    template <class T, class Question> T ask(Question question) const {
        return detail::ask<T>(question, groupId, myId);
    }
    /* An empty list is null, as in C. */
    const MPI_Offset *entries(const Offsets &list) const {
        if (list.empty()) return nullptr;
        PINC_CHECK(list.size() < size_t(getDimCount()) ? NC_EINVAL : NC_NOERR);
        return list.data();
    }
};

/* The file as a whole. What netCDF-4's groups hold is named by its path, so no group has another. */
class NcmpiGroup : public detail::Owner<NcmpiGroupAtt> {
    template <class T> using Named = std::multimap<std::string, T>;

  public:
    enum GroupLocation {
        ChildrenGrps, ParentsGrps, ChildrenOfChildrenGrps, AllChildrenGrps, ParentsAndCurrentGrps,
        AllGrps
    };
    enum Location { Current, Parents, Children, ParentsAndCurrent, ChildrenAndCurrent, All };

    NcmpiGroup(int ncid = -1) : Owner(ncid, NC_GLOBAL) {}
    virtual ~NcmpiGroup() {}
    NcmpiGroup(const NcmpiGroup &) = default;
    NcmpiGroup &operator=(const NcmpiGroup &) = default;
    int getId() const {
        if (isNull()) throw exceptions::NcNullGrp("The group is null", __FILE__, __LINE__);
        return groupId;
    }
    std::string getName(bool = false) const { return "/"; }
    NcmpiGroup getParentGroup() const { return NcmpiGroup(); }
    bool isRootGroup() const { return true; }
    int getGroupCount(GroupLocation where = ChildrenGrps) const {
        return where == ParentsAndCurrentGrps || where == AllGrps;
    }

    int getVarCount(Location where = Current) const { return count<int>(ncmpi_inq_nvars, where); }
    int getDimCount(Location where = Current) const { return count<int>(ncmpi_inq_ndims, where); }
    int getAttCount(Location where = Current) const { return count<int>(ncmpi_inq_natts, where); }
    int getRecVarCount(Location where = Current) const {
        return count<int>(ncmpi_inq_num_rec_vars, where);
    }
    int getFixVarCount(Location where = Current) const {
        return count<int>(ncmpi_inq_num_fix_vars, where);
    }
    MPI_Offset getRecSize(Location where = Current) const {
        return count<MPI_Offset>(ncmpi_inq_recsize, where);
    }

    /* These give a null object if there is none of that name. */
    NcmpiVar getVar(const std::string &name, Location where = Current) const {
        return find<NcmpiVar>(ncmpi_inq_varid, name, where);
    }
    NcmpiDim getDim(const std::string &name, Location where = Current) const {
        return find<NcmpiDim>(ncmpi_inq_dimid, name, where);
    }
    NcmpiGroupAtt getAtt(const std::string &name, Location where = Current) const {
        bool is_there = has(where) && !ncmpi_inq_attid(getId(), NC_GLOBAL, name.c_str(), nullptr);
        return is_there ? made(name, NC_NOERR) : NcmpiGroupAtt();
    }
    NcmpiType getType(const std::string &name, Location = Current) const {
        return NcmpiType(*this, name);
    }

#define PINC_LISTS(Class, Name)                                                                    \
    Named<Class> get##Name##s(Location where = Current) const {                                    \
        Named<Class> all;                                                                          \
        for (int id = 0, end = get##Name##Count(where); id < end; id++)                            \
            all.emplace(Class(*this, id).getName(), Class(*this, id));                             \
        return all;                                                                                \
    }                                                                                              \
    std::set<Class> get##Name##s(const std::string &name, Location where = Current) const {        \
        Class found = get##Name(name, where);                                                      \
        return found.isNull() ? std::set<Class>() : std::set<Class>{found};                        \
    }
    PINC_LISTS(NcmpiVar, Var)
    PINC_LISTS(NcmpiDim, Dim)
    PINC_LISTS(NcmpiGroupAtt, Att)

    NcmpiDim addDim(const std::string &name, MPI_Offset len = NC_UNLIMITED) const {
        ncmpiCheckDefineMode(getId());
        return NcmpiDim(*this, detail::ask<int>(ncmpi_def_dim, groupId, name.c_str(), len));
    }
    NcmpiVar addVar(const std::string &name, const NcmpiType &type,
                    const std::vector<NcmpiDim> &dims = {}) const {
        ncmpiCheckDefineMode(getId());
        if (type.isNull()) throw exceptions::NcNullType("The type is null", __FILE__, __LINE__);
        std::vector<int> ids;
        for (const NcmpiDim &dim : dims) {
            if (dim.isNull()) throw exceptions::NcNullDim("A dimension is null", __FILE__, __LINE__);
            ids.push_back(dim.getId());
        }
        return NcmpiVar(*this, detail::ask<int>(ncmpi_def_var, groupId, name.c_str(), type.getId(),
                                                int(ids.size()), ids.data()));
    }
    NcmpiVar addVar(const std::string &name, const NcmpiType &type, const NcmpiDim &dim) const {
        return addVar(name, type, std::vector<NcmpiDim>{dim});
    }
    NcmpiVar addVar(const std::string &name, const std::string &type,
                    const std::vector<std::string> &names) const {
        std::vector<NcmpiDim> dims;
        for (const std::string &dim : names) dims.push_back(getDim(dim));
        return addVar(name, getType(type), dims);
    }
    NcmpiVar addVar(const std::string &name, const std::string &type, const std::string &dim) const {
        return addVar(name, getType(type), getDim(dim));
    }

  private:
    static bool has(Location where) { return where != Parents && where != Children; }
    template <class T, class Question> T count(Question question, Location where) const {
        return has(where) ? detail::ask<T>(question, getId()) : 0;
    }
    template <class T, class Question>
    T find(Question question, const std::string &name, Location where) const {
        int id;
        return has(where) && !question(getId(), name.c_str(), &id) ? T(*this, id) : T();
    }
};

/* It is closed when it is destroyed. */
class NcmpiFile : public NcmpiGroup {
  public:
    enum FileMode { read, write, replace, newFile };
    enum FileFormat { classic, classic2, nc4, nc4classic, classic5, BadFormat };
    enum FillMode { Fill = NC_FILL, NoFill = NC_NOFILL, Bad };

    NcmpiFile() {}
    NcmpiFile(const MPI_Comm &comm, const std::string &path, FileMode mode,
              const MPI_Info &info = MPI_INFO_NULL)
        : NcmpiFile(comm, path, mode, classic, info) {}
    NcmpiFile(const MPI_Comm &comm, const std::string &path, FileMode mode, FileFormat format,
              const MPI_Info &info = MPI_INFO_NULL) {
        const int modes[] = {NC_NOWRITE, NC_WRITE, NC_CLOBBER, NC_NOCLOBBER};
        const int formats[] = {0, NC_64BIT_OFFSET, NC_NETCDF4, NC_NETCDF4 | NC_CLASSIC_MODEL,
                               NC_64BIT_DATA};
        PINC_CHECK(format == BadFormat ? NC_ENOTNC : NC_NOERR);
        groupId = detail::ask<int>(mode <= write ? ncmpi_open : ncmpi_create, comm, path.c_str(),
                                   modes[mode] | (mode <= write ? 0 : formats[format]), info);
    }
    NcmpiFile(const NcmpiFile &) = delete;
    NcmpiFile &operator=(const NcmpiFile &) = delete;
    ~NcmpiFile() override {
        int status = isNull() ? NC_NOERR : ncmpi_close(groupId);
        if (status) std::fprintf(stderr, "pinc: closing a file: %s\n", ncmpi_strerror(status));
    }

    FileFormat getFormat() const {
        return FileFormat(detail::ask<int>(ncmpi_inq_format, groupId) - NC_FORMAT_CLASSIC);
    }
    void set_fill(FillMode mode, FillMode *old = nullptr) {
        int before = detail::ask<int>(ncmpi_set_fill, groupId, int(mode));
        if (old) *old = FillMode(before);
    }

#define PINC_PASS(name, function, parameters, ...)                                                 \
    void name parameters { PINC_CHECK(ncmpi_##function(__VA_ARGS__)); }
#define PINC_WAIT(name, function)                                                                  \
    PINC_PASS(name, function, (int num, int *ids, int *statuses), groupId, num, ids, statuses)
#define PINC_INQ(name, T) PINC_PASS(Inq_##name, inq_##name, (T * answer), groupId, answer)
    PINC_PASS(sync, sync, (), groupId)
    PINC_PASS(flush, flush, (), groupId)
    PINC_PASS(enddef, enddef, (), groupId)
    PINC_PASS(Buffer_attach, buffer_attach, (MPI_Offset size), groupId, size)
    PINC_PASS(Buffer_detach, buffer_detach, (), groupId)
    PINC_PASS(Inq_path, inq_path, (int *len, char *path), groupId, len, path)
    PINC_WAIT(Wait_all, wait_all)
    PINC_WAIT(Wait, wait)
    PINC_WAIT(Cancel, cancel)
    PINC_INQ(nreqs, int)
    PINC_INQ(file_info, MPI_Info)
    PINC_INQ(buffer_usage, MPI_Offset)
    PINC_INQ(buffer_size, MPI_Offset)
    PINC_INQ(put_size, MPI_Offset)
    PINC_INQ(get_size, MPI_Offset)
    PINC_INQ(header_size, MPI_Offset)
    PINC_INQ(header_extent, MPI_Offset)
};

inline NcmpiGroup detail::Item::getParentGroup() const { return NcmpiGroup(groupId); }
inline NcmpiDim::NcmpiDim(const NcmpiGroup &group, int id) : Item(group.getId(), id) {}
inline NcmpiVar::NcmpiVar(const NcmpiGroup &group, int id) : Owner(group.getId(), id) {}
inline NcmpiVar NcmpiVarAtt::getParentVar() const { return NcmpiVar(getParentGroup(), myId); }

inline NcmpiGroupAtt::NcmpiGroupAtt(const NcmpiGroup &group, int index)
    : NcmpiAtt(group.getId(), NC_GLOBAL,
               detail::askName(ncmpi_inq_attname, group.getId(), NC_GLOBAL, index)) {}

inline NcmpiVarAtt::NcmpiVarAtt(const NcmpiGroup &group, const NcmpiVar &var, int index)
    : NcmpiAtt(group.getId(), var.getId(),
               detail::askName(ncmpi_inq_attname, group.getId(), var.getId(), index)) {}

inline std::vector<NcmpiDim> NcmpiVar::getDims() const {
    std::vector<int> ids(getDimCount());
    PINC_CHECK(ncmpi_inq_vardimid(groupId, myId, ids.data()));
    std::vector<NcmpiDim> dims;
    for (int id : ids) dims.emplace_back(getParentGroup(), id);
    return dims;
}

} // namespace PnetCDF

#endif
