"""A recipe for Spack. Copy it to packages/pinc in a repository of yours, beside what `make dist` writes."""

from pathlib import Path

from spack.package import depends_on, license, variant, version
from spack_repo.builtin.build_systems.makefile import MakefilePackage


class Pinc(MakefilePackage):
    """Parallel NetCDF I/O with no MPI needed, and a drop-in for PnetCDF."""

    # That archive has all crates, so the build needs no network.
    url = (Path(__file__).parent / "pinc-0.4.0.tar.gz").as_uri()
    license("MIT OR Apache-2.0")
    version("0.4.0")

    variant("fortran", default=True, description="Build the Fortran modules")
    variant("mpi", default=False, description="Build the drop-in for PnetCDF")

    depends_on("c", type="build")
    depends_on("fortran", type="build", when="+fortran")
    depends_on("python@3.10:", type="build")
    depends_on("rust@1.89:", type="build")
    depends_on("mpi@3:", when="+mpi")

    # Installing builds too.
    phases = ("install",)

    @property
    def install_targets(self) -> list[str]:
        has_fortran, has_mpi = self.spec.satisfies("+fortran"), self.spec.satisfies("+mpi")
        words = ["install-mpi" if has_mpi else "install", f"PREFIX={self.prefix}"]
        if has_mpi:
            mpi = self.spec["mpi"]
            words += [f"MPICC={mpi.mpicc}", f"MPIFC={mpi.mpifc if has_fortran else ''}"]
        return words if has_fortran else [*words, "FC="]
