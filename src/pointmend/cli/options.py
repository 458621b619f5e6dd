"""Options that several verbs share."""

from typing import Annotated

from typer import Option

Columns = Annotated[
    str | None,
    Option(
        metavar="NAMES",
        help="The values of a point in a .bin file or a table without a header, as x,y,z,r,g,b. For .bin their number"
        " will do, and :float64 may follow.",
    ),
]
Units = Annotated[
    str | None,
    Option(metavar="UNIT", help="What the file's numbers mean, if it does not say: m, cm, mm, um, in or ft."),
]
ToUnits = Annotated[
    str | None,
    Option(metavar="UNIT", help="Convert the result and its report to this unit. Slicers expect STL in mm."),
]
