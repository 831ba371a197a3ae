"""The registry of formats for counts.

To add a format, define a `CountFormat` in a module of this package and list it in `COUNT_FORMATS`.
"""

from lexstore.formats.counts import csv_table, parquet_table, scipy_matrix

COUNT_FORMATS = {
    count_format.name: count_format
    for count_format in (
        csv_table.CSV,
        parquet_table.PARQUET,
        scipy_matrix.SCIPY,
    )
}
