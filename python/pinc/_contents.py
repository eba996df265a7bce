"""The dimensions and variables of a file, sorted into its groups."""

import itertools
from dataclasses import dataclass, field

from ._dimension import Dimension
from ._file import File
from ._library import lib
from ._names import Names
from ._variable import Variable


@dataclass
class Members:
    """What one group holds."""

    dimensions: Names[Dimension] = field(default_factory=Names)
    variables: Names[Variable] = field(default_factory=Names)


class Contents:
    """libpinc has flat lists, in which a name starts with the path of its group."""

    def __init__(self, file: File) -> None:
        self._file = file
        # By their ids.
        self.dimensions: list[Dimension] = []
        self.variables: list[Variable] = []
        # By path, with a slash at the end; that of the root is empty.
        self.groups = {"": Members()}
        self.refresh()

    def refresh(self) -> None:
        """Adds the groups, dimensions and variables that are new in the file."""
        file = self._file
        file.refresh_groups()
        for path in itertools.islice(file.groups, len(self.groups) - 1, None):
            self.groups[path] = Members()
        if new := range(len(self.dimensions), file.ask("int", lib.ncmpix_inq_ndims)):
            unlimited = file.unlimited_ids()
            for dimid in new:
                dimension = Dimension(file, dimid, dimid in unlimited)
                self.groups[dimension._home].dimensions.add(dimension)
                self.dimensions.append(dimension)
        for varid in range(len(self.variables), file.ask("int", lib.ncmpix_inq_nvars)):
            variable = Variable(file, varid, self.dimensions)
            self.groups[variable._home].variables.add(variable)
            self.variables.append(variable)
