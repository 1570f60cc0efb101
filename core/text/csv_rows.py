"""The standard CSV reader, with a field limit of our own.

`csv.field_size_limit` would change the limit for the whole program that imports us. The limit belongs
to an instance of the `_csv` module, so this loads a second one.
"""

import _csv
from importlib.util import module_from_spec

from hindcast.core.text.input_limits import MAX_RECORD_CHARS

assert _csv.__spec__ and _csv.__spec__.loader
_own = module_from_spec(_csv.__spec__)
_csv.__spec__.loader.exec_module(_own)
_own.field_size_limit(MAX_RECORD_CHARS)

csv_reader = _own.reader
CsvError: type[Exception] = _own.Error
