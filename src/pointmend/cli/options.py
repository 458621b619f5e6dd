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
