# What the scripts that install pinc share. They have set `root` to the checkout, and `prefix`.
# shellcheck shell=sh disable=SC2034,SC2154

version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$root/Cargo.toml")

# LIBDIR is relative to the prefix, and `up` leads back from there. So the tree can be staged or moved.
lib=$prefix/${LIBDIR:-lib}
up=$(realpath -ms --relative-to="$lib" "$prefix")

# Those of the compiler, which may be for another machine.
LD=${LD:-$(${CC:-cc} -print-prog-name=ld)} NM=${NM:-$(${CC:-cc} -print-prog-name=nm)}
AR=${AR:-$(${CC:-cc} -print-prog-name=ar)} OBJCOPY=${OBJCOPY:-$(${CC:-cc} -print-prog-name=objcopy)}

# fill_in TEMPLATE [SED-ARGUMENT...]: prints it with the version and the way to the prefix.
fill_in() {
    sed -e "s/@VERSION@/$version/" -e "s|@UP@|$up|" "$@"
}
