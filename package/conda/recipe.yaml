# The library, its Fortran module and the command, and the Python package:
#   rattler-build build --recipe package/conda --variant-config package/conda/variants.yaml
context:
  version: 0.4.0

recipe:
  name: pinc-split
  version: ${{ version }}

source:
  path: ../..

outputs:
  - package:
      name: libpinc
    build:
      script: make install PREFIX="$PREFIX"
    requirements:
      build:
        - ${{ compiler('c') }}
        - ${{ compiler('fortran') }}
        - ${{ compiler('rust') }}
        - ${{ stdlib('c') }}
        - make
        - python >=3.10
      run_exports:
        - ${{ pin_subpackage('libpinc') }}
    tests:
      - script: pinc run -n 2 -- pinc doctor .
      - package_contents:
          include: [pnetcdf_comm.h]
          lib: [pinc, pinc-fortran]

  - package:
      name: pinc
    build:
      script:
        - mkdir built && cp "$PREFIX/lib/libpinc.so" "$PREFIX/bin/pinc" built
        - PINC_PREBUILT=built python -m pip install --no-deps --no-build-isolation --root staged .
        - cp -r "staged$SP_DIR"/* "$SP_DIR"
        # Python and C then load one library.
        - ln -sfr "$PREFIX/lib/libpinc.so.0" "$SP_DIR/pinc/lib/libpinc.so.0"
    requirements:
      host:
        - ${{ pin_subpackage('libpinc', exact=True) }}
        - cffi >=1.16
        - hatchling >=1.27
        - pip
        - python >=3.10
      run:
        - ${{ pin_subpackage('libpinc', exact=True) }}
        - cffi >=1.16
        - cftime >=1.6
        - numpy >=1.24
        - python
    tests:
      - script: pinc run -n 3 -- python -c "import pinc; pinc.Dataset('a.nc', 'w', parallel=True).close()"

about:
  summary: Parallel NetCDF I/O with no MPI needed
  license: MIT OR Apache-2.0
  license_file: [LICENSE-MIT, LICENSE-APACHE]
