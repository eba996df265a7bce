# awk -v make=prototypes|functions -f twins.awk HEADER... SOURCE.c...
#
# Gives each ncmpix_ function in the headers its ncmpi_ twin: a prototype, or a function that
# forwards to it, unless the sources have one.

FILENAME ~ /\.c$/ {
    if ($0 ~ /^(int |const char \*)ncmpi_/ && match($0, /ncmpi_[a-z_]+/))
        written[substr($0, RSTART + 6, RLENGTH - 6)] = 1
    next
}

text == "" && !/^(int |const char \*)ncmpix_/ { next }
{ sub(/^ +/, " "); text = text $0 }
/;$/ { if (text !~ /ncmpix_comm_backend/) prototypes[++count] = text; text = "" }

# Sets result, name, and each of the `arity` parameters' types and names.
function parse(prototype,    list, i) {
    match(prototype, /ncmpix_[a-z0-9_]+/)
    result = substr(prototype, 1, RSTART - 1)
    name = substr(prototype, RSTART + 7, RLENGTH - 7)
    list = substr(prototype, RSTART + RLENGTH + 1)
    sub(/\);$/, "", list)
    arity = list == "void" ? 0 : split(list, types, ", ")
    for (i = 1; i <= arity; i++) {
        match(types[i], /[a-z_]+$/)
        names[i] = substr(types[i], RSTART)
        types[i] = substr(types[i], 1, RSTART - 1)
    }
}

# With the very types of PnetCDF, so that pointers to its functions stay valid.
function signature(    list, i, type) {
    for (i = 1; i <= arity; i++) {
        type = types[i]
        sub(/PINC_/, "MPI_", type)
        if (names[i] == "varids") type = "int *"
        if (names[i] == "bufs" && name ~ /^mget/) sub(/const /, "", type)
        list = list (i > 1 ? ", " : "") type names[i]
    }
    return result "ncmpi_" name "(" (arity ? list : "void") ")"
}

function call(buffers,    list, i, argument) {
    for (i = 1; i <= arity; i++) {
        argument = names[i]
        # MPI_Offset may be long.
        if (types[i] ~ /PINC_Offset \*/) argument = "(" types[i] ")" argument
        if (buffers && argument in converted) argument = "memory." converted[argument]
        list = list (i > 1 ? ", " : "") argument
    }
    return "ncmpix_" name "(" list ")"
}

function body(prototype,    buffers, together) {
    if (name ~ /^put_att_/) {
        print "    int status = same_attribute(ncid, varid, name, xtype, len, buf, sizeof *buf);"
        print "    return status ? status : " call(0) ";"
        return
    }
    buffers = prototype ~ /buftypes/ ? "many" : prototype ~ /buftype/ ? "one" : ""
    together = name ~ /_all$/
    if (!buffers && !together) {
        print "    return " call(0) ";"
        return
    }
    print "    int status = " (together ? "begin_transfer(ncid);\n    if (status) return status;" : "0;")
    if (buffers == "one") print "    Memory memory = memory_of(buf, buftype);"
    if (buffers == "many") print "    Memories memory = memories_of(num, bufs, buftypes);"
    print "    status = " (buffers ? "explain(" call(1) ", memory.status)" : call(0)) ";"
    if (buffers == "many") print "    free_memories(memory);"
    # Each request of a wait has a status of its own.
    print "    return " (together && name != "wait_all" ? "end_transfer(ncid, status)" : "status") ";"
}

END {
    converted["buf"] = "address"; converted["buftype"] = "type"
    converted["bufs"] = "addresses"; converted["buftypes"] = "types"
    if (make == "functions") print "#include \"internal.h\""
    for (n = 1; n <= count; n++) {
        parse(prototypes[n])
        if (make == "prototypes") {
            print signature() ";"
        } else if (!(name in written)) {
            print "\n" signature() " {"
            body(prototypes[n])
            print "}"
        }
    }
}
