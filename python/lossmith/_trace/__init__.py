"""Runs a Python function on placeholders, and writes down what it computed as a formula.

| Stage | Modules |
|---|---|
| Which argument is which | `arguments` |
| Which shapes the function is written for | `readings`, `search`, `function` |
| One run on placeholders | `run`, `recording`, `stand_ins` |
| What each library's functions mean | `libraries` |
| NumPy's rules for shapes, with rows as an axis | `arrays` |
| Operations on one row, and their text | `node`, `shares`, `text`, `form` |
| The comparison with the function on real arrays | `probes`, `real_arrays`, `compare` |
| `lossmith.ops` | `traced_ops`, `plain_ops`, `given` |
"""

from .arguments import label_is_first
from .errors import TraceError
from .function import Formulas, Function
from .readings import Labels

__all__ = ["Formulas", "Function", "Labels", "TraceError", "label_is_first"]
