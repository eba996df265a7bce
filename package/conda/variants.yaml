# What conda-forge pins for its own builds.
c_stdlib: [sysroot]
c_stdlib_version: ["2.28"]
